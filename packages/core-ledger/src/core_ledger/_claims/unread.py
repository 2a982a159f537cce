"""Which events a model has still to read, and what it needs to understand them."""

import json
from collections.abc import Collection, Iterator, Sequence

import apsw

from core_ledger._base.events import EventRow, checked
from core_ledger._base.times import clock, to_datetime
from core_ledger._claims.borrowing import TURNS_SHOWN_BEFORE
from core_ledger._claims.keys import project_of
from core_ledger._claims.knowledge import Knowledge
from core_ledger._claims.profile import standing
from core_ledger._claims.prompt import Known, Message
from core_ledger._claims.timeline import Fact
from core_ledger._store import evidence
from core_ledger._store.evidence import Namespace
from core_ledger._store.moment import Moment

_MACHINES = json.dumps(
    ["assistant", "ai", "bot", "model", "agent", "chatgpt", "tool", "function", "system", "developer"]
)
BY_A_MACHINE = (
    f"EXISTS (SELECT 1 FROM json_each('{_MACHINES}') WHERE lower(speaker) = value "
    "OR speaker LIKE value || ':%')"
)
_AMONG = "id IN (SELECT value FROM json_each(:ids))"
ENDED = "has ended since"
_SHORT_REPLY, _END_OF_A_TURN = 40, 120


def _unread(db: apsw.Connection, columns: str, among: str, values: dict[str, object]) -> apsw.Cursor:
    """People's own words that came with no claims and that no model has read, in order of time."""
    moment = Moment(clock())
    return db.execute(
        f"SELECT {columns} FROM events WHERE {among} AND NOT EXISTS "
        "(SELECT 1 FROM added_claims WHERE event = events.id AND consolidated) "
        f"AND NOT {BY_A_MACHINE} "
        "AND (lower(speaker) IS 'user' OR NOT EXISTS (SELECT 1 FROM derivations WHERE event = events.id)) "
        f"AND searchable AND claims IS NULL AND {moment.shown} AND "
        "iif(json_valid(metadata), metadata ->> 'attachment', NULL) IS NULL ORDER BY occurred_at, id",
        {**moment.values, **values},
    )


def unread_ids(db: apsw.Connection, namespace: Namespace) -> list[tuple[int, str | None]]:
    """Each with its project."""
    bounds: dict[str, object] = {"first": namespace.first_id, "last": namespace.last_id}
    cursor = _unread(db, "id, metadata", "id BETWEEN :first AND :last", bounds)
    return [(event_id, project_of(metadata)) for event_id, metadata in cursor]


def among(db: apsw.Connection, ids: Sequence[int]) -> set[int]:
    return {event_id for (event_id,) in _unread(db, "id", _AMONG, {"ids": json.dumps(ids)})}


def unread_rows(db: apsw.Connection, namespace: Namespace, ids: Sequence[int]) -> Iterator[EventRow]:
    cursor = _unread(db, evidence.COLUMNS, _AMONG, {"ids": json.dumps(ids)})
    return (checked(EventRow._make(row), namespace.name) for row in cursor.fetchall())


def with_turns_before(
    db: apsw.Connection, namespace: Namespace, row: EventRow, shown: Collection[int]
) -> Message:
    """Where the talk is already shown, a turn between is added only if the message may be an answer to it."""
    moment = Moment(clock())
    cursor = db.execute(
        f"SELECT {evidence.COLUMNS} FROM events WHERE id >> 32 = :namespace AND session IS :session "
        f"AND id > :first AND id < :id AND searchable AND {moment.shown} ORDER BY id DESC LIMIT :turns",
        {"namespace": namespace.id, "session": row.session, "first": namespace.first_id, "id": row.id,
         "turns": TURNS_SHOWN_BEFORE, **moment.values},
    )  # fmt: skip
    before: list[EventRow] = []
    for earlier in map(EventRow._make, cursor.fetchall()):
        if earlier.id in shown:
            asks = any(mark in turn.text[-_END_OF_A_TURN:] for turn in before for mark in "?？؟")
            return Message(row, before if asks or len(row.text) <= _SHORT_REPLY else [])
        if project_of(earlier.metadata) == project_of(row.metadata):
            before.insert(0, checked(earlier, namespace.name))
    return Message(row, before)


def known_facts(db: apsw.Connection, namespace: Namespace, said_at: int, project: str | None) -> list[Known]:
    """What holds or is planned, most important first.

    What has ended since `said_at` is there too, so that older text is read in the same words.
    """
    knowledge, notes = Knowledge(db, namespace), dict[Fact, str]()
    for timeline in knowledge.timelines():
        statuses = timeline.statuses(max(said_at, timeline.last_said))
        notes |= {each.latest: "" for each in standing(timeline, statuses)}
        for fact, status in statuses.items():
            if status == "future":
                notes[fact] = f"from {to_datetime(fact.start).date()}"
            elif fact in timeline.ended_by and timeline.ended_by[fact].said_at > said_at:
                notes[fact] = ENDED
    known = []
    for fact in sorted(notes, key=lambda f: (f.importance, f.said_at, f.event, f.position), reverse=True):
        if fact.project == project:
            claim = knowledge.claim(fact)
            known.append(Known(claim.subject, claim.predicate, str(claim.value), notes[fact]))
    return list(dict.fromkeys(known))
