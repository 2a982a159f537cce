"""Listing claims, entities and episodes."""

from datetime import timedelta

import apsw

from core_ledger._base.errors import InvalidInputError
from core_ledger._base.events import check_name, check_text
from core_ledger._base.times import TimeLike, clock, to_micros
from core_ledger._claims import catalogue
from core_ledger._claims.catalogue import Catalogue
from core_ledger._claims.records import ClaimRecord, Entity, Episode
from core_ledger._store.connection import Database
from core_ledger._store.evidence import Namespace, find_namespace
from core_ledger._store.moment import Moment
from core_ledger._text.calendar import Period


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


def claims(
    database: Database,
    namespace: str,
    subject: str | None,
    predicate: str | None,
    as_of: TimeLike | None,
    known_at: TimeLike | None,
    history: bool,
) -> list[ClaimRecord]:
    subject, predicate = _optional(subject, "subject"), _optional(predicate, "predicate")
    with database.read() as db:
        found = _catalogue(db, namespace, as_of, known_at)
        return found.claims(subject, predicate, history) if found else []


def entities(
    database: Database, namespace: str, name: str | None, as_of: TimeLike | None, known_at: TimeLike | None
) -> list[Entity]:
    with database.read() as db:
        found = _catalogue(db, namespace, as_of, known_at)
        return list(found.entities(_optional(name, "name"))) if found else []


def episodes(database: Database, namespace: str, session: str | None, pause: timedelta) -> list[Episode]:
    if not isinstance(pause, timedelta) or pause < timedelta(0):
        raise InvalidInputError("pause must be a timedelta of zero or more, such as timedelta(hours=6)")
    with database.read() as db:
        found, longest = _find(db, namespace), pause // timedelta(microseconds=1)
        session = _optional(session, "session")
        return catalogue.episodes(db, found, session, longest, Moment(clock())) if found else []
