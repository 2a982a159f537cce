"""MemoryAgentBench (Hu et al. 2025): one long text a row, with questions and no gold evidence."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from core_lanes.coverage import sentences
from core_lanes.protocols.memory import Event
from lane_conversations._formats.fields import Text, Texts
from lane_conversations._formats.longmemeval import is_abstention
from lane_conversations._model import Conversation, DataError, Question

_CHUNK_CHARACTERS = 4096 * 4  # The official chunk of 4,096 tokens.
_SIZE_SUFFIX = re.compile(r"_\d+k$", re.IGNORECASE)
_LABEL = re.compile(r"\s*label:\s*\d+\s*")
# Some questions begin with a worked example, which the official retrievers are not given.
_AFTER_EXAMPLE = re.compile(r"Now Answer the Question:\s*(\S.*)", re.DOTALL)


class _Metadata(BaseModel):
    source: Text | None = None
    question_ids: Texts = []
    question_types: Texts = []
    keypoints: Texts = []


class _Record(BaseModel):
    context: Text
    questions: Texts
    answers: list[Texts]
    metadata: _Metadata | None = None


def parse(raw: dict[str, Any], number: int) -> Conversation:
    record = _Record.model_validate(raw)
    metadata = record.metadata or _Metadata()
    source = (metadata.source or "").strip() or "memoryagentbench"
    pieces = _examples(record.context) if source.lower().startswith("icl_") else _pieces(record.context)
    events = tuple(Event(f"t{place}", text) for place, text in enumerate(pieces, 1))
    repairs: Counter[str] = Counter()
    questions = tuple(_questions(record, metadata, source, repairs))
    task = _SIZE_SUFFIX.sub("", source)
    return Conversation(f"{source}-{number}", "memoryagentbench", task, events, questions, dict(repairs))


def _questions(
    record: _Record, metadata: _Metadata, source: str, repairs: Counter[str]
) -> Iterator[Question]:
    count = len(record.questions)
    if len(record.answers) != count:
        raise DataError(f"it has {count} questions but {len(record.answers)} answers")
    ids = types = [""] * count
    if source.lower().startswith("longmemeval"):
        if len(metadata.question_ids) == len(metadata.question_types) == count:
            ids, types = metadata.question_ids, metadata.question_types
        else:
            repairs["questions_without_type"] = count
    for place, text in enumerate(record.questions):
        yield Question(
            f"q{place + 1}",
            text,
            source,
            answers=tuple(record.answers[place]),
            unanswerable=is_abstention(ids[place]),
            official_type=types[place].strip().lower() or None,
            key_points=tuple(metadata.keypoints),
            query=asked[1] if (asked := _AFTER_EXAMPLE.search(text)) else None,
        )


def _examples(context: str) -> Iterator[str]:
    """A label on a line of its own stays with the example above it: apart, neither teaches anything."""
    held = None
    for piece in _pieces(context):
        if held is None:
            held = piece
        elif _LABEL.fullmatch(piece):
            yield f"{held}\n{piece}"
            held = None
        else:
            yield held
            held = piece
    if held is not None:
        yield held


def _pieces(context: str) -> Iterator[str]:
    """Each line as it stands; a line longer than an official chunk is cut between sentences."""
    for line in context.splitlines():
        if len(line) > _CHUNK_CHARACTERS:
            yield from _packed(sentences(line))
        elif line.strip():
            yield line


def _packed(parts: list[str]) -> Iterator[str]:
    chunk = ""
    for part in parts:
        if chunk and len(chunk) + len(part) >= _CHUNK_CHARACTERS:
            yield chunk
            chunk = ""
        chunk = f"{chunk} {part}" if chunk else part
    if chunk:
        yield chunk
