"""How long a coding agent waits for its hooks, each run as a new process in a throwaway home.

    python hooks.py prompt FOLDER [--beside PYTHON]
    python hooks.py stop FOLDER

Messages are random pairs of sentences from Python's language reference, in five projects. Ledgers in FOLDER
are kept between runs. Stored vectors are random, since only time is measured; queries use the real model.
"""

import json
import os
import pydoc_data.topics
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from pathlib import Path
from random import Random
from typing import Any

import click
import numpy as np

from core_ledger import Ledger

PROMPTS = (
    "Why does the import of that module raise an exception in the finally clause?",
    "Make the class use slots, and keep the weak references working",
    "can we turn this generator into a coroutine",
    "The debugger skips my breakpoint. Which command lists the stack frames?",
    "Format these floats with a thousands separator and pad the field to a fixed width.",
)
SENTENCES = [
    " ".join(sentence.split())
    for topic in pydoc_data.topics.topics.values()
    for sentence in re.findall(r"[A-Z][\w\s,’()-]{30,200}\.", topic)
]

Job = Callable[[int], object]


def texts() -> Iterator[str]:
    random = Random(0)
    return (" ".join(random.choices(SENTENCES, k=2)) for _ in count())


def compare(jobs: dict[str, Job], rounds: int) -> None:
    """Medians of runs taken in turn, the first job being the yardstick. The first round only warms up."""
    walls, processors = defaultdict(list), defaultdict(list)
    for number in range(rounds + 1):
        for name, job in jobs.items():
            used, started = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
            job(number)
            walls[name].append(time.perf_counter() - started)
            processors[name].append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used)
    for name in jobs:
        figures = []
        for clock, times in (("wall", walls), ("processor", processors)):
            own, first = (statistics.median(times[each][1:]) for each in (name, next(iter(jobs))))
            figures.append(f"{clock} {1000 * own:6.0f} ms, {own / first:.2f}x")
        click.echo(f"{name:28}{'; '.join(figures)}")


def run(home: Path, *command: object, given: str = "") -> bytes:
    """One BLAS thread for all, since the hook chooses that for itself."""
    models = os.environ.get("HF_HOME") or str(Path.home() / ".cache/huggingface")
    environment = {"HOME": str(home), "HF_HOME": models, "HF_HUB_OFFLINE": "1", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        list(map(str, command)), input=given.encode(), env=environment, capture_output=True, check=False
    )
    if done.returncode or done.stderr:
        raise click.ClickException(done.stderr.decode())
    return done.stdout


def hook(home: Path, ledger: Path, event: str, session: str, **fields: str) -> bytes:
    payload = {"hook_event_name": event, "session_id": session, "cwd": "/project/0", **fields}
    return run(home, Path(sys.executable).with_name("core-ledger"), "hook", ledger, given=json.dumps(payload))


def built(python: str, ledger: Path, events: int, model: str) -> Path:
    if not ledger.exists():
        ledger.parent.mkdir(parents=True, exist_ok=True)
        draft = ledger.with_suffix(f".{os.getpid()}")
        subprocess.run([python, __file__, "build", draft, str(events), model], check=True)
        draft.rename(ledger)
    # A kept file may have to be indexed again, which is not to be timed.
    subprocess.run([python, "-m", "core_ledger.cli", "stats", ledger], check=True, capture_output=True)
    return ledger


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command(hidden=True)
@click.argument("path")
@click.argument("events", type=int)
@click.argument("model")
def build(path: str, events: int, model: str) -> None:
    from core_ledger.embedding import EmbeddedText, OnnxEmbedder

    random = np.random.default_rng(0)

    def made_up(_: object, passages: Sequence[str], *, by_word: bool) -> list[EmbeddedText]:
        vectors = random.standard_normal((len(passages), 384), np.float32) / np.float32(384**0.5)
        words = [tuple(re.findall(r"[a-z]{4,}", each.lower())) for each in passages]
        signs = [random.integers(0, 256, (len(each), 48), np.uint8) for each in words]
        return list(map(EmbeddedText, vectors, signs, words))

    OnnxEmbedder._passages = made_up  # type: ignore[method-assign, assignment]
    stored = (
        {
            "text": text,
            "speaker": ("user", "assistant")[number % 2],
            "session": f"s{number // 40}",
            "occurred_at": datetime(2024, 1, 1, tzinfo=UTC) + timedelta(minutes=5 * number),
            "metadata": {"project": f"/project/{number // 40 % 5}"},
        }
        for number, text in enumerate(islice(texts(), events))
    )
    with Ledger.open(path, None if model == "none" else "default") as ledger:
        while batch := list(islice(stored, 10_000)):
            ledger.remember_many("default", batch)


folder_argument = click.argument("folder", type=click.Path(path_type=Path, resolve_path=True))
rounds_option = click.option("--rounds", default=20)


@main.command()
@folder_argument
@click.option("--beside", "peer", help="The Python of another installation, to time both with the model.")
@click.option("--events", default=100_000)
@rounds_option
def prompt(folder: Path, peer: str | None, events: int, rounds: int) -> None:
    """The hook at a prompt, beside the import of its libraries or another installation's `recall`."""
    model = "default" if peer else "none"
    ours = built(sys.executable, folder / f"{model}-{events}.db", events, model)
    theirs = peer and built(peer, folder / f"peer-{events}.db", events, model)

    def ask(number: int) -> None:
        if not hook(home, ours, "UserPromptSubmit", str(number), prompt=PROMPTS[number % len(PROMPTS)]):
            raise click.ClickException("the hook gave no capsule")

    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        jobs: dict[str, Job] = {
            "import numpy, apsw": lambda _: run(home, sys.executable, "-c", "import numpy, apsw")
        }
        if peer:
            recall = [Path(peer).with_name("core-ledger"), "recall", theirs, "--budget", 400]
            jobs = {"the other's recall": lambda n: run(home, *recall, PROMPTS[n % len(PROMPTS)])}
        jobs["a prompt's hook"] = ask
        jobs["a start's hook"] = lambda number: hook(home, ours, "SessionStart", f"start {number}")
        compare(jobs, rounds)


@main.command()
@folder_argument
@rounds_option
def stop(folder: Path, rounds: int) -> None:
    """The hook at a stop, with one new turn at the end of a short and of a long transcript."""
    said = texts()

    def turn(session: str) -> str:
        call = uuid.uuid4().hex
        contents: list[tuple[str, Any]] = [
            ("user", next(said)),
            ("assistant", [{"type": "tool_use", "id": call, "name": "Bash", "input": {"command": "make"}}]),
            ("user", [{"type": "tool_result", "tool_use_id": call, "content": " ".join(islice(said, 50))}]),
            ("assistant", next(said)),
        ]
        head = {"sessionId": session, "cwd": "/project/0", "timestamp": datetime.now(UTC).isoformat()}
        lines = (
            head | {"type": role, "uuid": str(uuid.uuid4()), "message": {"role": role, "content": content}}
            for role, content in contents
        )
        return "".join(f"{json.dumps(line)}\n" for line in lines)

    def job(home: Path, size: int) -> Job:
        transcript, ledger = home / f"{size}.jsonl", home / "memory.db"
        with transcript.open("w") as file:
            while file.tell() < size:
                file.write(turn(str(size)))

        def one_more(_: int) -> None:
            with transcript.open("a") as file:
                file.write(turn(str(size)))
            hook(home, ledger, "Stop", str(size), transcript_path=str(transcript))

        return one_more

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as name:
        compare({"50 kB": job(Path(name), 50_000), "50 MB": job(Path(name), 50_000_000)}, rounds)


if __name__ == "__main__":
    main()
