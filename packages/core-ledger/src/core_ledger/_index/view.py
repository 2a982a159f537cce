"""Read access to one namespace within one snapshot of the file."""

from collections.abc import Iterable, Sequence
from functools import reduce

import apsw
import numpy as np

from core_ledger._base.errors import DamageError
from core_ledger._base.events import Row, checked
from core_ledger._index.layout import Layout, Mask, Rows, intersect
from core_ledger._index.vectors import POSITION_BITS
from core_ledger._index.writer import OPENING_CHARACTERS, Kind, key_of, speaker_words
from core_ledger._store import evidence
from core_ledger._text.words import terms


class View:
    """What a stage may read: the namespace's passages, posting lists and events. Valid for one recall."""

    def __init__(self, db: apsw.Connection, layout: Layout) -> None:
        self.db = db
        self.layout = layout
        self.namespace = layout.namespace
        self._postings: dict[tuple[str, Kind], Rows] = {}
        self._about: dict[str, Rows] = {}
        self._loaded: dict[int, Row] = {}
        self._events: dict[int, Row] = {}

    def postings(self, term: str, kind: Kind = Kind.WORD) -> Rows:
        """The rows that hold an index term, ascending."""
        if (term, kind) not in self._postings:
            self._postings[term, kind] = self.layout.postings(key_of(term, kind))
        return self._postings[term, kind]

    def frequencies(self, wanted: Iterable[str], kind: Kind = Kind.WORD) -> Rows:
        """For each term, how many rows hold it."""
        return self.layout.document_frequency([key_of(term, kind) for term in wanted])

    def any_of(self, wanted: Iterable[str], kind: Kind = Kind.WORD) -> Rows:
        """The rows that hold any of some terms."""
        which = list(wanted)
        return _united(
            [self.postings(which[place], kind) for place in np.flatnonzero(self.frequencies(which, kind))]
        )

    def all_of(self, wanted: Sequence[str], kind: Kind = Kind.WORD) -> Rows:
        """The rows that hold every one of some terms."""
        lists = sorted((self.postings(term, kind) for term in wanted), key=len)
        return reduce(intersect, lists) if lists else np.empty(0, np.intp)

    def about(self, name: str) -> Rows:
        """The rows that hold all the words of a name, or that someone of that name spoke."""
        if name not in self._about:
            self._about[name] = _united(
                [self.all_of(terms(name)), self.all_of(speaker_words(name), Kind.SPEAKER)]
            )
        return self._about[name]

    def speakers_starting(self, opening: str) -> Rows:
        """The rows of the speakers with a name that begins with three letters or more."""
        if not len(rows := self.postings(opening[:OPENING_CHARACTERS], Kind.SPEAKER_OPENING)):
            return rows
        _, firsts, speakers = np.unique(self.layout.speaker_key[rows], return_index=True, return_inverse=True)
        event_ids = [self.event_id(row) for row in rows[firsts].tolist()]
        self.load(event_ids)
        names = (speaker_words(self.event(event_id).speaker) for event_id in event_ids)
        matching = np.array([any(word.startswith(opening) for word in name) for name in names], bool)
        found: Rows = rows[matching[speakers]]
        return found

    def mask(self, *groups: Rows) -> Mask:
        """True for the rows of any group. A spare last entry takes -1, which stands for no row."""
        mask = np.zeros(len(self.layout) + 1, bool)
        for rows in groups:
            mask[rows] = True
        return mask

    def event_id(self, row: int) -> int:
        return self.namespace.first_id + int(self.layout.sequence[row])

    def keys(self, rows: Rows) -> Rows:
        """What the vector index calls those passages."""
        sequences = self.layout.sequence[rows]
        keys: Rows = sequences << POSITION_BITS | rows - self.layout.sequence.searchsorted(sequences)
        return keys

    def rows_of_keys(self, keys: Rows) -> Rows:
        """-1 for a passage that has a vector and no row, as a damaged event's may."""
        sequences, positions = np.divmod(keys, 1 << POSITION_BITS)
        rows = self.layout.sequence.searchsorted(sequences) + positions
        return np.where(rows < self.layout.sequence.searchsorted(sequences, "right"), rows, -1)

    def rows_of_event(self, event_id: int) -> range:
        sequence = event_id - self.namespace.first_id
        first, last = self.layout.sequence.searchsorted((sequence, sequence + 1)).tolist()
        return range(first, last)

    def load(self, event_ids: Iterable[int]) -> None:
        """Fetch many events in one query, ahead of `event` or `text`."""
        missing = {event_id for event_id in event_ids if event_id not in self._loaded}
        if missing:
            self._loaded.update((row.id, row) for row in evidence.rows_by_id(self.db, missing))

    def event(self, event_id: int) -> Row:
        """Checked against its digest, once."""
        if event_id not in self._events:
            self.load([event_id])
            if event_id not in self._loaded:
                raise DamageError("an index refers to an event that is not there; verify() tells more")
            self._events[event_id] = checked(self._loaded[event_id], self.namespace.name)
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


def _united(lists: list[Rows]) -> Rows:
    if len(lists) < 2:
        return lists[0] if lists else np.empty(0, np.intp)
    rows = np.sort(np.concatenate(lists))
    return np.concatenate([rows[:1], rows[1:][rows[1:] != rows[:-1]]])
