"""The vault against FAISS IndexFlatIP and a numpy matrix product: top 5, one thread, the same run.

    ./hatchw run full:python packages/core-vault/benchmarks/against_faiss.py [SECTION...]

The systems take turns, in bursts long enough for each to warm the cache for itself. Times are
medians of processor time, which other work on the machine disturbs less than it does the wall clock.
Some of the vault's answers in each race are checked against a float64 brute force.
"""

import argparse
import os
import statistics
import time
import tracemalloc
from collections.abc import Callable, Iterator, Mapping
from typing import Any

for _variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
    os.environ[_variable] = "1"  # Read when the libraries load.

import faiss  # noqa: E402
import numpy as np  # noqa: E402
from numpy.typing import NDArray  # noqa: E402

from core_vault import Vault, available_kernels  # noqa: E402

Rows = NDArray[np.float32]
Search = Callable[[Rows], object]
Clock = Callable[[], float]

TOP_K = 5
ROUNDS = 9
MILLION = 1_000_000
FAISS: Any = faiss  # Its stubs lack the settings, and the wrappers that take arrays and keywords.
BLAS_THRESHOLD = FAISS.cvar.distance_compute_blas_threshold
RANDOM = np.random.default_rng(0)


def gaussian(count: int, dim: int = 32) -> Rows:
    return RANDOM.standard_normal((count, dim), dtype=np.float32)


def filled(rows: Rows, metric: str = "dot", **options: Any) -> Vault:
    vault = Vault(rows.shape[1], metric, **{"threads": 1, **options})
    vault.store_many(rows)
    return vault


def flat_index(rows: Rows, metric: str = "dot") -> Any:
    index = (faiss.IndexFlatL2 if metric == "l2" else faiss.IndexFlatIP)(rows.shape[1])
    index.add(rows)
    return index


def numpy_top(rows: Rows, queries: Rows) -> object:
    """The best of the forms tried: products in blocks that fit the cache, and a running threshold."""
    floors = np.partition(queries @ rows[:4096].T, -TOP_K, axis=1)[:, -TOP_K]
    best: list[list[tuple[Any, Any]]] = [[] for _ in queries]
    step = max(4096, (1 << 17) // len(queries))
    for start in range(0, len(rows), step):
        scores = queries @ rows[start : start + step].T
        for q in np.flatnonzero(scores.max(axis=1) >= floors):
            chosen = np.flatnonzero(scores[q] >= floors[q])
            chosen = chosen[np.argsort(-scores[q, chosen])[:TOP_K]]
            best[q] = sorted([*best[q], *zip(scores[q, chosen], chosen + start, strict=True)])[-TOP_K:]
            floors[q] = best[q][0][0] if len(best[q]) == TOP_K else floors[q]
    return best


def median_ms(
    searches: Mapping[str, Search], batches: list[Rows], clock: Clock = time.process_time
) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in searches}
    for _ in range(ROUNDS):
        for name, search in searches.items():
            search(batches[-1][:1])
            for batch in batches:
                started = clock()
                search(batch)
                times[name].append(1e3 * (clock() - started))
    return {name: statistics.median(samples) for name, samples in times.items()}


def check(vault: Vault, rows: Rows, queries: Rows) -> None:
    wide = rows.astype(np.float64)
    for query, hits in zip(queries[:3].astype(np.float64), vault.recall_many(queries), strict=False):
        scores = -np.square(wide - query).sum(axis=1) if vault.metric == "l2" else wide @ query
        best = np.sort(scores)[::-1][:TOP_K]
        np.testing.assert_allclose(scores[[hit.index for hit in hits]], best, rtol=1e-12)


def race(label: str, rows: Rows, queries: Rows, metric: str = "dot", *, batch: bool = False) -> str:
    vault, index = filled(rows, metric), flat_index(rows, metric)
    check(vault, rows, queries)
    # Left alone, FAISS scans for each of these 256 queries in turn, which is five times slower.
    FAISS.cvar.distance_compute_blas_threshold = 1 if batch else BLAS_THRESHOLD
    rescored = getattr(vault._table.kernel, "rescored", 0) / len(queries)
    searches: dict[str, Search] = {
        "vault": vault.recall_many if batch else lambda one: vault.recall(one[0]),
        "faiss": lambda some: index.search(some, TOP_K),
    }
    if metric == "dot":
        searches["numpy"] = lambda some: numpy_top(rows, some)
    ms = median_ms(searches, [queries] if batch else [query[None] for query in queries])
    FAISS.cvar.distance_compute_blas_threshold = BLAS_THRESHOLD
    peers = "  ".join(f"{name} {ms[name]:8.3f} ms ({ms[name] / ms['vault']:.2f}x)" for name in list(ms)[1:])
    return f"{label:34} vault {ms['vault']:8.3f} ms  {peers}  rescored {rescored:,.0f}"


