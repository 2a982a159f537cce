"""Streams the records of a file. Compression, encoding and layout are told from its content."""

import gzip
import io
import json
import zlib
from collections.abc import Collection, Generator, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import IO, Any, cast

import ijson

from lane_conversations._model import DataError

MAX_RECORD_CHARACTERS = 256 * 2**20
"""For one conversation. The largest in the public sets has about 7 million."""

MAX_DEPTH = 200

_HEAD_BYTES = 200_000
_DEPTH_STEPS = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}

Record = tuple[str, Any]
"""Where it stands, such as "line 3", and its value."""


def read_records(path: Path) -> Generator[Record, None, None]:
    """The members of a JSON array, the lines of JSON Lines, or the rows of Parquet; gzip or plain."""
    try:
        with ExitStack() as stack:
            file: IO[bytes] = stack.enter_context(path.open("rb"))
            if _head(file).startswith(b"\x1f\x8b"):
                file = cast("IO[bytes]", stack.enter_context(gzip.GzipFile(fileobj=file)))
            yield from _parquet_rows(file) if _head(file).startswith(b"PAR1") else _json_values(file)
    except UnicodeDecodeError as error:
        raise DataError(
            f"it is not {error.encoding} text throughout ({error.reason}); save it as UTF-8"
        ) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DataError(f"its gzip data is damaged or cut short ({error}); get the file again") from error
    except OSError as error:
        raise DataError(f"cannot read it: {error.strerror or error}") from error


def _head(file: IO[bytes]) -> bytes:
    head = file.read(_HEAD_BYTES)
    file.seek(0)
    return head


def _parquet_rows(file: IO[bytes]) -> Iterator[Record]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError as error:
        raise DataError(
            "Parquet needs pyarrow; install the extra, from a checkout: "
            "pip install './packages/lane-conversations[parquet]'"
        ) from error
    try:
        batches = pyarrow.parquet.ParquetFile(file).iter_batches(batch_size=1)
        for number, row in enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1):
            yield f"row {number}", row
    except pyarrow.ArrowException as error:
        raise DataError(f"its Parquet data is damaged or cut short ({error}); get the file again") from error


def _json_values(file: IO[bytes]) -> Iterator[Record]:
    head = _head(file)
    if head.startswith(b"version https://git-lfs"):
        raise DataError("it is a Git LFS pointer, not the data; run `git lfs pull`")
    if head.startswith(b"PK\x03\x04"):
        raise DataError("it is a zip archive; unpack it first")
    text = io.TextIOWrapper(file, encoding=encoding_of(head))
    opening = text.read(2**16).lstrip()
    text.seek(0)
    if opening.startswith("["):
        yield from _streamed(text, depth_of_records=1)
    elif opening.startswith("{") and opening.partition("\n")[0].rstrip().endswith(("{", ",", "[")):
        yield from _streamed(text, depth_of_records=0)  # Objects spread over several lines each.
    elif opening.startswith("{"):
        yield from _lines(text)
    elif opening:
        raise DataError(f"it is not JSON, JSON Lines or Parquet: it begins with {opening[:30]!r}")


def encoding_of(head: bytes, likely: Collection[str] = ()) -> str:
    """UTF-8, unless another is a sure guess or is among the `likely` ones."""
    import chardet  # Slow to import, and workers never need it.

    guess = chardet.detect(
        head, max_bytes=len(head) or 1, prefer_superset=False, exclude_encodings=("utf-7", "hz")
    )
    # UTF-8 with a stray byte is refused as UTF-8, where a guess would garble all of it.
    text = head.decode(errors="replace")
    is_mostly_utf8 = 0 < 2 * text.count("\ufffd") <= sum(not each.isascii() for each in text)
    is_wide = str(guess["encoding"]).lower().startswith("utf")
    is_sure = guess["confidence"] >= 0.06 or str(guess["encoding"]).lower() in likely
    found = guess["encoding"] if is_wide or (is_sure and not is_mostly_utf8) else None
    return found if found and found != "ascii" else "utf-8"  # An ASCII beginning says nothing of the rest.


def _lines(text: IO[str]) -> Iterator[Record]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_RECORD_CHARACTERS + 1), ""), 1):
        if len(line) > MAX_RECORD_CHARACTERS:
            raise _too_long(f"line {number}")
        if line := line.strip().lstrip("\ufeff"):  # Files joined with `cat` keep their marks.
            try:
                value = json.loads(line, parse_constant=lambda _: None)  # A data frame's gaps are NaN.
            except RecursionError as error:
                raise DataError(f"line {number} is nested too deeply to be a conversation") from error
            except ValueError as error:
                cause = str(error).replace("line 1 ", "")
                raise DataError(f"line {number} is not valid JSON: {cause}") from error
            yield f"line {number}", value


def _streamed(text: IO[str], depth_of_records: int) -> Iterator[Record]:
    source = _Utf8Source(text)
    try:
        events = ijson.basic_parse(source, use_float=True, multiple_values=True)
        for value in _built(events, depth_of_records):
            yield source.end_record(), value
    except ijson.JSONError as error:
        message = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        cause = " ".join(" ".join(message.splitlines()[:2]).split())
        raise DataError(f"{source.end_record()} is not valid JSON, or is cut short: {cause}") from error


def _built(events: Iterator[tuple[str, Any]], depth_of_records: int) -> Iterator[Any]:
    """As `ijson.items`, which takes memory by the square of the nesting and cannot be told to stop."""
    builder, depth = ijson.ObjectBuilder(), 0
    for event, value in events:
        step = _DEPTH_STEPS.get(event, 0)
        depth += step
        if depth > MAX_DEPTH:
            raise DataError(f"it is nested too deeply to hold conversations: over {MAX_DEPTH} levels")
        if min(depth, depth - step) >= depth_of_records:
            builder.event(event, value)
            if depth == depth_of_records:
                yield builder.value
                builder = ijson.ObjectBuilder()


class _Utf8Source:
    """Feeds decoded text to ijson, which reads only UTF-8, and bounds the size of each record."""

    def __init__(self, text: IO[str]) -> None:
        self._text = text
        self._records = 0
        self._characters = 0

    def read(self, size: int) -> bytes:
        chunk = self._text.read(size)
        self._characters += len(chunk)
        if self._characters > MAX_RECORD_CHARACTERS:
            raise _too_long(self.end_record())
        return chunk.encode()

    def end_record(self) -> str:
        self._records += 1
        self._characters = 0
        return f"record {self._records}"


def _too_long(place: str) -> DataError:
    return DataError(f"{place} is over {MAX_RECORD_CHARACTERS:,} characters; split that conversation")
