"""Reads and writes `entries.bin`, which holds the checksums and metadata offset of each entry."""

import hashlib
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from core_vault._checks import checks_of
from core_vault._errors import damaged
from core_vault._format import ENTRIES, ENTRY, ERASING, METADATA, VECTORS, FirstHead, Head, metadata_line
from core_vault._inputs import Indices
from core_vault._shelf import Entries
from core_vault._table import Table

_READ_BYTES = 4 << 20
_LINES_BYTES = 16 << 20


def read_entries(folder: Path, head: Head | FirstHead) -> tuple[Entries, Indices]:
    """The verified records, and those of the deleted entries that are still to be erased."""
    require_bytes(folder, head)
    if isinstance(head, FirstHead):
        return _entries_of_format_1(folder, head), np.empty(0, np.intp)
    entries = np.fromfile(folder / ENTRIES, ENTRY, head.count)
    listed = np.fromfile(folder / ERASING, "<u8", head.erasing) if head.erasing else np.empty(0, "<u8")
    erasing = listed[listed < len(entries)].astype(np.intp)  # A rollback may have dropped the others.
    mark_deleted(entries, erasing)
    if len(entries) < head.count or zlib.crc32(entries.data) != head.entries_crc32:
        raise damaged(folder / ENTRIES, "its committed bytes do not match their checksum")
    return entries, erasing


def mark_deleted(entries: Entries, indices: Indices) -> None:
    entries["check"][indices] = entries["metadata_crc32"][indices] = 0


def require_bytes(folder: Path, head: Head | FirstHead) -> None:
    for name, size in head.sizes.items():
        if not (path := folder / name).exists():
            if name != ERASING or size:
                raise damaged(path, "it is missing")
        elif (found := path.stat().st_size) < size:
            raise damaged(path, f"it has {found} of {size} committed bytes")


def describe(table: Table, start: int, offset: int, entries: Entries) -> Iterator[bytes]:
    """Fills in the records of the table's entries from `start`, and yields their metadata's lines, in
    batches. Those will begin at `offset`."""
    entries[:] = 0
    entries["check"] = table.checks[start : table.size]
    crc32s, ends, lines = entries["metadata_crc32"], entries["metadata_end"], bytearray()
    ends[0] = offset
    for first, stop in table.spans(start, table.size):
        for index, text in table.metadata_between(first, stop).items():
            lines += (line := metadata_line(index, text))
            offset += len(line)
            crc32s[index - start], ends[index - start] = zlib.crc32(line), offset
            if len(lines) > _LINES_BYTES:
                yield bytes(lines)
                lines.clear()
    ends[:] = np.maximum.accumulate(ends)
    if lines:
        yield bytes(lines)


def _entries_of_format_1(folder: Path, head: FirstHead) -> Entries:
    entries, digest = np.zeros(head.count, ENTRY), hashlib.sha256()
    step = max(1, _READ_BYTES // (4 * head.dim))
    with (folder / VECTORS).open("rb") as file:
        for start in range(0, head.count, step):
            size = 4 * head.dim * min(step, head.count - start)
            if len(data := file.read(size)) < size:
                break
            digest.update(data)
            words = np.frombuffer(data, "<u4").astype(np.uint32, copy=False).reshape(-1, head.dim)
            entries["check"][start : start + step] = checks_of(words)
    if digest.hexdigest() != head.vectors_sha256:
        raise damaged(folder / VECTORS, "its committed bytes do not match their checksum")

    digest, offset = hashlib.sha256(), 0
    crc32s, ends = entries["metadata_crc32"], entries["metadata_end"]
    with (folder / METADATA).open("rb") as file:
        while line := file.readline(head.metadata_bytes - offset):
            digest.update(line)
            offset += len(line)
            number = line[1:20].partition(b",")[0]
            if number.isdigit() and (index := int(number)) < head.count:  # If not, the digest will differ.
                crc32s[index], ends[index] = zlib.crc32(line), offset
    if digest.hexdigest() != head.metadata_sha256:
        raise damaged(folder / METADATA, "its committed bytes do not match their checksum")
    ends[:] = np.maximum.accumulate(ends)
    return entries
