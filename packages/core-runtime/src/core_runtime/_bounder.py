"""Keeps tool output of any size at a flat cost to the context."""

import codecs
import hashlib
import io
import os
import re
import tempfile
import threading
from collections.abc import AsyncIterable, Awaitable, Callable, Coroutine, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, ParamSpec, overload

from core_runtime import _excerpts, _files
from core_runtime._checks import require_int, require_text
from core_runtime._errors import InputError, StateDamagedError
from core_runtime._outputs import Output, wrap

RESULTS = "tool-results"
STORED_NAME = re.compile(rf"{RESULTS}/([0-9a-f]{{64}})\.(?:txt|bin)")
MIN_LIMIT = 1000
MAX_TOOL_NAME = 1000
MAX_QUERY = 1000
_PARTIAL = "partial-"

P = ParamSpec("P")


@dataclass(frozen=True)
class ToolResult:
    tool: str
    text: str
    """What enters the context: the output itself, or a preview that names where it is stored."""
    characters: int
    """The length of the whole output. A byte that is not UTF-8 counts as one."""
    path: Path | None = None
    """The file that holds the whole output; None when `text` is the whole output."""


@dataclass(frozen=True)
class ToolTotals:
    calls: int = 0
    original_characters: int = 0
    context_characters: int = 0
    spills: int = 0


def count_result(totals: dict[str, ToolTotals], result: ToolResult) -> None:
    before = totals.get(result.tool, ToolTotals())
    totals[result.tool] = ToolTotals(
        before.calls + 1,
        before.original_characters + result.characters,
        before.context_characters + len(result.text),
        before.spills + (result.path is not None),
    )


def stored_name(path: Path) -> str:
    """How the context names a stored result: by its content, relative to the folder."""
    return f"{RESULTS}/{path.name}"


def name_for(text: str) -> str:
    """The name that `text` has if it is stored."""
    return f"{RESULTS}/{hashlib.sha256(text.encode()).hexdigest()}.txt"


def result_files(folder: Path) -> list[Path]:
    """The stored results under `folder`, whole or partly written."""
    paths = (folder / RESULTS).glob("*")
    return [
        path for path in paths if path.name.startswith(_PARTIAL) or STORED_NAME.fullmatch(stored_name(path))
    ]


