"""The vector stores that the lanes can measure. Each is imported only when it is chosen."""

from collections.abc import Callable

from core_lanes import System, hookimpl

_FAISS_INSTALL = 'pip install "faiss-cpu>=1.9"'

_SYSTEMS = (
    System(
        "vault",
        "vector-store",
        f"{__name__}._vault:VaultStore",
        "core_vault in memory: exact float64 scores",
        reproducible=True,
        needs=("core_vault",),
        install="pip install ./packages/core-vault",
    ),
    System(
        "numpy", "vector-store", f"{__name__}._numpy:NumpyStore", "A float32 matrix product and a partition"
    ),
    System(
        "faiss",
        "vector-store",
        f"{__name__}._faiss:FlatStore",
        "FAISS IndexFlat: an exhaustive float32 scan",
        needs=("faiss",),
        install=_FAISS_INSTALL,
    ),
    System(
        "faiss-hnsw",
        "vector-store",
        f"{__name__}._faiss:HnswStore",
        "FAISS IndexHNSWFlat: an approximate graph index",
        needs=("faiss",),
        install=_FAISS_INSTALL,
    ),
)


@hookimpl
def register_systems(register: Callable[[System], None]) -> None:
    for system in _SYSTEMS:
        register(system)
