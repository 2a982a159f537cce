"""Writing to a ledger that may not exist yet, so that a refused command leaves no new file behind."""

import os
from collections.abc import Callable
from typing import TypeVar

from core_ledger import Ledger, remote
from core_ledger.cli._options import load_embedder

_T = TypeVar("_T")


def is_new(path: str) -> bool:
    return bool(path) and not (remote.is_url(path) or os.path.exists(path))  # noqa: PTH110 - Path's raises


def write_to(path: str, embedder: str | None, write: Callable[[Ledger], _T]) -> _T:
    """A first write is tried in memory. Deleting the file afterwards could take it from another process."""
    model = load_embedder(embedder)
    if is_new(path):
        with Ledger.open(":memory:") as trial:
            write(trial)
    with remote.open_ledger(path, model) as ledger:
        return write(ledger)
