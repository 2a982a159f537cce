"""Tokens, kept as hashes in a small SQLite file of their own.

They are not in the ledger, so that restoring its backup cannot bring back a revoked one.
"""

import hashlib
import json
import os
import re
import secrets
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

import apsw

from core_ledger import FormatError, InvalidInputError, StorageError, VersionError
from core_ledger._base.events import check_name, check_text
from core_ledger.server._settings import TENANT, Files

INVITATION_MINUTES = 30

_TOKEN = re.compile(rf"ledger_(?:({TENANT.pattern})_)?[0-9a-f]{{48}}")
_APPLICATION_ID = int.from_bytes(b"CLtk", "big")
_FORMAT = 1
_SCHEMA = f"""
CREATE TABLE tokens (
    sha256 TEXT PRIMARY KEY,
    allows TEXT NOT NULL,
    created INTEGER NOT NULL,
    -- Set on an invitation, which is good for nothing but being exchanged for a token before this time.
    invited_until INTEGER
) STRICT, WITHOUT ROWID;
CREATE TABLE model_calls (day TEXT PRIMARY KEY, calls INTEGER NOT NULL) STRICT, WITHOUT ROWID;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {_FORMAT};
"""


@dataclass(frozen=True, slots=True)
class Grant:
    """What a token allows."""

    id: str
    """The start of the token's hash. It is no secret."""
    tenant: str | None
    created: datetime
    namespaces: list[str]
    prefixes: list[str]
    write: bool
    metrics: bool
    rate: float | None
    """Requests a second, if not the server's."""
    note: str

    @property
    def reaches_all(self) -> bool:
        return "" in self.prefixes

    def reaches(self, namespace: str) -> bool:
        return namespace in self.namespaces or namespace.startswith(tuple(self.prefixes))


def tenant_of(token: str) -> str | None:
    """A token names its tenant, so that a proxy can route by it."""
    found = _TOKEN.fullmatch(token)
    return found[1] if found else None


class Tokens:
    """The tokens of the ledger at `path`, or of one tenant of that folder. Nothing is cached."""

    def __init__(
        self, path: str | os.PathLike[str], tenant: str | None = None, *, create: bool = True
    ) -> None:
        files = Files(path)
        if tenant is not None and not files.is_folder:
            raise InvalidInputError(f"tenants need a folder; end the path with a slash, as in {path}/")
        if tenant is not None and not TENANT.fullmatch(tenant):
            raise InvalidInputError("a tenant's name has up to 63 lowercase letters, digits and dashes")
        self.tenant, self.file = tenant, files.tokens(tenant)
        self._has_ledger = tenant is not None or not files.is_folder
        self._lock = threading.Lock()
        with self._translated():
            if create and not self.file.exists():
                self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self.file.touch(0o600)
            self._db = apsw.Connection(str(self.file), flags=apsw.SQLITE_OPEN_READWRITE)
            self._db.set_busy_timeout(10_000)
            self._prepare()

    def close(self) -> None:
        self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def add(
        self,
        namespaces: str | Iterable[str] = (),
        *,
        prefixes: str | Iterable[str] = (),
        write: bool = True,
        metrics: bool = False,
        rate: float | None = None,
        note: str = "",
        invitation: bool = False,
    ) -> str:
        """Make a token, which cannot be shown again. The prefix "" reaches every namespace."""
        names = [check_name(name, "namespace") for name in _listed(namespaces)]
        starts = [check_text(prefix, "prefix") for prefix in _listed(prefixes)]
        if not (names or starts or metrics):
            raise InvalidInputError("say what the token reaches, with --namespace, --prefix or --all")
        if (names or starts) and not self._has_ledger:
            raise InvalidInputError("in a folder, a token belongs to one tenant; name it with --tenant")
        if metrics and self.tenant:
            raise InvalidInputError("metrics cover every tenant; leave out --tenant")
        if rate is not None and not rate > 0:
            raise InvalidInputError("the rate must be above 0")
        allows = {"namespaces": names, "prefixes": starts, "write": write, "metrics": metrics}
        token, now = self._new(), int(time.time())
        self._run(
            "INSERT INTO tokens VALUES (?, ?, ?, ?)",
            _hashed(token),
            json.dumps(allows | {"rate": rate, "note": check_text(note, "note", 200)}),
            now,
            now + 60 * INVITATION_MINUTES if invitation else None,
        )
        return token

    def accept(self, invitation: str) -> str | None:
        """Exchange an invitation for a token. It works once, so the link that held it may lie in a log."""
        token = self._new()
        query = "UPDATE tokens SET sha256 = ?, invited_until = NULL WHERE sha256 = ? AND invited_until > ?"
        found = self._run(f"{query} RETURNING 1", _hashed(token), _hashed(invitation), int(time.time()))
        return token if found else None

    def find(self, token: str) -> Grant | None:
        found = self._grants("sha256 = ? AND invited_until IS NULL", _hashed(token))
        return found[0] if found else None

    def all(self, *, invitations: bool = True) -> list[Grant]:
        return self._grants(
            "invited_until IS NULL OR (? AND invited_until > ?)", invitations, int(time.time())
        )

    def revoke(self, token_or_id: str) -> bool:
        """Whether there was such a token."""
        wanted = _hashed(token_or_id)[:12] if _TOKEN.fullmatch(token_or_id) else token_or_id
        return bool(self._run("DELETE FROM tokens WHERE substr(sha256, 1, 12) = ? RETURNING 1", wanted))

    def model_calls_today(self, more: int = 0) -> int:
        """Add to the count of this day in UTC, and give it. Restarts and other workers see the same."""
        today = str(datetime.now(UTC).date())
        if more:
            upsert = "INSERT INTO model_calls VALUES (?1, ?2) ON CONFLICT DO UPDATE SET calls = calls + ?2"
            return int(self._run(f"{upsert} RETURNING calls", today, more)[0][0])
        return sum(calls for (calls,) in self._run("SELECT calls FROM model_calls WHERE day = ?", today))

    def _new(self) -> str:
        return "_".join(filter(None, ["ledger", self.tenant, secrets.token_hex(24)]))

    def _grants(self, condition: str, *values: object) -> list[Grant]:
        rows = self._run(f"SELECT sha256, created, allows FROM tokens WHERE {condition}", *values)
        return [
            Grant(sha256[:12], self.tenant, datetime.fromtimestamp(created, UTC), **json.loads(allows))
            for sha256, created, allows in sorted(rows, key=lambda row: row[1])
        ]

    def _prepare(self) -> None:
        is_empty = "SELECT count(*) = 0 FROM sqlite_schema"
        if self._db.execute(is_empty).get:
            self._db.execute("BEGIN IMMEDIATE")
            self._db.execute(f"{_SCHEMA} COMMIT" if self._db.execute(is_empty).get else "COMMIT").fetchall()
        kind, version = self._db.execute("PRAGMA application_id; PRAGMA user_version").get
        if kind != _APPLICATION_ID:
            raise FormatError(f"{self.file} is not a file of tokens; move it away")
        if version > _FORMAT:
            raise VersionError(f"a newer release wrote {self.file}; upgrade core-lanes-ledger to open it")

    def _run(self, query: str, *values: Any) -> list[Any]:
        with self._lock, self._translated():
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except apsw.NotADBError as error:
            raise FormatError(f"{self.file} is not a file of tokens; move it away") from error
        except (apsw.Error, OSError) as error:
            raise StorageError(f"cannot use {self.file}: {error}") from error


def _listed(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


def _hashed(token: str) -> str:
    """A token has 192 random bits, so a fast hash without salt is enough."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
