"""Recording which events were useful together."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import apsw

from core_ledger._base.errors import InvalidInputError, NotFoundError
from core_ledger._base.events import check_name
from core_ledger._claims import associations
from core_ledger._store.connection import Database
from core_ledger._store.evidence import find_namespace, row_by_source

MAX_REINFORCED_EVENTS = 100


def reinforce(db: apsw.Connection, namespace: str, source_ids: Iterable[str], weight: float) -> int:
    return _link(db, namespace, source_ids, weight, add=True)


def pairs(database: Database, namespace: str) -> list[dict[str, Any]]:
    with database.read() as db:
        found = find_namespace(db, check_name(namespace, "namespace"))
        return associations.export_associations(db, found.id) if found else []


def restore(db: apsw.Connection, namespace: str, exported: Iterable[Mapping[str, Any]]) -> int:
    restored = 0
    for pair in exported:
        if not isinstance(pair, Mapping):
            raise InvalidInputError("an association must be a mapping with source_ids and weight")
        restored += _link(db, namespace, pair.get("source_ids"), pair.get("weight"), add=False)
    return restored


def _link(db: apsw.Connection, namespace: str, source_ids: object, weight: object, *, add: bool) -> int:
    if not (isinstance(weight, int | float) and 0 < weight < math.inf):
        raise InvalidInputError(f"weight must be a number above 0, not {weight!r:.60}")
    if isinstance(source_ids, str) or not isinstance(source_ids, Iterable):
        raise InvalidInputError("source_ids must be a list of the source ids that belong together")
    distinct = dict.fromkeys(check_name(source_id, "source_id") for source_id in source_ids)
    if len(distinct) > MAX_REINFORCED_EVENTS:
        raise InvalidInputError(f"reinforce at most {MAX_REINFORCED_EVENTS} events at a time")
    found, event_ids = find_namespace(db, check_name(namespace, "namespace")), []
    for source_id in distinct:
        row = row_by_source(db, found, source_id) if found else None
        if row is None:
            raise NotFoundError(
                f"namespace {namespace[:100]!r} has no event {source_id[:100]!r} to associate"
            )
        event_ids.append(row.id)
    return associations.strengthen(db, event_ids, float(weight), add=add)
