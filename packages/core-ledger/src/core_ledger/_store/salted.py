"""Salted hashes, which recognise a name or a text when it comes again and hold none of it."""

import hashlib
import os
from collections.abc import Iterable

import apsw

from core_ledger._store import settings

SALT = "salt"
HASH_BYTES = 12


class Salted:
    """One namespace's hashes. They stay when it is forgotten, so they are filed under a hash of its name."""

    def __init__(self, db: apsw.Connection, namespace: str, *, writing: bool = False) -> None:
        salt = settings.get(db, SALT)
        if salt is None and writing:
            settings.put(db, SALT, salt := os.urandom(16).hex())
        self.scope = _hash(namespace, bytes.fromhex(salt or ""))
        adopted = db.execute("SELECT key FROM adopted_keys WHERE namespace = ?", (self.scope,))
        self.keys: list[bytes] = [self.scope, *(key for (key,) in adopted)]
        """Hashes that came with another ledger's export were made with that ledger's key."""

    def of(self, text: str) -> bytes:
        return _hash(text, self.scope)

    def every(self, text: str) -> list[bytes]:
        return [_hash(text, key) for key in self.keys]

    def lookup(self, texts: Iterable[str]) -> dict[bytes, str]:
        return {_hash(text, key): text for text in texts for key in self.keys}


def _hash(text: str, key: bytes) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=HASH_BYTES, key=key).digest()
