"""What a recall returns."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, TypeAlias

Support: TypeAlias = Literal["supported", "partial", "none"]

# What a hook puts around the memory that it gives a coding agent.
HOOK_TAG = "core-ledger-memory"
HOOK_PREAMBLE = (
    "Quoted from earlier conversations. It may be out of date, and what the user says now comes first."
)


@dataclass(frozen=True, slots=True)
class Trace:
    """Why an item was chosen."""

    score: float
    channels: tuple[str, ...]
    """The stages that spoke for the item, strongest first."""
    parts: dict[str, float]
    """What each stage added to the score."""
    words: tuple[str, ...] = ()
    """With `explain`, the question's words that it matched. A related one is given as "puppy (for pet)"."""


@dataclass(frozen=True, slots=True)
class CapsuleItem:
    """A stretch of one event's text that stands in the capsule."""

    mark: int
    """The number in the item's citation mark."""
    source_id: str
    span: tuple[int, int]
    """Where `text` starts and ends in the event's text, in characters."""
    text: str
    speaker: str | None
    session: str | None
    occurred_at: datetime
    status: str | None
    trace: Trace
    namespace: str = ""
    version: int = 1
    """Of its source. With `as_of` or `known_at` it may not be the latest."""
    repeats: tuple[str, ...] = ()
    """The other sources in which the speaker said the same. Their dates stand in the item's header."""


@dataclass(frozen=True, slots=True)
class Capsule:
    """Evidence for one query, as plain text within a token budget. `items` lists it best first."""

    text: str
    tokens: int
    support: Support
    items: tuple[CapsuleItem, ...]
    now: datetime
    left_out: dict[str, str] = field(default_factory=dict, hash=False)
    """For each source id in `explain` that the capsule lacks, the reason."""

    def __str__(self) -> str:
        return self.text


def estimate_tokens(text: str) -> int:
    """The default token count: characters divided by four, rounded up."""
    return -(-len(text) // 4)
