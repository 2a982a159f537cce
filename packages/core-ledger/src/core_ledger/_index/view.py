"""Read access to one namespace within one snapshot of the file."""

import math
from collections.abc import Iterable, Sequence
from functools import partial, reduce

import apsw
import numpy as np

from core_ledger._base.errors import DamageError
from core_ledger._base.events import SEQUENCE_MASK, Row, checked
from core_ledger._index.layout import Layout, Mask, Rows, intersect, rows_of_events
from core_ledger._index.writer import OPENING_CHARACTERS, Kind, key_of, speaker_words
from core_ledger._store import evidence
from core_ledger._text.analysis import analyse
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
        self._postings: dict[tuple[str, Kind], Rows] = {}
        self._loaded: dict[int, Row] = {}
        self._events: dict[int, Row] = {}
        self._terms: dict[int, list[str]] = {}

    def postings(self, term: str, kind: Kind = Kind.WORD) -> Rows:
        """The rows that hold an index term, ascending."""
        if (term, kind) not in self._postings:
            self._postings[term, kind] = self.layout.postings(key_of(term, kind))
        return self._postings[term, kind]

    def any_of(self, wanted: Iterable[str], kind: Kind = Kind.WORD, *, starting: str | None = None) -> Rows:
        """The rows that hold any of some terms, or a term that begins with `starting`.

        The index has no terms to complete. So a word's beginning, unlike a speaker's, is looked for in the
        texts, where it must stand as given but for ASCII case: ask for it seldom, as for a hash.
        """
        lists = [self.postings(term, kind) for term in wanted]
        if starting and kind is Kind.SPEAKER:
            lists.append(self._speakers_starting(starting))
        elif starting:
            lists.append(self.layout.scanned(f"{starting}*", partial(self._words_starting, starting)))
        if len(lists) < 2:
            return lists[0] if lists else np.empty(0, np.intp)
        rows = np.sort(np.concatenate(lists))
        return rows.compress(np.diff(rows, prepend=-1) > 0)

    def all_of(self, wanted: Sequence[str], kind: Kind = Kind.WORD) -> Rows:
        """The rows that hold every one of some terms."""
        lists = sorted((self.postings(term, kind) for term in wanted), key=len)
        return reduce(intersect, lists) if lists else np.empty(0, np.intp)

    def _speakers_starting(self, opening: str) -> Rows:
        rows = np.arange(len(self.layout))
        if len(opening) >= OPENING_CHARACTERS:
            rows = self.postings(opening[:OPENING_CHARACTERS], Kind.SPEAKER_OPENING)
        _, firsts, speakers = np.unique(self.layout.speaker_key[rows], return_index=True, return_inverse=True)
        event_ids = [self.event_id(row) for row in rows[firsts].tolist()]
        self.load(event_ids)
        names = (speaker_words(self.event(event_id).speaker) for event_id in event_ids)
        matching = np.array([any(word.startswith(opening) for word in name) for name in names], bool)
        found: Rows = rows[matching[speakers]]
        return found

    def _words_starting(self, opening: str, after: int) -> Rows:
        cursor = self.db.execute(
            f"SELECT id & {SEQUENCE_MASK} FROM events WHERE id > ? AND id <= ? AND instr(lower(text), ?)",
            (self.namespace.first_id + after, self.namespace.last_id, opening),
        )
        rows = rows_of_events(self.layout.sequence, [sequence for (sequence,) in cursor])
        analyses = map(analyse, self.texts(rows))
        return rows[np.flatnonzero([any(t.startswith(opening) for t in a.terms + a.forms) for a in analyses])]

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

    def terms(self, row: int) -> list[str]:
        if row not in self._terms:
            self._terms[row] = terms(self.text(row))
        return self._terms[row]
