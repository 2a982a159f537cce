"""The lane's own format: one conversation a line, with its turns and its questions."""

from collections import Counter
from collections.abc import Collection
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field

from core_lanes.protocols.memory import Event
from lane_conversations._formats.fields import Text, Texts, Time, latest
from lane_conversations._model import Conversation, DataError, Question

VERSION = 1


def _joined_parts(content: object) -> object:
    """Chat APIs give a message as a list of parts, of which only some are text."""
    if not isinstance(content, list):
        return content
    texts = (part.get("text") if isinstance(part, dict) else part for part in content)
    return "\n".join(text for text in texts if isinstance(text, str))


class _Turn(BaseModel):
    text: Annotated[Text | None, BeforeValidator(_joined_parts)] = Field(
        validation_alias=AliasChoices("text", "content")
    )
    id: Text | None = Field(None, validation_alias=AliasChoices("id", "source_id"))
    speaker: Text | None = Field(None, validation_alias=AliasChoices("speaker", "role"))
    session: Text | None = None
    time: Time = Field(None, validation_alias=AliasChoices("time", "occurred_at", "timestamp"))


class _Question(BaseModel):
    question: Text
    id: Text | None = None
    type: Text | None = None
    evidence: Texts = []
    stale: Texts = []
    answer: Texts = Field([], validation_alias=AliasChoices("answer", "answers"))
    now: Time = None
    unanswerable: bool | None = None


class _Record(BaseModel):
    id: Text | None = None
    dataset: Text | None = None
    turns: list[_Turn] = Field(validation_alias=AliasChoices("turns", "messages"))
    questions: list[_Question]


def parse(raw: dict[str, Any], number: int) -> Conversation:
    if (version := raw.get("version")) and str(version) not in (f"{VERSION}", f"{VERSION}.0"):
        raise DataError(
            f"it is in version {version} of the format, and this release reads {VERSION}; upgrade"
        )
    record = _Record.model_validate(raw)
    turn_ids = _ids("turns", [turn.id or str(place) for place, turn in enumerate(record.turns, 1)])
    events = tuple(
        Event(turn_id, turn.text, _label(turn.speaker), _label(turn.session), turn.time)
        for turn_id, turn in zip(turn_ids, record.turns, strict=True)
        if turn.text and not turn.text.isspace()
    )
    known, now = {event.source_id for event in events}, latest(events)
    question_ids = _ids("questions", [row.id or f"q{place}" for place, row in enumerate(record.questions, 1)])
    questions = tuple(
        _question(question_id, row, known, now)
        for question_id, row in zip(question_ids, record.questions, strict=True)
    )
    repairs = Counter(
        empty_turns=len(record.turns) - len(events),
        questions_without_evidence=sum(not (each.evidence or each.unanswerable) for each in questions),
    )
    name, dataset = _label(record.id) or f"conversation-{number}", _label(record.dataset) or "custom"
    return Conversation(name, "custom", dataset, events, questions, dict(+repairs))


def _question(question_id: str, row: _Question, known: Collection[str], now: str | None) -> Question:
    evidence = () if row.unanswerable else _turns_named(question_id, "evidence", row.evidence, known)
    stale = _turns_named(question_id, "stale", row.stale, known)
    if not row.question.strip():
        raise DataError(f"question {question_id!r} is empty")
    if not (evidence or row.answer or row.unanswerable):
        raise DataError(f'question {question_id!r} cannot be scored; give it "evidence" or an "answer"')
    kind = _label(row.type) or ("unanswerable" if row.unanswerable else "untyped")
    answers, unanswerable = tuple(row.answer), bool(row.unanswerable)
    return Question(
        question_id, row.question, kind, evidence, answers, row.now or now, unanswerable, stale=stale
    )


def _turns_named(question_id: str, role: str, written: list[str], known: Collection[str]) -> tuple[str, ...]:
    ids = tuple(dict.fromkeys(entry.strip() for entry in written))
    if unknown := [entry for entry in ids if entry not in known]:
        raise DataError(
            f"question {question_id!r} gives {unknown[0]!r} as {role}, but no turn with text has that id "
            "(turns without an id are numbered from 1)"
        )
    return ids


def _label(text: str | None) -> str | None:
    return (text or "").strip() or None


def _ids(things: str, written: list[str]) -> list[str]:
    ids = [each.strip() for each in written]
    if repeated := [each for each, count in Counter(ids).items() if count > 1]:
        raise DataError(f"two {things} have the id {repeated[0]!r}; give each its own")
    return ids
