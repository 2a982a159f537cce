"""core_vault as a vector store."""

from core_lanes.protocols.vector import EXACT_CGA_SCAN
from core_lanes.vectors import Rows
from core_vault import Vault


class VaultStore:
    """One thread by default, like the systems that it is timed beside."""

    metrics = ("cga", "dot", "l2")

    def __init__(self, dim: int, metric: str, threads: int = 1, kernel: str | None = None) -> None:
        self._vault = Vault(dim, metric, threads=threads, kernel=kernel)
        self.exact_match = metric == "cga"
        self.recall_kind = EXACT_CGA_SCAN if metric == "cga" else None
        self.info = {"kernel": self._vault.kernel, "threads": threads}

    @property
    def nbytes(self) -> int:
        return self._vault.nbytes

    def add(self, vectors: Rows) -> None:
        self._vault.store_many(vectors)
        self._vault.prepare()  # So that sketching counts as ingestion, and not as a query.

    def search(self, query: Rows, top_k: int) -> list[int]:
        return [hit.index for hit in self._vault.recall(query, top_k)]