def targets() -> Iterator[str]:
    rows = gaussian(MILLION)
    yield race("one query, 10^6 x 32", rows, gaussian(20))
    yield race("one query, 10^5 x 384", gaussian(100_000, 384), gaussian(20, 384))
    yield race("one query, 10^4 x 32", gaussian(10_000), gaussian(200))
    yield race("256 queries, 10^6 x 32", rows, gaussian(256), batch=True)
    tracemalloc.start()
    vault = filled(rows, "cga")
    vault.recall(rows[0])
    held, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    yield f"memory, 10^6 x 32: {held / rows.nbytes:.2f}x the raw float32; peak {peak / rows.nbytes:.2f}x"


def hard_data() -> Iterator[str]:
    centres = gaussian(100)
    for label, spread in (("100 clusters, spread 0.3", 0.3), ("100 clusters, spread 0.01", 0.01)):
        points = centres[RANDOM.integers(100, size=MILLION + 10)] + np.float32(spread) * gaussian(
            MILLION + 10
        )
        yield race(label, points[10:], points[:10])
    leaning = 2 * gaussian(1, 384) + gaussian(100_010, 384)  # Cosines near 0.8, as with some embedders.
    leaning /= np.linalg.norm(leaning, axis=1, keepdims=True)
    yield race("one shared direction, 10^5 x 384", leaning[10:], leaning[:10])
    rows, query = gaussian(MILLION), gaussian(1)
    yield race("l2", rows, gaussian(10), "l2")
    yield race("scores rising with the index", rows[np.argsort(rows @ query[0])], query.repeat(10, axis=0))
    for count, dim in ((MILLION, 32), (100_000, 384)):
        alike = gaussian(1, dim) + np.float32(1e-4) * gaussian(count, dim)
        yield race(f"worst case: all rows alike, dim {dim}", alike, gaussian(10, dim))
    yield race("worst case: all rows equal", gaussian(1).repeat(MILLION, axis=0), gaussian(10))


def filters() -> Iterator[str]:
    rows = gaussian(MILLION)
    vault, index = filled(rows), flat_index(rows)

    def masked(share: float) -> str:
        mask = RANDOM.random(MILLION) < share
        bits = np.packbits(mask, bitorder="little")
        selector = FAISS.IDSelectorBitmap(bits)
        chosen = FAISS.SearchParameters(sel=selector)
        searches: dict[str, Search] = {
            "no mask": lambda one: vault.recall(one[0]),
            "masked": lambda one: vault.recall(one[0], mask=mask),
            "faiss masked": lambda one: index.search(one, TOP_K, params=chosen),
        }
        return f"mask allowing {share:.1%}: {describe(searches)}"

    yield from map(masked, (1.0, 0.5, 0.1, 0.05, 0.01, 0.001))


def kernels() -> Iterator[str]:
    rows = gaussian(MILLION)
    vaults = {name: filled(rows, kernel=name) for name in available_kernels()}
    searches: dict[str, Search] = {name: vault.recall_many for name, vault in vaults.items()}
    yield f"one query, 10^6 x 32: {describe(searches)}"
    yield f"32 queries, 10^6 x 32: {describe(searches, [gaussian(32)])}"
    searches = {"one thread": filled(rows).recall_many, "all cores": filled(rows, threads=None).recall_many}
    yield f"one query, wall clock: {describe(searches, clock=time.perf_counter)}"
    yield f"256 queries, wall clock: {describe(searches, [gaussian(256)], time.perf_counter)}"


def appends() -> Iterator[str]:
    for count in (1_000, MILLION):
        rows, more = gaussian(count), gaussian(20_000)
        started = time.process_time()
        vault = filled(rows)
        loaded = time.process_time()
        for row in more:
            vault.store(row)
        each = 1e6 * (time.process_time() - loaded) / len(more)
        yield f"store_many of {count:,}: {1e3 * (loaded - started):.1f} ms; then store: {each:.1f} us each"


def describe(
    searches: Mapping[str, Search], batches: list[Rows] | None = None, clock: Clock = time.process_time
) -> str:
    ms = median_ms(searches, batches or [gaussian(1) for _ in range(10)], clock)
    return ", ".join(f"{name} {value:.3f} ms" for name, value in ms.items())


def main() -> None:
    sections = {section.__name__: section for section in (targets, hard_data, filters, kernels, appends)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}; all by default")
    chosen = parser.parse_args().sections or list(sections)
    if unknown := set(chosen) - set(sections):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    print(f"kernel {Vault().kernel}, faiss {faiss.__version__}, numpy {np.__version__}")
    for name in chosen:
        for line in sections[name]():
            print(line, flush=True)


if __name__ == "__main__":
    main()
