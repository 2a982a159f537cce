"""Evidence and temporal claims on SQLite, compiled into token-budgeted capsules."""

from importlib import import_module
from typing import TYPE_CHECKING

from core_ledger._base.capsule import Capsule, CapsuleItem, Trace, estimate_tokens
from core_ledger._base.errors import (
    ConflictError,
    DamageError,
    EmbedderError,
    FormatError,
    InvalidInputError,
    LedgerError,
    NotFoundError,
    StorageError,
    VersionError,
)
from core_ledger._base.facts import Consolidation, Fact
from core_ledger._base.imported import Imported
from core_ledger._base.records import Conversation, Event, Hit, LostEvent, Receipt, Salvage, Stats

if TYPE_CHECKING:
    from core_ledger._async_ledger import AsyncLedger
    from core_ledger._claims import Claim, ClaimRecord, Entity, Episode, Extractor
    from core_ledger._ledger import Ledger

__all__ = [
    "AsyncLedger",
    "Capsule",
    "CapsuleItem",
    "Claim",
    "ClaimRecord",
    "ConflictError",
    "Consolidation",
    "Conversation",
    "DamageError",
    "EmbedderError",
    "Entity",
    "Episode",
    "Event",
    "Extractor",
    "Fact",
    "FormatError",
    "Hit",
    "Imported",
    "InvalidInputError",
    "Ledger",
    "LedgerError",
    "LostEvent",
    "NotFoundError",
    "Receipt",
    "Salvage",
    "Stats",
    "StorageError",
    "Trace",
    "VersionError",
    "estimate_tokens",
]


def __getattr__(name: str) -> object:
    """These bring numpy or asyncio, which a hook with nothing to do must not wait for."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = {"Ledger": "_ledger", "AsyncLedger": "_async_ledger"}.get(name, "_claims")
    globals()[name] = getattr(import_module(f"{__name__}.{module}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