class Bounder:
    """Bounds tool output for any agent loop. It is safe to share between threads.

    Output over `threshold` characters, and binary output of any size, is stored under `folder`. Its
    preview, and each answer of `read` and `search`, is at most `limit` characters.
    """

    def __init__(self, folder: str | os.PathLike[str], *, threshold: int = 50_000, limit: int = 2000) -> None:
        self._folder = Path(folder).expanduser().resolve()
        self._threshold = require_int("threshold", threshold, 0)
        self._limit = require_int("limit", limit, MIN_LIMIT)
        self._totals: dict[str, ToolTotals] = {}
        self._verified: dict[Path, tuple[int, ...]] = {}
        self._counting = threading.Lock()

    @property
    def totals(self) -> Mapping[str, ToolTotals]:
        """Per tool, since this object was made."""
        with self._counting:
            return dict(self._totals)

    def bound(self, tool: str, output: Output) -> ToolResult:
        """Bound text, bytes, an open file or an iterable of chunks, holding little of it in memory."""
        require_text("the tool's name", tool, MAX_TOOL_NAME)
        meter = _Meter()
        chunks = meter.watch(_chunks(output))
        start = bytearray()
        for chunk in chunks:
            start += chunk
            if meter.binary or meter.characters > self._threshold:
                break
        if meter.binary or meter.characters > self._threshold:
            path = self._store(chain([bytes(start)], chunks), meter)
            with _files.storage_errors(f"read {path}"), path.open("rb") as file:
                text = _excerpts.preview(file, stored_name(path), tool, meter.characters, self._limit)
            result = ToolResult(tool, text, meter.characters, path)
        else:
            result = ToolResult(tool, start.decode(), meter.characters)
        with self._counting:
            count_result(self._totals, result)
        return result

    @overload
    def bounded(  # type: ignore[overload-overlap]
        self, function: Callable[P, Awaitable[object] | AsyncIterable[object]]
    ) -> Callable[P, Coroutine[Any, Any, str]]: ...

    @overload
    def bounded(self, function: Callable[P, object]) -> Callable[P, str]: ...

    def bounded(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """A decorator. The tool, sync or async, keeps its name and arguments, and returns bounded text."""
        return wrap(function, lambda tool, output: self.bound(tool, output).text)

    @property
    def readers(self) -> tuple[Callable[..., str], Callable[..., str]]:
        """`read` and `search` as tools for a framework. A bad argument is answered, not raised."""

        def read_result(path: str, offset: int = 0) -> str:
            """Read a stored tool result from a byte offset."""
            return _answered(partial(self.read, path, offset))

        def search_result(path: str, query: str, offset: int = 0) -> str:
            """Find plain text in a stored tool result."""
            return _answered(partial(self.search, path, query, offset))

        return read_result, search_result

    def read(self, path: str | os.PathLike[str], offset: int = 0, length: int | None = None) -> str:
        """As much of `length` bytes from `offset` as fits, under a line that says where to go on."""
        require_int("offset", offset, 0)
        if length is not None:
            require_int("length", length, 1)
        with _files.storage_errors(f"read {path}"):
            return _excerpts.read_range(self.locate(path), offset, length, self._limit)

    def search(self, path: str | os.PathLike[str], query: str, offset: int = 0) -> str:
        """The first places from `offset` where `query` stands. It is plain text, in any letter case."""
        require_text("the query", query, MAX_QUERY)
        require_int("offset", offset, 0)
        with _files.storage_errors(f"search {path}"):
            return _excerpts.search(self.locate(path), query, offset, self._limit)

    def locate(self, path: str | os.PathLike[str]) -> Path:
        """The file that a preview's path names, checked against its hash. Any other path is refused."""
        given = Path(path) if isinstance(path, str | os.PathLike) else Path()
        if given.is_relative_to(self._folder):
            given = given.relative_to(self._folder)
        if not (name := STORED_NAME.fullmatch(given.as_posix())):
            raise InputError(f"{path!r:.200} is not a stored result; give the path that its preview shows")
        stored = self._folder / given
        if not stored.is_file():
            raise InputError(f"{name[0]} is not stored here: it was forgotten, or is another folder's")
        if self._verified.get(stored) != (stamp := _stamp(stored)):
            with stored.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != name[1]:
                    raise StateDamagedError(f"{stored} differs from its checksum. Run the tool again.")
            self._verified[stored] = stamp
        return stored

    def _shorten(self, result: ToolResult) -> tuple[str, str | None]:
        """The text of `result` within the limit and, if that makes it a preview, the name that it gives."""
        if result.path or len(result.text) <= self._limit:
            return result.text, None
        name, file = name_for(result.text), io.BytesIO(result.text.encode())
        return _excerpts.preview(file, name, result.tool, result.characters, self._limit), name

    def _write_out(self, result: ToolResult) -> Path:
        meter = _Meter()
        return self._store(meter.watch(_chunks(result.text)), meter)

    def _store(self, chunks: Iterable[bytes], meter: "_Meter") -> Path:
        """An error of the tool's own stream is raised as it is; only the disk's become `StorageError`."""
        results = self._folder / RESULTS
        on_disk = partial(_files.storage_errors, f"store a tool result in {results}")
        with on_disk():
            _files.make_folder(results)
            descriptor, name = tempfile.mkstemp(dir=results, prefix=_PARTIAL)
            os.close(descriptor)
            draft = Path(name)
            file = draft.open("wb")
        try:
            for chunk in chunks:
                with on_disk():
                    file.write(chunk)
            with on_disk():
                _files.sync_file(file)
                file.close()
                path = draft.replace(results / meter.file_name())
                _files.sync_folder(results)
        finally:
            with suppress(OSError):  # Closing flushes, and a full disk refuses that again.
                file.close()
            draft.unlink(missing_ok=True)
        return path


def _answered(reading: Callable[[], str]) -> str:
    try:
        return reading()
    except InputError as error:
        return f"[{error}]"


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class _Meter:
    """Hashes and counts a stream as it passes, and notices when it is not text."""

    def __init__(self) -> None:
        self.characters = 0
        self.binary = False
        self._hash = hashlib.sha256()
        self._decoder = codecs.getincrementaldecoder("utf-8")()

    def watch(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._hash.update(chunk)
            self._count(chunk, final=False)
            yield chunk
        self._count(b"", final=True)

    def file_name(self) -> str:
        return self._hash.hexdigest() + (".bin" if self.binary else ".txt")

    def _count(self, chunk: bytes, final: bool) -> None:
        self.binary |= b"\0" in chunk
        try:
            self.characters += len(self._decoder.decode(chunk, final))
        except UnicodeDecodeError:
            self.binary = True
            self._decoder.errors = "surrogateescape"
            self.characters += len(self._decoder.decode(chunk, final))


def _chunks(output: Any) -> Iterator[bytes]:
    for piece in _pieces(output):
        if isinstance(piece, memoryview):
            piece = piece.cast("B") if piece.c_contiguous else piece.tobytes()
        if not isinstance(piece, str | bytes | bytearray | memoryview):
            raise InputError(
                f"tool output must be text, bytes, an open file or chunks of text or bytes, not "
                f"{type(piece).__name__}; serialise other values first, with json.dumps for instance"
            )
        for start in range(0, len(piece), _excerpts.CHUNK):
            part = piece[start : start + _excerpts.CHUNK]
            yield part.encode("utf-8", "surrogatepass") if isinstance(part, str) else bytes(part)


def _pieces(output: Any) -> Iterator[object]:
    if hasattr(output, "read"):  # Iterating over a file would hold one giant line whole.
        while piece := output.read(_excerpts.CHUNK):
            yield piece
    elif isinstance(output, Iterable) and not isinstance(
        output, str | bytes | bytearray | memoryview | Mapping
    ):
        yield from output
    else:
        yield output
