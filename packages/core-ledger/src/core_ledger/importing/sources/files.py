"""Turn paths into byte streams that can be opened more than once, looking inside folders and archives."""

import gzip
import io
import lzma
import os
import posixpath
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, TypeAlias

from .._model import Refusal, UnreadableError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PIPE = PurePosixPath("stdin")

MAX_ARCHIVE_DEPTH = 3
MAX_ARCHIVE_MEMBERS = 200_000
MAX_EXPANSION = 200
EXPANSION_ALWAYS_ALLOWED = 256 * 2**20

_ARCHIVE_ERRORS = (EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, zstd.ZstdError)
READ_ERRORS = (UnreadableError, OSError, NotImplementedError, UnicodeError, *_ARCHIVE_ERRORS)


@dataclass(frozen=True)
class Source:
    name: str
    """Where the user can find it, for messages."""
    path: PurePosixPath
    """Its path from the folder or archive that was given; for a file given directly, its name."""
    location: PurePosixPath
    """Its absolute path, in which an archive counts as a folder. A pipe has a relative one."""
    size: int
    open: Callable[[], IO[bytes]]
    beside: Callable[[str], "Source | None"] = lambda name: None
    packed: bool = False
    shared: dict[Any, Any] = field(default_factory=dict)
    """What readers keep for the other files of the same folder or archive."""


@dataclass(frozen=True)
class PassedOver:
    """Files in a folder or archive that hold no conversation or text."""

    file: str
    names: list[str]


Found = Source | PassedOver | Refusal
Choose: TypeAlias = Callable[[list[Source]], list[Source]]
"""Which of a folder's or an archive's files to read, and in what order."""


def find_sources(path: Path, choose: Choose) -> Iterator[Found]:
    """Yield what `path` holds. A source can be opened only until the next one is asked for."""
    try:
        if str(path) == "-":
            yield from _from_stream("standard input", sys.stdin.buffer, choose)
        elif path.is_dir():
            yield from _from_folder(path, choose)
        elif path.is_file():
            source = _file(path, path.name, {})
            yield from unpacked(source, choose)
        else:
            with path.open("rb") as pipe:
                yield from _from_stream(str(path), pipe, choose)
    except OSError as error:
        yield Refusal(str(path), "", describe(error))


def describe(error: BaseException) -> str:
    if isinstance(error, UnreadableError):
        return str(error)
    if isinstance(error, UnicodeError) and "utf-8" not in str(error):
        return f"is not in the encoding given ({error}); leave --encoding out, or name another"
    if isinstance(error, OSError) and error.strerror:
        return f"cannot be read ({error.strerror}); check the path"
    return f"the archive is damaged or of an unknown kind ({error}); download it again, or unpack it first"


def _from_stream(name: str, stream: IO[bytes], choose: Choose) -> Iterator[Found]:
    with _spooled(stream) as copy:
        size = copy.stat().st_size
        source = Source(name, PIPE, PIPE, size, lambda: copy.open("rb"), packed=True)
        yield from unpacked(source, choose)


def _file(path: Path, relative: str, shared: dict[Any, Any]) -> Source:
    def beside(name: str) -> Source | None:
        other = path.parent / name
        return _file(other, name, shared) if other.is_file() else None

    location = PurePosixPath((path.parent.resolve() / path.name).as_posix())
    name, size = PurePosixPath(relative), path.stat().st_size
    return Source(str(path), name, location, size, lambda: path.open("rb"), beside, shared=shared)


def _from_folder(folder: Path, choose: Choose) -> Iterator[Found]:
    files: list[Source] = []
    shared: dict[Any, Any] = {}
    closed: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=closed.append):
        folders[:] = filter(_is_visible, folders)
        paths = (Path(parent, name) for name in filter(_is_visible, names))
        files += (_file(p, p.relative_to(folder).as_posix(), shared) for p in paths if p.is_file())
    yield from (Refusal(str(error.filename), "", describe(error)) for error in closed)
    chosen = choose(files)
    yield from _left_out(str(folder), files, chosen)
    for source in chosen:
        yield from unpacked(source, choose)


def _is_visible(name: str) -> bool:
    return name == ".." or not (name.startswith(".") or name == "__MACOSX")


def _left_out(container: str, files: list[Source], chosen: list[Source]) -> Iterator[Found]:
    others = {str(source.path) for source in files} - {str(source.path) for source in chosen}
    if not chosen:
        yield Refusal(container, "", "holds no JSON, CSV, Markdown, HTML, mail or text file")
    elif others:
        yield PassedOver(container, sorted(others))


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


