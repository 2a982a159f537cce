"""The vault against FAISS, SimSIMD and numpy: top 10, one thread, the same run.

    ./hatchw run full:python packages/core-vault/benchmarks/against_faiss.py [SECTION...] [--real FILE...]

A FILE is an .npz of `vectors` and `queries`, such as embed_turns.py writes. The systems take turns, in
bursts long enough for each to warm the cache for itself. A time is the mean over the queries of each
one's median processor time, which other work disturbs less than it does the wall clock. Some of the
vault's answers in each race are checked against a float64 brute force.
"""

import argparse
import itertools
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

for _variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
    os.environ[_variable] = "1"  # Read when the libraries load.

import faiss  # noqa: E402
import numpy as np  # noqa: E402
import simsimd  # noqa: E402
from numpy.typing import NDArray  # noqa: E402

from core_vault import Vault, available_kernels  # noqa: E402

Rows = NDArray[np.float32]
Search = Callable[[Rows], object]
Clock = Callable[[], float]

TOP_K = 10
ROUNDS = 5
MILLION = 1_000_000
FAISS: Any = faiss  # Its stubs lack the settings, and the wrappers that take arrays and keywords.
BLAS_THRESHOLD = FAISS.cvar.distance_compute_blas_threshold
RANDOM = np.random.default_rng(0)


def gaussian(count: int, dim: int = 32) -> Rows:
    return RANDOM.standard_normal((count, dim), dtype=np.float32)


def filled(rows: Rows, metric: str = "dot", **options: Any) -> Vault:
    vault = Vault(rows.shape[1], metric, **{"threads": 1, **options})
    vault.store_many(rows)
    vault.prepare()
    return vault


def flat_index(rows: Rows, metric: str = "dot") -> Any:
    index = (faiss.IndexFlatL2 if metric == "l2" else faiss.IndexFlatIP)(rows.shape[1])
    index.add(rows)
    return index


def tuned_panorama(rows: Rows, queries: Rows) -> Search:
    """On the rows' principal axes, with its quickest levels and batch. Rotating a query is not timed."""
    axes = np.linalg.eigh((rows.T @ rows).astype(np.float64))[1][:, ::-1].astype(np.float32)
    rotated, asked = rows @ axes, {query.tobytes(): query[None] @ axes for query in queries}

    def built(levels: int, batch: int) -> Search:
        index = FAISS.IndexFlatIPPanorama(rows.shape[1], levels, batch)
        index.add(rotated)
        return lambda one: index.search(asked[one.tobytes()], TOP_K)

    searches = itertools.starmap(built, itertools.product((2, 4, 6, 8, 12, 24), (128, 512, 2048)))
    return min(searches, key=lambda search: timed({"": search}, queries[:16, None], rounds=1)[""])


def best_of(scores: Any) -> object:
    return np.argpartition(np.asarray(scores).ravel(), -TOP_K)[-TOP_K:]


def numpy_top(rows: Rows, queries: Rows) -> object:
    """The best of the forms tried: products in blocks that fit the cache, and a running threshold."""
    floors = np.partition(queries @ rows[:1024].T, -TOP_K, axis=1)[:, -TOP_K]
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


def timed(
    searches: Mapping[str, Search],
    batches: Sequence[Rows] | Rows,
    clock: Clock = time.process_time,
    rounds: int = ROUNDS,
) -> dict[str, float]:
    """Milliseconds for a batch."""
    times = {name: np.empty((rounds, len(batches))) for name in searches}
    for turn, (name, search) in itertools.product(range(rounds), searches.items()):
        search(batches[-1][:1])
        for number, batch in enumerate(batches):
            started = clock()
            search(batch)
            times[name][turn, number] = clock() - started
    return {name: 1e3 * float(np.median(samples, axis=0).mean()) for name, samples in times.items()}


