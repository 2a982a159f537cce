"""A namespace's passages in memory, as arrays that grow in place."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from core_ledger._base.times import END_OF_TIME, SECOND
from core_ledger._index.postings import Segment
from core_ledger._index.records import KEY, RECORD, Keys, Passages

_Integers = NDArray[np.intp]

_LONG_SILENCE = 3 * 3600 * SECOND
# Each segment is at least this many times as large as the next, so there are few and merging is rare.
_SEGMENT_RATIO = 16
_STORED = RECORD.names or ()


class Growing:
    """An array with room at its end."""

    def __init__(self, dtype: DTypeLike = np.intp) -> None:
        self.values: NDArray[Any] = np.empty(0, dtype)
        self._room = self.values

    def extend(self, added: NDArray[Any]) -> None:
        kept = len(self.values)
        size = kept + len(added)
        if size > len(self._room):
            self._room = np.empty(size + size // 4 + 16, self.values.dtype)
            self._room[:kept] = self.values
        self._room[kept:size] = added
        self.values = self._room[:size]

    def unshare(self) -> None:
        """Move to new memory, so that what is written from now on does not reach those who hold `values`."""
        self._room = self._room.copy()
        self.values = self._room[: len(self.values)]


class Sessions:
    """Sessions, numbered as they first appear. Where none was given, a long silence starts a new one."""

    def __init__(self) -> None:
        self.of_row, self.previous, self.following = Growing(), Growing(), Growing()
        self.passages, self.terms = Growing(), Growing(np.float64)
        for links in (self.previous, self.following):
            links.extend(np.full(1, -1))
        self._last_row = Growing()
        self._numbers: dict[int, int] = {}
        self._silences = 0
        self._last_unnamed: int | None = None

    def extend(self, columns: dict[str, NDArray[Any]]) -> None:
        """Take in the rows of `columns` that are new."""
        first = len(self.of_row.values)
        sessions = self._numbered(columns["session"][first:], columns["occurred_at"][first:])
        opened = np.zeros(len(self._numbers) - len(self.passages.values), np.intp)
        self.of_row.extend(sessions)
        self.passages.extend(opened)
        self.terms.extend(opened)
        self._last_row.extend(opened - 1)

        order = np.argsort(sessions, kind="stable")
        rows, sessions = order + first, sessions[order]
        heads = np.flatnonzero(np.diff(sessions, prepend=-1))
        touched, sizes = sessions[heads], np.diff(heads, append=len(rows))
        self.passages.values[touched] += sizes
        self.terms.values[touched] += np.add.reduceat(columns["terms"][rows], heads)

        before = np.roll(rows, 1)
        before[heads] = self._last_row.values[touched]
        self._last_row.values[touched] = rows[heads + sizes - 1]
        # Events with neither a session nor a speaker are separate notes, not turns of one conversation.
        spoken = (columns["session"][rows] | columns["speaker"][rows]) != 0
        joined = (before >= 0) & (spoken | (columns["sequence"][rows] == columns["sequence"][before]))
        for links in (self.previous, self.following):
            links.extend(np.full(len(rows), -1))
        self.previous.values[rows[joined]] = before[joined]
        self.following.values[before[joined]] = rows[joined]

    def _numbered(self, keys: _Integers, times: _Integers) -> _Integers:
        if len(unnamed := np.flatnonzero(keys == 0)):
            keys, times = keys.copy(), times[unnamed]
            gaps = np.diff(times, prepend=times[0] if self._last_unnamed is None else self._last_unnamed)
            keys[unnamed] = self._silences + np.cumsum(np.abs(gaps) > _LONG_SILENCE)
            self._silences, self._last_unnamed = int(keys[unnamed[-1]]), int(times[-1])
        heads = np.flatnonzero(np.diff(keys, prepend=~keys[:1]))
        numbers = [self._numbers.setdefault(key, len(self._numbers)) for key in keys[heads].tolist()]
        return np.repeat(numbers, np.diff(heads, append=len(keys)))


def gathered(keys: Keys, starts: _Integers, counts: _Integers) -> Keys:
    """Stretches of `keys`, one after another."""
    ends = counts.cumsum()
    places: _Integers = np.arange(counts.sum()) + np.repeat(starts - (ends - counts), counts)
    return keys[places]


class Columns:
    """All that a layout shows. `extend` and `mark_replaced` change it in place; see `unshare`."""

    def __init__(self) -> None:
        self._columns = {name: Growing(np.int64) for name in (*_STORED, "first_key")}
        self._columns["replaced"] = Growing(bool)
        self.keys = Growing(KEY)
        self.sessions = Sessions()
        self.segments: tuple[Segment, ...] = ()
        self.total_terms = 0
        self.earliest_expiry = END_OF_TIME
        self.any_replaced = False

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._columns[name].values

    def __len__(self) -> int:
        return len(self["number"])

    def unshare(self) -> None:
        """Copy the arrays whose old entries change as rows are added, because a reader still uses them."""
        sessions = self.sessions
        for array in (self._columns["replaced"], sessions.following, sessions.previous):
            array.unshare()
        sessions.passages.unshare()
        sessions.terms.unshare()

    def extend(self, passages: Passages) -> None:
        first, records = len(self), passages.records
        if not len(records):
            return
        counts = records["keys"].astype(np.int64)
        added = {name: records[name] for name in _STORED}
        added["first_key"] = len(self.keys.values) + counts.cumsum() - counts
        added["replaced"] = np.zeros(len(records), bool)
        self.keys.extend(passages.keys)
        self._add_rows(added)

        kept, size = list(self.segments), len(passages.keys)
        while kept and len(kept[-1].numbers) <= _SEGMENT_RATIO * size:
            size += len(kept[-1].numbers)
            first = int(self["number"].searchsorted(kept.pop().first))
        self.segments = (*kept, self._segment(np.arange(first, len(self))))

    def _add_rows(self, added: dict[str, NDArray[Any]]) -> None:
        for name, values in added.items():
            self._columns[name].extend(values)
        self.sessions.extend({name: column.values for name, column in self._columns.items()})
        self.total_terms += int(added["terms"].sum())
        self.earliest_expiry = min(self.earliest_expiry, int(added["expires_at"].min()))
        self.any_replaced |= bool(added["replaced"].any())

    def _keys_of(self, rows: _Integers) -> Keys:
        starts, counts = self["first_key"][rows], self["keys"][rows]
        if starts[-1] + counts[-1] - starts[0] == counts.sum():
            return self.keys.values[starts[0] : starts[-1] + counts[-1]]
        return gathered(self.keys.values, starts, counts)

    def _segment(self, rows: _Integers) -> Segment:
        return Segment.of(self["number"][rows], self._keys_of(rows), self["keys"][rows])

    def mark_replaced(self, rows: _Integers) -> None:
        self["replaced"][rows] = True
        self.any_replaced |= bool(len(rows))

    def without(self, rows: _Integers) -> "Columns":
        """A copy that lacks some rows, given in order. The two share keys, so only one may be extended."""
        copy = Columns()
        if len(rows) == len(self):
            return copy
        kept = np.ones(len(self), bool)
        kept[rows] = False
        copy._add_rows({name: column.values[kept] for name, column in self._columns.items()})
        counts = copy["keys"]
        if 2 * counts.sum() < len(self.keys.values):
            copy.keys.extend(gathered(self.keys.values, copy["first_key"], counts))
            copy["first_key"][:] = counts.cumsum() - counts
            copy.segments = (copy._segment(np.arange(len(copy))),)
            return copy
        cuts = self["number"][rows].searchsorted([segment.first for segment in self.segments])
        copy.keys = self.keys
        copy.segments = tuple(
            segment.without(self._segment(rows[start:end])) if start < end else segment
            for segment, (start, end) in zip(self.segments, pairwise([*cuts, len(rows)]), strict=True)
        )
        return copy
