"""The SQLite file: opening it, transactions, and turning SQLite's errors into ours."""

import itertools
import math
import os
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import apsw

from core_ledger._base.errors import DamageError, FormatError, InvalidInputError, NotFoundError, StorageError
from core_ledger._store import schema, settings
from core_ledger._store.pool import Pool, SinglePool

MEMORY = ":memory:"

_SETTINGS = """
PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON; PRAGMA trusted_schema = OFF;
PRAGMA cache_size = -32000; PRAGMA journal_size_limit = 67108864
"""
_POLL_SECONDS = 0.002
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
        self.path = os.fspath(path)
        self.file = None if self.path == MEMORY else Path(os.path.realpath(self.path))
        self._indexer = indexer
        self._timeout = timeout
        self._writing = threading.local()
        self._in_wal = False
        with self._translated():
            if self.file:
                _check_file(self.file, self.path, create)
            db = _connect(self.file, timeout, create=create)
            try:
                self._prepare(db)
            except BaseException:
                db.close()
                raise
        self._pool: Pool | SinglePool = SinglePool(self.path, db)
        if self.file:
            self._pool = Pool(
                self.path, db, partial(_reconnect, self.file, self.file.stat(), timeout, db.open_vfs)
            )

    def _prepare(self, db: apsw.Connection) -> None:
        # The tables come before the switch to WAL, so the file's own header always says that it is a ledger.
        if not self._is_current(db):
            with _transaction(db, "BEGIN IMMEDIATE"):
                self._upgrade(db)
            self._use_wal(db)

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
        with self._translated(), self._pool.lend() as db:
            if db.in_transaction:  # only in memory, where a nested call gets the same connection
                yield db
                return
            while True:
                with _transaction(db, "BEGIN"):
                    if self._is_current(db):
                        yield db
                        return
                self._prepare(db)  # another installation has indexed the file its own way

    @contextmanager
    def write(self) -> Iterator[apsw.Connection]:
        with self._writer() as db, _transaction(db, "BEGIN IMMEDIATE"):
            self._upgrade(db)
            yield db

    @contextmanager
    def _writer(self) -> Iterator[apsw.Connection]:
        with self._translated(), self._pool.lend() as db:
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
        """Leave no copy of deleted content in the file or its journal.

        `secure_delete` is not enough: it misses the copies of a row that were left behind as pages split.
        """
        with self._writer() as db:
            db.execute("VACUUM")
            if self.file:
                # Writers are kept out while readers are waited for, so the wait comes in growing spells.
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
        db.set_busy_handler(_patience(seconds))
        try:
            db.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
        finally:
            db.set_busy_handler(_patience(self._timeout))

    def copy_to(self, draft: Path, shown_as: str) -> None:
        with self._translated(shown_as), self._pool.lend() as db:
            db.execute("VACUUM INTO ?", (_uri(draft.absolute()),))

    def is_own_file(self, path: Path) -> bool:
        """Whether `path` is the ledger or its journal. Closing one that it opened drops a process's locks."""
        for suffix in ("", "-wal", "-shm") if self.file else ():
            with suppress(OSError):
                if path.samefile(f"{self.file}{suffix}"):
                    return True
        return False

    def close(self) -> None:
        with self._translated():
            self._pool.close()

    @contextmanager
    def _translated(self, written: str | None = None) -> Iterator[None]:
        try:
            yield
        except apsw.NotADBError as error:
            raise FormatError(f"{self.path} is not a ledger; choose another path") from error
        except apsw.CorruptError as error:
            raise DamageError(f"{self.path} is damaged ({error}); restore it from a backup") from error
        except (UnicodeDecodeError, apsw.SQLError) as error:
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
    return all(name is None or name.startswith(("core_ledger.", "contextlib")) for name in modules)


def _check_file(file: Path, shown_as: str, create: bool) -> None:
    """Refuse what is not a ledger without letting SQLite recover or checkpoint it."""
    try:
        size = file.stat().st_size
    except (FileNotFoundError, NotADirectoryError):
        if not create:
            raise NotFoundError(f"there is no ledger at {shown_as}; check the path") from None
        if not file.parent.is_dir():
            raise NotFoundError(f"cannot create {shown_as}: its folder does not exist") from None
        return
    except OSError as error:
        raise StorageError(f"cannot use {shown_as}: {error.strerror}; check the path") from error
    if not file.is_file() or (size == 0 and not create):
        raise FormatError(f"{shown_as} is not a ledger; check the path")
    if size == 0:
        return
    probe = apsw.Connection(f"{_uri(file)}?immutable=1", apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI)
    try:
        # With no lock, a write under way can look like damage. The real connection will tell.
        with suppress(apsw.CorruptError):
            if probe.execute("PRAGMA application_id").get != schema.APPLICATION_ID:
                raise FormatError(f"{shown_as} is not a ledger; choose another path")
    finally:
        probe.close()


def _uri(file: Path) -> str:
    """As a URI, any name reaches SQLite intact, even one that is not UTF-8."""
    return file.as_uri()


def _connect(file: Path | None, timeout: float, *, create: bool, vfs: str | None = None) -> apsw.Connection:
    flags = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_URI | (apsw.SQLITE_OPEN_CREATE if create else 0)
    db = apsw.Connection(_uri(file) if file else MEMORY, flags, vfs)
    try:
        db.set_busy_handler(_patience(timeout))
        # Otherwise SQLite plans a statement again for each new set of values, at ten times a look-up's cost.
        db.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, 1)
        db.execute(_SETTINGS).fetchall()
    except BaseException:
        db.close()
        raise
    return db


def _reconnect(file: Path, opened: os.stat_result, timeout: float, vfs: str) -> apsw.Connection:
    if not (file.exists() and os.path.samestat(file.stat(), opened)):
        raise StorageError(f"{file} was moved or replaced while it was open; open it again")
    return _connect(file, timeout, create=False, vfs=vfs)


@contextmanager
def _transaction(db: apsw.Connection, begin: str) -> Iterator[None]:
    try:
        db.execute(begin)
        yield
        db.execute("COMMIT")
    finally:
        if db.in_transaction:
            db.execute("ROLLBACK")


def _patience(timeout: float) -> Callable[[int], bool]:
    """A busy handler. SQLite's own backs off to 100 ms, so a busy writer can starve one that has waited."""
    deadline = 0.0

    def wait(attempts: int) -> bool:
        nonlocal deadline
        if attempts == 0:
            deadline = time.monotonic() + timeout
        if time.monotonic() >= deadline:
            return False
        time.sleep(_POLL_SECONDS)
        return True

    return wait


def _retry(action: Callable[[], object], timeout: float) -> None:
    """Repeat one of the few steps that can report a lock without asking the busy handler."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            action()
        except apsw.BusyError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(5 * _POLL_SECONDS)
        else:
            return