def check(vault: Vault, rows: Rows, queries: Rows) -> None:
    for query, hits in zip(queries[:2].astype(np.float64), vault.recall_many(queries, TOP_K), strict=False):
        parts = np.array_split(rows, 100)
        scores = np.concatenate(
            [-np.square(part - query).sum(axis=1) if vault.metric == "l2" else part @ query for part in parts]
        )
        np.testing.assert_allclose(scores[[hit.index for hit in hits]], np.sort(scores)[::-1][:TOP_K], 1e-12)


def race(
    label: str, rows: Rows, queries: Rows, metric: str = "dot", *, batch: bool = False, **more: Search
) -> str:
    vault, index = filled(rows, metric), flat_index(rows, metric)
    check(vault, rows, queries)
    fine, exact = (count / len(queries) for count in getattr(vault._kernel, "looks", (0, 0)))
    # Left alone, FAISS scans for each query of these batches in turn, which is five times slower.
    FAISS.cvar.distance_compute_blas_threshold = 1 if batch else BLAS_THRESHOLD
    searches: dict[str, Search] = {
        "vault": lambda some: vault.recall_many(some, TOP_K) if batch else vault.recall(some[0], TOP_K),
        "faiss": lambda some: index.search(some, TOP_K),
    }
    ms = timed(searches | more, [queries] if batch else queries[:, None])
    FAISS.cvar.distance_compute_blas_threshold = BLAS_THRESHOLD
    peers = "  ".join(f"{name} {ms[name]:.3f} ({ms[name] / ms['vault']:.2f}x)" for name in list(ms)[1:])
    line = f"{label:40} vault {ms['vault']:.3f} ms  {peers}  fine looks {fine:,.0f}, exact {exact:,.0f}"
    return line if batch or not more else f"{line}\n{'':40} {bandwidth(vault, fine, exact, ms['vault'])}"


