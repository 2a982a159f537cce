"""Conversations and their questions, whichever file they came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from core_lanes import UsageError
from core_lanes.protocols.memory import Event

Format = Literal["locomo", "longmemeval", "memoryagentbench", "custom"]


class DataError(UsageError):
    """A data file cannot be read or fetched."""


@dataclass(frozen=True, slots=True)
class Question:
    id: str
    text: str
    kind: str
    evidence: tuple[str, ...] = ()
    """Source ids of the gold turns. Evidence recall is over the questions that have some."""
    answers: tuple[str, ...] = ()
    """The accepted answers."""
    now: str | None = None
    """When it is asked, in ISO 8601; None where the conversation has no dates."""
    unanswerable: bool = False
    """The right reply is that the conversation does not say."""
    official_type: str | None = None
    """LongMemEval's type, which chooses the judge's rule. Unlike `kind`, an abstention has one too."""
    key_points: tuple[str, ...] = ()
    """What a summary should cover."""
    stale: tuple[str, ...] = ()
    """Source ids of the turns that the gold has replaced."""
    query: str | None = None
    """What a memory is asked, if not all of `text`."""


@dataclass(frozen=True, slots=True)
class Conversation:
    """A system sees `events`, and of each question only `text` (or `query`) and `now`."""

    id: str
    format: Format
    dataset: str
    """The name under which its figures are pooled."""
    events: tuple[Event, ...]
    questions: tuple[Question, ...]
    repairs: Mapping[str, int] = field(default_factory=dict)
    """How many flaws of each kind the loader repaired or left out."""
