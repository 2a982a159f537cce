"""One file a job. `Ledger` is the public face of these."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from core_ledger._operations import (
        add_claims,
        associations,
        backup,
        browse,
        claims,
        consolidate,
        conversations,
        embed,
        export,
        extract,
        forget,
        imports,
        ingest,
        mask,
        profile,
        projections,
        salvage,
        verify,
    )

__all__ = [
    "add_claims",
    "associations",
    "backup",
    "browse",
    "claims",
    "consolidate",
    "conversations",
    "embed",
    "export",
    "extract",
    "forget",
    "imports",
    "ingest",
    "mask",
    "profile",
    "projections",
    "salvage",
    "verify",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Each is imported at its first use, since a prompt's hook is a new process that only recalls."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return import_module(f"{__name__}.{name}")
