"""The events that a recall's filters reject."""

import json
from collections.abc import Iterator
from functools import lru_cache, partial

import apsw
import numpy as np

from core_ledger._base import conditions
from core_ledger._index.ids import Ids, parsed
from core_ledger._store import labels
from core_ledger._store.evidence import Namespace
from core_ledger._store.filters import Filters


def rejected(filters: Filters, db: apsw.Connection, namespace: Namespace, after: int) -> Ids:
    """The sequence numbers, past `after`, of the events that fail a filter."""
    passes = np.ones(namespace.last_sequence - after, bool)
    for wanted, places in _tests(filters, db, namespace.first_id + after + 1, namespace.last_id):
        meets = np.full(len(passes), not wanted)
        meets[places] = wanted
        passes &= meets
    return np.flatnonzero(~passes) + after + 1


def _tests(filters: Filters, db: apsw.Connection, first: int, last: int) -> Iterator[tuple[bool, Ids]]:
    """For each filter, the events that pass it (True) or that fail it (False), counted from `first`."""
    named = {"speaker": filters.speakers, "session": filters.sessions, "source_id": filters.excluded}
    for column, names in named.items():
        if names is not None:
            query = (
                "SELECT group_concat(events.id - ?1) FROM json_each(?2) CROSS JOIN events "
                f"ON events.id >> 32 = ?1 >> 32 AND {column} = value WHERE +events.id >= ?1"
            )
            yield column != "source_id", parsed(db.execute(query, (first, json.dumps(names))).get)

    def labelled(low: bytes, high: bytes | None = None) -> Ids:
        keys = "key = ?3" if high is None else "key BETWEEN ?3 AND ?4"
        query = f"SELECT group_concat(event - ?1) FROM labels WHERE event BETWEEN ?1 AND ?2 AND {keys}"
        return parsed(db.execute(query, (first, last, low, high)[: 3 + bool(high)]).get)

    for each in (condition for condition in filters.metadata if condition.choices is not None):
        keys = [labels.metadata_key(each.key, value) for value in each.choices or ()]
        chosen = np.concatenate([np.empty(0, np.intp), *map(labelled, keys)])
        if each.holds({}):
            named_key = labels.name_key(each.key)
            with_key = labelled(named_key, named_key + b"\xff" * 8)
            yield False, with_key[np.isin(with_key, chosen, invert=True, kind="table")]
        else:
            yield True, chosen
    if any(condition.choices is None for condition in filters.metadata):
        holds = lru_cache(maxsize=1024)(partial(conditions.all_hold, filters.metadata))
        rows = db.execute("SELECT id - ?1, metadata FROM events WHERE id BETWEEN ?1 AND ?2", (first, last))
        yield True, np.array([place for place, stored in rows if holds(stored)], np.intp)
