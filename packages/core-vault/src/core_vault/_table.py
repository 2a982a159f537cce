"""The entries in memory, as snapshots that a recall can scan while another thread appends."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from core_vault._inputs import Rows
from core_vault._kernel import Kernel, Segment

_SEGMENT_BYTES = 16 << 20
_BLOCK_ROWS = 16  # The C kernels sketch rows in blocks of so many.


class Table(NamedTuple):
    """The first `size` rows never change. An append writes beyond them and returns a longer table.

    Rows live in segments of a fixed size, of which only the last grows, so an append never copies
    more than one segment at a time. The spare room is at most an eighth of the table.
    """

    dim: int
    kernel: Kernel
    segment_rows: int
    size: int
    segments: tuple[Segment, ...]
    metadata: dict[int, bytes]
    """JSON, for those entries that have any."""

    @classmethod
    def empty(cls, dim: int, kernel: Kernel) -> "Table":
        power_of_two = 1 << (_SEGMENT_BYTES // (8 * dim)).bit_length()
        return cls(dim, kernel, max(power_of_two, _BLOCK_ROWS), 0, (), {})

    def appended(self, rows: Rows, metadata: Mapping[int, bytes]) -> "Table":
        """`metadata` is keyed by position in `rows`."""
        segments, size = self.segments, self.size
        while len(rows):
            number, used = divmod(size, self.segment_rows)
            taken, rows = rows[: self.segment_rows - used], rows[self.segment_rows - used :]
            needed = used + len(taken)
            if not used or needed > len(segments[number].rows):
                room = min(needed + size // 8 + _BLOCK_ROWS, self.segment_rows)
                segments = (*segments[:number], self._copy(segments[number] if used else None, room))
            segments[number].rows[used:needed] = taken
            self.kernel.sketch(segments[number], used, needed)
            size += len(taken)
        self.metadata.update({self.size + row: text for row, text in metadata.items()})
        return Table(self.dim, self.kernel, self.segment_rows, size, segments, self.metadata)

    def truncated(self, size: int) -> "Table":
        """Copies what later appends would overwrite, since a recall may still be reading it."""
        number, used = divmod(size, self.segment_rows)
        segments = self.segments[:number]
        if used:
            segments += (self._copy(self.segments[number], len(self.segments[number].rows)),)
        metadata = {index: text for index, text in self.metadata.items() if index < size}
        return self._replace(size=size, segments=segments, metadata=metadata)

    def runs(self, start: int, stop: int) -> Iterator[Rows]:
        """Views that together hold those rows."""
        while start < stop:
            number, offset = divmod(start, self.segment_rows)
            run = self.segments[number].rows[offset : offset + stop - start]
            yield run
            start += len(run)

    def metadata_of(self, index: int) -> Any:
        text = self.metadata.get(index)
        return None if text is None else json.loads(text.decode("ascii"))

    def _copy(self, old: Segment | None, capacity: int) -> Segment:
        new = Segment(np.empty((capacity, self.dim), np.float32), self.kernel.new_sketch(capacity))
        if old is not None:
            new.rows[: len(old.rows)] = old.rows
            new.sketch[: len(old.sketch)] = old.sketch
        return new
