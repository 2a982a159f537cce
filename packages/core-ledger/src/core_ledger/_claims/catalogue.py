"""Answers direct questions about claims, entities and episodes."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial
from itertools import chain, groupby
from typing import Any

import apsw

from core_ledger._base.events import checked
from core_ledger._base.times import to_datetime
from core_ledger._claims.index import VALUE
from core_ledger._claims.keys import ALIAS_PREDICATES, name_key, predicate_key
from core_ledger._claims.knowledge import Knowledge
from core_ledger._claims.records import ClaimRecord, Entity, Episode
from core_ledger._claims.timeline import IN_FORCE, Fact, Status, Timeline
from core_ledger._store.evidence import Namespace, rows_by_id
from core_ledger._store.moment import Moment
from core_ledger._text.calendar import Period


def datetime_or_none(instant: int) -> datetime | None:
    try:
        return to_datetime(instant)
    except OverflowError:  # no start or no end
        return None


class Catalogue:
    """A namespace's claims at one valid time. `when` is an instant or a whole day."""

    def __init__(self, db: apsw.Connection, namespace: Namespace, when: Period, moment: Moment) -> None:
        self._db = db
        self._seeing = partial(Knowledge, db, namespace, moment.known_at, now=moment.now, as_of=moment.as_of)
        self._knowledge = self._seeing(scope="listed")
        self._when = when
        self._name = namespace.name
        self._events: dict[int, tuple[str, int]] = {}

    def _subjects(self, knowledge: Knowledge) -> list[str]:
        return sorted({knowledge.canonical(name) for name in knowledge.names_from("")})

    def claims(self, subject: str | None, predicate: str | None, history: bool) -> list[ClaimRecord]:
        found = [
            (slot, fact, self._record(timeline, fact, status))
            for slot, timeline in self._timelines(self._knowledge, subject, predicate)
            for fact, status in self._standing(timeline, history)
        ]
        if history:
            earlier = self._seeing(scope="replaced")
            found += (
                (slot, fact, self._ended(earlier, fact))
                for slot, timeline in self._timelines(earlier, subject, predicate)
                for fact in timeline.facts
            )
            found.sort(key=lambda each: (each[0], each[1].start, each[1].said_at, each[1].arrival))
        return [record for _, _, record in found]

    def _timelines(
        self, knowledge: Knowledge, subject: str | None, predicate: str | None
    ) -> Iterator[tuple[tuple[str, str], Timeline]]:
        for entity in self._subjects(knowledge) if subject is None else [name_key(subject)]:
            for name in knowledge.predicates_of(entity) if predicate is None else [predicate_key(predicate)]:
                yield (entity, name), knowledge.timeline(entity, name)

    def _ended(self, knowledge: Knowledge, fact: Fact) -> ClaimRecord:
        """A claim of a replaced version, which ended with it."""
        replaced_at = self._db.execute(
            "SELECT occurred_at FROM events WHERE id = (SELECT successor FROM events WHERE id = ?)",
            (fact.event,),
        ).get
        return self._described(knowledge, fact, "superseded", max(fact.start, min(fact.end, replaced_at)))

    def _standing(self, timeline: Timeline, history: bool) -> Iterable[tuple[Fact, Status]]:
        statuses = timeline.statuses(timeline.last_instant(self._when))
        if history:
            return statuses.items()
        # A value stated twice is one value, and its latest statement speaks for it.
        return {fact.held: (fact, status) for fact, status in statuses.items() if status in IN_FORCE}.values()

    def _record(self, timeline: Timeline, fact: Fact, status: Status) -> ClaimRecord:
        end = timeline.periods[fact].end if fact in timeline.periods else fact.end
        return self._described(self._knowledge, fact, status, end)

    def _described(self, knowledge: Knowledge, fact: Fact, status: Status, end: int) -> ClaimRecord:
        claim = knowledge.claim(fact)
        if fact.event not in self._events:
            (row,) = rows_by_id(self._db, [fact.event])
            self._events[fact.event] = (checked(row, self._name).source_id, row.recorded_at)
        source_id, recorded_at = self._events[fact.event]
        addition = knowledge.addition(fact)
        return ClaimRecord(
            claim.subject,
            claim.predicate,
            claim.value,
            status,
            datetime_or_none(fact.start),
            datetime_or_none(end),
            claim.confidence,
            source_id,
            claim.span,
            to_datetime(addition.recorded_at if addition else recorded_at),
            addition.origin if addition else None,
            fact.project,
        )

    def entities(self, name: str | None) -> Iterator[Entity]:
        knowledge = self._knowledge
        if name is None:
            keys = self._subjects(knowledge)
        else:
            keys = sorted(
                {knowledge.canonical(key) for key in [name_key(name), *knowledge.owners(name_key(name))]}
            )
        return (entity for key in keys if (entity := self._entity(key)))

    def _entity(self, key: str) -> Entity | None:
        knowledge = self._knowledge
        own = [fact for name in knowledge.predicates_of(key) for fact in knowledge.timeline(key, name).facts]
        spellings = {fact.subject: knowledge.claim(fact).subject for fact in reversed(own)}
        if key not in spellings:
            return None
        records = self.claims(key, None, history=False)
        aliases = [record for record in records if predicate_key(record.predicate) in ALIAS_PREDICATES]
        claims = [record for record in records if predicate_key(record.predicate) not in ALIAS_PREDICATES]
        outgoing = [record for record in claims if knowledge.predicates_of(name_key(record.value))]
        return Entity(
            spellings[key],
            tuple(str(record.value) for record in aliases),
            tuple(claims),
            (*outgoing, *self._incoming(key)),
        )

    def _incoming(self, key: str) -> Iterator[ClaimRecord]:
        knowledge = self._knowledge
        for predicate in sorted(set(knowledge.predicates_of(key, VALUE)) - ALIAS_PREDICATES):
            subjects = {knowledge.canonical(fact.subject) for fact in knowledge.pointing_at(key, predicate)}
            for subject in sorted(subjects - {key}):
                timeline = knowledge.timeline(subject, predicate)
                for fact, status in self._standing(timeline, history=False):
                    if knowledge.canonical(fact.name) == key:
                        yield self._record(timeline, fact, status)