def unpacked(source: Source, choose: Choose) -> Iterator[Found]:
    """The file itself, or what it holds if it is an archive."""
    return _unpack(source, choose, _Allowance(source.size))


def _unpack(source: Source, choose: Choose, allowance: _Allowance, depth: int = 0) -> Iterator[Found]:
    try:
        with source.open() as stream:
            magic = stream.read(4)
        is_zip = magic in (b"PK\x03\x04", b"PK\x05\x06")
        codec = gzip if magic.startswith(b"\x1f\x8b") else zstd if magic == b"\x28\xb5\x2f\xfd" else None
        if not (is_zip or codec):
            yield source
        elif depth == MAX_ARCHIVE_DEPTH:
            raise UnreadableError(f"archives are nested more than {MAX_ARCHIVE_DEPTH} deep; unpack it first")
        elif codec:
            yield from _unpack(_decompressed(source, codec.open, allowance), choose, allowance, depth + 1)
        elif depth == 0:
            with source.open() as stream:
                yield from _from_zip(source, stream, choose, allowance, depth)
        else:
            # A zip is read by seeking, which inside another archive means unpacking again from the start.
            with source.open() as inner, _spooled(inner) as copy, copy.open("rb") as stream:
                yield from _from_zip(source, stream, choose, allowance, depth)
    except READ_ERRORS as error:
        yield Refusal(source.name, "", describe(error))


def _from_zip(
    outer: Source, stream: IO[bytes], choose: Choose, allowance: _Allowance, depth: int
) -> Iterator[Found]:
    def member(name: str) -> Source:
        def beside(other: str) -> Source | None:
            wanted = posixpath.normpath(posixpath.join(name, "..", other))
            return member(wanted) if wanted in members else None

        info, path = members[name], PurePosixPath(name)
        location, open_ = PurePosixPath(f"{outer.location}/{name}"), partial(_open_member, archive, info)
        return Source(f"{outer.name}/{name}", path, location, info.file_size, open_, beside, True, shared)

    shared: dict[Any, Any] = {}
    with zipfile.ZipFile(stream) as archive:
        if len(archive.infolist()) > MAX_ARCHIVE_MEMBERS:
            raise UnreadableError(f"holds more than {MAX_ARCHIVE_MEMBERS:,} files; unpack it first")
        infos = (info for info in archive.infolist() if not info.is_dir())
        members = {posixpath.normpath(info.filename.replace("\\", "/")): info for info in infos}
        if "[Content_Types].xml" in members or "mimetype" in members:
            raise UnreadableError("is an office document; save it as CSV or text")
        files = [member(name) for name in members if all(map(_is_visible, name.split("/")))]
        chosen = choose(files)
        allowance.spend(sum(source.size for source in chosen))
        yield from _left_out(outer.name, files, chosen)
        for source in chosen:
            yield from _unpack(source, choose, allowance, depth + 1)


def _open_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> IO[bytes]:
    if info.flag_bits & 1:
        raise UnreadableError("is protected by a password; unpack it first")
    return archive.open(info)


def _decompressed(source: Source, decompress: Callable[[IO[bytes]], Any], allowance: _Allowance) -> Source:
    def open_() -> IO[bytes]:
        packed = source.open()
        return io.BufferedReader(_Layer(decompress(packed), packed.close), 2**16)

    size = 0
    with open_() as stream:
        while chunk := stream.read(2**20):
            allowance.spend(len(chunk))
            size += len(chunk)
    path = source.path.with_suffix("") if source.path.suffix.lower() in (".gz", ".zst") else source.path
    return replace(source, path=path, size=size, open=open_)


def watched(source: Source, progress: Callable[[str, int, int], None]) -> Source:
    """The same source, which tells `progress` its name, the bytes read and its size."""

    def open_() -> IO[bytes]:
        stream = source.open()
        layer = _Layer(stream, stream.close, lambda done: progress(source.name, done, source.size))
        return io.BufferedReader(layer, 2**16)

    return replace(source, open=open_)


class _Layer(io.RawIOBase):
    def __init__(
        self, stream: IO[bytes], close: Callable[[], None], report: Callable[[int], None] = lambda done: None
    ) -> None:
        self._stream, self._close, self._report = stream, close, report
        self._done = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        self._done += len(data)
        self._report(self._done)
        return len(data)

    def close(self) -> None:
        super().close()
        self._close()


@contextmanager
def _spooled(stream: IO[bytes]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="core-ledger-") as folder:
        copy = Path(folder, "input")
        with copy.open("wb") as out:
            shutil.copyfileobj(stream, out)
        yield copy
