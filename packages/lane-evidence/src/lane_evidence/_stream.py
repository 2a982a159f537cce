"""What the generator makes: rounds of events, and questions with their gold spans."""

from collections.abc import Iterator
from dataclasses import dataclass

from core_lanes.protocols.memory import Event

NAMESPACE = "home"
OTHER_NAMESPACE = "next-door"

WORKLOADS = (
    "direct_recall",
    "paraphrase",
    "knowledge_update",
    "historical",
    "temporal",
    "multi_hop",
    "contradiction",
    "abstention",
    "distractor_growth",
    "namespace_isolation",
)
ABSTENTION_KINDS = ("unknown_both", "unseen_predicate", "unknown_entity")


@dataclass(frozen=True, slots=True)
class Span:
    """One sentence of one event. No other event of the stream holds the same sentence."""

    source_id: str
    start: int
    text: str
    day: str
    speaker: str | None
    """Set when the sentence says "I", so that it means nothing without the speaker's name."""
    value: str | None = None
    """The value that it states."""

    @property
    def id(self) -> str:
        return f"{self.source_id}:{self.start}-{self.start + len(self.text)}"

    @property
    def quoted(self) -> str:
        return f"{self.speaker}: {self.text}" if self.speaker else self.text


@dataclass(frozen=True, slots=True)
class Question:
    workload: str
    kind: str
    text: str
    gold: tuple[Span, ...]
    """All are needed. Empty if the stream has no answer."""
    obsolete: tuple[Span, ...] = ()
    """In a question about the present: the statements that the first gold span replaced."""
    rivals: tuple[Span, ...] = ()
    """In a question about the past: the fact's values at other times."""
    forbidden: str | None = None
    """The other namespace's answer, which occurs nowhere in this one."""


@dataclass(frozen=True, slots=True)
class Round:
    events: tuple[Event, ...]
    other_events: tuple[Event, ...]
    """For `OTHER_NAMESPACE`, about which nothing is asked."""
    now: str
    questions: tuple[Question, ...]


@dataclass(frozen=True, slots=True)
class Revisions:
    """A fact that took several values, none of which may be lost."""

    subject: str
    predicate: str
    values: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Stream:
    rounds: tuple[Round, ...]
    revisions: tuple[Revisions, ...]

    def events(self) -> Iterator[tuple[str, Event]]:
        """Every event, with its namespace."""
        for batch in self.rounds:
            yield from ((NAMESPACE, event) for event in batch.events)
            yield from ((OTHER_NAMESPACE, event) for event in batch.other_events)
