"""The material that weights are fitted on, loaded into ledgers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from core_lanes.protocols.memory import Event
from core_ledger import Ledger
from core_ledger.embedding import Embedder
from lane_conversations import Conversation, Question, load
from lane_evidence._generator import generate
from lane_evidence._wording import Split

NAMESPACE = "fit"
FOLDS = 5
STREAMS = "streams"
# The fourth development wording is left out, as a check on the weights.
_WORDINGS: tuple[Split, ...] = ("development", "development-2", "development-3")
# Only a long stream says enough of one person to show what tells their statements apart; embedding is slow.
_EVENTS, _EMBEDDED_EVENTS = 60_000, 3000
_NO_TIME = "1970-01-01T00:00:00Z"


@dataclass(frozen=True)
class Query:
    text: str
    now: str
    gold: Sequence[str]
    """Source ids."""


@dataclass(frozen=True)
class Corpus:
    """A ledger and the questions to put to it. It is valid until the next one is drawn."""

    dataset: str
    fold: int
    ledger: Ledger
    queries: Sequence[Query]
    conversation: Conversation | None = None


def _mappings(events: Iterable[Event]) -> Iterator[dict[str, Any]]:
    for event in events:
        time = event.occurred_at or _NO_TIME
        labels = {"speaker": event.speaker, "session": event.session, "source_id": event.source_id}
        yield {"text": event.text, "occurred_at": time, "recorded_at": time, **labels}


def asked_at(conversation: Conversation, question: Question) -> str:
    return question.now or conversation.events[-1].occurred_at or _NO_TIME


def conversations(paths: Sequence[Path], embedder: Embedder | None) -> Iterator[Corpus]:
    """Conversation n of each file is in fold n mod 5, so five conversations are left out one at a time."""
    for path in paths:
        for number, conversation in enumerate(load(path)):
            answerable = [question for question in conversation.questions if question.evidence]
            queries = [Query(q.text, asked_at(conversation, q), q.evidence) for q in answerable]
            if queries:
                with Ledger.open(":memory:", embedder) as ledger:
                    ledger.remember_many(NAMESPACE, _mappings(conversation.events))
                    yield Corpus(path.name, number % FOLDS, ledger, queries, conversation)


def streams(embedder: Embedder | None) -> Iterator[Corpus]:
    """The evidence lane's development streams, without their claims: many speakers, and facts that change."""
    events = _EMBEDDED_EVENTS if embedder else _EVENTS
    for number, wording in enumerate(_WORDINGS):
        stream = generate(wording, seed=1, number=number, events=events, questions=20)
        with Ledger.open(":memory:", embedder) as ledger:
            for step in stream.rounds:
                ledger.remember_many(NAMESPACE, _mappings(step.events))
                queries = [
                    Query(question.text, step.now, [span.source_id for span in question.gold])
                    for question in step.questions
                    # Hops are made after fusion, so no weight can learn from them.
                    if question.gold and question.workload != "multi_hop"
                ]
                yield Corpus(STREAMS, number % FOLDS, ledger, queries)
