"""Chooses the code that scans: C for this processor if it was built, and otherwise numpy."""

import os
import warnings
from typing import TYPE_CHECKING

from core_vault._errors import InvalidInputError

if TYPE_CHECKING:
    from core_vault._scan import Kernel

_INTERFACE = "interface 3"  # As in native/module.c.


def available_kernels() -> tuple[str, ...]:
    """Those of "avx512", "avx2", "neon", "portable" and "numpy" that run here, fastest first."""
    try:
        from core_vault import _native
    except ImportError:
        return ("numpy",)
    if _native.__doc__ != _INTERFACE:  # An editable install does not compile again by itself.
        warnings.warn("the vault's C kernels are out of date; reinstall core-lanes-vault", stacklevel=1)
        return ("numpy",)
    return (*_native.kernels(), "numpy")


def kernel_name(name: str | None) -> str:
    available = available_kernels()
    chosen = name or os.environ.get("CORE_VAULT_KERNEL") or available[0]
    if chosen not in available:
        source = "kernel" if name else "CORE_VAULT_KERNEL"
        raise InvalidInputError(
            f"{source}={chosen!r} is not available; here there is {', '.join(available)}. "
            "The C kernels need a compiler when the package is installed"
        )
    return chosen


def choose_kernel(name: str | None, dim: int, metric: str, threads: int | None) -> "Kernel":
    if (chosen := kernel_name(name)) == "numpy":
        from core_vault._numpy_kernel import NumpyKernel

        return NumpyKernel(dim, metric)
    from core_vault._native_kernel import NativeKernel  # It needs the C module.

    return NativeKernel(chosen, dim, metric, threads)
