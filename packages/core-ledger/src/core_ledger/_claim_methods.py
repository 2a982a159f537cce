"""The `Ledger` methods that concern claims, entities, episodes and associations."""

import math
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any

import apsw

from core_ledger._base.errors import InvalidInputError, NotFoundError
from core_ledger._base.events import check_name, check_text
from core_ledger._base.times import TimeLike, clock, to_micros
from core_ledger._claims import associations, catalogue
from core_ledger._claims.catalogue import Catalogue
from core_ledger._claims.records import ClaimRecord, Entity, Episode
from core_ledger._store.connection import Database
from core_ledger._store.evidence import Namespace, find_namespace, row_by_source
from core_ledger._store.moment import Moment
from core_ledger._text.calendar import Period

MAX_REINFORCED_EVENTS = 100


def _find(db: apsw.Connection, namespace: str) -> Namespace | None:
    return find_namespace(db, check_name(namespace, "namespace"))


def _optional(text: str | None, name: str) -> str | None:
    return None if text is None else check_text(text, name)


def _catalogue(
    db: apsw.Connection, namespace: str, as_of: TimeLike | None, known_at: TimeLike | None
) -> Catalogue | None:
    first = last = now = clock()
    if as_of is not None:
        first, last = to_micros(as_of, "as_of"), to_micros(as_of, "as_of", end_of_day=True)
    known = None if known_at is None else to_micros(known_at, "known_at", end_of_day=True)
    found = _find(db, namespace)
    moment = Moment(now, None if as_of is None else last, known)
    return Catalogue(db, found, Period(first, last + 1), moment) if found else None


def _link(db: apsw.Connection, namespace: str, source_ids: object, weight: object, *, add: bool) -> int:
    if not (isinstance(weight, int | float) and 0 < weight < math.inf):
        raise InvalidInputError(f"weight must be a number above 0, not {weight!r:.60}")
    if isinstance(source_ids, str) or not isinstance(source_ids, Iterable):
        raise InvalidInputError("source_ids must be a list of the source ids that belong together")
    distinct = dict.fromkeys(check_name(source_id, "source_id") for source_id in source_ids)
    if len(distinct) > MAX_REINFORCED_EVENTS:
        raise InvalidInputError(f"reinforce at most {MAX_REINFORCED_EVENTS} events at a time")
    found, event_ids = _find(db, namespace), []
    for source_id in distinct:
        row = row_by_source(db, found, source_id) if found else None
        if row is None:
            raise NotFoundError(
                f"namespace {namespace[:100]!r} has no event {source_id[:100]!r} to associate"
            )
        event_ids.append(row.id)
    return associations.strengthen(db, event_ids, float(weight), add=add)


class ClaimMethods:
    _database: Database

    def claims(
        self,
        namespace: str,
        subject: str | None = None,
        predicate: str | None = None,
        *,
        as_of: TimeLike | None = None,
        known_at: TimeLike | None = None,
        history: bool = False,
    ) -> list[ClaimRecord]:
        """The claims in force at `as_of` (by default, now), among those recorded by `known_at`.

        With `history`, every revision in order of valid time, each with its status at `as_of`.
        """
        subject, predicate = _optional(subject, "subject"), _optional(predicate, "predicate")
        with self._database.read() as db:
            found = _catalogue(db, namespace, as_of, known_at)
            return found.claims(subject, predicate, history) if found else []

    def entities(
        self,
        namespace: str,
        name: str | None = None,
        *,
        as_of: TimeLike | None = None,
        known_at: TimeLike | None = None,
    ) -> list[Entity]:
        """Every subject of a claim, or those that go by `name`, with their aliases and relations."""
        with self._database.read() as db:
            found = _catalogue(db, namespace, as_of, known_at)
            return list(found.entities(_optional(name, "name"))) if found else []

    def episodes(
        self, namespace: str, *, session: str | None = None, pause: timedelta = timedelta(hours=6)
    ) -> list[Episode]:
        """Each session's events, split wherever more than `pause` goes by between two."""
        if not isinstance(pause, timedelta) or pause < timedelta(0):
            raise InvalidInputError("pause must be a timedelta of zero or more, such as timedelta(hours=6)")
        with self._database.read() as db:
            found, longest = _find(db, namespace), pause // timedelta(microseconds=1)
            session = _optional(session, "session")
            return catalogue.episodes(db, found, session, longest, Moment(clock())) if found else []

    def reinforce(self, namespace: str, source_ids: Iterable[str], *, weight: float = 1.0) -> None:
        """Record that these events were useful together, so that recalling one brings up the others."""
        with self._database.write() as db:
            _link(db, namespace, source_ids, weight, add=True)

    def associations(self, namespace: str) -> list[dict[str, Any]]:
        """What `reinforce` has recorded, as JSON-ready pairs: `{"source_ids": [a, b], "weight": w}`."""
        with self._database.read() as db:
            found = _find(db, namespace)
            return associations.export_associations(db, found.id) if found else []

    def restore_associations(self, namespace: str, pairs: Iterable[Mapping[str, Any]]) -> int:
        """Store what `associations` gave, and count the pairs that were new. Doing it twice adds nothing."""
        restored = 0
        with self._database.write() as db:
            for pair in pairs:
                if not isinstance(pair, Mapping):
                    raise InvalidInputError("an association must be a mapping with source_ids and weight")
                restored += _link(db, namespace, pair.get("source_ids"), pair.get("weight"), add=False)
        return restored
