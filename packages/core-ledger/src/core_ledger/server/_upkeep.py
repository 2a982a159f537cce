"""Work in the background: erasing what has expired, and consolidating.

It runs in the first process alone, however many workers there are.
"""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from core_ledger import Ledger
from core_ledger.server import _metrics
from core_ledger.server._logs import log
from core_ledger.server._model import DailyModel
from core_ledger.server._settings import Settings
from core_ledger.server._tenants import Tenants

_STOP_SECONDS = 5
_CALLS_IN_A_TURN = 3
_LONGEST_WAIT_ROUNDS = 10
_ROUNDS_AFTER_A_FAILURE = 30

_Place = tuple[str | None, str]
"""A tenant and a namespace."""


class Upkeep:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._tenants = Tenants(settings)
        self._model = DailyModel(settings) if settings.llm else None
        self._round = 0
        self._marks: dict[_Place, int] = {}
        self._due: dict[_Place, int] = {}
        """The round by which a namespace with unread events gets its turn, though it never falls quiet."""
        self._queue: deque[_Place] = deque()
        self._paused_until = 0
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="upkeep", daemon=True)

    def __enter__(self) -> Self:
        if self._settings.erase_expired or self._model:
            self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(_STOP_SECONDS)
        self._tenants.close()

    def _run(self) -> None:
        while not self._stopping.wait(self._settings.upkeep_seconds):
            self.run_once()

    def run_once(self) -> None:
        self._round += 1
        for name in self._tenants.files.tenants():
            with _reported():
                self._look_over(name)
        # Each gets a few calls and goes to the back, so that one large import cannot use up the day.
        while self._model and self._queue and self._round >= self._paused_until:
            if self._stopping.is_set() or not self._model.calls_left():
                break
            with _reported():
                self._consolidate(self._model, self._queue.popleft())

    def _ledger(self, tenant: str | None) -> Ledger | None:
        found = self._tenants.named(tenant)
        return found.ledger if found else None

    def _look_over(self, tenant: str | None) -> None:
        if not (ledger := self._ledger(tenant)):
            return
        queued = set(self._queue)
        for namespace in ledger.namespaces():
            if self._stopping.is_set():
                return
            # The dry run takes no write lock, and most often there is nothing to erase.
            if self._settings.erase_expired and ledger.forget(namespace, expired=True, dry_run=True):
                _metrics.ERASED.inc(ledger.forget(namespace, expired=True))
            place = (tenant, namespace)
            if self._model and self._is_ready(place, ledger.mark(namespace)) and place not in queued:
                self._queue.append(place)

    def _is_ready(self, place: _Place, mark: int) -> bool:
        """One call reads a whole conversation, so it is cheaper to wait until that falls quiet."""
        is_quiet = self._marks.get(place) == mark
        self._marks[place] = mark
        if not is_quiet:
            self._due.setdefault(place, self._round + _LONGEST_WAIT_ROUNDS)
        if place in self._due and (is_quiet or self._due[place] <= self._round):
            del self._due[place]
            return True
        return False

    def _consolidate(self, model: DailyModel, place: _Place) -> None:
        if not (ledger := self._ledger(place[0])):
            return
        report = ledger.consolidate(place[1], model, min(_CALLS_IN_A_TURN, model.calls_left()))
        if report.errors:
            # The errors may quote the prompt, which is stored text.
            log.warning(
                "%d calls to the model failed; `core-ledger consolidate` says why", len(report.errors)
            )
            _metrics.UPKEEP_FAILURES.inc()
            if not report.events:
                self._paused_until = self._round + _ROUNDS_AFTER_A_FAILURE
        if report.pending and report.calls:
            self._queue.append(place)
        elif report.pending:
            self._due[place] = self._round


@contextmanager
def _reported() -> Iterator[None]:
    """One tenant's damaged file must not end the others' upkeep."""
    try:
        yield
    except Exception:
        log.exception("background work failed")
        _metrics.UPKEEP_FAILURES.inc()
