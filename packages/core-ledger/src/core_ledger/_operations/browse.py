"""Reading events with no question asked: one by its source id, its history, or a filtered list."""

from collections.abc import Iterator

import apsw

from core_ledger._base.conditions import all_hold
from core_ledger._base.errors import NotFoundError
from core_ledger._base.events import EventRow, check_name, check_text, checked
from core_ledger._base.records import Event, Stats
from core_ledger._base.times import clock
from core_ledger._store import evidence, lineage, settings
from core_ledger._store.connection import Database
from core_ledger._store.evidence import BATCH_EVENTS
from core_ledger._store.filters import OneOrMany, as_list
from core_ledger._store.selection import Selection


def _missing(name: str, source_id: str, what: str = "event") -> NotFoundError:
    return NotFoundError(f"namespace {name[:100]!r} has no {what} {source_id[:100]!r}")


def _stored(db: apsw.Connection, name: str, source_id: str, version: int | None = None) -> EventRow:
    check_name(source_id, "source_id")
    found = evidence.find_namespace(db, check_name(name, "namespace"))
    row = evidence.row_by_source(db, found, source_id, version) if found else None
    if row is None:
        raise _missing(name, source_id, "event" if version is None else f"version {version} of")
    return row


def expand(database: Database, name: str, source_id: str, version: int | None, now: int) -> Event:
    with database.read() as db:
        row = checked(_stored(db, name, source_id, version), name)
        if not row.is_live(now) or (version and not evidence.unexpired(db, [row.id], now)):
            raise _missing(name, source_id)
        return lineage.events_of(db, [row])[0]


def history(database: Database, name: str, source_id: str, now: int) -> list[Event]:
    check_name(source_id, "source_id")
    with database.read() as db:
        found = evidence.find_namespace(db, check_name(name, "namespace"))
        ids = evidence.unexpired(db, evidence.version_ids(db, found, source_id), now) if found else []
        if not ids:
            raise _missing(name, source_id)
        return lineage.events_of(db, [checked(row, name) for row in evidence.rows_by_id(db, ids)])


def events(
    database: Database,
    name: str,
    selection: Selection,
    *,
    start: str | None,
    after: str | None,
    newest_first: bool,
    wanted: int | None,
    now: int,
) -> Iterator[Event]:
    """The chosen events as they stood at the first step, read in growing batches with no lock in between.

    `wanted` is how many the caller expects to take.
    """
    with database.read() as db:
        began = evidence.find_namespace(db, name)
        low, high = (began.first_id + 1, began.first_id + began.last_sequence) if began else (1, 0)
        for source_id, step in ((start, 0), (after, 1)):
            if source_id is not None:
                place = _stored(db, name, source_id).id
                low, high = (low, min(high, place - step)) if newest_first else (max(low, place + step), high)
    size = min(wanted or 32, BATCH_EVENTS)
    # Finding a period's range of ids reads all its events, so first look for the page among nearby ids.
    timed, looked_near = bool(selection.since or selection.until), False
    while began and low <= high:
        with database.read() as db:
            namespace = evidence.find_namespace(db, name)
            if namespace is None or namespace.id != began.id:
                return
            if timed and looked_near:
                first, last = selection.id_span(db, namespace)
                low, high, timed = max(low, first), min(high, last), False
            span = (low, high)
            if timed:
                span = (
                    (max(low, high - BATCH_EVENTS), high)
                    if newest_first
                    else (low, min(high, low + BATCH_EVENTS))
                )
            ids = selection.page(
                db, namespace, span, mark=began.last_sequence, now=now, size=size, newest_first=newest_first
            )
            rows = evidence.first_rows(db, ids)
            links = lineage.shown(db, ids)
        exhausted = len(rows) == len(ids) < size
        reached = span[not newest_first] if exhausted else rows[-1].id
        low, high = (low, reached - 1) if newest_first else (reached + 1, high)
        size, looked_near = min(2 * size, BATCH_EVENTS), exhausted
        for row in rows:
            if all_hold(selection.filters.metadata, checked(row, name).metadata):
                yield Event._from_row(row, links.get(row.id, ()))


def contains(database: Database, name: str, source_id: OneOrMany) -> set[str]:
    with database.read() as db:
        found = evidence.find_namespace(db, check_name(name, "namespace"))
        return evidence.among(db, found, as_list(source_id, "source_id") or ()) if found else set()


def namespaces(database: Database, prefix: str) -> list[str]:
    with database.read() as db:
        return evidence.names(db, check_text(prefix, "prefix"))


def stats(database: Database, name: str | None) -> Stats:
    with database.read() as db:
        name = None if name is None else check_name(name, "namespace")
        spaces, events, sessions, text_bytes, embedded, hidden = evidence.count(db, name, clock())
        size = db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").get
        return Stats(
            spaces, events, sessions, text_bytes, embedded, settings.get(db, "embedder"), size, hidden
        )
