"""Import, first recall and later recalls on real text, beside the ledger that PYTHON has installed.

    python -m benchmarks.at_scale FOLDER --beside PYTHON

The English development sets are stored again and again in one namespace, until it has enough passages, and
their own questions are asked. Files in FOLDER are kept between runs. Times are the processor's.
With --model, the ledgers have the default model's vectors, and a recall includes embedding its question.
"""

import json
import statistics
import subprocess
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from random import Random

import click

from core_ledger.pipeline import passages
from lane_conversations import Conversation, load

FILES = ["locomo-dev.json", "longmemeval-s-56.json.gz"] + [
    f"{name}.jsonl.gz" for name in ("memgallery", "memorycode", "qmsum", "memora", "rhelm")
]
SLOW_TO_EMBED = ("longmemeval", "rhelm")
RARE_WORD, RARE_HITS = "quillwort", 18
_FIRST_RECALLS, _LATER_RECALLS = 5, 100


def events(conversations: list[Conversation], size: int) -> Iterator[dict[str, str | None]]:
    made, planted, said_at = 0, 0, datetime(2015, 1, 1, tzinfo=UTC)
    for number in count():
        for event in conversations[number % len(conversations)].events:
            is_planted = made * RARE_HITS >= planted * size
            text = f"{event.text} {RARE_WORD}" if is_planted else event.text
            made, planted, said_at = (
                made + len(passages(text)),
                planted + is_planted,
                said_at + timedelta(minutes=7),
            )
            session = f"{number}/{event.session}"
            yield {
                "text": text,
                "speaker": event.speaker,
                "session": session,
                "occurred_at": said_at.isoformat(),
            }
            if made >= size:
                return


def prepare(files: list[Path], folder: Path, sizes: tuple[int, ...]) -> list[str]:
    """Write the events of each size, and give the questions."""
    sources = {size: folder / f"{size}.jsonl" for size in sizes}
    asked = folder / "questions.json"
    if not all(path.exists() for path in (asked, *sources.values())):
        folder.mkdir(parents=True, exist_ok=True)
        conversations = [conversation for path in files for conversation in load(path)]
        questions = [question.text for each in conversations for question in each.questions]
        asked.write_text(json.dumps(Random(0).sample(questions, _FIRST_RECALLS + _LATER_RECALLS)))
        for size, source in sources.items():
            with source.open("w", encoding="utf-8") as lines:
                lines.writelines(json.dumps(event) + "\n" for event in events(conversations, size))
    return list(json.loads(asked.read_bytes()))


def work(python: str, *arguments: object) -> dict[str, float]:
    command = [python, str(Path(__file__).with_name("worker.py")), *map(str, arguments)]
    return dict(json.loads(subprocess.check_output(command)))


def measure(python: str, ledger: Path, source: Path, questions: list[str], job: str) -> dict[str, float]:
    imported = ledger.with_suffix(".json")
    if not (ledger.exists() and imported.exists()):
        ledger.unlink(missing_ok=True)
        imported.write_text(json.dumps(work(python, job, ledger, source)))
    firsts = [work(python, "ask", ledger, RARE_WORD, question) for question in questions[:_FIRST_RECALLS]]
    return (
        dict(json.loads(imported.read_bytes()))
        | work(python, "ask", ledger, RARE_WORD, *questions[_FIRST_RECALLS - 1 :])
        | {name: statistics.median(each[name] for each in firsts) for name in firsts[0]}
    )


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--beside", "peer", required=True, help="The Python of another installation.")
@click.option("--data", default="../shared/data", type=click.Path(exists=True, path_type=Path))
@click.option("--passages", "sizes", type=int, multiple=True, default=[10_000, 1_000_000])
@click.option("--model", is_flag=True, help="Embed the passages, through the embedding cache.")
def main(folder: Path, peer: str, data: Path, sizes: tuple[int, ...], model: bool) -> None:
    folder, job = (folder / "model", "embed") if model else (folder, "store")
    files = [data / name for name in FILES if not (model and name.startswith(SLOW_TO_EMBED))]
    questions = prepare(files, folder, sizes)
    for size in sizes:
        theirs, ours = (
            measure(python, folder / f"{name}-{size}.db", folder / f"{size}.jsonl", questions, job)
            for name, python in (("peer", peer), ("ours", sys.executable))
        )
        for name, figure in ours.items():
            click.echo(
                f"{size:>9,} {name:9}{figure:9.1f} against {theirs[name]:7.1f}: {figure / theirs[name]:.2f}"
            )


if __name__ == "__main__":
    main()