def episodes(
    db: apsw.Connection, namespace: Namespace, session: str | None, pause: int, moment: Moment
) -> list[Episode]:
    """In order of their start."""
    cursor = db.execute(
        "SELECT session, occurred_at, source_id, speaker, claims, offset, id FROM events "
        f"WHERE id BETWEEN :first AND :last AND (:session IS NULL OR session = :session) AND {moment.shown} "
        "ORDER BY session, occurred_at, id",
        {"first": namespace.first_id, "last": namespace.last_id, "session": session, **moment.values},
    )
    found, knowledge = [], Knowledge(db, namespace, now=moment.now)
    for _, rows in groupby(cursor, key=lambda row: row[0]):
        run: list[Any] = []
        for row in rows:
            if run and row[1] - run[-1][1] > pause:
                found.append(_episode(knowledge, run))
                run = []
            run.append(row)
        found.append(_episode(knowledge, run))
    return sorted(found, key=lambda episode: episode.start)


def _episode(knowledge: Knowledge, run: list[Any]) -> Episode:
    sessions, times, source_ids, speakers, stored, offsets, ids = zip(*run, strict=True)
    facts = chain.from_iterable(map(knowledge.facts_of_event, ids, stored, times))
    return Episode(
        sessions[0],
        to_datetime(times[0], offsets[0]),
        to_datetime(times[-1], offsets[-1]),
        source_ids,
        tuple(dict.fromkeys(filter(None, speakers))),
        tuple(dict.fromkeys(knowledge.claim(fact).subject for fact in facts)),
    )
