"""Processor time and peak memory of `core-ledger import` on generated files, beside another installation.

python packages/core-ledger/benchmarks/importing.py --peer OTHER_VENV/bin/python
python packages/core-ledger/benchmarks/importing.py --only chatgpt --megabytes 1000 --rounds 1
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import accumulate, count
from pathlib import Path

COMMAND = "from core_ledger.cli import main; main()"
# With a ledger that drops what it is given, what is left is reading, naming and batching.
READERS_ALONE = f"""
import types, core_ledger
core_ledger.Ledger.remember_many = lambda self, namespace, events: types.SimpleNamespace(stored=len(events))
core_ledger.Ledger.record_import = lambda *arguments: None
{COMMAND}
"""

RANDOM = random.Random(0)
WORDS = ["".join(RANDOM.choices("etaoinshrdlucmé", k=RANDOM.randint(2, 9))) for _ in range(20_000)]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


STREAM = RANDOM.choices(WORDS, cum_weights=ZIPF, k=500_000)


def text(words: int) -> str:
    start = RANDOM.randrange(len(STREAM) - words)
    return " ".join(STREAM[start : start + words]) + "."


def moment(number: int) -> datetime:
    return datetime(2024, 1, 13, tzinfo=UTC) + timedelta(seconds=611 * number)


def chatgpt_node(chat: int, turn: int) -> dict[str, object]:
    # As in real exports, most of the bytes are not the messages' text.
    results = [{"url": f"https://example.org/{n}", "snippet": text(40)} for n in range(10 * (turn % 2))]
    message = {
        "id": f"{chat:032}-{turn}",
        "author": {"role": ("user", "assistant")[turn % 2], "name": None, "metadata": {}},
        "create_time": moment(20 * chat + turn).timestamp() + 0.25,
        "content": {"content_type": "text", "parts": [text((20, 200)[turn % 2])]},
        "status": "finished_successfully",
        "weight": 1.0,
        "metadata": {"model_slug": "gpt-4o", "search_results": results, "request_id": f"{chat:032}"},
        "recipient": "all",
    }
    return {"message": message, "parent": f"{chat:032}-{turn - 1}" if turn else None, "children": []}


def chatgpt() -> Iterator[str]:
    for chat in count():
        mapping = {f"{chat:032}-{turn}": chatgpt_node(chat, turn) for turn in range(20)}
        fields = {"title": text(4), "mapping": mapping, "current_node": f"{chat:032}-19", "id": f"c{chat}"}
        yield ("," if chat else "[") + json.dumps(fields)


def json_lines() -> Iterator[str]:
    for number in count():
        fields = {"session": f"s{number // 30}", "speaker": "Ana", "time": moment(number).isoformat()}
        yield json.dumps(fields | {"text": text(25)}) + "\n"


def table() -> Iterator[str]:
    yield "Date,From,Message,Ward\n"
    yield from (f"{moment(number):%d/%m/%Y %H:%M},Ana,{text(25)},B\n" for number in count())


def prose() -> Iterator[str]:
    yield from (f"## {moment(200 * number):%Y-%m-%d}\n{text(60)}\n\n{text(60)}\n\n" for number in count())


FILES: dict[str, tuple[str, Callable[[], Iterator[str]], str]] = {
    "chatgpt": ("conversations.json", chatgpt, "]"),
    "jsonl": ("messages.jsonl", json_lines, ""),
    "csv": ("rows.csv", table, ""),
    "text": ("diary.md", prose, ""),
}


def write(path: Path, pieces: Iterator[str], end: str, size: float) -> None:
    with path.open("w", encoding="utf-8") as out:
        while size > 0:
            size -= out.write(next(pieces))
        out.write(end)


def measure(python: str, program: str, path: Path) -> tuple[float, float]:
    """Seconds of processor time, and megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        command = [python, "-c", program, "import", f"{folder}/memory.db", str(path)]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{python} failed to import {path.name}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", help="the Python of the installation to compare with")
    parser.add_argument("--megabytes", type=float, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=FILES)
    parser.add_argument("--part", choices=["whole", "readers"])
    arguments = parser.parse_args()
    pythons = [sys.executable, *filter(None, [arguments.peer])]
    for kind in [arguments.only] if arguments.only else FILES:
        name, pieces, end = FILES[kind]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, name)
            write(path, pieces(), end, arguments.megabytes * 1e6)
            for part in [arguments.part] if arguments.part else ["whole", "readers"]:
                program = COMMAND if part == "whole" else READERS_ALONE
                rounds = [[measure(each, program, path) for each in pythons] for _ in range(arguments.rounds)]
                best = [min(runs) for runs in zip(*rounds, strict=True)]
                shown = "   peer ".join(f"{seconds:.2f} s, {memory:.0f} MB" for seconds, memory in best)
                print(f"{kind:8}{part:8}{shown}   ratio {best[0][0] / best[-1][0]:.2f}", flush=True)


if __name__ == "__main__":
    main()
