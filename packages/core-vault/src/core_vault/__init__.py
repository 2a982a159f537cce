"""Exact vector recall, and the algebra of Cl(4,1)."""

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
from core_vault._files import FileLayer
from core_vault._kernel import available_kernels
from core_vault._vault import Hit, Vault

__all__ = [
    "BLADES",
    "CorruptVaultError",
    "FileLayer",
    "Hit",
    "InvalidInputError",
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
    "null_project",
    "reverse",
    "rotor",
    "sandwich",
    "translator",
    "versor_condition",
]
