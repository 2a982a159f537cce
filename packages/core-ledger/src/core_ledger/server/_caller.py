"""What a worker's requests share, and who made one of them."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from core_ledger import InvalidInputError, Ledger, StorageError
from core_ledger._base.events import check_name
from core_ledger._protocol.errors import AccessError
from core_ledger.server._model import DailyModel
from core_ledger.server._rate import RateLimit
from core_ledger.server._settings import Settings
from core_ledger.server._tenants import Tenant, Tenants
from core_ledger.server._tokens import Grant

_T = TypeVar("_T")

_READERS = 8
_TURN_SECONDS = 0.1
_WAITERS = 64
_FRESH_SECONDS = 0.05


class Server:
    def __init__(self, settings: Settings, shared_folder: Path | None) -> None:
        self.settings = settings
        self.tenants = Tenants(settings)
        self.rates = RateLimit(shared_folder)
        self.model = DailyModel(settings) if settings.llm else None
        self.is_one_of_several = shared_folder is not None
        self.is_stopping = False
        self._turn_to_read = asyncio.Lock()
        # Writes and transfers wait, so they have threads of their own, and a locked ledger holds up no other.
        self._readers = ThreadPoolExecutor(_READERS, "read")
        self._waiters = ThreadPoolExecutor(_WAITERS, "write")

    async def read(self, work: Callable[[], _T]) -> _T:
        """Reads take turns, since threads that fight over the interpreter each cost half as much again.

        One that outlasts its turn goes on beside the next, so a large namespace holds up no one for long.
        """
        async with self._turn_to_read:
            running = asyncio.get_running_loop().run_in_executor(self._readers, work)
            await asyncio.wait([running], timeout=_TURN_SECONDS)
        return await running

    async def wait_for(self, work: Callable[[], _T]) -> _T:
        return await asyncio.get_running_loop().run_in_executor(self._waiters, work)

    def close(self) -> None:
        self.is_stopping = True
        self._readers.shutdown(cancel_futures=True)
        self._waiters.shutdown(cancel_futures=True)
        self.tenants.close()


@dataclass(frozen=True, slots=True, repr=False)
class Caller:
    server: Server
    tenant: Tenant
    token: str
    grant: Grant
    admitted: float = field(default_factory=time.monotonic)

    @property
    def ledger(self) -> Ledger:
        if not (self.grant.namespaces or self.grant.prefixes):
            raise AccessError("this token reaches no namespace")
        return self.tenant.ledger

    def require(self, namespace: object, *, writes: bool = False) -> None:
        """The refusal is the same whether or not the namespace exists."""
        if not isinstance(namespace, str | list):
            raise InvalidInputError(f"namespace must be a string, not {type(namespace).__name__}")
        for name in namespace if isinstance(namespace, list) else [namespace]:
            if not self.grant.reaches(check_name(name, "namespace")):
                raise AccessError(f"this token does not reach the namespace {name[:100]!r}")
        if writes and not self.grant.write:
            raise AccessError("this token may only read")

    def require_unrevoked(self) -> None:
        """For work that outlasts the check at the start of its request."""
        tenant = self.server.tenants.of(self.token)
        if not (tenant and tenant.tokens.find(self.token)):
            raise AccessError("this token was revoked")

    def recheck(self) -> None:
        """A request may have waited, for its body or its turn, while its token was revoked."""
        if time.monotonic() - self.admitted > _FRESH_SECONDS:
            self.require_unrevoked()

    def may_go_on(self, *progress: object) -> None:
        """Between the steps of long work."""
        self.require_unrevoked()
        if self.server.is_stopping:
            raise StorageError("the server is stopping; ask again, and it will do the rest")

    def namespaces(self, prefix: str = "") -> list[str]:
        """The names of the namespaces that hold events and that the token reaches, sorted."""
        ledger, own = self.ledger, (*self.grant.namespaces, *self.grant.prefixes)
        starts = {max(start, prefix, key=len) for start in own}  # Only the token's own ranges are read.
        found = {name for start in starts for name in ledger.namespaces(start)}
        return sorted(name for name in found if name.startswith(prefix) and self.grant.reaches(name))
