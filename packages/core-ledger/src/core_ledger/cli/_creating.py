"""Opening a ledger to write to, so that a refused command leaves no new file behind."""

import os
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from core_ledger import Ledger, remote
from core_ledger.cli._options import load_embedder

_STORING = ("remember", "remember_many", "replace", "replace_many")

if TYPE_CHECKING:
    _StandIn = Ledger
else:
    _StandIn = object


class LedgerOnDemand(_StandIn):
    """Stands in for a `Ledger`. Where there is no file yet, it is one in memory until that accepts an event.

    Deleting an unwanted file afterwards would be simpler, but another process may have opened it by then.
    """

    def __init__(self, path: str, embedder: str | None) -> None:
        self._open = partial(remote.open_ledger, path, load_embedder(embedder))
        self._is_created = not path or remote.is_url(path) or os.path.exists(path)  # noqa: PTH110
        self._ledger = self._open() if self._is_created else Ledger.open(":memory:")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._ledger.close()

    def __getattr__(self, name: str) -> Any:
        if name in _STORING and not self._is_created:
            return partial(self._rehearsed, name)
        return getattr(self._ledger, name)

    def create(self) -> None:
        if not self._is_created:
            stand_in, self._ledger, self._is_created = self._ledger, self._open(), True
            stand_in.close()

    def _rehearsed(self, method: str, *args: Any, **kwargs: Any) -> Any:
        """The call is made twice, so events must come in a list."""
        result = getattr(self._ledger, method)(*args, **kwargs)
        if self._is_created or not self._ledger.namespaces():
            return result
        self.create()
        return getattr(self._ledger, method)(*args, **kwargs)
