"""The conversations that a run is to measure."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from core_lanes import file_digest
from core_lanes.seeded import Seeded
from lane_conversations._formats import load
from lane_conversations._model import Conversation, DataError, Format, Question

SAMPLE = Path(__file__).with_name("sample.jsonl")


@dataclass(frozen=True)
class DataFile:
    path: Path
    sha256: str


def data_files(paths: Sequence[Path]) -> list[DataFile]:
    """The files, or the built-in sample, in an order that follows from their content alone."""
    files: dict[str, DataFile] = {}
    for path in paths:
        if not path.is_file():
            raise DataError(f"{path} is not a regular file, and data is read more than once; save it first")
        sha256 = file_digest(path)
        if sha256 in files:
            raise DataError(f"{path} and {files[sha256].path} hold the same data; give it once")
        files[sha256] = DataFile(path, sha256)
    if not paths:  # Hashed as text, since a checkout may change its line ends.
        return [DataFile(SAMPLE, hashlib.sha256(SAMPLE.read_text("utf-8").encode()).hexdigest())]
    return [files[sha256] for sha256 in sorted(files)]


def conversations(files: Sequence[DataFile], limit: int | None) -> Iterator[tuple[Path, Conversation]]:
    """Files are never pooled: a data set whose name an earlier file took gets a number."""
    taken: set[str] = set()
    for file in files:
        names: dict[str, str] = {}
        seen: set[tuple[str, str]] = set()
        for conversation in islice(load(file.path), limit):
            if conversation.dataset not in names:
                names[conversation.dataset] = _claim(conversation.dataset, taken)
            if (conversation.dataset, conversation.id) in seen:
                raise DataError(f"{file.path}: two conversations have the id {conversation.id!r}; rename one")
            seen.add((conversation.dataset, conversation.id))
            yield file.path, replace(conversation, dataset=names[conversation.dataset])


def check(files: Sequence[DataFile], limit: int | None) -> set[Format]:
    """Read all of the data, so that a bad record stops the run before any case. Gives the formats found."""
    scored: Counter[Path] = Counter()
    formats: dict[str, Format] = {}
    for path, conversation in conversations(files, limit):
        scored[path] += len(scored_questions(conversation))
        if formats.setdefault(conversation.dataset, conversation.format) != conversation.format:
            raise DataError(
                f"{path}: data set {conversation.dataset!r} mixes formats; give each its own file"
            )
    for path, count in scored.items():
        if not count:
            raise DataError(f"{path}: no question that was read has gold evidence, so nothing can be scored")
    return set(formats.values())


def scored_questions(conversation: Conversation) -> list[Question]:
    """Those with gold turns, and those that the format means to be scored by their answer alone."""
    by_answer = conversation.format in ("memoryagentbench", "custom")
    return [
        question
        for question in conversation.questions
        if question.evidence or (by_answer and question.answers and not question.unanswerable)
    ]


def sampled(questions: Sequence[Question], count: int | None, draws: Seeded) -> list[Question]:
    """At most `count` of the questions, in their own order."""
    places = range(len(questions))
    return [questions[place] for place in (sorted(draws.sample(places, count)) if count else places)]


def _claim(name: str, taken: set[str]) -> str:
    free, number = name, 1
    while free in taken:
        number += 1
        free = f"{name}-{number}"
    taken.add(free)
    return free
