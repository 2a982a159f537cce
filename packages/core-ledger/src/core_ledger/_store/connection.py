"""The SQLite file: transactions, and turning SQLite's errors into ours."""

import itertools
import json
import math
import os
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import apsw

from core_ledger._base.errors import DamageError, FormatError, InvalidInputError, StorageError
from core_ledger._store import opening, schema, settings
from core_ledger._store.opening import MEMORY
from core_ledger._store.pool import Pool, ReadOnlyPool, SinglePool

_LONGEST_SPELL = 8.0


class Indexer(NamedTuple):
    """What derives the indexes from the evidence. A file that another one indexed is indexed again."""

    fingerprint: str
    rebuild: Callable[[apsw.Connection], None]


class Database:
    """One ledger file. `read()` gives a snapshot; `write()` commits on a clean exit and else rolls back."""

    def __init__(
        self, path: str | os.PathLike[str], indexer: Indexer, *, create: bool = True, timeout: float = 30.0
    ) -> None:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path) or "\0" in os.fspath(path):
            raise InvalidInputError(f"the path must name a file, or be {MEMORY!r}; it is {path!r:.80}")
        if not (isinstance(timeout, int | float) and 0 <= timeout <= math.inf):
            raise InvalidInputError(f"timeout must be a number of seconds, zero or more, not {timeout!r:.40}")
        opening.check_sqlite()
        self.path = os.fspath(path)
        self.file = None if self.path == MEMORY else Path(os.path.realpath(self.path))
        self._indexer = indexer
        self._timeout = timeout
        self._writing = threading.local()
        self._in_wal = False
        self._pool: Pool | SinglePool
        with self.translated():
            if self.file:
                opening.check_file(self.file, self.path, create)
                self._opened = self.file.stat()
                if not opening.is_writable(self.file):
                    self._pool = ReadOnlyPool(self.path, self.file, self._read_only)
                    return
            db = opening.connect(self.file, timeout)
            try:
                self._prepare(db)
            except BaseException:
                db.close()
                raise
        self._pool = Pool(self.path, db, self._reconnect) if self.file else SinglePool(self.path, db)

    def _read_only(self, file: Path) -> apsw.Connection:
        """A file that has to be upgraded, and cannot be, is upgraded in a copy."""
        with ExitStack() as cleanup:
            db = cleanup.enter_context(closing(opening.connect_read_only(file, self._timeout)))
            if self._is_current(db):
                cleanup.pop_all()
                return db
            copy = opening.private_copy(db)
        with _transaction(copy, "BEGIN IMMEDIATE"):
            self._upgrade(copy)
        return copy

    def _reconnect(self) -> apsw.Connection:
        self._require_in_place(None)
        return opening.connect(self.file, self._timeout)

    def _is_in_place(self) -> bool:
        with suppress(OSError):
            return self.file is None or os.path.samestat(self.file.stat(), self._opened)
        return False

    def _require_in_place(self, db: apsw.Connection | None) -> None:
        """What is written to a file that has lost its name, or its journal, would be found by no one."""
        if not self._is_in_place() or (db and self.file and not Path(f"{self.file}-wal").exists()):
            raise StorageError(
                f"{self.path} or its journal was moved, replaced or deleted while it was open, so nothing "
                "more can be stored; close the ledger and open it again"
            )

    def _prepare(self, db: apsw.Connection) -> None:
        # The tables come before the switch to WAL, so the file's own header always says that it is a ledger.
        if not self._is_current(db):
            with _transaction(db, "BEGIN IMMEDIATE"):
                self._upgrade(db)
            self._use_wal(db)
            with suppress(apsw.FullError, apsw.IOError, apsw.BusyError):  # then `scrub` does it
                _vacuum_once(db)

    def _is_current(self, db: apsw.Connection) -> bool:
        return schema.is_current(db, self.path) and settings.get(db, "analysis") == self._indexer.fingerprint

    def _upgrade(self, db: apsw.Connection) -> None:
        if not self._is_current(db):
            schema.migrate(db, self.path)
            self._indexer.rebuild(db)
            settings.put(db, "analysis", self._indexer.fingerprint)

    def _use_wal(self, db: apsw.Connection) -> None:
        """A backup is not in WAL mode until it is first written, so reading one leaves it as it was."""
        if not self._in_wal:
            _retry(lambda: db.execute("PRAGMA journal_mode = WAL").fetchall(), self._timeout)
            self._in_wal = True

    @contextmanager
    def read(self) -> Iterator[apsw.Connection]:
        with self.translated(), self._pool.lend() as db:
            if db.in_transaction:  # only in memory, where a nested call gets the same connection
                yield db
                return
            while True:
                with _transaction(db, "BEGIN"):
                    if self._is_current(db):
                        yield db
                        return
                if isinstance(self._pool, ReadOnlyPool):
                    raise StorageError(f"{self.path} was indexed anew while it was being read; try again")
                self._prepare(db)  # another installation has indexed the file its own way

    @contextmanager
    def write(self) -> Iterator[apsw.Connection]:
        with self._writer() as db, _transaction(db, "BEGIN IMMEDIATE"):
            self._upgrade(db)
            yield db
            self._require_in_place(db)

    @contextmanager
    def _writer(self) -> Iterator[apsw.Connection]:
        if isinstance(self._pool, ReadOnlyPool):
            raise StorageError(f"cannot write to {self.path}: the file and its folder must be writable")
        with self.translated(), self._pool.lend() as db:
            if db.in_transaction or getattr(self._writing, "now", False):
                raise InvalidInputError(
                    "a write cannot start inside another call to the same ledger; do it after"
                )
            self._use_wal(db)
            self._writing.now = True
            try:
                yield db
            finally:
                self._writing.now = False

    def scrub(self) -> None:
        """Carry the zeroes that `secure_delete` wrote into the file itself, and empty its journal."""
        with self._writer() as db:
            _vacuum_once(db)
            if self.file:
                # Waiting for readers blocks writers, so it waits briefly at first, and longer at each try.
                spells = (self._timeout / 2 ** max(2, halvings) for halvings in itertools.count(7, -1))
                with self._pool.lend() as guard:
                    _retry(
                        lambda: self._empty_journal(db, guard, min(next(spells), _LONGEST_SPELL)),
                        self._timeout,
                    )

    def _empty_journal(self, db: apsw.Connection, guard: apsw.Connection, seconds: float) -> None:
        def copy_into_the_file() -> None:
            frames, copied = db.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_PASSIVE)
            if copied < frames:
                raise apsw.BusyError("a reader still needs older pages")

        # Left to wait by itself, a checkpoint can be starved by readers that overlap. Once the journal has
        # been copied, new readers no longer use it.
        with _transaction(guard, "BEGIN IMMEDIATE"):
            _retry(copy_into_the_file, seconds)
        db.set_busy_handler(opening.patience(seconds))
        try:
            db.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
        finally:
            db.set_busy_handler(opening.patience(self._timeout))

    def copy_to(self, draft: Path, shown_as: str) -> None:
        with self.translated(shown_as), self._pool.lend() as db:
            db.execute("VACUUM INTO ?", (opening.uri(draft),))

    @property
    def reopenings(self) -> int:
        """How often a read-only file has changed. Each time, another ledger may have taken its place."""
        return self._pool.reopenings if isinstance(self._pool, ReadOnlyPool) else 0

    def is_own_file(self, path: Path) -> bool:
        return opening.is_part_of(self.file, path)

    def close(self) -> None:
        with self.translated():
            if isinstance(self._pool, Pool) and self.file and not self.file.exists():
                # SQLite would leave a moved file's last writes behind, in the journal under its old name.
                self._pool.last_use(lambda db: db.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE))
            self._pool.close()

    @contextmanager
    def translated(self, written: str | None = None) -> Iterator[None]:
        try:
            yield
        except apsw.NotADBError as error:
            raise FormatError(f"{self.path} is not a ledger; choose another path") from error
        except apsw.CorruptError as error:
            raise DamageError(f"{self.path} is damaged ({error}); restore a backup, or salvage it") from error
        except (UnicodeDecodeError, json.JSONDecodeError, apsw.SQLError, apsw.ConstraintError) as error:
            if not _raised_by_the_ledger(error):
                raise
            raise DamageError(
                f"{self.path} seems damaged ({error}); verify it, or restore a backup"
            ) from error
        except apsw.BusyError as error:
            raise StorageError(
                f"{self.path} is still locked by another connection after {self._timeout:g} s; "
                "try again, or give a longer timeout"
            ) from error
        except apsw.FullError as error:
            raise StorageError(
                f"cannot write {written or self.path}: the disk is full. What was stored before is intact; "
                "free some space (in the temporary folder too) and try again"
            ) from error
        except apsw.IOError as error:
            raise StorageError(
                f"cannot use {written or self.path}: {error}. The disk may be full, over its quota "
                "or failing; free some space and try again"
            ) from error
        except (apsw.CantOpenError, apsw.ReadOnlyError, apsw.PermissionsError) as error:
            raise StorageError(
                f"cannot use {written or self.path}: {error}. The file and its folder must be writable"
            ) from error


def _raised_by_the_ledger(error: Exception) -> bool:
    """Damaged text or table definitions raise errors that a caller's own code could raise too."""
    modules = [frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(error.__traceback__)]
    return all(name is None or name.startswith(("core_ledger.", "contextlib", "json")) for name in modules)


def _vacuum_once(db: apsw.Connection) -> None:
    """Rewrite a file from an earlier release, whose SQLite left stray copies of rows in its pages."""
    if settings.get(db, "unvacuumed"):
        db.execute("VACUUM; DELETE FROM settings WHERE name = 'unvacuumed'")


@contextmanager
def _transaction(db: apsw.Connection, begin: str) -> Iterator[None]:
    try:
        db.execute(begin)
        yield
        db.execute("COMMIT")
    finally:
        if db.in_transaction:
            db.execute("ROLLBACK")


def _retry(action: Callable[[], object], timeout: float) -> None:
    """Repeat one of the few steps that can report a lock without asking the busy handler."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            action()
        except apsw.BusyError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(5 * opening.POLL_SECONDS)
        else:
            return
