"""The entries, as snapshots that a recall can scan while another thread appends."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from core_vault._checks import Checks, checks_of
from core_vault._inputs import Indices, Rows
from core_vault._shelf import Entries, Shelf

BLOCK_ROWS = 16  # The C kernels take rows in blocks of so many.
_SEGMENT_BYTES = 16 << 20
_RUN_BYTES = 2 << 20


class Table(NamedTuple):
    """An append writes beyond the first `size` rows, and returns a longer table.

    Rows live in segments of a fixed size. In a vault on disk, those that are full and committed stay
    there, and the rest are resident. Only the last grows, so an append copies one segment at most.
    """

    dim: int
    segment_rows: int
    size: int
    resident: tuple[Rows, ...]
    checks: Checks
    metadata: dict[int, bytes]
    """JSON, for those resident entries that have any."""
    deleted_bits: bytes = b""
    """A bit for each entry, lowest first, at least as far as the last that is deleted."""
    deleted_count: int = 0
    epoch: int = 0
    """Counts deletions and rollbacks, which overwrite data and so make earlier snapshots invalid."""
    shelf: Shelf | None = None
    segments_on_disk: int = 0

    @classmethod
    def empty(cls, dim: int) -> "Table":
        power_of_two = 1 << (_SEGMENT_BYTES // (8 * dim)).bit_length()
        return cls(dim, max(power_of_two, BLOCK_ROWS), 0, (), np.empty(0, np.uint32), {})

    @classmethod
    def shelved(cls, dim: int, shelf: Shelf, entries: Entries) -> "Table":
        """A table of a folder's entries. Full segments stay on disk, and only a partial last one is read."""
        table = cls.empty(dim)._replace(size=len(entries), checks=entries["check"].astype(np.uint32))
        on_disk = -(-len(entries) // table.segment_rows)
        return table._replace(shelf=shelf, segments_on_disk=on_disk).truncated(len(entries))

    @property
    def rows_on_disk(self) -> int:
        return self.segments_on_disk * self.segment_rows

    @property
    def nbytes(self) -> int:
        entries = self.shelf.entries.nbytes if self.shelf else 0
        return sum(rows.nbytes for rows in self.resident) + self.checks.nbytes + entries

    def appended(self, rows: Rows, metadata: Mapping[int, bytes]) -> "Table":
        """`metadata` is keyed by position in `rows`."""
        resident, size = self.resident, self.size
        checks = with_room(self.checks, size, size + len(rows))
        while len(rows):
            number, used = divmod(size - self.rows_on_disk, self.segment_rows)
            taken, rows = rows[: self.segment_rows - used], rows[self.segment_rows - used :]
            needed = used + len(taken)
            if not used or needed > len(resident[number]):
                room = min(needed + size // 8 + BLOCK_ROWS, self.segment_rows)
                segment = np.empty((room, self.dim), np.float32)
                if used:
                    segment[:used] = resident[number][:used]
                resident = (*resident[:number], segment)
            resident[number][used:needed] = taken
            checks[size : size + len(taken)] = checks_of(resident[number][used:needed])
            size += len(taken)
        self.metadata.update({self.size + row: text for row, text in metadata.items()})
        return self._replace(size=size, resident=resident, checks=checks)

    def truncated(self, size: int) -> "Table":
        number, used = divmod(size, self.segment_rows)
        if number < self.segments_on_disk:
            resident: tuple[Rows, ...] = (self.rows(size - used, size),) if used else ()
            metadata = self.metadata_between(size - used, size)
        else:
            resident = self.resident[: number - self.segments_on_disk + bool(used)]
            metadata = {index: text for index, text in self.metadata.items() if index < size}
        deleted = self.checks[:size] == 0
        return self._replace(
            size=size,
            resident=resident,
            metadata=metadata,
            deleted_bits=block_bits(deleted) if deleted.any() else b"",
            deleted_count=int(np.count_nonzero(deleted)),
            epoch=self.epoch + 1,
            segments_on_disk=min(number, self.segments_on_disk),
        )

    def without(self, indices: Indices) -> "Table":
        """Marks distinct, live entries as deleted. Once the result is published, `wipe` them."""
        bits = np.zeros(max(len(self.deleted_bits), 2 * (int(indices.max()) // BLOCK_ROWS + 1)), np.uint8)
        bits[: len(self.deleted_bits)] = np.frombuffer(self.deleted_bits, np.uint8)
        np.bitwise_or.at(bits, indices >> 3, (1 << (indices & 7)).astype(np.uint8))
        count = self.deleted_count + len(indices)
        return self._replace(deleted_bits=bits.tobytes(), deleted_count=count, epoch=self.epoch + 1)

    def wipe(self, indices: Indices) -> None:
        self.checks[indices] = 0
        for number, places in by_segment(indices, self.segment_rows):
            if number >= self.segments_on_disk:
                self.resident[number - self.segments_on_disk][places] = 0
        for index in indices.tolist() if self.metadata else ():
            self.metadata.pop(index, None)

    def released(self) -> "Table":
        """Drops the full segments from memory. They must already be committed to disk."""
        on_disk = self.size // self.segment_rows
        if on_disk == self.segments_on_disk:
            return self
        first = on_disk * self.segment_rows
        return self._replace(
            resident=self.resident[on_disk - self.segments_on_disk :],
            metadata={index: text for index, text in self.metadata.items() if index >= first},
            segments_on_disk=on_disk,
        )

    def rows(self, start: int, stop: int) -> Rows:
        """Rows of one segment, not to be written to. A deleted row is zeros."""
        if self.shelf and start < self.rows_on_disk:
            return self.shelf.rows(start, self.checks[start:stop])
        number, offset = divmod(start - self.rows_on_disk, self.segment_rows)
        return self.resident[number][offset : offset + stop - start]

    def spans(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """Cuts a range into runs that fit a cache, and do not cross from one segment to the next."""
        step = max(1, self.segment_rows * _RUN_BYTES // _SEGMENT_BYTES)
        while start < stop:
            end = min(start + step, start - start % self.segment_rows + self.segment_rows, stop)
            yield start, end
            start = end

    def metadata_between(self, start: int, stop: int) -> dict[int, bytes]:
        """The JSON of those entries of one segment that have any."""
        if self.shelf and start < self.rows_on_disk:
            return self.shelf.metadata(start, self.checks[start:stop])
        held = self.metadata
        return {i: text for i in range(start, stop) if (text := held.get(i))} if held else {}

    def metadata_of(self, index: int) -> bytes | None:
        if index < self.segments_on_disk * self.segment_rows:
            return self.metadata_between(index, index + 1).get(index)
        return self.metadata.get(index)


def with_room(array: NDArray[Any], used: int, needed: int) -> NDArray[Any]:
    """The array itself or a longer copy. Growing by an eighth keeps both copying and waste small."""
    if needed <= len(array):
        return array
    longer = np.empty(needed + used // 8 + BLOCK_ROWS, array.dtype)
    longer[:used] = array[:used]
    return longer


def block_bits(mask: NDArray[np.bool_]) -> bytes:
    """A bit for each row, lowest first, in whole blocks."""
    bits = np.packbits(mask, bitorder="little").tobytes()
    return bits + bytes(len(bits) % 2)


def by_segment(indices: Indices, segment_rows: int) -> Iterator[tuple[int, Indices]]:
    """Splits sorted indices into each segment's number and the places in it."""
    for group in np.split(indices, np.flatnonzero(np.diff(indices // segment_rows)) + 1):
        if len(group):
            yield int(group[0]) // segment_rows, group % segment_rows
