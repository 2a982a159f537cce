"""What one recall sees of a namespace. Valid within its snapshot of the file."""

import json
from collections.abc import Iterable, Sequence
from functools import cached_property, partial

import numpy as np

from core_ledger._base.errors import DamageError
from core_ledger._base.events import EventRow, checked
from core_ledger._index import filtering, hiding, postings, terms
from core_ledger._index.ids import NO_IDS, Ids, Mask, among, parsed, spanned, union
from core_ledger._index.postings import EVERY_ID
from core_ledger._index.reader import MOST_POSTINGS, IndexReader
from core_ledger._index.vectors import POSITION_BITS
from core_ledger._store import evidence
from core_ledger._store.filters import Filters
from core_ledger._store.moment import Moment


class View:
    """Versions that are not in force are as if never stored: they have no postings, links or statistics.

    A passage is *allowed* if it is in force and passes the filters, and *eligible* if it also does not come
    after `as_of`. Searches give eligible passages alone.
    """

    def __init__(self, passages: IndexReader, moment: Moment, filters: Filters) -> None:
        self.passages, self.db, self.namespace = passages, passages.db, passages.namespace
        self._hidden = hiding.Hidden.at(passages, moment)
        self._rejected, self._later = list[hiding.Events](), list[hiding.Events]()
        if filters != Filters():
            scan = partial(filtering.rejected, filters, self.db, self.namespace)
            self._rejected.append(hiding.growing(passages, repr(filters), scan))
        if moment.as_of is not None:
            condition = "id >> 32 = :first >> 32 AND occurred_at > :as_of AND +id > :after"
            later = partial(hiding.selected, passages, condition, moment.values)
            self._later.append(hiding.growing(passages, f"after {moment.as_of}", later))
        self._shows_all = not (len(self._hidden.ids) or self._rejected or self._later)
        totals = self.frequencies([terms.EVERY, terms.TOTAL_LENGTH, terms.SESSIONS])
        self.size, length, sessions = totals.tolist()
        self.mean_length = max(1.0, (length - self._hidden.length) / max(1, self.size))
        self.sessions: int = sessions - np.count_nonzero(self.counts(self._hidden.sessions) == 0)
        self._loaded: dict[int, EventRow] = {}
        self._events: dict[int, EventRow] = {}
        self._ranges: dict[int, range] = {}

    def counts(self, term_ids: Ids) -> Ids:
        """For each term, how many passages hold it: its document frequency."""
        stored = self.passages.counts(term_ids)
        return stored - self._hidden.counts.take(term_ids, mode="clip") if len(self._hidden.ids) else stored

    def frequencies(self, wanted: Sequence[str]) -> Ids:
        return self.counts(self.passages.term_ids(wanted))

    def is_in_force(self, ids: Ids) -> Mask:
        return ~among(ids, self._hidden.ids)

    def is_allowed(self, ids: Ids) -> Mask:
        return _outside(self._rejected, ids, self.is_in_force(ids))

    def is_eligible(self, ids: Ids) -> Mask:
        return _outside(self._later, ids, self.is_allowed(ids))

    def eligible(self, ids: Ids) -> Ids:
        return ids if self._shows_all else ids[self.is_eligible(ids)]

    @cached_property
    def ineligible_events(self) -> Ids:
        """The sequence numbers of the events that a search may not give."""
        return union(self._hidden.sequences, *(each.sequences for each in (*self._rejected, *self._later)))

    def postings(self, wanted: Sequence[str]) -> list[Ids]:
        """For each term, the passages that hold it, ascending; of very many, the latest."""
        lists = self.passages.postings(wanted)
        if self._shows_all:
            return lists
        return [
            self.eligible(ids) if len(ids) < MOST_POSTINGS else self.matching(postings.phrase(term))
            for term, ids in zip(wanted, lists, strict=True)
        ]

    def matching(self, query: str, limit: int = MOST_POSTINGS, span: range = EVERY_ID) -> Ids:
        """The latest passages that meet an FTS5 query, ascending."""
        found, size = NO_IDS, limit
        while True:
            (ids,) = postings.read(self.db, self.namespace, [query], size, span)
            found = np.concatenate([self.eligible(ids), found])
            if len(ids) < size or len(found) >= limit:
                return found[-limit:]
            span, size = range(span.start, int(ids[0])), 4 * size

    def all_of(self, wanted: Sequence[str], limit: int = MOST_POSTINGS) -> Ids:
        """The latest passages that hold every one of some terms, ascending."""
        if not (wanted and self.frequencies(wanted).all()):
            return NO_IDS
        return self.matching(" AND ".join(map(postings.phrase, wanted)), limit)

    def latest(self, limit: int) -> Ids:
        find = partial(self.all_of, [terms.EVERY], limit)
        return self.passages.memo(("latest", limit), find) if self._shows_all else find()

    def between(self, start: int, end: int, limit: int) -> Ids:
        """The passages of the last events that occurred from one instant up to another."""
        query = (
            "SELECT group_concat(id - ?1) FROM (SELECT id FROM events WHERE id >> 32 = ?1 >> 32 "
            "AND occurred_at >= ?2 AND occurred_at < ?3 ORDER BY occurred_at DESC, id DESC LIMIT ?4)"
        )
        ineligible = self.ineligible_events
        values = self.namespace.first_id, start, end, limit + len(ineligible)
        found = parsed(self.db.execute(query, values).get)
        return self.of_events(np.sort(found[~among(found, ineligible)][:limit]))

    def walk(self, link: str, ids: Ids, steps: int) -> Ids:
        """The passages' "previous" or "following" neighbours: a row for each step, with -1 past the end."""
        column, reached = getattr(self.passages, link), np.empty((steps, len(ids)), np.intp)
        for step in range(steps):
            ids = column[ids]
            if len(self._hidden.ids):
                ids = self._hidden.step_over(self.passages, link, ids)
            reached[step] = ids
        return reached

    def previous(self, ids: Ids) -> Ids:
        before: Ids = self.walk("previous", ids, 1)[0]
        return before

    def following(self, ids: Ids) -> Ids:
        after: Ids = self.walk("following", ids, 1)[0]
        return after

    def _extents(self, sequences: Sequence[int]) -> Ids:
        """For each event, its first passage's id and its number of passages."""
        query = (
            "SELECT group_concat(ifnull(first || ',' || count, '0,0')) "
            "FROM json_each(?) LEFT JOIN event_passages e ON e.id = ? + value"
        )
        listed = self.db.execute(query, (json.dumps(sequences), self.namespace.first_id)).get
        return parsed(listed).reshape(-1, 2)

    def of_events(self, sequences: Ids) -> Ids:
        """The passages of some events, one event after another."""
        return spanned(*self._extents(sequences.tolist()).T)

    def rows_of_event(self, event_id: int) -> range:
        if event_id not in self._ranges:
            ((first, count),) = self._extents([event_id - self.namespace.first_id]).tolist()
            self._ranges[event_id] = range(first, first + count)
        return self._ranges[event_id]

    def vector_keys(self, ids: Ids) -> Ids:
        """The keys under which the vector index stores some passages."""
        return self.passages.sequence[ids] << POSITION_BITS | self.passages.position[ids]

    def of_vector_keys(self, keys: Ids) -> tuple[Ids, Ids]:
        """The passages that some vectors belong to, ascending, and the place of each one's key in `keys`."""
        ids, order = self.of_events(union(keys >> POSITION_BITS)), keys.argsort()
        own = self.vector_keys(ids)
        has_one = among(own, keys[order])
        return ids[has_one], order[keys[order].searchsorted(own[has_one])]

    def event_id(self, row: int) -> int:
        return self.namespace.first_id + int(self.passages.sequence[row])

    def load(self, event_ids: Iterable[int]) -> None:
        """Fetch many events in one query, ahead of `event` or `text`."""
        missing = {event_id for event_id in event_ids if event_id not in self._loaded}
        if missing:
            self._loaded.update((row.id, row) for row in evidence.rows_by_id(self.db, missing))

    def event(self, event_id: int) -> EventRow:
        """An event, checked against its digest when it is first asked for."""
        if event_id not in self._events:
            self.load([event_id])
            if event_id not in self._loaded:
                raise DamageError("an index refers to an event that is not there; verify() tells more")
            self._events[event_id] = checked(self._loaded[event_id], self.namespace.name)
        return self._events[event_id]

    def text(self, row: int) -> str:
        return self.texts(np.array([row]))[0]

    def texts(self, ids: Ids) -> list[str]:
        """The texts of many passages, read in one query."""
        passages = self.passages
        event_ids = (passages.sequence[ids] + self.namespace.first_id).tolist()
        self.load(event_ids)
        places = zip(event_ids, passages.start[ids].tolist(), passages.end[ids].tolist(), strict=True)
        return [self.event(event_id).text[start:end] for event_id, start, end in places]


def _outside(sets: list[hiding.Events], ids: Ids, mask: Mask) -> Mask:
    for each in sets:
        mask &= ~each.hold(ids)
    return mask
