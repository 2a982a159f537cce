"""The ledger at size: import, recall, cold start, changes, growth of memory, and many namespaces.

    python scale.py import FOLDER [--events N]...
    python scale.py recall FOLDER [--events N]...
    python scale.py change FOLDER [--events N]...
    python scale.py growth FOLDER [--events N]
    python scale.py namespaces FOLDER [--namespaces N]

Each prints one JSON line per measurement. Times are the processor's, unless named `wall`. The chats are
seeded: 8 to 40 words a message, from 50,000 words with Zipf frequencies, in sessions of 20. Questions are
four words of a stored message.
"""

import gc
import json
import os
import resource
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

from core_ledger import Ledger

CLI = [sys.executable, "-m", "core_ledger.cli"]
START = datetime(2020, 1, 1, tzinfo=UTC)
NOW = "2026-01-01"
COMMON = [
    "the",
    "I",
    "to",
    "and",
    "a",
    "of",
    "it",
    "you",
    "is",
    "that",
    "in",
    "for",
    "my",
    "was",
    "with",
    "on",
]
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aiou"]
VOCABULARY = COMMON + [
    "".join(SYLLABLES[number // 56**place % 56] for place in range(3)) for number in range(50_000)
]
CUMULATIVE = np.cumsum(1 / np.arange(1, len(VOCABULARY) + 1))


def messages(count: int, seed: int) -> Iterator[dict[str, Any]]:
    random = np.random.default_rng(seed)
    for number in range(count):
        ranks = np.searchsorted(CUMULATIVE, random.random(random.integers(8, 41)) * CUMULATIVE[-1])
        yield {
            "text": " ".join([VOCABULARY[rank] for rank in ranks.tolist()]) + ".",
            "speaker": ("user", "assistant")[number % 2],
            "session": f"s{number // 20}",
            "occurred_at": (START + timedelta(minutes=2 * number)).isoformat(),
        }


def questions(seed: int, count: int = 200) -> list[str]:
    return [f"What about {' '.join(message['text'].split()[2:6])}?" for message in messages(count, seed)]


def seconds(action: Callable[[], object]) -> float:
    start = time.process_time()
    action()
    return time.process_time() - start


def megabytes(peak: int) -> float:
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e6


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float


def run_cli(*arguments: object) -> Usage:
    start = time.perf_counter()
    process = subprocess.Popen([*CLI, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise click.ClickException(f"{arguments[0]} ended with status {process.returncode}")
    return Usage(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes(usage.ru_maxrss))


def report(**figures: object) -> None:
    rounded = {
        name: round(value, 3) if isinstance(value, float) else value for name, value in figures.items()
    }
    print(json.dumps(rounded), flush=True)


def fresh(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    for suffix in ("", "-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)
    return path


def source_file(folder: Path, events: int) -> Path:
    source = folder / f"{events}.jsonl"
    if not source.exists():
        with source.open("w") as stream:
            stream.writelines(json.dumps(message) + "\n" for message in messages(events, 0))
    return source


@click.group()
def main() -> None:
    """Measure the ledger at size, in a scratch FOLDER."""


folder_argument = click.argument("folder", type=click.Path(path_type=Path))
sizes_option = click.option("--events", "sizes", type=int, multiple=True, default=[10_000, 1_000_000])


@main.command("import")
@folder_argument
@sizes_option
def import_(folder: Path, sizes: tuple[int, ...]) -> None:
    """Import JSON Lines into one namespace, through the command line."""
    for events in sizes:
        path, source = fresh(folder / f"{events}.db"), source_file(folder, events)
        usage = run_cli("import", path, source)
        report(
            events=events,
            events_per_wall_s=round(events / usage.wall_s),
            events_per_cpu_s=round(events / usage.cpu_s),
            peak_mb=round(usage.peak_mb),
            source_mb=round(source.stat().st_size / 1e6),
            file_mb=round(path.stat().st_size / 1e6),
        )


@main.command()
@folder_argument
@sizes_option
def recall(folder: Path, sizes: tuple[int, ...]) -> None:
    """Start cold, and recall, in the ledgers that `import` made."""
    asked = questions(0)
    for events in sizes:
        path = folder / f"{events}.db"
        cold = [run_cli("recall", path, question) for question in asked[:11]]
        with Ledger.open(path) as ledger:
            ledger.recall("default", asked[0], now=NOW)
            warm = [seconds(partial(ledger.recall, "default", question, now=NOW)) for question in asked]
        report(
            events=events,
            recall_median_ms=1000 * statistics.median(warm),
            recall_p95_ms=1000 * float(np.quantile(warm, 0.95)),
            recalls=len(warm),
            cold_start_median_s=statistics.median(each.cpu_s for each in cold),
            cold_start_peak_mb=round(max(each.peak_mb for each in cold)),
            cold_starts=len(cold),
        )


@main.command()
@folder_argument
@sizes_option
@click.option("--rounds", default=21)
def change(folder: Path, sizes: tuple[int, ...], rounds: int) -> None:
    """List, store, replace and forget in the ledgers that `import` made, taking the sizes in turn."""
    times: dict[int, dict[str, list[float]]] = {events: defaultdict(list) for events in sizes}
    with ExitStack() as stack:
        ledgers = {events: stack.enter_context(Ledger.open(folder / f"{events}.db")) for events in sizes}
        for number, question in enumerate(questions(0, rounds)):
            for events, ledger in ledgers.items():
                session = f"s{events // 20 * number // rounds}"
                for name, taken in _one_round(ledger, session, question):
                    times[events][name].append(1000 * taken)
    for events, own in times.items():
        report(events=events, rounds=rounds, **{f"{name}_ms": statistics.median(own[name]) for name in own})


def _one_round(ledger: Ledger, session: str, question: str) -> Iterator[tuple[str, float]]:
    ask = partial(ledger.recall, "default", question, now=NOW)
    first, second = (event.source_id for event in ledger.events("default", session=session, limit=2))
    ask()
    yield "recall", seconds(ask)
    yield (
        "page",
        seconds(lambda: list(ledger.events("default", session=session, newest_first=True, limit=10))),
    )
    yield "replace", seconds(partial(ledger.replace, "default", first, question))
    yield "recall_after_replace", seconds(ask)
    start = time.perf_counter()
    yield "forget", seconds(partial(ledger.forget, "default", source_id=second))
    yield "forget_wall", time.perf_counter() - start
    yield "recall_after_forget", seconds(ask)


@main.command()
@folder_argument
@click.option("--events", default=40_000)
@click.option("--turns", default=300)
def growth(folder: Path, events: int, turns: int) -> None:
    """Alternate `remember` and `recall` with the cycle collector off, and see how far memory rises."""
    path = fresh(folder / "growth.db")
    # In another process, so that the peak of loading does not hide what follows.
    run_cli("import", path, source_file(folder, events))
    peaks = []
    with Ledger.open(path) as ledger:
        gc.disable()
        for message, question in zip(messages(turns, 1), questions(0, turns), strict=True):
            ledger.remember("default", **message)
            ledger.recall("default", question, now=NOW)
            peaks.append(megabytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))
    report(
        events=events,
        turns=turns,
        first_mb=round(peaks[0]),
        halfway_mb=round(peaks[turns // 2]),
        last_mb=round(peaks[-1]),
    )


@main.command()
@folder_argument
@click.option("--namespaces", "count", default=10_000)
@click.option("--events", default=20, help="In each namespace.")
def namespaces(folder: Path, count: int, events: int) -> None:
    """Recall in one small namespace, alone and among the others, in alternation."""
    chosen = count // 2
    name = f"user-{chosen}"
    with Ledger.open(fresh(folder / "alone.db")) as alone, Ledger.open(fresh(folder / "crowd.db")) as crowd:
        alone.remember_many(name, messages(events, chosen))
        for number in range(count):
            crowd.remember_many(f"user-{number}", messages(events, number))
        times: dict[Ledger, list[float]] = {alone: [], crowd: []}
        for question in questions(chosen, events) * 10:
            for ledger, taken in times.items():
                taken.append(seconds(partial(ledger.recall, name, question, now=NOW)))
            if alone.recall(name, question, now=NOW).text != crowd.recall(name, question, now=NOW).text:
                raise click.ClickException(f"the answers to {question!r} differ")
    alone_ms, crowd_ms = (1000 * statistics.median(taken) for taken in times.values())
    report(
        namespaces=count,
        events_each=events,
        alone_median_ms=alone_ms,
        crowded_median_ms=crowd_ms,
        ratio=crowd_ms / alone_ms,
        recalls=len(times[alone]),
    )


if __name__ == "__main__":
    main()
