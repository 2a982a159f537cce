"""The journal: one line of JSON for each turn, tool call, result and act of forgetting, chained by hash.

A record keeps all its text in sealed parts, and its trace hash covers only their digests. Putting a
part's digest in its place therefore removes the text and changes no hash.
"""

import hashlib
import json
from array import array
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from core_runtime import _files
from core_runtime._canonical import digest, encode
from core_runtime._checkpoints import Document, damaged

Record = dict[str, Any]

SEALED = ("input", "reply", "call", "result")
_GENESIS = "0" * 64


def part(record: Record, name: str) -> Document | None:
    """A sealed part, unless it is absent or redacted."""
    value = record.get(name)
    return value if isinstance(value, dict) else None


def redacted(record: Record, names: Iterable[str] = SEALED) -> Record:
    return record | {name: digest(record[name]) for name in names if part(record, name) is not None}


def trace_hash(previous: str | None, record: Record) -> str:
    body = {key: value for key, value in redacted(record).items() if key != "trace"}
    return digest([previous or _GENESIS, body])


def editions(folder: Path) -> list[Path]:
    return [path for path in folder.glob("journal-*.jsonl") if path.stem.removeprefix("journal-").isdigit()]


def _line(record: Record) -> bytes:
    # The kind leads, so that opening can index turns without parsing them.
    rest = {key: value for key, value in record.items() if key != "kind"}
    return b'{"kind":' + encode(record["kind"]) + b"," + encode(rest)[1:] + b"\n"


class Journal:
    """The committed records of one file. Forgetting writes the next edition of it."""

    def __init__(self, folder: Path, edition: int) -> None:
        self._edition = edition
        self.path = folder / f"journal-{edition}.jsonl"
        self.head: str | None = None
        """The trace hash of the last record."""
        self.forgotten: set[int] = set()
        self.stored: dict[str, int] = {}
        """The size of each stored tool result that a record names."""
        self._size = 0
        self._hash = hashlib.sha256()
        self._turn_ends = array("q", [0])

    @classmethod
    def create(cls, folder: Path, edition: int, records: Iterable[Record] = ()) -> "Journal":
        journal = cls(folder, edition)

        def lines() -> Iterator[bytes]:
            for record in records:
                journal._index(line := _line(record))
                journal.head = record["trace"]
                yield line

        _files.write_file(journal.path, lines())
        _files.sync_folder(folder)
        return journal

    @classmethod
    def open(cls, folder: Path, mark: Document) -> "Journal":
        """Check the file up to `mark`. It is not changed."""
        journal = cls(folder, mark["edition"])
        if not journal.path.is_file():
            raise damaged(journal.path, "is missing")
        try:
            for line in journal._lines(0, mark["bytes"]):
                journal._index(line)
        except (ValueError, KeyError, TypeError):
            raise damaged(journal.path, "holds a line that is not a record") from None
        journal.head = mark["head"]
        if journal.mark() != mark:
            raise damaged(journal.path, "differs from its checksum")
        return journal

    @property
    def turn_count(self) -> int:
        return len(self._turn_ends) - 1

    def mark(self) -> Document:
        return {
            "edition": self._edition,
            "bytes": self._size,
            "sha256": self._hash.hexdigest(),
            "head": self.head,
        }

    def discard_uncommitted(self) -> None:
        """Drop the tail past the last known record, and every other edition."""
        if self.path.stat().st_size > self._size:
            with self.path.open("r+b") as file:
                file.truncate(self._size)
                _files.sync_file(file)
        _files.remove(path for path in editions(self.path.parent) if path != self.path)

    def append(self, records: Sequence[Record]) -> None:
        """Give each record its trace hash, and write them durably."""
        with _files.open_private(self.path, "ab") as file:
            for record in records:
                self.head = record["trace"] = trace_hash(self.head, record)
                self._index(line := _line(record))
                file.write(line)
            _files.sync_file(file)

    def next_edition(self, records: Iterable[Record]) -> "Journal":
        return Journal.create(self.path.parent, self._edition + 1, records)

    def records(self, first_turn: int = 1) -> Iterator[Record]:
        """In order, from the tool calls and results that led up to `first_turn`."""
        previous, checked = None, first_turn == 1
        for line in self._lines(self._turn_ends[first_turn - 1], self._size):
            try:
                record = json.loads(line)
                intact = not checked or record["trace"] == trace_hash(previous, record)
            except (ValueError, KeyError, TypeError, AttributeError):
                intact = False
            if not intact:
                raise damaged(self.path, f"breaks its chain after the record {previous or _GENESIS}")
            previous, checked = record["trace"], True
            yield record

    def _lines(self, start: int, stop: int) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            file.seek(start)
            while start < stop and (line := file.readline(stop - start)):
                start += len(line)
                yield line

    def _index(self, line: bytes) -> None:
        self._hash.update(line)
        self._size += len(line)
        if line.startswith(b'{"kind":"turn"'):
            self._turn_ends.append(self._size)
            return
        record = json.loads(line)
        if record["kind"] == "forget":
            self.forgotten.add(record["turn"])
        elif (result := part(record, "result")) and result["path"]:
            self.stored[result["path"]] = result["bytes"]
