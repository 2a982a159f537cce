"""Making a connection to a ledger's file, be it new, writable or read-only."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import apsw

from core_ledger._base.errors import FormatError, NotFoundError, StorageError
from core_ledger._store import schema

MEMORY = ":memory:"
POLL_SECONDS = 0.002
PRIVATE = 0o600

# The page size applies to new files alone. At 4 kB, long messages leave a fifth of each page empty.
_SETTINGS = """
PRAGMA page_size = 8192; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;
PRAGMA trusted_schema = OFF; PRAGMA cache_size = -32000; PRAGMA journal_size_limit = 67108864
"""
_READ_WRITE = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_URI
_READ_ONLY = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
_JOURNALS = ("-wal", "-journal")
# Closing a file drops the process's locks on it, so no thread may connect while another creates it.
_creating = threading.Lock()


def check_sqlite() -> None:
    """apsw can be built on the system's SQLite, so its own version does not tell."""
    version = apsw.sqlite_lib_version()
    if tuple(map(int, version.split(".")[:2])) < (3, 55):
        raise StorageError(
            f"apsw runs on SQLite {version}, and before 3.55 deleted rows leave copies in the file; "
            "install apsw from its own wheel: pip install --force-reinstall --only-binary :all: apsw"
        )


def check_file(file: Path, shown_as: str, create: bool) -> None:
    """Create the file if need be. Refuse what is not a ledger without letting SQLite recover it."""
    try:
        with _creating, suppress(FileExistsError):
            if create and not file.exists():
                file.touch(PRIVATE, exist_ok=False)  # SQLite gives its journals the same mode
        size = file.stat().st_size
    except (FileNotFoundError, NotADirectoryError):
        if create:
            raise NotFoundError(f"cannot create {shown_as}: its folder does not exist") from None
        raise NotFoundError(f"there is no ledger at {shown_as}; check the path") from None
    except OSError as error:
        raise StorageError(f"cannot use {shown_as}: {error.strerror}; check the path") from error
    if not file.is_file() or (size == 0 and not create):
        raise FormatError(f"{shown_as} is not a ledger; check the path")
    if size == 0:
        return
    # With no lock, a write under way can look like damage. The real connection will tell.
    with closing(_unlocked(file)) as probe, suppress(apsw.CorruptError):
        if probe.execute("PRAGMA application_id").get != schema.APPLICATION_ID:
            raise FormatError(f"{shown_as} is not a ledger; choose another path")


def is_writable(file: Path) -> bool:
    return os.access(file, os.W_OK) and os.access(file.parent, os.W_OK)


def is_part_of(file: Path | None, path: Path) -> bool:
    """Whether `path` is the ledger or its journal. Closing one that it opened drops a process's locks."""
    for suffix in ("", "-wal", "-shm") if file else ():
        with suppress(OSError):
            if path.samefile(f"{file}{suffix}"):
                return True
    return False


def uri(file: Path) -> str:
    """As a URI, any name reaches SQLite intact, even one that is not UTF-8."""
    address = file.absolute().as_uri()
    # SQLite refuses a host, and takes the server of a Windows UNC path as the start of the path.
    return address if address.startswith("file:///") else address.replace("file://", "file:////", 1)


def connect(file: Path | None, timeout: float) -> apsw.Connection:
    return _configured(apsw.Connection(uri(file) if file else MEMORY, _READ_WRITE), timeout)


def connect_read_only(file: Path, timeout: float) -> apsw.Connection:
    """It makes no file beside the ledger, and may not notice later writes: see `fingerprint`."""
    journals = [suffix for suffix in _JOURNALS if Path(f"{file}{suffix}").exists()]
    if not journals:
        return _configured(_unlocked(file), timeout)
    if journals == ["-wal"] and Path(f"{file}-shm").exists():
        return _configured(apsw.Connection(uri(file), _READ_ONLY), timeout)
    import shutil  # Not at the top: a cold recall has no use for these.
    import tempfile

    # The writer crashed, and to recover its journal SQLite has to write.
    try:
        with tempfile.TemporaryDirectory() as folder:
            for suffix in ("", *journals):
                shutil.copyfile(f"{file}{suffix}", Path(folder, f"copy{suffix}"))
            with closing(connect(Path(folder, "copy"), timeout)) as recovered:
                return private_copy(recovered)
    except OSError as error:
        raise StorageError(f"cannot recover a copy of {file} in the temporary folder: {error}") from error


def private_copy(db: apsw.Connection) -> apsw.Connection:
    """A writable copy in a temporary file, which has no name and goes with the connection."""
    copy = _configured(apsw.Connection("", _READ_WRITE), 0)
    with copy.backup("main", db, "main") as backup:
        backup.step()
    return copy


def fingerprint(file: Path) -> tuple[tuple[int, int, int] | None, ...]:
    """It changes when the file or its journal does. The file's own part comes first."""

    def of(path: Path) -> tuple[int, int, int] | None:
        try:
            status = path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    return tuple(of(Path(f"{file}{suffix}")) for suffix in ("", *_JOURNALS))


def _unlocked(file: Path) -> apsw.Connection:
    return apsw.Connection(f"{uri(file)}?immutable=1", _READ_ONLY)


def _configured(db: apsw.Connection, timeout: float) -> apsw.Connection:
    try:
        db.set_busy_handler(patience(timeout))
        # Otherwise SQLite plans a statement again for each new set of values, at ten times a look-up's cost.
        db.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, 1)
        db.execute(_SETTINGS).fetchall()
    except BaseException:
        db.close()
        raise
    return db


def patience(timeout: float) -> Callable[[int], bool]:
    """A busy handler. SQLite's own backs off to 100 ms, so a busy writer can starve one that has waited."""
    deadline = 0.0

    def wait(attempts: int) -> bool:
        nonlocal deadline
        if attempts == 0:
            deadline = time.monotonic() + timeout
        if time.monotonic() >= deadline:
            return False
        time.sleep(POLL_SECONDS)
        return True

    return wait