def bandwidth(vault: Vault, fine: float, exact: float, ms: float) -> str:
    """What a scan reads, beside the rate of a bare pass over a buffer of that size."""
    if (sketch := getattr(vault._kernel, "sketch", None)) is None:
        return ""
    coarse_bytes, fine_bytes = (size / 16 for size in sketch.block_bytes)
    read = len(vault) * coarse_bytes + fine * fine_bytes + exact * 4 * vault.dim + len(sketch.frame.basis)
    buffer = np.ones(int(read) // 8, np.uint64)
    bare = timed({"": lambda _: buffer.max()}, gaussian(20)[:, None])[""]
    return (
        f"{coarse_bytes:.0f} bytes a row; {read / 1e6:.1f} MB at {read / ms / 1e6:.1f} GB/s, "
        f"{bare / ms:.0%} of a bare pass's {read / bare / 1e6:.1f}"
    )


def other_peers(rows: Rows) -> dict[str, Any]:
    return {
        "numpy": lambda one: numpy_top(rows, one),
        "simsimd": lambda one: best_of(simsimd.cdist(one, rows, "dot", threads=1, out_dtype="float32")),
    }


def real(path: Path) -> Iterator[str]:
    with np.load(path) as file:
        rows, queries = file["vectors"], file["queries"]
    name, some = f"{path.stem}, {len(rows):,} x {rows.shape[1]}", queries[:48]
    yield race(name, rows, some, panorama=tuned_panorama(rows, some), **other_peers(rows))
    few = rows[:: max(1, len(rows) // 10_000)][:10_000].copy()
    yield race(f"{path.stem}, {len(few):,} of them", few, queries[:256], **other_peers(few))
    label = f"{path.stem}, {len(queries[:256])} queries at once"
    yield race(label, rows, queries[:256], batch=True, numpy=lambda some: numpy_top(rows, some))
    vault, moments = Vault(rows.shape[1], "dot", threads=1), [time.process_time()]
    for step in (lambda: vault.store_many(rows), lambda: vault.recall(queries[0], TOP_K), vault.prepare):
        step()
        moments.append(time.process_time())
    stored, asked, sketched = 1e3 * np.diff(moments)
    yield (
        f"store_many {stored:.0f} ms, a first recall {asked:.1f} ms, sketching {sketched:.0f} ms; "
        f"memory {vault.nbytes / rows.nbytes:.2f}x the raw float32"
    )


def normal() -> Iterator[str]:
    for count, dim in ((MILLION, 32), (100_000, 384), (100_000, 768), (100_000, 1536), (10_000, 32)):
        rows = gaussian(count, dim)
        yield race(f"Gaussian, {count:,} x {dim}", rows, gaussian(16, dim), **other_peers(rows))
    yield race("Gaussian, 256 queries, 10^6 x 32", gaussian(MILLION), gaussian(256), batch=True)


def hard_data() -> Iterator[str]:
    centres = gaussian(100)[RANDOM.integers(100, size=MILLION + 10)]
    for spread in (0.3, 0.01):
        points = centres + np.float32(spread) * gaussian(len(centres))
        yield race(f"100 clusters, spread {spread}", points[10:], points[:10])
    rows, query = gaussian(MILLION), gaussian(1)
    yield race("l2", rows, gaussian(10), "l2")
    yield race("l2, 10^6 x 3", gaussian(MILLION, 3), gaussian(10, 3), "l2")
    yield race("scores rising with the index", rows[np.argsort(rows @ query[0])], query.repeat(10, axis=0))
    for count, dim in ((MILLION, 32), (100_000, 384)):
        queries = gaussian(10, dim)
        alike = gaussian(1, dim) + np.float32(1e-4) * gaussian(count, dim)
        yield race(f"all rows alike, {count:,} x {dim}", alike, queries)
        yield race(f"all rows equal, {count:,} x {dim}", alike[:1].repeat(count, axis=0), queries)


def filters() -> Iterator[str]:
    rows = gaussian(MILLION)
    vault = filled(rows)

    def masked(share: float) -> Search:
        mask = RANDOM.random(MILLION) < share
        return lambda one: vault.recall(one[0], TOP_K, mask=mask)

    searches = {f"{share:.1%}": masked(share) for share in (1.0, 0.5, 0.1, 0.01, 0.001)}
    yield f"10^6 x 32, by the share that a mask allows: {describe({'no mask': top(vault), **searches})}"


def kernels() -> Iterator[str]:
    rows = gaussian(MILLION)
    searches = {name: top(filled(rows, kernel=name)) for name in available_kernels()}
    yield f"one query, 10^6 x 32: {describe(searches)}"
    searches = {"one thread": top(filled(rows)), "all cores": top(filled(rows, threads=None))}
    yield f"one query, wall clock: {describe(searches, clock=time.perf_counter)}"
    yield f"256 queries, wall clock: {describe(searches, [gaussian(256)], time.perf_counter)}"


def appends() -> Iterator[str]:
    for count in (1_000, MILLION):
        vault, more = filled(gaussian(count)), gaussian(20_000)
        started = time.process_time()
        for row in more:
            vault.store(row)
        yield f"store after {count:,} entries: {1e6 * (time.process_time() - started) / len(more):.1f} us"


def top(vault: Vault) -> Search:
    return lambda some: vault.recall_many(some, TOP_K)


def describe(
    searches: Mapping[str, Search], batches: list[Rows] | None = None, clock: Clock = time.process_time
) -> str:
    ms = timed(searches, batches or gaussian(10)[:, None], clock)
    return ", ".join(f"{name} {value:.3f} ms" for name, value in ms.items())


def main() -> None:
    sections = {section.__name__: section for section in (normal, hard_data, filters, kernels, appends)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}; all, unless --real")
    parser.add_argument("--real", nargs="+", type=Path, default=[], metavar="FILE")
    arguments = parser.parse_args()
    chosen = arguments.sections or ([] if arguments.real else list(sections))
    if unknown := set(chosen) - set(sections):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    print(f"kernel {Vault().kernel}, faiss {faiss.__version__}, numpy {np.__version__}")
    for line in itertools.chain(*map(real, arguments.real), *(sections[name]() for name in chosen)):
        print(line, flush=True)


if __name__ == "__main__":
    main()
