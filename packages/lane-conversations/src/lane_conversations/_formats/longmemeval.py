"""LongMemEval S, M and oracle (Wu et al. 2024): one question a record, with its own haystack."""

from collections import Counter
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from core_lanes.protocols.memory import Event
from lane_conversations._formats.fields import Text, Texts, Time, latest
from lane_conversations._model import Conversation, DataError, Question


class _Turn(BaseModel):
    role: Text
    content: Text | None = None
    has_answer: bool | None = None


class _Record(BaseModel):
    question_id: Text
    question_type: Text
    question: Text
    question_date: Time = None
    answer: Texts = []
    haystack_dates: list[Time]
    haystack_sessions: list[list[_Turn]]


def parse(raw: dict[str, Any], number: int) -> Conversation:
    record = _Record.model_validate(raw)
    repairs: Counter[str] = Counter()
    events, gold = [], []
    # The file's session ids give the gold away, and may repeat: number the sessions instead.
    for session, (date, turns) in enumerate(_in_time_order(record, repairs), 1):
        for place, turn in enumerate(turns, 1):
            if not turn.content or turn.content.isspace():
                repairs["empty_turns"] += 1
                continue
            role = turn.role.strip().lower()  # The official metrics turn on which turns are the user's.
            events.append(Event(f"s{session}/{place}", turn.content, role, f"s{session}", date))
            if turn.has_answer:
                gold.append(events[-1].source_id)
    unanswerable, question_type = is_abstention(record.question_id), record.question_type.strip().lower()
    if not unanswerable and not gold:
        repairs["questions_without_evidence"] += 1
    question = Question(
        "q1",
        record.question,
        "abstention" if unanswerable else question_type,
        () if unanswerable else tuple(gold),
        tuple(record.answer),
        record.question_date or latest(events),
        unanswerable,
        official_type=question_type,
    )
    return Conversation(
        record.question_id, "longmemeval", "longmemeval", tuple(events), (question,), dict(repairs)
    )


def is_abstention(question_id: str) -> bool:
    return question_id.strip().endswith("_abs")


def _in_time_order(record: _Record, repairs: Counter[str]) -> list[tuple[str | None, list[_Turn]]]:
    dates, sessions = record.haystack_dates, record.haystack_sessions
    if len(dates) != len(sessions):
        raise DataError(f"it has {len(sessions)} haystack_sessions but {len(dates)} haystack_dates")
    given = list(zip(dates, sessions, strict=True))
    if None in dates:
        return given
    ordered = sorted(given, key=lambda session: datetime.fromisoformat(str(session[0])))
    if [date for date, _ in ordered] != dates:
        repairs["haystacks_sorted"] += 1
    return ordered
