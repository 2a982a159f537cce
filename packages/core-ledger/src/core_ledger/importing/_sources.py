"""Turn paths into byte streams that can be opened more than once, looking inside folders and archives."""

from __future__ import annotations

import gzip
import io
import lzma
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, cast

from ._model import Refusal, UnreadableError

MAX_ARCHIVE_DEPTH = 3
MAX_ARCHIVE_MEMBERS = 200_000
MAX_EXPANSION = 200
EXPANSION_ALWAYS_ALLOWED = 256 * 2**20

READ_ERRORS = (
    OSError,
    EOFError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    NotImplementedError,
    UnicodeDecodeError,
)

_SUFFIXES = {".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".md", ".markdown", ".txt", ".zip", ".gz"}
_CONVERSATIONS = re.compile(r"conversations(-\d+)?\.json", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    name: str
    """Where the user can find it, for messages."""
    path: PurePosixPath
    """Its path from the folder or archive that was given; for a file given directly, its name."""
    size: int
    open: Callable[[], IO[bytes]]


@dataclass(frozen=True)
class PassedOver:
    """Files in a folder or archive that hold no conversation or text."""

    container: str
    names: list[str]


Found = Source | PassedOver | Refusal


def find_sources(path: Path) -> Iterator[Found]:
    """Yield what `path` holds. A source can be opened only until the next one is asked for."""
    try:
        if str(path) == "-":
            yield from _from_stream("standard input", sys.stdin.buffer)
        elif path.is_dir():
            yield from _from_folder(path)
        elif path.is_file():
            yield from _from_file(path, PurePosixPath(path.name))
        else:
            with path.open("rb") as pipe:
                yield from _from_stream(str(path), pipe)
    except OSError as error:
        yield Refusal(str(path), "", describe(error))


def describe(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"cannot be read ({error.strerror}); check the path"
    return f"the archive is damaged or of an unknown kind ({error}); download it again, or unpack it first"


def _from_stream(name: str, stream: IO[bytes]) -> Iterator[Found]:
    with _spooled(stream) as copy:
        size = copy.stat().st_size
        yield from _unpack(Source(name, PurePosixPath("stdin"), size, partial(_open, copy)), _Allowance(size))


def _from_file(path: Path, relative: PurePosixPath) -> Iterator[Found]:
    size = path.stat().st_size
    yield from _unpack(Source(str(path), relative, size, partial(_open, path)), _Allowance(size))


def _from_folder(folder: Path) -> Iterator[Found]:
    names = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
    chosen, others = _choose(names)
    if not chosen:
        yield Refusal(str(folder), "", "holds no JSON, CSV, Markdown or text file")
    elif others:
        yield PassedOver(str(folder), others)
    for name in chosen:
        yield from _from_file(folder / name, PurePosixPath(name))


def _choose(names: list[str]) -> tuple[list[str], list[str]]:
    """Split a container's files into those to read and the rest, leaving out hidden ones."""
    paths = {name: PurePosixPath(name.replace("\\", "/")) for name in sorted(names)}
    visible = {
        name: path
        for name, path in paths.items()
        if not any(part == "__MACOSX" or (part.startswith(".") and part != "..") for part in path.parts)
    }
    # Beside its conversations, a chat export holds account details and uploads, which are not history.
    exports = {path.parent for path in visible.values() if _CONVERSATIONS.fullmatch(path.name)}
    chosen: list[str] = []
    others: list[str] = []
    for name, path in visible.items():
        readable = path.suffix.lower() in _SUFFIXES and exports.isdisjoint(path.parents)
        (chosen if readable or _CONVERSATIONS.fullmatch(path.name) else others).append(name)
    return chosen, others


class _Allowance:
    """How many bytes one file may still unpack to, over all its levels."""

    def __init__(self, packed_size: int) -> None:
        self._left = max(EXPANSION_ALWAYS_ALLOWED, MAX_EXPANSION * packed_size)

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise UnreadableError(
                f"unpacks to more than {MAX_EXPANSION} times its size; if you trust it, unpack it first"
            )


def _unpack(source: Source, allowance: _Allowance, depth: int = 0) -> Iterator[Found]:
    try:
        with source.open() as stream:
            magic = stream.read(4)
        is_zip = magic in (b"PK\x03\x04", b"PK\x05\x06")
        if not is_zip and not magic.startswith(b"\x1f\x8b"):
            yield source
        elif depth == MAX_ARCHIVE_DEPTH:
            raise UnreadableError(f"archives are nested more than {MAX_ARCHIVE_DEPTH} deep; unpack it first")
        elif not is_zip:
            yield from _unpack(_gunzipped(source, allowance), allowance, depth + 1)
        elif depth == 0:
            with source.open() as stream:
                yield from _from_zip(source.name, stream, allowance, depth)
        else:
            # A zip is read by seeking, which inside another archive means unpacking again from the start.
            with source.open() as inner, _spooled(inner) as copy, copy.open("rb") as stream:
                yield from _from_zip(source.name, stream, allowance, depth)
    except UnreadableError as error:
        yield Refusal(source.name, "", str(error))
    except READ_ERRORS as error:
        yield Refusal(source.name, "", describe(error))


def _from_zip(name: str, stream: IO[bytes], allowance: _Allowance, depth: int) -> Iterator[Found]:
    with zipfile.ZipFile(stream) as archive:
        if len(archive.infolist()) > MAX_ARCHIVE_MEMBERS:
            raise UnreadableError(f"holds more than {MAX_ARCHIVE_MEMBERS:,} files; unpack it first")
        members = {member.filename: member for member in archive.infolist() if not member.is_dir()}
        if "[Content_Types].xml" in members or "mimetype" in members:
            raise UnreadableError("is an office document; save it as CSV or text")
        chosen, others = _choose(list(members))
        if not chosen:
            raise UnreadableError("holds no JSON, CSV, Markdown or text file")
        if any(members[member].flag_bits & 1 for member in chosen):
            raise UnreadableError("is protected by a password; unpack it first")
        allowance.spend(sum(members[member].file_size for member in chosen))
        if others:
            yield PassedOver(name, others)
        for member in chosen:
            info = members[member]
            path = PurePosixPath(member.replace("\\", "/"))
            inner = Source(f"{name}/{member}", path, info.file_size, partial(archive.open, info))
            yield from _unpack(inner, allowance, depth + 1)


def _gunzipped(source: Source, allowance: _Allowance) -> Source:
    def open_() -> IO[bytes]:
        return cast("IO[bytes]", _Gunzip(source.open()))

    size = 0
    with open_() as stream:
        while chunk := stream.read(2**20):
            allowance.spend(len(chunk))
            size += len(chunk)
    path = source.path.with_suffix("") if source.path.suffix.lower() == ".gz" else source.path
    return Source(source.name, path, size, open_)


class _Gunzip(gzip.GzipFile):
    """A `GzipFile` that closes the stream under it."""

    def __init__(self, packed: IO[bytes]) -> None:
        self._packed = packed
        super().__init__(fileobj=packed, mode="rb")

    def close(self) -> None:
        super().close()
        self._packed.close()


def _open(path: Path) -> io.BufferedReader:
    return path.open("rb")


@contextmanager
def _spooled(stream: IO[bytes]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="core-ledger-") as folder:
        copy = Path(folder, "input")
        with copy.open("wb") as out:
            shutil.copyfileobj(stream, out)
        yield copy
