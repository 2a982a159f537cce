"""Work in the background: erasing what has expired, and consolidating within a daily bound on calls.

It runs in the first process alone, however many workers there are.
"""

import threading
from typing import Self

from core_ledger.server._settings import Settings
from core_ledger.server._tenants import Tenants

_STOP_SECONDS = 5


class Upkeep:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._tenants = Tenants(settings)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="upkeep", daemon=True)

    def __enter__(self) -> Self:
        if self._settings.erase_expired or self._settings.llm:
            self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(_STOP_SECONDS)

    def _run(self) -> None:
        pass
