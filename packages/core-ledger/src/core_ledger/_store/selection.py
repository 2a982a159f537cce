"""Selecting events to list or forget, by their fields and times, through the narrowest SQL index."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import apsw

from core_ledger._base.times import DAY, END_OF_TIME, SECOND, UNDATED, WHOLE_DAY, TimeLike, to_local
from core_ledger._store import labels
from core_ledger._store.evidence import Namespace
from core_ledger._store.filters import Filters
from core_ledger._store.moment import UNEXPIRED

_WALL_CLOCK = f"(occurred_at + iif(offset < {WHOLE_DAY}, offset * {SECOND}, 0))"
_LIVE = "NOT retired AND (expires_at IS NULL OR expires_at > :now)"


class Bound(NamedTuple):
    """A time to compare events with. A bare date, on either side, is that day in the other side's zone."""

    instant: int
    offset: int

    @classmethod
    def of(cls, time: TimeLike | None, name: str) -> "Bound | None":
        return None if time is None else cls(*to_local(time, name))

    @property
    def reached(self) -> str:
        """SQL: the event, or some of its day, is not before this."""
        if self.offset == WHOLE_DAY:
            return f"({_WALL_CLOCK} >= {self.instant:d})"
        return f"(occurred_at >= {self.instant:d} + iif(offset = {WHOLE_DAY}, {self._shift - DAY + 1:d}, 0))"

    @property
    def not_passed(self) -> str:
        """SQL: the event, or some of its day, is not after this."""
        if self.offset == WHOLE_DAY:
            return f"({_WALL_CLOCK} < {self.instant + DAY:d})"
        return f"(occurred_at <= {self.instant:d} + iif(offset = {WHOLE_DAY}, {self._shift:d}, 0))"

    @property
    def _shift(self) -> int:
        return self.offset * SECOND


class Route(NamedTuple):
    """One query's FROM clause, ORDER BY column and condition."""

    source: str
    order: str
    condition: str
    value: object = None
    """Stands for `:value` in the condition."""


