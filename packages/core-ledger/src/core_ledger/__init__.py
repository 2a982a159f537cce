"""Evidence and temporal claims on SQLite, compiled into token-budgeted capsules."""

from core_ledger._async_ledger import AsyncLedger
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
from core_ledger._base.records import Event, Hit, LostEvent, Receipt, Salvage, Stats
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
    "DamageError",
    "EmbedderError",
    "Entity",
    "Episode",
    "Event",
    "Extractor",
    "Fact",
    "FormatError",
    "Hit",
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
