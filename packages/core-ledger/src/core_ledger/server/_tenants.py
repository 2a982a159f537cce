"""The ledgers that a process has open, and which of them a token belongs to."""

import asyncio
import os
import threading
from collections import OrderedDict
from functools import cached_property

from core_ledger import Ledger
from core_ledger._operations.model import EmbedderChoice
from core_ledger.remote._opening import embedder_named
from core_ledger.server._settings import Files, Settings
from core_ledger.server._tokens import Tokens, tenant_of

MOST_OPEN = 64


class Tenant:
    """A ledger and its tokens. A server of a single file has one, with no name."""

    def __init__(self, tenants: "Tenants", name: str | None, tokens_file: os.stat_result) -> None:
        self.tokens = Tokens(tenants.path, name, create=False)
        self.tokens_file = tokens_file
        self.turn_to_write = asyncio.Lock()
        self._tenants, self._name = tenants, name
        self._ledger: Ledger | None = None
        self._opening = threading.Lock()

    @property
    def ledger(self) -> Ledger:
        """Opening it may upgrade its file, which takes long, so the event loop must not ask for it."""
        with self._opening:
            if self._ledger is None:
                self._ledger = self._tenants.open_ledger(self._name)
            return self._ledger

    def close(self) -> None:
        self.tokens.close()
        if self._ledger:
            self._ledger.close()


class Tenants:
    """Those used least lately are let go. Their files close when the last request that uses them ends."""

    def __init__(self, settings: Settings) -> None:
        self.path = settings.path
        self.files = Files(settings.path)
        self._embedder_name = settings.embedder
        self._open: OrderedDict[str | None, Tenant] = OrderedDict()
        self._lock = threading.Lock()

    def of(self, token: str) -> Tenant | None:
        return self.named(tenant_of(token) if self.files.is_folder else None)

    def named(self, name: str | None) -> Tenant | None:
        """A tenant exists while its file of tokens does, so moving that file away ends its requests."""
        with self._lock:
            tenant = self._open.pop(name, None)
            try:
                found = tenant.tokens.file.stat() if tenant else self.files.tokens(name).stat()
            except FileNotFoundError:
                return None
            if tenant is None or not os.path.samestat(found, tenant.tokens_file):
                tenant = Tenant(self, name, found)
            self._open[name] = tenant
            if len(self._open) > MOST_OPEN:
                self._open.popitem(last=False)
            return tenant

    def open_ledger(self, name: str | None) -> Ledger:
        return Ledger.open(self.files.ledger(name), self._embedder)

    def close(self) -> None:
        with self._lock:
            while self._open:
                self._open.popitem()[1].close()

    @cached_property
    def _embedder(self) -> EmbedderChoice:
        return embedder_named(self._embedder_name)
