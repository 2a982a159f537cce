"""Chooses the code that scans: C for this processor if it was built, and otherwise numpy."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from core_vault._errors import InvalidInputError
from core_vault._inputs import Mask, Rows

Match = tuple[int, float, bool]
"""An entry's index, its score, and whether it equals the query."""


class Segment(NamedTuple):
    """Room for a run of rows, and what the kernel derives from them in order to skip most."""

    rows: Rows
    sketch: NDArray[Any]


class Request(NamedTuple):
    queries: Rows
    top_k: int
    allowed: Mask | None
    promote_exact: bool


class Kernel(Protocol):
    name: str

    def new_sketch(self, capacity: int) -> NDArray[Any]:
        """Room for the sketch of `capacity` rows. A smaller sketch is a prefix of a larger one."""

    def sketch(self, segment: Segment, start: int, stop: int) -> None:
        """Bring the sketch up to date with those rows of the segment."""

    def search(self, segments: Sequence[Segment], count: int, request: Request) -> list[list[Match]]:
        """The best of the first `count` rows for each query, best first."""


def available_kernels() -> tuple[str, ...]:
    """The kernels that run here, fastest first: some of "avx2", "neon" and "portable", then "numpy"."""
    try:
        from core_vault._native import kernels
    except ImportError:
        return ("numpy",)
    return (*kernels(), "numpy")


def choose_kernel(name: str | None, dim: int, metric: str, threads: int | None) -> Kernel:
    available = available_kernels()
    chosen = name or os.environ.get("CORE_VAULT_KERNEL") or available[0]
    if chosen not in available:
        source = "kernel" if name else "CORE_VAULT_KERNEL"
        raise InvalidInputError(
            f"{source}={chosen!r} is not available; here there is {', '.join(available)}. "
            "The C kernels need a compiler when the package is installed"
        )
    if chosen == "numpy":
        from core_vault._numpy_kernel import NumpyKernel

        return NumpyKernel(dim, metric)
    from core_vault._native_kernel import NativeKernel

    return NativeKernel(chosen, dim, metric, threads)
