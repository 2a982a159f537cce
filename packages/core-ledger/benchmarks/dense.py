"""A ledger with vectors, beside another release of it: the first recall, memory, and recall after a change.

    python dense.py FOLDER --beside PYTHON [--events N]

PYTHON has the other release installed, which makes the file; this one upgrades a copy. The two then take
turns, each time in a new process. No model runs: a stand-in gives seeded vectors of 384 dimensions, whose
spread falls off as a sentence model's does, and signs for each of a passage's 8 to 40 words.
Times are processor time, of all threads.
"""

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import time
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import click
import numpy as np

from core_ledger import Ledger
from core_ledger.embedding import EmbeddedText, Vectors

DIMENSIONS = 384
NOW = "2026-01-01"
QUESTION = "What about badaba, fabiba and kububa?"
_SPREAD = (np.arange(DIMENSIONS, dtype=np.float32) + 10) ** -0.8


class StandIn:
    identity = "stand-in"
    gives_words = True

    def embed(self, texts: Sequence[str], /) -> Vectors:
        return np.array([self.embed_query(text) for text in texts])

    def embed_query(self, text: str, /) -> Vectors:
        return self.embed_query_words(text).vector

    def embed_words(self, texts: Sequence[str], /) -> list[EmbeddedText]:
        return [self.embed_query_words(text) for text in texts]

    def embed_query_words(self, text: str, /) -> EmbeddedText:
        random, words = np.random.default_rng(zlib.crc32(text.encode())), tuple(text.split())
        vector = random.standard_normal(DIMENSIONS, np.float32) * _SPREAD
        signs = random.integers(0, 256, (len(words), DIMENSIONS // 8), np.uint8)
        return EmbeddedText(vector / np.linalg.norm(vector), signs, words)


def milliseconds(action: Callable[[], object]) -> float:
    start = time.process_time()
    action()
    return 1000 * (time.process_time() - start)


def peak_megabytes() -> float:
    return (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    )


def build(path: Path, events: int) -> dict[str, float]:
    from scale import messages

    with Ledger.open(path, StandIn()) as ledger:
        if not ledger.stats().events:
            for seed in range(events // 5000):
                batch = [{**each, "session": f"{seed}/{each['session']}"} for each in messages(5000, seed)]
                ledger.remember_many("n", batch)
    return {}


def measure(path: Path, *, changes: bool) -> dict[str, float]:
    started = time.process_time()
    with Ledger.open(path, StandIn()) as ledger:
        recall = partial(ledger.recall, "n", now=NOW)
        recall(QUESTION)
        figures = {
            "process start to first recall, ms": 1000 * time.process_time(),
            "open and first recall, ms": 1000 * (time.process_time() - started),
            "peak by then, MB": peak_megabytes(),
        }
        if changes:
            from scale import questions

            times = [milliseconds(partial(recall, question)) for question in questions(0, 50)]
            figures["slowest later recall, ms"] = max(times)
            figures["median later recall, ms"] = statistics.median(times)
            figures["peak by then too, MB"] = peak_megabytes()
            added = ledger.remember("n", "Something about badaba to forget.")
            figures["recall after a write, ms"] = milliseconds(partial(recall, QUESTION))
            figures["forget, ms"] = milliseconds(partial(ledger.forget, "n", source_id=added))
            figures["recall after a forget, ms"] = milliseconds(partial(recall, QUESTION))
    return figures | {"file, MB": path.stat().st_size / 1e6}


def in_new_process(python: str, call: str, path: Path) -> dict[str, float]:
    code = (
        f"import dense, json, pathlib, sys; path = pathlib.Path(sys.argv[1]); print(json.dumps(dense.{call}))"
    )
    settings = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    figures: dict[str, float] = json.loads(subprocess.check_output([python, "-c", code, path], env=settings))
    return figures


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--beside", required=True, metavar="PYTHON")
@click.option("--events", default=100_000, help="A multiple of 5,000.")
@click.option("--rounds", default=5)
def main(folder: Path, beside: str, events: int, rounds: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    paths = {beside: folder / f"other-{events}.db", sys.executable: folder / f"this-{events}.db"}
    for python, path in paths.items():
        if python != beside and not path.exists():
            shutil.copy(paths[beside], path)
        in_new_process(python, f"build(path, {events})", path)
    runs: dict[str, list[dict[str, float]]] = {python: [] for python in paths}
    for number in range(rounds):
        for python, path in paths.items():
            runs[python].append(
                in_new_process(python, f"measure(path, changes={number == rounds - 1})", path)
            )
    click.echo(f"{'':36}{'other':>10}{'this':>10}{'ratio':>8}")
    for name in runs[beside][-1]:
        other, this = (statistics.median(run[name] for run in each if name in run) for each in runs.values())
        click.echo(f"{name:36}{other:10.1f}{this:10.1f}{this / other:8.2f}")


if __name__ == "__main__":
    main()
