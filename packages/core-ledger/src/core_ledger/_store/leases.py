"""One consolidation at a time for a namespace, without holding the file's lock."""

import os
import platform
from contextlib import suppress

import apsw

from core_ledger._base.times import SECOND, clock

_TERM = 30 * 60 * SECOND
"""Longer than a model's call takes. If a holder on this machine dies, its lease ends at once."""

_held_here: set[str] = set()


class Lease:
    def __init__(self) -> None:
        self._holder = f"{os.urandom(8).hex()} {os.getpid()} {platform.node()}"

    def take(self, db: apsw.Connection, namespace: int) -> bool:
        """Takes or renews it, unless another has it."""
        now = clock()
        other = db.execute(
            "SELECT holder FROM leases WHERE namespace = ? AND until > ?", (namespace, now)
        ).get
        if other not in (None, self._holder) and _is_alive(other):
            return False
        _held_here.add(self._holder)
        db.execute("INSERT OR REPLACE INTO leases VALUES (?, ?, ?)", (namespace, self._holder, now + _TERM))
        return True

    def abandon(self) -> bool:
        """Frees it for this process, which needs no write. False if it was not held."""
        with suppress(KeyError):
            _held_here.remove(self._holder)
            return True
        return False

    def release(self, db: apsw.Connection) -> None:
        db.execute("DELETE FROM leases WHERE holder = ?", (self._holder,))


def _is_alive(holder: str) -> bool:
    _, process, machine = holder.split(" ", 2)
    if machine != platform.node():
        return True
    if int(process) == os.getpid():
        return holder in _held_here
    if os.name == "posix":  # On Windows, signal 0 would interrupt the process.
        try:
            os.kill(int(process), 0)
        except OSError as error:
            return not isinstance(error, ProcessLookupError)
    return True
