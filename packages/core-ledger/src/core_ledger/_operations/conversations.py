"""Listing a namespace's conversations and projects, for people who browse."""

import json
from typing import Any

import apsw

from core_ledger._base.events import SEQUENCE_MASK, check_count, check_name, check_text, checked
from core_ledger._base.records import Conversation, Event
from core_ledger._base.times import clock, to_datetime
from core_ledger._store import evidence
from core_ledger._store.connection import Database
from core_ledger._store.evidence import Namespace
from core_ledger._store.moment import Moment

_OPENING_CHARACTERS = 300


def conversations(
    database: Database, name: str, project: str | None, limit: int, offset: int
) -> list[Conversation]:
    moment = Moment(clock())
    values = moment.values | {
        "project": None if project is None else check_text(project, "project"),
        "limit": min(check_count(limit, "limit"), SEQUENCE_MASK),
        "offset": min(check_count(offset, "offset"), SEQUENCE_MASK),
    }
    with database.read() as db:
        if not (namespace := evidence.find_namespace(db, check_name(name, "namespace"))):
            return []
        groups: list[Any] = db.execute(
            f"""
            SELECT session, min(id), count(*), max(occurred_at) AS latest FROM events
            WHERE id BETWEEN :first AND :last AND {moment.shown}
                AND (:project IS NULL OR metadata ->> 'project' = :project)
            GROUP BY coalesce(session, id) ORDER BY latest DESC, 2 DESC LIMIT :limit OFFSET :offset
            """,
            values | {"first": namespace.first_id, "last": namespace.last_id},
        ).fetchall()
        return [_described(db, namespace, moment, *group) for group in groups]


def _described(
    db: apsw.Connection,
    namespace: Namespace,
    moment: Moment,
    session: str | None,
    first_id: int,
    events: int,
    latest: int,
) -> Conversation:
    if session is not None:  # An edited event has a later id, so the first to be said is found by its time.
        first_id = db.execute(
            "SELECT id FROM events INDEXED BY events_by_session "
            f"WHERE id >> 32 = :namespace AND session = :session AND {moment.shown} "
            "ORDER BY NOT searchable, occurred_at, id LIMIT 1",
            moment.values | {"namespace": namespace.id, "session": session},
        ).get
    (row,) = evidence.rows_by_id(db, [first_id])
    first = Event._from_row(checked(row, namespace.name))
    title, project = (first.metadata.get(key) for key in ("title", "project"))
    return Conversation(
        session=session,
        source_id=first.source_id,
        opening=first.text[:_OPENING_CHARACTERS],
        title=title if isinstance(title, str) else None,
        project=project if isinstance(project, str) else None,
        events=events,
        start=first.occurred_at,
        end=to_datetime(latest, row.offset),
        precision=first.precision,
    )


def projects(database: Database, name: str) -> list[str]:
    moment = Moment(clock())
    with database.read() as db:
        if not (namespace := evidence.find_namespace(db, check_name(name, "namespace"))):
            return []
        found = db.execute(
            "SELECT DISTINCT metadata -> 'project' FROM events WHERE id BETWEEN :first AND :last "
            f'AND instr(metadata, \'"project":"\') AND {moment.shown}',
            moment.values | {"first": namespace.first_id, "last": namespace.last_id},
        )
        names = (json.loads(value or "null") for (value,) in found)
        return sorted(each for each in names if isinstance(each, str))
