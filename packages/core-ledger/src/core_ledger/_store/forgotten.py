"""The record of which sources were forgotten. It holds salted hashes, and none of their names."""

from collections.abc import Iterable

import apsw

from core_ledger._store.salted import Salted


def record(db: apsw.Connection, namespace: str, source_ids: Iterable[str]) -> None:
    salted = Salted(db, namespace, writing=True)
    rows = [(salted.scope, each) for each in sorted(map(salted.of, source_ids))]
    db.executemany("INSERT OR IGNORE INTO forgotten VALUES (?, ?)", rows)


def has_any(db: apsw.Connection, namespace: str) -> bool:
    scope = Salted(db, namespace).scope
    return bool(db.execute("SELECT 1 FROM forgotten WHERE namespace = ? LIMIT 1", (scope,)).get)


def among(db: apsw.Connection, namespace: str, source_ids: Iterable[str]) -> set[str]:
    if not has_any(db, namespace):
        return set()
    salted = Salted(db, namespace)
    hashes = salted.lookup(source_ids)
    query = "SELECT source FROM forgotten WHERE namespace = ? AND source = ?"
    return {hashes[found] for (found,) in db.executemany(query, [(salted.scope, each) for each in hashes])}


def clear(db: apsw.Connection, namespace: str, source_ids: Iterable[str] | None) -> int:
    salted = Salted(db, namespace)
    before = db.total_changes()
    if source_ids is None:
        db.execute("DELETE FROM forgotten WHERE namespace = ?", (salted.scope,))
    else:
        rows = [(salted.scope, each) for each in salted.lookup(source_ids)]
        db.executemany("DELETE FROM forgotten WHERE namespace = ? AND source = ?", rows)
    return db.total_changes() - before
