"""Removing evidence: forgetting on request, and rolling back to a mark."""

import json
from collections.abc import Iterator

import apsw

from core_ledger import _claims
from core_ledger._base.conditions import all_hold
from core_ledger._base.errors import DamageError, StorageError
from core_ledger._base.events import EventRow, check_name, is_intact
from core_ledger._base.times import clock
from core_ledger._operations import add_claims, projections, verify
from core_ledger._operations.replies import Replies
from core_ledger._store import evidence, forgotten, imported, lineage, receipts
from core_ledger._store.connection import Database
from core_ledger._store.evidence import Namespace
from core_ledger._store.filters import OneOrMany, as_list
from core_ledger._store.moment import UNEXPIRED
from core_ledger._store.selection import Selection

_EVENTS_AT_ONCE = 20_000
_CHARACTERS_AT_ONCE = 16_000_000


def forget(database: Database, name: str, selection: Selection | None) -> int:
    """Remove the chosen events, or with None the whole namespace. Returns of how many sources.

    The file counts its removals and how many of them have been scrubbed. So when a kill, a full disk or a
    long read gets between the two steps, the next call finishes the work even if it finds nothing to remove.
    """
    with database.write() as db:
        earlier = receipts.earlier(db)  # A late repeat must not take what was stored since.
        namespace, removed = (evidence.find_namespace(db, name), 0) if earlier is None else (None, earlier)
        if namespace:
            if selection is None:
                chosen = _after(db, namespace, 0)
            else:
                replies = _with_replies(db, namespace, selection)
                replies.relink()
                chosen = sorted(replies.doomed)
            sources = set(_sources(db, chosen))
            removed = len(sources)
            imported.forget(db, namespace, sources, chosen)
            sources |= _aliases(db, chosen)
            _remove(db, namespace, chosen)
            forgotten.record(db, name, (s for s in sources if not evidence.version_ids(db, namespace, s)))
        if namespace and selection is None:
            db.execute("DELETE FROM namespaces WHERE id = ?", (namespace.id,))
            note_removal(db)
        if earlier is None:
            receipts.keep(db, removed)
    scrub(database, "forget")
    return removed


def note_removal(db: apsw.Connection) -> None:
    _raise_counter(db, "removals", _counter(db, "removals") + 1)


def scrub(database: Database, call: str) -> None:
    """Wipe the bytes of all that has been removed, unless that is done."""
    with database.read() as db:
        removals = _counter(db, "removals")
        if removals == _counter(db, "scrubbed"):
            return
    try:
        database.scrub()
        with database.write() as db:
            _raise_counter(db, "scrubbed", removals)
    except StorageError as error:
        raise StorageError(
            f"the events are gone from every answer, but their bytes may still be in the file: {error}. "
            f"Repeat the {call} to wipe them"
        ) from error


def would_forget(database: Database, name: str, selection: Selection | None) -> list[str]:
    """The sources that `forget` would count, in order of arrival."""
    with database.read() as db:
        if not (namespace := evidence.find_namespace(db, name)):
            return []
        if selection is None:
            return _sources(db, _after(db, namespace, 0))
        return _sources(db, sorted(_with_replies(db, namespace, selection).doomed))


def forgotten_among(database: Database, name: str, source_id: OneOrMany) -> set[str]:
    with database.read() as db:
        found = evidence.find_namespace(db, check_name(name, "namespace"))
        marked = forgotten.among(db, name, as_list(source_id, "source_id") or ())
        return {each for each in marked if not (found and evidence.version_ids(db, found, each))}


def has_forgotten(database: Database, name: str) -> bool:
    with database.read() as db:
        return forgotten.has_any(db, check_name(name, "namespace"))


def clear_forgotten(db: apsw.Connection, name: str, source_id: OneOrMany | None) -> int:
    source_ids = as_list(source_id, "source_id")
    imported.clear(db, check_name(name, "namespace"), source_ids)
    return forgotten.clear(db, name, source_ids)


def mark_of(database: Database, name: str) -> int:
    with database.read() as db:
        found = evidence.find_namespace(db, check_name(name, "namespace"))
    return found.last_sequence if found else 0


def rollback(database: Database, name: str, mark: int) -> int:
    """Remove the events after sequence number `mark`, as if they had never been stored."""
    with database.write() as db:
        namespace = evidence.find_namespace(db, name)
        reached = namespace.last_sequence if namespace else 0
        if reached < mark:
            raise DamageError(
                f"namespace {name!r} has reached {reached} but the mark is {mark}: events are missing, "
                "or the mark is another ledger's"
            )
        if namespace is None or reached == mark:
            return 0
        chosen = _after(db, namespace, mark)
        sources = _sources(db, chosen)
        _remove(db, namespace, chosen)
        imported.roll_back(db, namespace, sources)
        db.execute(
            "UPDATE namespaces SET last_sequence = ?, epoch = epoch + 1, generation = epoch + 1 WHERE id = ?",
            (mark, namespace.id),
        )
        return len(chosen)


def _after(db: apsw.Connection, namespace: Namespace, mark: int) -> list[int]:
    query = "SELECT id FROM events WHERE id > ? AND id <= ?"
    return [event_id for (event_id,) in db.execute(query, (namespace.first_id + mark, namespace.last_id))]


def _with_replies(db: apsw.Connection, namespace: Namespace, selection: Selection) -> Replies:
    chosen = _selected(db, namespace, selection)
    replies = Replies(db, namespace, chosen)
    replies.follow(_sources(db, chosen))
    return replies


