"""The SQLite file: opening it, transactions, and turning SQLite's errors into ours."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import apsw

from core_ledger import _schema
from core_ledger._errors import DamageError, FormatError, NotFoundError, StorageError

MEMORY = ":memory:"


class Database:
    """One ledger file. `read()` gives a snapshot; `write()` commits on a clean exit and else rolls back."""

    def __init__(self, path: str | os.PathLike[str], *, create: bool = True, timeout: float = 30.0) -> None:
        self.path = os.fspath(path)
        if not create and not Path(self.path).exists():
            raise NotFoundError(f"there is no ledger at {self.path}; check the path")
        self._lock = threading.RLock()
        self._closed = False
        with self._translated():
            self._db = apsw.Connection(self.path)
            try:
                self._prepare(timeout)
            except BaseException:
                self._db.close()
                raise

    def _prepare(self, timeout: float) -> None:
        self._db.set_busy_timeout(int(timeout * 1000))
        with self.read() as db:
            pending = _schema.pending_migrations(db, self.path)
        self._db.execute(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;"
            "PRAGMA cache_size = -32000"
        ).fetchall()
        if pending:
            with self.write() as db:
                _schema.migrate(db, self.path)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except apsw.NotADBError as error:
            raise FormatError(f"{self.path} is not a ledger; choose another path") from error
        except apsw.CorruptError as error:
            raise DamageError(f"{self.path} is damaged ({error}); restore it from a backup") from error
        except (
            apsw.BusyError,
            apsw.FullError,
            apsw.IOError,
            apsw.CantOpenError,
            apsw.ReadOnlyError,
        ) as error:
            raise StorageError(f"cannot use {self.path}: {error}") from error

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[apsw.Connection]:
        with self._lock, self._translated():
            if self._closed:
                raise StorageError(f"the ledger {self.path} is closed; open it again")
            if self._db.in_transaction:
                if begin != "BEGIN":
                    raise StorageError("cannot write to a ledger from inside one of its own calls")
                yield self._db
                return
            self._db.execute(begin)
            try:
                yield self._db
                self._db.execute("COMMIT")
            finally:
                if self._db.in_transaction:
                    self._db.execute("ROLLBACK")

    @contextmanager
    def read(self) -> Iterator[apsw.Connection]:
        with self._transaction("BEGIN") as db:
            yield db

    @contextmanager
    def write(self) -> Iterator[apsw.Connection]:
        with self._transaction("BEGIN IMMEDIATE") as db:
            yield db

    def scrub(self) -> None:
        """Leave no copy of deleted content in the file or its journal."""
        with self._lock, self._translated():
            self._db.execute("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def close(self) -> None:
        with self._lock:
            if not self._closed:
                self._closed = True
                self._db.close()
