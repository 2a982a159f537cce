"""What the stages of one recall share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from operator import attrgetter
from typing import TypeAlias

import numpy as np

from core_ledger._base.capsule import CapsuleItem, Support
from core_ledger._base.times import DAY
from core_ledger._index.ids import NO_IDS, Ids, Scores
from core_ledger._index.vectors import Dense, Query, VectorIndex
from core_ledger._index.view import View
from core_ledger._ranking.match import Match
from core_ledger._ranking.shortlist import Shortlist
from core_ledger._recall.claims import TEXT_CEILING, ClaimSearch, Path
from core_ledger._recall.question import Question
from core_ledger._recall.request import Request

_COMMON_SCALE = 8.0
_EVENTS_OF_A_PERIOD = 1500

Scorer: TypeAlias = Callable[[Ids], Scores]
"""Gives a first-stage score to each of some passages."""
Features: TypeAlias = Callable[[Shortlist], Mapping[str, Scores]]
"""Further evidence of relevance for fusion: by name, a value for each passage of the shortlist."""


class Product(StrEnum):
    """What a stage may need or give. Most name a field of `RecallState`."""

    TERMS = "terms"
    """The match by terms, one of `matches`."""
    EMBEDDED = "embedded"
    MATCHES = "matches"
    PATHS = "paths"
    SCORES = "scores"
    """First-stage scores, from `scorers`."""
    CANDIDATES = "candidates"
    SELECTION = "selection"
    """Changes to `candidates` that suit a capsule, and that a search goes without."""
    STATUS = "status"
    """The marks of candidates."""
    SUPPORT = "support"
    TEXT = "text"
    CUT_OFF = "cut-off"
    """Word, before the text stages run, that none of what they find will be kept. See `CuttingStage`."""


@dataclass(slots=True)
class Candidate:
    """A passage that may enter the capsule."""

    row: int
    """The passage's id."""
    event_id: int
    score: float
    """About the log-odds that the passage is needed; only differences between candidates count."""
    parts: dict[str, float] = field(default_factory=dict)
    """What each stage added to the score, for the trace."""
    status: str | None = None
    """One lower-case word shown inside the citation mark, such as "former" or "disputed"."""
    weighed_as: int | None = None
    """The row whose length counts in packing, for a passage that must stay beside another."""
    span: tuple[int, int] | None = None
    """The characters of its event to show, if not the whole passage."""
    repeats: tuple[int, ...] = ()
    """The other passages in which its speaker said the same, oldest first."""

    def adjust(self, name: str, amount: float) -> None:
        self.score = round(self.score + amount, 6)
        self.parts[name] = self.parts.get(name, 0.0) + amount


@dataclass
class RecallState:
    """Stages before fusion give matches, scores and features; stages after it edit `candidates`.

    Nothing in it may refer back to it, so that it is freed without the cycle collector.
    """

    request: Request
    view: View
    dense: Dense | None = None

    embedded: tuple[Query, VectorIndex] | None = None
    nearness: float = 0.0
    """How far the nearest passage's cosine goes from the usual one towards 1."""
    matches: list[Match] = field(default_factory=list)
    paths: list[Path] = field(default_factory=list)
    """Chains of claims that start from a name in the question."""
    scorers: dict[str, Scorer] = field(default_factory=dict)
    """By stage. The sum of their scores chooses the shortlist."""
    features: list[Features] = field(default_factory=list)
    matched: list[Ids] = field(default_factory=list)
    """Passages that match otherwise than by their terms, and so may enter the capsule too."""
    reserved: Ids = field(default_factory=lambda: NO_IDS)
    """If these match, they are on the shortlist whatever their first-stage scores."""
    candidates: list[Candidate] = field(default_factory=list)
    others: list["RecallState"] = field(default_factory=list)
    """In a recall over several namespaces, the rest of them, for packing."""
    support: Support | None = None
    grounds: list[set[int]] = field(default_factory=list)
    """Sets of event ids. "supported" holds only if the capsule has room for one event of each."""
    text: str = ""
    items: list[CapsuleItem] = field(default_factory=list)

    @cached_property
    def question(self) -> Question:
        return Question.parse(self.request, self.view)

    @cached_property
    def claims(self) -> ClaimSearch:
        return ClaimSearch(self.request, self.view, self.question)

    @cached_property
    def in_period(self) -> Ids:
        """The passages said within a day of the period that the question names; of very many, the last."""
        if (period := self.question.period) is None:
            return NO_IDS
        return self.view.between(period.start - DAY, period.end + DAY, _EVENTS_OF_A_PERIOD)

    def match(self, kind: str) -> Match | None:
        return next((match for match in self.matches if match.kind == kind), None)

    def add_row_signal(self, name: str, values: Mapping[int, float]) -> None:
        """Before fusion: add to the scores of some rows, which may then enter the capsule."""
        ids, count = np.array(sorted(values), np.intp), self.view.namespace.next_passage
        ids = ids[(ids >= 0) & (ids < count)]
        ids = ids[self.view.passages.sequence[ids] > 0]
        added, earlier = dict(values), self.scorers.get(name)

        def score(asked: Ids) -> Scores:
            own = np.array([added.get(each, 0.0) for each in asked.tolist()], np.float64)
            return own + earlier(asked) if earlier else own

        self.scorers[name] = score
        self.matched.append(ids)

    def admit(self, row: int, score: float, name: str, weighed_as: int | None = None) -> None:
        """After fusion: make an allowed row a candidate with at least this score."""
        for candidate in self.candidates:
            if candidate.row == row:
                if score > candidate.score:
                    candidate.adjust(name, score - candidate.score)
                    candidate.weighed_as = weighed_as
                return
        if self.view.is_allowed(np.array([row]))[0]:
            self.candidates.append(
                Candidate(row, self.view.event_id(row), round(score, 6), {name: score}, None, weighed_as)
            )

    def put_on_a_common_scale(self) -> None:
        """Scores are relative to a namespace's best, so beside another's they go by how good that is."""
        match, of_text = self.match("terms"), [c for c in self.ranked() if c.score < TEXT_CEILING]
        if match and of_text:
            coverage = float(match.coverage(np.array([candidate.row for candidate in of_text[:3]])).max())
            shift = _COMMON_SCALE * max(coverage, self.nearness) - of_text[0].score
            for candidate in of_text:
                candidate.adjust("namespace", round(shift, 6))

    def ranked(self) -> list[Candidate]:
        """The candidates, best first. Scores are rounded and ties go to the later passage."""
        return sorted(self.candidates, key=attrgetter("score", "row"), reverse=True)
