"""LoCoMo (Maharana et al. 2024). Its observations and summaries are annotations, and are not read."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter

from core_lanes.protocols.memory import Event
from lane_conversations._formats.fields import Text, Texts, Time, latest
from lane_conversations._model import Conversation, DataError, Question

_KINDS = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop", 5: "adversarial"}
_SESSION_KEY = re.compile(r"session_(\d{1,9})")
_TURN_ID = re.compile(r"D:?(\d{1,9}):(\d{1,9})")


class _Turn(BaseModel):
    speaker: Text
    dia_id: Text
    text: Text | None = None
    blip_caption: Text | None = None

    def content(self) -> str:
        caption = f"[image: {self.blip_caption}]" if self.blip_caption else ""
        return f"{self.text or ''} {caption}".strip()


class _Question(BaseModel):
    question: Text
    category: int = Field(ge=1, le=5)
    answer: Texts = []
    evidence: Texts = []


class _Record(BaseModel):
    sample_id: Text | None = None
    conversation: dict[str, Any]
    qa: list[_Question]


_SESSIONS = TypeAdapter(dict[str, list[_Turn] | None])
_TIMES: TypeAdapter[dict[str, str | None]] = TypeAdapter(dict[str, Time])


def parse(raw: dict[str, Any], number: int) -> Conversation:
    record = _Record.model_validate(raw)
    name = record.sample_id or f"conversation-{number}"
    repairs: Counter[str] = Counter()
    events = tuple(_events(record.conversation, repairs))
    known = {event.source_id for event in events}
    if len(known) < len(events):
        [(repeated, _)] = Counter(event.source_id for event in events).most_common(1)
        raise DataError(f"two turns have the dia_id {repeated!r}; give each its own")
    now = latest(events)
    questions = []
    for index, row in enumerate(record.qa, 1):
        unanswerable = _KINDS[row.category] == "adversarial"
        evidence = () if unanswerable else _evidence(row.evidence, known, repairs)
        if not unanswerable and not evidence:
            repairs["questions_without_evidence"] += 1
        answers = () if unanswerable else tuple(row.answer)
        questions.append(
            Question(f"q{index}", row.question, _KINDS[row.category], evidence, answers, now, unanswerable)
        )
    return Conversation(name, "locomo", "locomo", events, tuple(questions), dict(repairs))


def _events(conversation: dict[str, Any], repairs: Counter[str]) -> Iterator[Event]:
    numbered = [(int(match[1]), key) for key in conversation if (match := _SESSION_KEY.fullmatch(key))]
    sessions = _SESSIONS.validate_python({key: conversation[key] for _, key in sorted(numbered)})
    date_keys = [f"{key}_date_time" for key in sessions]
    times = _TIMES.validate_python({key: conversation.get(key) for key in date_keys})
    if unused := sum(key.endswith("_date_time") and key not in times for key in conversation):
        repairs["dates_without_session"] = unused
    for key, turns in sessions.items():
        for turn in turns or ():
            if text := turn.content():
                yield Event(turn.dia_id, text, turn.speaker.strip(), key, times[f"{key}_date_time"])
            else:
                repairs["empty_turns"] += 1


def _evidence(entries: list[str], known: Collection[str], repairs: Counter[str]) -> tuple[str, ...]:
    found = []
    for entry in entries:
        if entry in known:
            found.append(entry)
            continue
        for written in re.split(r"[\s;,]+", entry.strip(" ;,")):
            match = _TURN_ID.fullmatch(written)
            if match and (meant := f"D{int(match[1])}:{int(match[2])}") in known:
                found.append(meant)
                repairs["evidence_ids_repaired"] += 1
            else:
                repairs["evidence_ids_unusable"] += 1
    return tuple(dict.fromkeys(found))
