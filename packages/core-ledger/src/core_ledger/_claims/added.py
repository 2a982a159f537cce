"""Claims that are added to an event after it is stored. They have a time, origin and digest of their own."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import apsw

from core_ledger._base.claim import Stored
from core_ledger._base.errors import DamageError
from core_ledger._base.events import EventRow
from core_ledger._claims.associations import drop_associations
from core_ledger._store.evidence import Namespace, all_namespaces

CORRECTED = "corrected"
"""The origin of the claims that a correction overruled, once their model's others are dropped."""
REMEDY = "restore a backup, salvage the file, or drop that origin's claims and make them again"

# Text is read as bytes, since a flipped bit may leave some that is not UTF-8.
_SELECT = (
    "SELECT a.id, event, CAST(origin AS BLOB), a.recorded_at, consolidated, CAST(a.claims AS BLOB), "
    "a.sha256, events.sha256 FROM added_claims a CROSS JOIN events ON events.id = event"
)


class Addition(NamedTuple):
    """A row of `added_claims`: what one origin said of one event, at one time."""

    id: int
    event: int
    origin: str
    recorded_at: int
    consolidated: bool
    """A model has read the event, and will not be shown it again."""
    claims: str | None
    is_intact: bool

    @property
    def stored(self) -> list[Stored]:
        return json.loads(self.claims) if self.claims else []


def _digest(of_event: bytes, origin: str, recorded_at: int, consolidated: int, claims: str | None) -> bytes:
    return hashlib.sha256(
        of_event + json.dumps([origin, recorded_at, consolidated, claims]).encode()
    ).digest()


def _select(db: apsw.Connection, where: str, values: Sequence[Any]) -> Iterator[Addition]:
    for number, event, origin, recorded_at, consolidated, claims, sha256, of_event in db.execute(
        f"{_SELECT} WHERE {where} ORDER BY event, a.id", values
    ):
        origin, claims = origin.decode(errors="replace"), claims and claims.decode(errors="replace")
        is_intact = sha256 == _digest(of_event, origin, recorded_at, consolidated, claims)
        yield Addition(number, event, origin, recorded_at, bool(consolidated), claims, is_intact)


def of_events(db: apsw.Connection, event_ids: Iterable[int]) -> list[Addition]:
    return list(_select(db, "event IN (SELECT value FROM json_each(?))", [json.dumps(list(event_ids))]))


def of_namespace(db: apsw.Connection, namespace: Namespace) -> Iterator[Addition]:
    return _select(db, "event BETWEEN ? AND ?", [namespace.first_id, namespace.last_id])


def of_event(db: apsw.Connection, namespace: Namespace, event_id: int) -> list[Addition]:
    """Checked against their digests."""
    return [checked(addition, namespace) for addition in list(_select(db, "event = ?", [event_id]))]


def checked(addition: Addition, namespace: Namespace) -> Addition:
    if not addition.is_intact:
        raise DamageError(f"{_complaint(addition, namespace)}; {REMEDY}")
    return addition


def _complaint(addition: Addition, namespace: Namespace) -> str:
    return (
        f"claims that {addition.origin!r:.100} added in namespace {namespace.name!r:.100} "
        "do not match their digest"
    )


def damaged(db: apsw.Connection) -> Iterator[str]:
    for namespace in all_namespaces(db):
        yield from (_complaint(a, namespace) for a in of_namespace(db, namespace) if not a.is_intact)
    if db.execute("SELECT 1 FROM added_claims WHERE event NOT IN (SELECT id FROM events) LIMIT 1").get:
        yield "some belong to no event"


def intact_claims(db: apsw.Connection, rows: Sequence[EventRow]) -> dict[int, list[Stored]]:
    """By event, for those that have any."""
    found: dict[int, list[Stored]] = {}
    for addition in of_events(db, (row.id for row in rows)):
        if addition.is_intact and addition.claims:
            found.setdefault(addition.event, []).extend(addition.stored)
    return found


def any_damaged(db: apsw.Connection, rows: Sequence[EventRow]) -> bool:
    return not all(addition.is_intact for addition in of_events(db, (row.id for row in rows)))


def insert(
    db: apsw.Connection, row: EventRow, origin: str, recorded_at: int, consolidated: bool, claims: str | None
) -> None:
    fields = (origin, recorded_at, int(consolidated), claims)
    db.execute(
        "INSERT INTO added_claims VALUES (NULL, ?, ?, ?, ?, ?, ?)",
        (row.id, *fields, _digest(row.sha256, *fields)),
    )


def drop_attached(db: apsw.Connection, event_ids: Sequence[int]) -> None:
    """All that was recorded of these events after they were stored."""
    drop_associations(db, event_ids)
    for table in ("added_claims", "setbacks"):
        db.execute(
            f"DELETE FROM {table} WHERE event IN (SELECT value FROM json_each(?))", (json.dumps(event_ids),)
        )


def keep_only_intact(db: apsw.Connection) -> None:
    db.execute("DELETE FROM added_claims WHERE event NOT IN (SELECT id FROM events)")
    delete(db, [addition for addition in _select(db, "1", []) if not addition.is_intact])


def delete(db: apsw.Connection, additions: Iterable[Addition]) -> None:
    db.executemany("DELETE FROM added_claims WHERE id = ?", [(addition.id,) for addition in additions])