class Selection(NamedTuple):
    """Events that meet all of these. Its SQL leaves the conditions on metadata to be checked on each row."""

    filters: Filters
    source_ids: list[str] | None = None
    pinned: bool | None = None
    since: Bound | None = None
    until: Bound | None = None
    before: Bound | None = None
    expired_by: int | None = None

    def _names(self) -> dict[str, list[str]]:
        given = {
            "source_id": self.source_ids,
            "session": self.filters.sessions,
            "speaker": self.filters.speakers,
        }
        return {column: names for column, names in given.items() if names is not None}

    def _tests(self, served: str | None) -> list[str]:
        tests = [
            f"+{column} IN (SELECT value FROM json_each(:{column}))"
            for column in self._names()
            if column != served
        ]
        if self.pinned is not None:
            tests.append("pinned" if self.pinned else "NOT pinned")
        if self.since:
            tests.append(f"offset != {UNDATED} AND {self.since.reached}")
        if self.until:
            tests.append(f"offset != {UNDATED} AND {self.until.not_passed}")
        if self.before:
            tests.append(f"offset != {UNDATED} AND NOT {self.before.reached}")
        if self.expired_by is not None:
            tests.append(f"NOT {UNEXPIRED}")
        return tests

    def _routes(self, latest: bool) -> tuple[str | None, list[Route]]:
        """The column, if any, whose filter the routes apply, and routes that together reach every event."""
        names, own = self._names(), "id >> 32 = :namespace"

        def by(column: str, index: str) -> tuple[str, list[Route]]:
            source = f"events INDEXED BY {index}"
            return column, [
                Route(source, "id", f"{own} AND {column} = :value", name) for name in names[column]
            ]

        if "source_id" in names:
            return by("source_id", "events_by_source")
        if self.pinned and latest:
            return None, [Route("events INDEXED BY pinned_events", "id", "pinned")]
        if "session" in names:
            return by("session", "events_by_session")
        if (keys := labels.keys_for(self.filters.metadata)) is not None:
            return None, [
                Route("labels CROSS JOIN events ON id = event", "event", "key = :value", k) for k in keys
            ]
        if "speaker" in names:
            return by("speaker", "events_by_speaker")
        if latest:
            return None, [Route("events INDEXED BY events_by_successor", "id", "1")]
        if self.expired_by is not None:
            return None, [Route("events INDEXED BY events_by_expiry", "id", f"{own} AND expires_at <= :now")]
        return None, [Route("events INDEXED BY events_by_time", "id", f"{own} AND {self._roughly_in_time}")]

    @property
    def _roughly_in_time(self) -> str:
        """SQL that the index of times can serve. It is two days wider at each end, to suit any time zone."""
        end = self.until or self.before
        first = self.since.instant - 2 * DAY if self.since else -END_OF_TIME
        return f"occurred_at BETWEEN {first:d} AND {end.instant + 2 * DAY if end else END_OF_TIME:d}"

    def _values(self, namespace: Namespace, served: str | None) -> dict[str, Any]:
        lists = {column: json.dumps(names) for column, names in self._names().items() if column != served}
        return {"namespace": namespace.id, "now": self.expired_by, **lists}

    def id_span(self, db: apsw.Connection, namespace: Namespace) -> tuple[int, int]:
        """The lowest and highest id that an event between `since` and `until` may have."""
        low, high = db.execute(
            f"SELECT min(id), max(id) FROM events INDEXED BY events_by_time "
            f"WHERE id >> 32 = ? AND {self._roughly_in_time}",
            (namespace.id,),
        ).get
        return (1, 0) if low is None else (low, high)

    def versions(self, db: apsw.Connection, namespace: Namespace) -> Iterator[tuple[int, bytes | None]]:
        """The id and undecoded metadata of every chosen version, replaced and expired ones included."""
        served, routes = self._routes(latest=False)
        values, tests = self._values(namespace, served), self._tests(served)
        if self._replace(source_ids=None) != Selection(Filters()):
            tests.append("NOT retired")  # Forgetting a retirement would bring its source back.
        for route in routes:
            own = f"+{route.order}" if route.order == "id" else route.order
            where = " AND ".join(
                [route.condition, f"{own} BETWEEN {namespace.first_id} AND {namespace.last_id}", *tests]
            )
            yield from db.execute(
                f"SELECT id, CAST(metadata AS BLOB) FROM {route.source} WHERE {where}",
                {**values, "value": route.value},
            )

    def page(
        self,
        db: apsw.Connection,
        namespace: Namespace,
        ids: tuple[int, int],
        *,
        mark: int,
        now: int,
        size: int,
        newest_first: bool,
    ) -> list[int]:
        """The first chosen events in a span of ids, as they stood when the namespace had reached `mark`."""
        served, routes = self._routes(latest=True)
        ways = [(route, "successor IS NULL", served) for route in routes]
        if namespace.last_sequence > mark:
            since_replaced = f"successor > {namespace.first_id + mark} AND successor <= {namespace.last_id}"
            ways.append((Route("events INDEXED BY events_by_successor", "id", "1"), since_replaced, None))
        found: list[int] = []
        plans = {
            column: (self._values(namespace, column), self._tests(column))
            for column in {way[2] for way in ways}
        }
        for route, current, column in ways:
            values, tests = plans[column]
            where = " AND ".join(
                [route.condition, current, f"{route.order} BETWEEN :low AND :high", _LIVE, *tests]
            )
            cursor = db.execute(
                f"SELECT id FROM {route.source} WHERE {where} "
                f"ORDER BY {route.order} {'DESC' if newest_first else 'ASC'} LIMIT :size",
                {**values, "value": route.value, "low": ids[0], "high": ids[1], "size": size, "now": now},
            )
            found += (event_id for (event_id,) in cursor)
        return sorted(found, reverse=newest_first)[:size]
