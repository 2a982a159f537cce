"""Read access to one namespace within one snapshot of the file."""

import math
from collections.abc import Iterable, Sequence
from functools import reduce

import apsw
import numpy as np

from core_ledger._base.errors import DamageError
from core_ledger._base.events import SEQUENCE_MASK, Row
from core_ledger._index.layout import Layout, Mask, Rows, intersect
from core_ledger._index.writer import Kind
from core_ledger._store import evidence
from core_ledger._text.words import terms


def rarity(holders: int, among: int) -> float:
    """BM25's inverse document frequency."""
    return math.log(1 + (among - holders + 0.5) / (holders + 0.5))


class View:
    """What a stage may read: the namespace's passages, posting lists and events. Valid for one recall."""

    def __init__(self, db: apsw.Connection, layout: Layout) -> None:
        self.db = db
        self.layout = layout
        self.namespace = layout.namespace
        self._events: dict[int, Row] = {}
        self._terms: dict[int, list[str]] = {}

    def postings(self, term: str, kind: Kind = Kind.WORD) -> Rows:
        """The rows that hold an index term, ascending."""
        return self._matching(self._quoted(term, kind))

    def any_of(self, wanted: Iterable[str], kind: Kind = Kind.WORD, *, starting: str | None = None) -> Rows:
        """The rows that hold any of some terms, or a term that begins with `starting`."""
        choices = [self._quoted(term, kind) for term in sorted(wanted)]
        if starting:
            choices.append(self._quoted(starting, kind) + "*")
        return self._matching(" OR ".join(choices)) if choices else np.empty(0, np.intp)

    def all_of(self, wanted: Sequence[str], kind: Kind = Kind.WORD) -> Rows:
        """The rows that hold every one of some terms."""
        lists = sorted((self.postings(term, kind) for term in wanted), key=len)
        return reduce(intersect, lists) if lists else np.empty(0, np.intp)

    def _quoted(self, term: str, kind: Kind) -> str:
        return f'"{self.namespace.id}{kind}{term.replace(chr(34), "")}"'

    def _matching(self, expression: str) -> Rows:
        return self.layout.postings(expression, self._numbers_matching)

    def _numbers_matching(self, expression: str, first_number: int) -> Rows:
        joined = self.db.execute(
            f"SELECT group_concat(rowid & {SEQUENCE_MASK}) FROM passage_terms "
            "WHERE passage_terms MATCH ? AND rowid >= ?",
            (expression, self.namespace.first_id + first_number),
        ).get
        return np.fromstring(joined, np.intp, sep=",") if joined else np.empty(0, np.intp)

    def mask(self, *groups: Rows) -> Mask:
        """True for the rows of any group. A spare last entry takes -1, which stands for no row."""
        mask = np.zeros(len(self.layout) + 1, bool)
        for rows in groups:
            mask[rows] = True
        return mask

    def rarity(self, holders: int) -> float:
        return rarity(holders, len(self.layout))

    def idf(self, term: str, kind: Kind = Kind.WORD) -> float:
        """A term's rarity among this namespace's passages alone."""
        return self.rarity(len(self.postings(term, kind)))

    def event_id(self, row: int) -> int:
        return self.namespace.first_id + int(self.layout.sequence[row])

    def rows_of_event(self, event_id: int) -> range:
        sequence = event_id - self.namespace.first_id
        first, last = self.layout.sequence.searchsorted((sequence, sequence + 1)).tolist()
        return range(first, last)

    def load(self, event_ids: Iterable[int]) -> None:
        """Fetch many events in one query, ahead of `event` or `text`."""
        missing = {event_id for event_id in event_ids if event_id not in self._events}
        if missing:
            self._events.update((row.id, row) for row in evidence.rows_by_id(self.db, missing))

    def event(self, event_id: int) -> Row:
        if event_id not in self._events:
            self.load([event_id])
            if event_id not in self._events:
                raise DamageError("an index refers to an event that is not there; verify() tells more")
        return self._events[event_id]

    def text(self, row: int) -> str:
        return self.event(self.event_id(row)).text[self.layout.start[row] : self.layout.end[row]]

    def texts(self, rows: Rows) -> list[str]:
        """The texts of many passages, read in one query."""
        layout = self.layout
        event_ids = (layout.sequence[rows] + self.namespace.first_id).tolist()
        self.load(event_ids)
        places = zip(event_ids, layout.start[rows].tolist(), layout.end[rows].tolist(), strict=True)
        return [self.event(event_id).text[start:end] for event_id, start, end in places]

    def terms(self, row: int) -> list[str]:
        if row not in self._terms:
            self._terms[row] = terms(self.text(row))
        return self._terms[row]
