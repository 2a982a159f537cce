"""Consolidation in the background: one thread a ledger, which lives only while there is work."""

import logging
import threading
import time
from weakref import WeakKeyDictionary

from core_ledger import AsyncLedger, InvalidInputError, Ledger, StorageError
from core_ledger.llm import Model
from core_ledger.remote import RemoteLedger

PAUSE = 60.0
"""The least seconds between a namespace's runs, so that quick turns share a call."""
MAX_CALLS = 3
"""For one run. What is left waits for the next turn."""

_log = logging.getLogger("core_ledger")
_changed = threading.Condition()


class _Queue:
    def __init__(self) -> None:
        self.waiting: dict[str, Model] = {}
        self.resting: dict[str, float] = {}
        """Until when each namespace that was read lately is left alone."""
        self.worker: threading.Thread | None = None

    @property
    def is_working(self) -> bool:
        return self.worker is not None and self.worker.is_alive()  # A fork leaves the thread behind.

    def take(self) -> tuple[str, Model] | None:
        """The next namespace, once it is due; None ends the thread."""
        with _changed:
            while self.waiting:
                now = time.monotonic()
                self.resting = {name: until for name, until in self.resting.items() if until > now}
                if due := next((name for name in self.waiting if name not in self.resting), None):
                    self.resting[due] = now + PAUSE
                    return due, self.waiting.pop(due)
                _changed.wait(min(self.resting.values()) - now)
            self.worker = None
            _changed.notify_all()
            return None


_queues: WeakKeyDictionary[Ledger, _Queue] = WeakKeyDictionary()


def checked_model(llm: Model | None, ledger: Ledger | AsyncLedger) -> Model | None:
    if llm is not None and not callable(llm):
        raise InvalidInputError(
            f"llm must be a function from a prompt to text, not {type(llm).__name__}; "
            "core_ledger.llm.open_model(url, name) makes one"
        )
    if llm is not None and isinstance(AsyncLedger(ledger).sync, RemoteLedger):
        raise InvalidInputError("a server uses its own model; leave out llm, and start it with --llm")
    return llm


def consolidate_soon(ledger: Ledger, namespace: str, llm: Model | None) -> None:
    """Returns at once. What an ending process leaves unread is read after a later turn."""
    if llm is None:
        return
    with _changed:
        queue = _queues.setdefault(ledger, _Queue())
        queue.waiting[namespace] = llm
        _changed.notify_all()
        if not queue.is_working:
            queue.worker = threading.Thread(
                target=_work, args=(ledger, queue), name="consolidate", daemon=True
            )
            try:
                queue.worker.start()
            except RuntimeError as error:  # The process is ending, or out of threads.
                _log.warning("cannot consolidate now: %s", error)


def finish_consolidating(ledger: Ledger | AsyncLedger, timeout: float | None = None) -> bool:
    """Run what the adapters have put off, and wait for it. False if `timeout` seconds were not enough."""
    with _changed:
        queue = _queues.get(AsyncLedger(ledger).sync, _Queue())
        queue.resting.clear()
        _changed.notify_all()
        return _changed.wait_for(lambda: not queue.is_working, timeout)


def _work(ledger: Ledger, queue: _Queue) -> None:
    while job := queue.take():
        namespace, llm = job
        try:
            for error in ledger.consolidate(namespace, llm, max_calls=MAX_CALLS).errors:
                _log.warning("consolidating %r: %s", namespace, error)
        except StorageError as error:  # Most often, the program is done and has closed the ledger.
            _log.info("consolidating %r: %s", namespace, error)
        except Exception:
            _log.exception("consolidating %r failed", namespace)
