"""Exact vector recall, and the algebra of Cl(4,1)."""

from typing import TYPE_CHECKING

from core_vault._algebra import (
    BLADES,
    blade,
    cayley_rotor,
    cga_inner,
    embed_point,
    geometric_product,
    null_project,
    reverse,
    rotor,
    sandwich,
    translator,
    versor_condition,
)
from core_vault._errors import (
    CorruptVaultError,
    InvalidInputError,
    StorageError,
    VaultError,
    VaultLockedError,
    VaultVersionError,
)
from core_vault._external import Sketches, SketchIndex, inner_products
from core_vault._files import FileLayer
from core_vault._hamming import least_hamming
from core_vault._kernel import available_kernels

if TYPE_CHECKING:
    from core_vault._vault import Hit, Vault
else:

    def __getattr__(name: str) -> object:
        """Most of the package is imported only when `Vault` is first used."""
        if name not in ("Hit", "Vault"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from core_vault import _vault

        return getattr(_vault, name)


__all__ = [
    "BLADES",
    "CorruptVaultError",
    "FileLayer",
    "Hit",
    "InvalidInputError",
    "SketchIndex",
    "Sketches",
    "StorageError",
    "Vault",
    "VaultError",
    "VaultLockedError",
    "VaultVersionError",
    "available_kernels",
    "blade",
    "cayley_rotor",
    "cga_inner",
    "embed_point",
    "geometric_product",
    "inner_products",
    "least_hamming",
    "null_project",
    "reverse",
    "rotor",
    "sandwich",
    "translator",
    "versor_condition",
]
