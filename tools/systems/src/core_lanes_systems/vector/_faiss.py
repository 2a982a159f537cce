"""FAISS's exhaustive and graph indexes as vector stores."""

from typing import Any

import faiss

from core_lanes.vectors import Rows

_METRICS = {"dot": faiss.METRIC_INNER_PRODUCT, "l2": faiss.METRIC_L2}


class _FaissStore:
    metrics = tuple(_METRICS)

    def __init__(self, dim: int, metric: str, description: str, threads: int) -> None:
        if metric not in _METRICS:
            raise NotImplementedError(f"FAISS ranks by dot or l2, not by {metric}")
        self._index: Any = faiss.index_factory(dim, description, _METRICS[metric])
        self._threads_before = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(threads)
        self.info = {"faiss": faiss.__version__, "index": description, "threads": threads}

    @property
    def nbytes(self) -> int:
        return len(faiss.serialize_index(self._index))

    def add(self, vectors: Rows) -> None:
        self._index.add(vectors)

    def search(self, query: Rows, top_k: int) -> list[int]:
        _, rows = self._index.search(query[None], top_k)
        return [row for row in rows[0].tolist() if row >= 0]

    def close(self) -> None:
        faiss.omp_set_num_threads(self._threads_before)


class FlatStore(_FaissStore):
    def __init__(self, dim: int, metric: str, threads: int = 1) -> None:
        super().__init__(dim, metric, "Flat", threads)


class HnswStore(_FaissStore):
    """The defaults search four times as widely as FAISS's own (efSearch 16)."""

    def __init__(
        self,
        dim: int,
        metric: str,
        threads: int = 1,
        links: int = 32,
        ef_construction: int = 40,
        ef_search: int = 64,
    ) -> None:
        super().__init__(dim, metric, f"HNSW{links}", threads)
        self._index.hnsw.efConstruction = ef_construction
        self._index.hnsw.efSearch = ef_search
        self.info |= {"ef_construction": ef_construction, "ef_search": ef_search}
