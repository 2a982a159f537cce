"""What the stages of one recall share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from core_ledger._base.capsule import Capsule, CapsuleItem, Support
from core_ledger._base.times import to_datetime
from core_ledger._index.layout import Mask, Rows, Scores
from core_ledger._index.vectors import Dense
from core_ledger._index.view import View

_FEWEST_SEEDS = 200
_TOKENS_PER_SEED = 4

Signal: TypeAlias = Callable[[Rows], Scores]
"""One kind of evidence of relevance: given rows, a value for each."""

Intent: TypeAlias = Literal["current", "historical", "any"]


@dataclass(frozen=True, slots=True)
class Request:
    """The caller's question. Times are microseconds since 1970, in UTC."""

    query: str
    budget: int
    count_tokens: Callable[[str], int]
    now: int
    as_of: int | None = None
    known_at: int | None = None


@dataclass(slots=True)
class Candidate:
    """A passage that may enter the capsule."""

    row: int
    event_id: int
    score: float
    """About the log-odds that the passage is needed; only differences between candidates count."""
    parts: dict[str, float] = field(default_factory=dict)
    """What each signal added to the score, for the trace. Fusion's own parts are added when it is packed."""
    status: str | None = None
    """One lower-case word shown inside the citation mark, such as "former" or "disputed"."""

    def adjust(self, name: str, amount: float) -> None:
        self.score += amount
        self.parts[name] = self.parts.get(name, 0.0) + amount


@dataclass(slots=True)
class RecallState:
    """Stages before fusion nominate rows and add signals; stages after it edit `candidates`."""

    request: Request
    view: View
    allowed: Mask | None = None
    """Rows that pass the caller's filters and `known_at`; None for all. No other row is ever shown."""
    dense: Dense | None = None

    search_text: str = ""
    """The query, less any words that an earlier stage has used up, such as a date."""
    terms: dict[str, float] = field(default_factory=dict)
    """Index terms to search for, each with its weight."""
    intent: Intent = "any"
    period: tuple[int, int] | None = None
    """The first and last instant of a time that the query names."""
    notes: dict[str, Any] = field(default_factory=dict)
    """Anything else that one stage leaves for another, under the name of the stage that wrote it."""

    nominated: list[Rows] = field(default_factory=list)
    signals: dict[str, Signal] = field(default_factory=dict)
    backdated: set[int] = field(default_factory=set)
    """Events after `as_of` that tell of the time before it. Fusion leaves out all other later events."""

    candidates: list[Candidate] = field(default_factory=list)
    explain: Callable[[int], tuple[dict[str, float], dict[str, float]]] = field(default=lambda row: ({}, {}))
    """Gives the score that fusion gave to a row, by signal and by stage."""
    support: Support | None = None
    text: str = ""
    items: list[CapsuleItem] = field(default_factory=list)

    @property
    def settled(self) -> bool:
        """Whether an earlier stage has found all that is needed, so that the text need not be searched."""
        return bool(self.notes.get("settled"))

    @property
    def breadth(self) -> int:
        """How many rows a channel should nominate to have ample for the budget."""
        return max(_FEWEST_SEEDS, self.request.budget // _TOKENS_PER_SEED)

    def add_row_signal(self, name: str, values: Mapping[int, float]) -> None:
        if values:
            dense = np.zeros(len(self.view.layout))
            rows = np.fromiter(values, np.intp, len(values))
            dense[rows] = list(values.values())
            self.nominated.append(rows)
            self.signals[name] = dense.__getitem__

    def eligible(self) -> Mask | None:
        """The rows that are allowed and do not come after `as_of`; None for all."""
        if self.request.as_of is None:
            return self.allowed
        timely = self.view.layout.occurred_at <= self.request.as_of
        for event_id in self.backdated:
            timely[self.view.rows_of_event(event_id)] = True
        return timely if self.allowed is None else timely & self.allowed

    def best_rows(self, scores: Scores) -> Rows:
        """Up to `breadth` eligible rows with the highest scores above zero, best first."""
        count, eligible = self.breadth, self.eligible()
        rows = np.flatnonzero(scores > 0 if eligible is None else (scores > 0) & eligible)
        rounded = scores[rows].round(6)
        if len(rows) > count:
            lowest = np.partition(rounded, -count)[-count]
            above, tied = np.flatnonzero(rounded > lowest), np.flatnonzero(rounded == lowest)
            kept = np.concatenate([above, tied[len(above) - count :]])
            rows, rounded = rows[kept], rounded[kept]
        return rows[np.lexsort((-rows, -rounded))]

    def pool(self) -> Rows:
        """The eligible rows that some stage has nominated, ascending."""
        chosen, eligible = self.view.mask(*self.nominated), self.eligible()
        return np.flatnonzero(chosen[:-1] if eligible is None else chosen[:-1] & eligible)

    def admit(self, event_id: int, score: float, name: str) -> list[Candidate]:
        """After fusion: make an event's allowed passages candidates with at least this score."""
        admitted = (self.admit_row(row, score, name) for row in self.view.rows_of_event(event_id))
        return [candidate for candidate in admitted if candidate]

    def admit_row(self, row: int, score: float, name: str) -> Candidate | None:
        for candidate in self.candidates:
            if candidate.row == row:
                if score > candidate.score:
                    candidate.adjust(name, score - candidate.score)
                return candidate
        if self.allowed is not None and not self.allowed[row]:
            return None
        self.candidates.append(Candidate(row, self.view.event_id(row), score, {name: score}))
        return self.candidates[-1]

    def ranked(self) -> list[Candidate]:
        """The candidates, best first. Scores are rounded and ties go to the later passage."""
        return sorted(self.candidates, key=lambda candidate: (-round(candidate.score, 6), -candidate.row))

    def capsule(self) -> Capsule:
        support = (self.support or "partial") if self.text else "none"
        tokens = self.request.count_tokens(self.text) if self.text else 0
        return Capsule(self.text, tokens, support, tuple(self.items), to_datetime(self.request.now))
