"""MemoryAgentBench (Hu et al. 2025): one long text a row, with questions and no gold evidence."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from core_lanes.coverage import sentences
from core_lanes.protocols.memory import Event
from lane_conversations._formats.fields import Text, Texts
from lane_conversations._model import Conversation, DataError, Question

_CHUNK_CHARACTERS = 4096 * 4  # The official chunk of 4,096 tokens.
_SIZE_SUFFIX = re.compile(r"_\d+k$", re.IGNORECASE)


class _Metadata(BaseModel):
    source: Text | None = None


class _Record(BaseModel):
    context: Text
    questions: Texts
    answers: list[Texts]
    metadata: _Metadata | None = None


def parse(raw: dict[str, Any], number: int) -> Conversation:
    record = _Record.model_validate(raw)
    if len(record.questions) != len(record.answers):
        raise DataError(f"it has {len(record.questions)} questions but {len(record.answers)} answers")
    source = (record.metadata and record.metadata.source) or "memoryagentbench"
    task = _SIZE_SUFFIX.sub("", source)
    events = tuple(Event(f"t{place}", text) for place, text in enumerate(_pieces(record.context), 1))
    questions = tuple(
        Question(f"q{index}", text, source, answers=tuple(answers))
        for index, (text, answers) in enumerate(zip(record.questions, record.answers, strict=True), 1)
    )
    return Conversation(f"{source}-{number}", "memoryagentbench", task, events, questions)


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
