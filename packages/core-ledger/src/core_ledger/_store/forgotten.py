"""The record of which sources were forgotten. It holds salted hashes, and none of their names."""

import hashlib
import secrets
from collections.abc import Iterable

import apsw

from core_ledger._store import settings


def _hashed(db: apsw.Connection, namespace: str, source_ids: Iterable[str]) -> tuple[bytes, dict[bytes, str]]:
    salt = bytes.fromhex(settings.get(db, "salt") or "")
    scope = hashlib.blake2b(namespace.encode(), digest_size=12, key=salt).digest()
    return scope, {
        hashlib.blake2b(each.encode(), digest_size=12, key=scope).digest(): each for each in source_ids
    }


def record(db: apsw.Connection, namespace: str, source_ids: Iterable[str]) -> None:
    if settings.get(db, "salt") is None:
        settings.put(db, "salt", secrets.token_hex(16))
    scope, hashes = _hashed(db, namespace, source_ids)
    db.executemany(
        "INSERT OR IGNORE INTO forgotten VALUES (?, ?)", [(scope, each) for each in sorted(hashes)]
    )


def has_any(db: apsw.Connection, namespace: str) -> bool:
    scope, _ = _hashed(db, namespace, ())
    return bool(db.execute("SELECT 1 FROM forgotten WHERE namespace = ? LIMIT 1", (scope,)).get)


def among(db: apsw.Connection, namespace: str, source_ids: Iterable[str]) -> set[str]:
    if not has_any(db, namespace):
        return set()
    scope, hashes = _hashed(db, namespace, source_ids)
    query = "SELECT source FROM forgotten WHERE namespace = ? AND source = ?"
    return {hashes[found] for (found,) in db.executemany(query, [(scope, each) for each in hashes])}


def clear(db: apsw.Connection, namespace: str, source_ids: Iterable[str] | None) -> int:
    scope, hashes = _hashed(db, namespace, source_ids or ())
    before = db.total_changes()
    if source_ids is None:
        db.execute("DELETE FROM forgotten WHERE namespace = ?", (scope,))
    else:
        db.executemany(
            "DELETE FROM forgotten WHERE namespace = ? AND source = ?", [(scope, each) for each in hashes]
        )
    return db.total_changes() - before
