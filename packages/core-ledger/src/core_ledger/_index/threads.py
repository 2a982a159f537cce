"""Linking each passage to those before and after it in its conversation."""

from collections.abc import Iterable

import apsw

from core_ledger._base.events import EventRow
from core_ledger._base.times import SECOND
from core_ledger._index import postings
from core_ledger._index.blocks import Editor, Passage
from core_ledger._store.evidence import Namespace

_LONG_SILENCE = 3 * 3600 * SECOND


class Threads:
    """Earlier versions and expired events stay linked. A recall steps over those that it may not show."""

    def __init__(
        self, db: apsw.Connection, namespace: Namespace, editor: Editor, new: Iterable[str] = ()
    ) -> None:
        """`new` lists the terms that no stored passage holds. Such a thread has no last turn to look up."""
        self._db, self._namespace, self._passages = db, namespace, editor
        self._last_turns = dict.fromkeys(new, -1)
        self._unsaved: list[tuple[int, int, int]] = []

    def link(self, event: EventRow, own: range, thread: str) -> None:
        """A new version goes right behind the one before it, and any other event at the end of its thread."""
        passages, turn, following = self._passages, self._passages[own[0]].sequence, -1
        previous = self._earlier_version(event)
        if previous >= 0 and passages[previous].thread == passages[own[0]].thread:
            turn, following = passages[previous].turn, passages[previous].following
            previous = previous if thread else -1
        else:
            previous = self._end_of(thread) if thread else -1
            self._last_turns[thread] = own[-1]
            if previous >= 0 and not _in_one_conversation(passages[previous], passages[own[0]]):
                previous = -1
        for id_ in own:
            passages[id_].turn = turn
            self._join(previous, previous := id_)
        self._join(previous, following)
        self._unsaved.append((event.id, own.start, len(own)))

    def unlink(self, own: range) -> None:
        previous, following = self._passages[own[0]].previous, self._passages[own[-1]].following
        if min(previous, following) < 0 or _in_one_conversation(
            self._passages[previous], self._passages[following]
        ):
            self._join(previous, following)
        else:
            self._join(previous, -1)
            self._join(-1, following)

    def save(self) -> None:
        self._db.executemany("INSERT INTO event_passages VALUES (?, ?, ?)", self._unsaved)
        self._unsaved.clear()

    def _join(self, first: int, second: int) -> None:
        if first >= 0:
            self._passages[first].following = second
        if second >= 0:
            self._passages[second].previous = first

    def _earlier_version(self, event: EventRow) -> int:
        """The last passage of the source's latest earlier version that has any, or -1."""
        if event.version == 1:
            return -1
        self.save()
        last: int | None = self._db.execute(
            "SELECT first + count - 1 FROM events CROSS JOIN event_passages USING (id) "
            "WHERE events.id >> 32 = ? AND source_id = ? AND version < ? ORDER BY version DESC LIMIT 1",
            (self._namespace.id, event.source_id, event.version),
        ).get
        return -1 if last is None else last

    def _end_of(self, thread: str) -> int:
        id_ = self._last_turns[thread] if thread in self._last_turns else self._stored_last_turn(thread)
        while id_ >= 0 and self._passages[id_].following >= 0:
            id_ = self._passages[id_].following
        return id_

    def _stored_last_turn(self, thread: str) -> int:
        """The thread's latest passage that is not a new version, since those are linked in further back."""
        query, end, oldest = [postings.phrase(thread)], self._namespace.next_passage, -1
        while len(ids := postings.read(self._db, self._namespace, query, 8, range(end))[0]):
            for oldest in map(int, ids[::-1]):
                if self._passages[oldest].turn == self._passages[oldest].sequence:
                    return oldest
            end = oldest
        return oldest


def _in_one_conversation(first: Passage, second: Passage) -> bool:
    """Where no session was named, a long silence ends a conversation."""
    return first.thread == first.session or abs(second.occurred_at - first.occurred_at) <= _LONG_SILENCE
