"""A vault on disk: its memory, and the time to its first recall beside that of hashing its vectors.

    ./hatchw run full:python packages/core-vault/benchmarks/on_disk.py [--rows N] [--dim D]

The rows are Gaussian, which is the sketches' worst case. Each trial is a new process, with the files in
the page cache. Memory is the growth of the whole resident set, mapped files included, on Linux.
"""

import argparse
import hashlib
import multiprocessing
import re
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from core_vault import Vault

TRIALS = 5
BATCH_ROWS = 50_000


def resident_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0])


def fill(folder: Path, count: int, dim: int) -> tuple[float, int]:
    random, before, seconds = np.random.default_rng(0), resident_bytes("VmRSS"), 0.0
    with Vault.open(folder, dim, "dot") as vault:
        for start in range(0, count, BATCH_ROWS):
            rows = random.standard_normal((min(BATCH_ROWS, count - start), dim), dtype=np.float32)
            seconds -= time.process_time()
            vault.store_many(rows, range(start, start + len(rows)))
            vault.flush()
            seconds += time.process_time()
    return seconds, resident_bytes("VmHWM") - before


def trial(folder: Path, dim: int, seed: int) -> dict[str, float]:
    first, *later = np.random.default_rng(seed).standard_normal((21, dim), dtype=np.float32)
    before, moments = resident_bytes("VmRSS"), [time.perf_counter()]
    with Vault.open(folder, read_only=True, threads=1) as vault:
        vault.recall(first, 10)
        moments.append(time.perf_counter())
        for query in later:
            vault.recall(query, 10)
        moments.append(time.perf_counter())
        peak = resident_bytes("VmHWM") - before
    with (folder / "vectors.f32").open("rb") as file:
        hashlib.file_digest(file, "sha256")
    opening, recalls, hashing = 1e3 * np.diff([*moments, time.perf_counter()])
    return {"opening": opening, "recall": recalls / len(later), "hashing": hashing, "peak": peak}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--dim", type=int, default=384)
    arguments = parser.parse_args()
    count, dim = arguments.rows, arguments.dim
    raw, processes = 4 * count * dim, multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as name, processes.Pool(1, maxtasksperchild=1) as pool:
        folder = Path(name)
        seconds, peak = pool.apply(fill, (folder, count, dim))
        files = sum(path.stat().st_size for path in folder.iterdir())
        print(
            f"filling {count:,} x {dim}: {seconds:.1f} s, "
            f"peak memory {peak / raw:.2f} of raw, files {files / raw:.2f}"
        )
        trials = [pool.apply(trial, (folder, dim, 1 + seed)) for seed in range(TRIALS)]
        median = {key: statistics.median(each[key] for each in trials) for key in trials[0]}
        print(
            f"open and first recall {median['opening']:.0f} ms, "
            f"{median['opening'] / median['hashing']:.3f} of "
            f"the {median['hashing']:.0f} ms to read and hash; later recalls {median['recall']:.1f} ms; "
            f"peak memory {median['peak'] / 1e6:.0f} MB, {median['peak'] / raw:.3f} of raw"
        )
        with Vault.open(folder) as vault:
            started = time.perf_counter()
            vault.delete([count // 2])
            vault.flush()
            print(f"delete and flush: {1e3 * (time.perf_counter() - started):.0f} ms")


if __name__ == "__main__":
    main()
