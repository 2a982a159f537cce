"""Writes that are done once however often they are asked for.

A write's receipt commits with it, so no kill can leave one without the other. A receipt holds hashes and
numbers but no text or name, so `forget` leaves it, and a late repeat cannot bring back what was forgotten.
"""

import hashlib
import hmac
import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import apsw

from core_ledger._base.errors import ConflictError
from core_ledger._base.times import DAY, clock

KEPT_FOR = DAY


@dataclass(slots=True)
class _Attempt:
    key: bytes
    request: bytes
    """Hashed with the key, which is not stored, so that no one can test a guess at the request."""
    writes: int = 0

    @property
    def row_key(self) -> bytes:
        return hashlib.blake2b(b"%d " % self.writes + self.key, digest_size=16).digest()


_attempt: ContextVar[_Attempt | None] = ContextVar("attempt", default=None)


@contextmanager
def once(key: str, request: bytes) -> Iterator[None]:
    secret = key.encode(errors="surrogatepass")
    reset = _attempt.set(_Attempt(secret, hmac.digest(secret, request, "sha256")[:16]))
    try:
        yield
    finally:
        _attempt.reset(reset)


def earlier(db: apsw.Connection) -> Any:
    """What `keep` was given if this write has been done, and else None. Call it before writing."""
    attempt = _attempt.get()
    found = (
        attempt and db.execute("SELECT request, result FROM receipts WHERE key = ?", (attempt.row_key,)).get
    )
    if not (attempt and found):
        return None
    if found[0] != attempt.request:
        raise ConflictError("this idempotency key was used for another request; give each write its own")
    attempt.writes += 1
    return json.loads(found[1])


def keep(db: apsw.Connection, result: object) -> None:
    """Record this write as done, with a result made of numbers."""
    if attempt := _attempt.get():
        now = clock()
        oldest = "SELECT id FROM receipts ORDER BY id LIMIT 4"
        db.execute(f"DELETE FROM receipts WHERE id IN ({oldest}) AND made_at < ?", (now - KEPT_FOR,))
        db.execute(
            "INSERT INTO receipts (key, request, result, made_at) VALUES (?, ?, ?, ?)",
            (attempt.row_key, attempt.request, json.dumps(result), now),
        )
        attempt.writes += 1
