"""Exact search among one namespace's vectors, with the same bits on every machine."""

import numpy as np
from numpy.typing import NDArray

from core_ledger._base.errors import DamageError
from core_ledger._index.layout import Mask, Rows, Scores
from core_ledger._index.vectors import signs, sketches
from core_ledger._index.vectors.held import Snapshot
from core_ledger._index.vectors.stored import REMEDY, EventVectors, Matrix, on_the_grid, read
from core_ledger._index.view import View

# More than float32 arithmetic, in any order, and the grid can err by for each dimension of unit vectors.
_ROUNDING = 2.0**-21
_ROWS_AT_ONCE = 1024
_LONG_EVENT_PASSAGES = 16
_REMEMBERED_EVENTS = 4096


class VectorIndex:
    """The vectors of a view's rows, valid for one recall. A query has unit length, as `Dense.query` gives it.

    A search bounds each cosine in float32, and works out exactly those that may be among the best. In a large
    namespace the bounds come from sketches, and only those few vectors are read from the file.
    """

    def __init__(self, view: View, snapshot: Snapshot) -> None:
        self.embedded = snapshot.embedded
        """By row, whether it has a vector."""
        self.has_words = snapshot.has_words
        """Whether every passage that has a vector has word vectors too."""
        self._view, self._held = view, snapshot.held
        self._entries, self._slots = snapshot.entries, snapshot.slots
        self._events: dict[int, EventVectors] = {}

    def __len__(self) -> int:
        return len(self.embedded)

    def nearest(self, query: Matrix, count: int, allowed: Mask | None = None) -> tuple[Rows, Scores]:
        """The allowed rows most like the query, best first and then in order, and their cosines."""
        rows = np.flatnonzero(self.embedded if allowed is None else self.embedded & allowed[: len(self)])
        best, cosines = rows[:0], np.empty(0)
        if count <= 0 or not len(rows):
            return best, cosines
        lower, upper = self._bounds(query, rows)
        possible = np.flatnonzero(
            upper >= np.partition(lower, -min(count, len(rows)))[-min(count, len(rows))]
        )
        pending, size = possible[np.argsort(-upper[possible])], count + count // 8
        while len(pending):
            batch, pending, size = rows[pending[:size]], pending[size:], _ROWS_AT_ONCE
            best, cosines = (
                np.concatenate([best, batch]),
                np.concatenate([cosines, self.cosines(query, batch)]),
            )
            order = np.lexsort((best, -cosines))[:count]
            best, cosines = best[order], cosines[order]
            pending = pending[upper[pending] >= cosines[-1]]
        return best, cosines

    def cosines(self, query: Matrix, rows: Rows) -> Scores:
        """The cosine of each row with the query; 0 for a row with no vector."""
        if self._held.whole:
            matrix = self._entries.take(self._slots_of(rows), axis=0)
        else:
            matrix = np.zeros((len(rows), len(query)), np.float32)
            for place, each, position in self._stored(rows):
                matrix[place] = each.passages[position]
            matrix = on_the_grid(matrix)
        # Adding zero makes -0.0, which depends on the order of a sum, into 0.0.
        return matrix.astype(np.float64) @ on_the_grid(query).astype(np.float64) + 0.0

    def closest_words(self, asked: NDArray[np.uint8], rows: Rows) -> Scores:
        """For each word asked and each row, the likeness of the row's closest word; 0 if it has none."""
        return signs.closest_words(asked, self._words(rows), self._held.dimensions)

    def _slots_of(self, rows: Rows) -> Rows:
        return np.asarray(rows, np.intp) if self._slots is None else self._slots[rows]

    def _bounds(self, query: Matrix, rows: Rows) -> tuple[Matrix, Matrix]:
        entries, slots = self._entries, self._slots_of(rows)
        places: Rows | slice = slice(None) if len(slots) == len(entries) else slots
        if len(slots) < len(entries) // 4:
            entries, places = entries.take(slots, axis=0), slice(None)
        query, error = np.asarray(query, np.float32), np.float32(_ROUNDING * (len(query) + 8))
        if self._held.whole:
            estimates = (entries @ query)[places]
        else:
            estimates, error = sketches.estimate(entries, query)[places], entries["error"][places] + error
        return estimates - error, estimates + error

    def _words(self, rows: Rows) -> list[bytes]:
        if self._held.whole:
            return list(map(self._held.words.__getitem__, self._slots_of(rows).tolist()))
        words = [b""] * len(rows)
        for place, each, position in self._stored(rows):
            words[place] = each.words[position] if each.words else b""
        return words

    def _stored(self, rows: Rows) -> list[tuple[int, EventVectors, int]]:
        """For each row that has a vector: its place in `rows`, its event's vectors, and its place there."""
        if len(self._events) > _REMEMBERED_EVENTS:
            self._events.clear()
        view, short, long = self._view, self._events, self._held.long_events
        places = np.flatnonzero(self.embedded[rows])
        rows = np.asarray(rows, np.intp)[places]
        sequences = view.layout.sequence[rows]
        ids = (sequences + view.namespace.first_id).tolist()
        unread = np.array([event_id not in short and event_id not in long for event_id in ids], bool)
        for event_id, _, each in read(view, rows[unread], self._held.dimensions):
            (long if len(each.passages) > _LONG_EVENT_PASSAGES else short)[event_id] = each
        positions = (rows - view.layout.sequence.searchsorted(sequences)).tolist()
        try:
            found = [short.get(event_id) or long[event_id] for event_id in ids]
        except KeyError:
            raise DamageError(f"stored vectors are missing; {REMEDY}") from None
        return list(zip(places.tolist(), found, positions, strict=True))
