"""The caller's filters, and the events that pass them."""

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeAlias

import apsw
import numpy as np

from core_ledger._base import conditions
from core_ledger._base.conditions import Condition
from core_ledger._base.errors import InvalidInputError
from core_ledger._base.events import check_text
from core_ledger._index import labels
from core_ledger._index.ids import Ids, parsed
from core_ledger._store.evidence import Namespace

OneOrMany: TypeAlias = str | Iterable[str]


def as_list(value: OneOrMany | None, name: str) -> list[str] | None:
    """Each name once."""
    if value is None:
        return None
    if not isinstance(value, Iterable):
        raise InvalidInputError(f"{name} must be a string or a list of strings, not {type(value).__name__}")
    return list(
        dict.fromkeys(check_text(item, name) for item in ([value] if isinstance(value, str) else value))
    )


class Filters(NamedTuple):
    speakers: list[str] | None = None
    sessions: list[str] | None = None
    metadata: tuple[Condition, ...] = ()
    excluded: list[str] | None = None
    """Source ids."""

    @classmethod
    def checked(
        cls,
        speaker: OneOrMany | None,
        session: OneOrMany | None,
        metadata: Mapping[str, Any] | None,
        exclude: OneOrMany | None = None,
    ) -> "Filters":
        names = as_list(speaker, "speaker"), as_list(session, "session")
        return cls(*names, conditions.parse(metadata), as_list(exclude, "exclude") or None)

    def rejected(self, db: apsw.Connection, namespace: Namespace, after: int) -> Ids:
        """The sequence numbers, past `after`, of the events that fail a filter."""
        passes = np.ones(namespace.last_sequence - after, bool)
        for wanted, places in self._tests(db, namespace.first_id + after + 1, namespace.last_id):
            meets = np.full(len(passes), not wanted)
            meets[places] = wanted
            passes &= meets
        return np.flatnonzero(~passes) + after + 1

    def _tests(self, db: apsw.Connection, first: int, last: int) -> Iterator[tuple[bool, Ids]]:
        """For each filter, the events that pass it (True) or that fail it (False), counted from `first`."""
        named = {"speaker": self.speakers, "session": self.sessions, "source_id": self.excluded}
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

        for each in (condition for condition in self.metadata if condition.choices is not None):
            keys = [labels.metadata_key(each.key, value) for value in each.choices or ()]
            chosen = np.concatenate([np.empty(0, np.intp), *map(labelled, keys)])
            if each.holds({}):
                named_key = labels.name_key(each.key)
                with_key = labelled(named_key, named_key + b"\xff" * 8)
                yield False, with_key[np.isin(with_key, chosen, invert=True, kind="table")]
            else:
                yield True, chosen
        if any(condition.choices is None for condition in self.metadata):
            holds = lru_cache(maxsize=1024)(partial(conditions.all_hold, self.metadata))
            rows = db.execute(
                "SELECT id - ?1, metadata FROM events WHERE id BETWEEN ?1 AND ?2", (first, last)
            )
            yield True, np.array([place for place, stored in rows if holds(stored)], np.intp)
