"""One measurement, in a process of its own. It uses only what every release has, and prints JSON."""

import json
import statistics
import sys
import time
from itertools import islice
from pathlib import Path

from core_ledger import Ledger

NOW = "2100-01-01"


def store(path: Path, source: Path, *, embed: bool) -> dict[str, float]:
    from core_ledger.embedding import CachedEmbedder, OnnxEmbedder

    seconds, embedder = 0.0, CachedEmbedder(OnnxEmbedder()) if embed else None
    with Ledger.open(path, embedder) as ledger, source.open(encoding="utf-8") as lines:
        while batch := list(map(json.loads, islice(lines, 10_000))):
            started = time.process_time()
            ledger.remember_many("n", batch)
            seconds += time.process_time() - started
    return {"import_s": seconds, "file_mb": path.stat().st_size / 1e6}


def peak_memory() -> float:
    """In MB, on Linux. `getrusage` would count the parent's memory too."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1000


def ask(path: Path, rare: str, first: str, *later: str) -> dict[str, float]:
    def timed(question: str) -> float:
        started = time.process_time()
        ledger.recall("n", question, now=NOW)
        return 1000 * (time.process_time() - started)

    started = time.process_time()
    with Ledger.open(path) as ledger:
        timed(first)
        figures = {
            "first_ms": 1000 * (time.process_time() - started),
            "first_mb": peak_memory(),
        }
        if later:
            figures["later_ms"] = statistics.fmean(map(timed, later))
            figures["rare_ms"] = statistics.median(timed(rare) for _ in range(21))
    return figures


if __name__ == "__main__":
    job, file, *rest = sys.argv[1:]
    path = Path(file)
    print(json.dumps(ask(path, *rest) if job == "ask" else store(path, Path(rest[0]), embed=job == "embed")))
