"""Read access to one namespace within one snapshot of the file."""

import math
from collections.abc import Iterable

import apsw
import numpy as np

from core_ledger import _evidence
from core_ledger._events import SEQUENCE_MASK, Row
from core_ledger._index.layout import Layout, Rows
from core_ledger._index.writer import Kind


class View:
    """What a stage may read: the namespace's passages, posting lists and events. Valid for one recall."""

    def __init__(self, db: apsw.Connection, layout: Layout) -> None:
        self.db = db
        self.layout = layout
        self.namespace = layout.namespace
        self._postings: dict[str, Rows] = {}
        self._events: dict[int, Row] = {}

    def postings(self, term: str, kind: Kind = Kind.WORD) -> Rows:
        """The rows that hold an index term, ascending."""
        token = f"{self.namespace.id}{kind}{term}"
        if token not in self._postings:
            joined = self.db.execute(
                f"SELECT group_concat(rowid & {SEQUENCE_MASK}) FROM passage_terms WHERE passage_terms MATCH ?",
                ('"' + token.replace('"', '""') + '"',),
            ).get
            numbers = np.fromstring(joined, np.int64, sep=",") if joined else np.empty(0, np.int64)
            self._postings[token] = self.layout.rows_of_numbers(numbers)
        return self._postings[token]

    def idf(self, term: str, kind: Kind = Kind.WORD) -> float:
        """BM25's inverse document frequency, over this namespace's passages alone."""
        holders = len(self.postings(term, kind))
        return math.log(1 + (len(self.layout) - holders + 0.5) / (holders + 0.5))

    def event_id(self, row: int) -> int:
        return self.namespace.first_id + int(self.layout.sequence[row])

    def rows_of_event(self, event_id: int) -> range:
        sequence = event_id - self.namespace.first_id
        first, last = np.searchsorted(self.layout.sequence, [sequence, sequence + 1]).tolist()
        return range(first, last)

    def load(self, event_ids: Iterable[int]) -> None:
        """Fetch many events in one query, ahead of `event` or `text`."""
        missing = set(event_ids) - self._events.keys()
        if missing:
            self._events.update((row.id, row) for row in _evidence.rows_by_id(self.db, missing))

    def event(self, event_id: int) -> Row:
        self.load([event_id])
        return self._events[event_id]

    def text(self, row: int) -> str:
        return self.event(self.event_id(row)).text[self.layout.start[row] : self.layout.end[row]]
