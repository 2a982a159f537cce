"""Connections to one file, each lent to one thread at a time."""

import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import apsw

from core_ledger._base.errors import StorageError
from core_ledger._store.opening import fingerprint

_MAX_IDLE = 4


class Pool:
    """Opens connections as threads need them. A program with one thread only ever has one."""

    def __init__(self, name: str, first: apsw.Connection, connect: Callable[[], apsw.Connection]) -> None:
        self._name = name
        self._connect = connect
        self._idle = [first]
        self._lent = 0
        self._refusal: str | None = None
        self._lock = threading.Lock()
        with _pools_lock:
            _pools.add(self)

    @contextmanager
    def lend(self) -> Iterator[apsw.Connection]:
        with self._lock:
            if self._refusal:
                raise StorageError(self._refusal)
            db = self._idle.pop() if self._idle else None
            self._lent += 1
        try:
            db = db or self._connect()
            yield db
        finally:
            with self._lock:
                if db and (self._refusal or len(self._idle) >= _MAX_IDLE or db.in_transaction):
                    db.close()
                elif db:
                    self._idle.append(db)
                self._lent -= 1

    def last_use(self, action: Callable[[apsw.Connection], object]) -> None:
        """Act through a connection that is open already, if one is idle."""
        with self._lock:
            if self._idle:
                action(self._idle[-1])

    def close(self) -> None:
        """Calls that are under way finish, and close their own connections."""
        with self._lock:
            self._refusal = f"the ledger {self._name} is closed; open it again"
            self._close_idle()

    def _close_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()


class SinglePool:
    """For a ledger in memory, which lives in its one connection."""

    def __init__(self, name: str, first: apsw.Connection) -> None:
        self._name = name
        self._db: apsw.Connection | None = first
        self._turn = threading.RLock()

    @contextmanager
    def lend(self) -> Iterator[apsw.Connection]:
        with self._turn:
            if self._db is None:
                raise StorageError(f"the ledger {self._name} is closed; open it again")
            yield self._db

    def close(self) -> None:
        with self._turn:
            if self._db:
                self._db.close()
            self._db = None


class ReadOnlyPool(SinglePool):
    """For a file that this process may not write, and so cannot lock. It connects again when it changes."""

    def __init__(self, name: str, file: Path, connect: Callable[[Path], apsw.Connection]) -> None:
        self._file, self._connect, self._seen = file, connect, fingerprint(file)
        self.reopenings = 0
        super().__init__(name, connect(file))

    @contextmanager
    def lend(self) -> Iterator[apsw.Connection]:
        with super().lend() as lent:
            db = lent
            if not lent.in_transaction and (state := fingerprint(self._file)) != self._seen:
                self._db = db = self._connect(self._file)
                self._seen, self.reopenings = state, self.reopenings + 1
                lent.close()
            try:
                yield db
            finally:
                # Without a journal the file is read with no lock, so a write may have spoilt the read.
                if not any(self._seen[1:]) and fingerprint(self._file)[0] != self._seen[0]:
                    raise StorageError(f"{self._name} was written to while it was being read; try again")


# A connection carried over fork() believes that it holds the parent's locks, and so do all later ones to
# the same file, which can lose writes. So idle connections are closed first, and each side opens its own.
_pools: "weakref.WeakSet[Pool]" = weakref.WeakSet()
_pools_lock = threading.Lock()
_held_over_fork: list[Pool] = []


def _before_fork() -> None:
    _pools_lock.acquire()
    for pool in list(_pools):
        pool._lock.acquire()
        _held_over_fork.append(pool)
        pool._close_idle()


def _after_fork_in_parent() -> None:
    while _held_over_fork:
        _held_over_fork.pop()._lock.release()
    _pools_lock.release()


def _after_fork_in_child() -> None:
    for pool in _held_over_fork:
        if pool._lent:
            pool._refusal = f"{pool._name} was in use when this process was forked; start it with 'spawn'"
    _after_fork_in_parent()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child
    )