def _selected(db: apsw.Connection, namespace: Namespace, selection: Selection) -> list[int]:
    """The chosen versions, and all others of a source whose last text is among them.

    Nothing is decoded but the metadata asked about, so a damaged event can be chosen.
    """
    wanted = selection.filters.metadata
    chosen = {
        event_id
        for event_id, metadata in selection.versions(db, namespace)
        if not wanted or all_hold(wanted, metadata.decode() if metadata else None)
    }
    whole = db.execute(
        "SELECT other.id FROM json_each(?) CROSS JOIN events ON events.id = value CROSS JOIN events other "
        "ON other.id >> 32 = events.id >> 32 AND other.source_id = events.source_id "
        "WHERE NOT events.retired AND (events.successor IS NULL OR (SELECT "
        "next.retired AND next.successor IS NULL FROM events next WHERE next.id = events.successor))",
        (json.dumps(list(chosen)),),
    )
    chosen.update(event_id for (event_id,) in whole)
    return sorted(chosen.union(_hidden_with(db, chosen)))


def _hidden_with(db: apsw.Connection, chosen: set[int]) -> list[int]:
    """The earlier versions that these expired ones hide. They would come back unless they go too."""
    cursor = db.execute(
        "WITH ended AS (SELECT events.id >> 32 AS space, source_id AS source, max(version) AS last "
        "FROM json_each(:ids) CROSS JOIN events ON events.id = value WHERE expires_at <= :now GROUP BY 1, 2) "
        "SELECT id FROM ended CROSS JOIN events ON id >> 32 = space AND source_id = source "
        f"WHERE version < last AND NOT {UNEXPIRED}",
        {"ids": json.dumps(list(chosen)), "now": clock()},
    )
    return [event_id for (event_id,) in cursor]


def _sources(db: apsw.Connection, ids: list[int]) -> list[str]:
    query = "SELECT CAST(source_id AS BLOB) FROM json_each(?) CROSS JOIN events ON events.id = value"
    found = db.execute(query, (json.dumps(ids),))
    return list(dict.fromkeys(source_id.decode(errors="replace") for (source_id,) in found))


def _aliases(db: apsw.Connection, ids: list[int]) -> set[str]:
    """The other source ids under which importing would bring these events back."""
    cursor = db.execute(
        "SELECT CAST(metadata ->> 'import_alias' AS BLOB) FROM json_each(?) CROSS JOIN events "
        "ON events.id = value WHERE json_valid(metadata)",
        (json.dumps(ids),),
    )
    return {alias.decode(errors="replace") for (alias,) in cursor if alias}


def _close_gaps(db: apsw.Connection, chosen: list[int]) -> None:
    """Give each version that stays, and whose successor goes, the next that stays as its successor."""
    links = db.execute(
        "SELECT events.id, successor FROM json_each(?) CROSS JOIN events ON successor = value",
        (json.dumps(chosen),),
    )
    doomed = set(chosen)
    for event_id, successor in [link for link in links if link[0] not in doomed]:
        following = successor
        while following in doomed:
            successor, following = (
                following,
                db.execute("SELECT successor FROM events WHERE id = ?", (following,)).get,
            )
        db.execute("UPDATE events SET successor = ? WHERE id = ?", (following, event_id))
        if following is None:
            _claims.move_associations(db, [(successor, event_id)])


def _remove(db: apsw.Connection, namespace: Namespace, chosen: list[int]) -> None:
    damaged, loans = False, _claims.Loans(db, namespace, chosen)
    _close_gaps(db, chosen)
    for ids in _in_groups(db, chosen):
        if rows := _intact_rows(db, ids):
            damaged |= not projections.remove(db, namespace, rows)
        else:
            damaged = True
            _delete_unread(db, namespace, ids)
    if damaged:
        # What a damaged event or index holds cannot be taken out by itself, so the indexes are made anew.
        verify.verify_evidence(db)
        projections.rebuild(db, None)
    if chosen:
        add_claims.revise(db, namespace, loans.revisions())
        note_removal(db)


def _in_groups(db: apsw.Connection, chosen: list[int]) -> Iterator[list[int]]:
    group, characters = [], 0
    for event_id in chosen:
        group.append(event_id)
        characters += db.execute("SELECT octet_length(text) FROM events WHERE id = ?", (event_id,)).get
        if len(group) >= _EVENTS_AT_ONCE or characters >= _CHARACTERS_AT_ONCE:
            yield group
            group, characters = [], 0
    if group:
        yield group


def _intact_rows(db: apsw.Connection, ids: list[int]) -> list[EventRow] | None:
    try:
        rows = evidence.rows_by_id(db, ids)
    except (UnicodeDecodeError, DamageError):
        return None
    return rows if all(is_intact(row) for row in rows) else None


def _delete_unread(db: apsw.Connection, namespace: Namespace, ids: list[int]) -> None:
    db.execute("REINDEX events")  # SQLite will not delete a row that its indexes disagree with
    _claims.drop_attached(db, ids)
    lineage.drop(db, ids)
    for table in ("vectors", "events"):
        db.executemany(f"DELETE FROM {table} WHERE id = ?", [(event_id,) for event_id in ids])
    db.execute("UPDATE namespaces SET events = events - ? WHERE id = ?", (len(ids), namespace.id))


def _counter(db: apsw.Connection, name: str) -> int:
    return int(db.execute("SELECT value FROM settings WHERE name = ?", (name,)).get or 0)


def _raise_counter(db: apsw.Connection, name: str, value: int) -> None:
    if value > _counter(db, name):
        db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (name, str(value)))
