"""The records of the profile and of consolidation."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, TypeAlias

from core_ledger._base.claim import LASTING, Value
from core_ledger._base.times import iso

LLM: TypeAlias = Callable[[str], str | Awaitable[str]]

MAX_CALLS, BATCH_TOKENS = 25, 5000


@dataclass(frozen=True, slots=True)
class Fact:
    """One value in force, with every event that states it."""

    id: str
    """The same for the same subject, predicate, value and project."""
    subject: str
    predicate: str
    value: Value
    since: datetime | None
    """None when only its end is known."""
    until: datetime | None
    source_ids: tuple[str, ...]
    """Oldest first."""
    quote: str
    """The words of its latest statement."""
    importance: int = LASTING
    disputed: bool = False
    project: str | None = None
    """The only one in which it holds."""

    def __str__(self) -> str:
        dates = [
            f"{word} {day.date()}" for word, day in (("since", self.since), ("until", self.until)) if day
        ]
        marks = [self.project and f"in {self.project}", *dates, "disputed" * self.disputed]
        notes = [*filter(None, marks), "from " + ", ".join(self.source_ids)]
        return " ".join(f"{self.subject}, {self.predicate}: {self.value} ({'; '.join(notes)})".split())

    def to_json(self) -> dict[str, Any]:
        times = {"since": self.since and iso(self.since), "until": self.until and iso(self.until)}
        return asdict(self) | times | {"source_ids": list(self.source_ids)}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Fact":
        times = {key: fields[key] and datetime.fromisoformat(fields[key]) for key in ("since", "until")}
        return cls(**{**fields, **times, "source_ids": tuple(fields["source_ids"])})


FactChoice: TypeAlias = Fact | str | Mapping[str, Any]
"""A fact, its id, or its JSON."""


@dataclass(frozen=True, slots=True)
class Consolidation:
    """What a run of `Ledger.consolidate` did or, in a dry run, would do."""

    events: int = 0
    """Those that were read."""
    claims: int = 0
    dropped: int = 0
    """Claims that were refused, most often for a quote that is not in the event."""
    calls: int = 0
    pending: int = 0
    """Events that are left for another run."""
    skipped: int = 0
    """Events on which this model has failed so often that only `retry=True` shows them to it again."""
    tokens_sent: int = 0
    """By `estimate_tokens`, as are those received."""
    tokens_received: int = 0
    errors: tuple[str, ...] = ()
    """One for each call that failed."""
    busy: bool = False
    """Another run is at work on the namespace, so this one stopped."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"errors": list(self.errors)}
