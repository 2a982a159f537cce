"""Second hops in plain text: from what the question names, through the names that stand beside it."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress, takewhile
from typing import NamedTuple

from core_ledger._reasoning.inquiry import Inquiry
from core_ledger._reasoning.tokens import is_impersonal
from core_ledger._search.circle import Circle, roles
from core_ledger._search.lexical import Matches
from core_ledger._search.names import Name, look_up, proper_names
from core_ledger._search.statements import Statement, Topic
from core_ledger._text.words import stem, words
from core_ledger._when import Reading
from core_ledger.pipeline._state import RecallState

_NESTING = re.compile(
    r"\w['’]s\b|\b(?:of|by|with|from|for|to) (?:the|which|whom)\b"
    r"|\bthe (?:\w+ ){1,3}(?:of|that|which|who|where)\b",
    re.IGNORECASE,
)
_FIRST_PERSON = re.compile(r"\bI\b")
_LONGEST_LINK_WORDS = 30
_LONGEST_PLAIN_NAME = 3
_HOP_COST = 0.3
_OFF_TOPIC_COST = 0.3
_OVERTAKEN_COST = 1.2
_BACKWARD_COST = 0.4
_PART_OF_A_NAME_COST = 1.0
_FEW_STATEMENTS = 12
_MEETS = 0.7
_FEW_RIVALS = 3
_WORST_KEPT = 1.6
_TOKENS_PER_LINK = 18
_MOST_LINKS = 14
_HIGHEST_TEXT_SCORE = 22.0


class Chain(NamedTuple):
    rows: tuple[int, ...]
    visited: frozenset[str]
    """The words of the names passed so far."""
    fit: tuple[float, ...]
    cost: float
    onward: tuple[tuple[str, ...], ...]

    @property
    def worth(self) -> float:
        return round(sum(self.fit) - self.cost, 6)


@dataclass(frozen=True, slots=True)
class Links:
    """Follows a question such as "where does Ana's manager live" from statement to statement.

    A chain is worth the share of the question that it accounts for. Of statements that differ only in the
    name they lead to, the latest is followed first. From one speaker among many, `Circle` makes the hops.
    """

    max_hops: int = 4
    max_steps: int = 8
    """How many names are looked up, at most."""
    name: str = "links"

    def __call__(self, state: RecallState) -> None:
        matches: Matches | None = state.notes.get("lexical")
        names: list[Name] = state.notes.get("names", [])
        nesting = len(_NESTING.findall(state.request.query))
        if _FIRST_PERSON.search(state.request.query) and not is_impersonal(Inquiry.of(state).tokens):
            return
        if not (matches and names and state.candidates) or any(n.participant for n in names):
            return
        speakers = [name for name in names if len(name.spoken)]
        topic = Topic.of(state, matches, speakers or names)
        if len(topic.terms) < 2:
            return
        if speakers:
            steps = roles(state.request.query, speakers[0])[: self.max_hops]
            if len(steps) > 1 or (steps and not _is_timed_by_another_fact(state)):
                self._admit(state, Circle(state, topic, steps).chains(speakers[0]))
        elif _needs_a_chain(topic, names, nesting):
            chains = self._search(state, topic, names, nesting)
            # A question with no nesting needs a chain to do better than any one statement.
            if any(len(chain.rows) > 1 for chain in chains[: 1 + 2 * nesting]):
                self._admit(state, [(chain.rows, chain.worth) for chain in chains])

    def _search(self, state: RecallState, topic: Topic, names: list[Name], nesting: int) -> list[Chain]:
        hops, steps = min(self.max_hops, nesting + 2), min(self.max_steps, 2 + 3 * nesting)
        start = Chain((), frozenset(w for n in names for w in n.words), (0.0,) * len(topic.terms), 0.0, ())
        found = [chain for name in names[:2] for chain in _extend(state, topic, start, name)]
        open_ends = [(chain, name) for chain in found for name in chain.onward]
        followed: set[tuple[str, ...]] = set()
        while open_ends and len(followed) < steps:
            # The least doubtful chain first: a deeper one has only had more chances to meet the topic.
            end = min(open_ends, key=lambda end: round(end[0].cost - sum(end[0].fit) / 2, 6))
            open_ends.remove(end)
            chain, parts = end
            if parts in followed or min(chain.fit) >= 1 or len(chain.rows) >= hops:
                continue
            followed.add(parts)
            passed = chain._replace(visited=chain.visited | set(parts))
            longer = list(_extend(state, topic, passed, look_up(state.view, parts)))
            found += longer
            open_ends += [(chain, name) for chain in longer for name in chain.onward]
        return sorted(found, key=lambda chain: -chain.worth)

    def _admit(self, state: RecallState, chains: list[tuple[tuple[int, ...], float]]) -> None:
        top = min(_HIGHEST_TEXT_SCORE, max(candidate.score for candidate in state.candidates))
        room = min(_MOST_LINKS, state.request.budget // _TOKENS_PER_LINK)
        admitted: set[int] = set()
        for rows, worth in chains:
            behind = chains[0][1] - worth
            if behind > _WORST_KEPT or len(admitted) >= room:
                break
            for row in rows:
                if row not in admitted:
                    admitted.add(row)
                    state.admit_row(row, top + _WORST_KEPT - behind, self.name)


def _is_timed_by_another_fact(state: RecallState) -> bool:
    """In "who was Ana's boss while she lived in Porto", the rest of the question only says when."""
    reading: Reading | None = state.notes.get("time")
    return bool(reading and reading.anchor and reading.anchor.relation == "during")


def _needs_a_chain(topic: Topic, names: list[Name], nesting: int) -> bool:
    """Whether the question nests twice, or else no one statement meets it and hops would be few."""
    if nesting > 1:
        return True
    statements = [statement for name in names[:2] for statement in topic.statements(name)]
    telling = topic.telling
    if any(min(compress(statement.fit, telling), default=1) >= _MEETS for statement in statements):
        return False
    return len(statements) <= _FEW_STATEMENTS or (nesting > 0 and sum(telling) > 1)


class _Link(NamedTuple):
    statement: Statement
    others: list[tuple[str, ...]]
    """The names that it leads on to."""
    backward: bool
    """It ends in the name. What is new in a sentence tends to come last, so it is about something else."""
    within_longer_name: bool

    @property
    def frame(self) -> tuple[str, ...]:
        """Its words, apart from the names that it leads to and any numbers."""
        leading = {word for other in self.others for word in other}
        return tuple(w for w in self.statement.words if stem(w) and w not in leading and not w.isdigit())


def _extend(state: RecallState, topic: Topic, chain: Chain, name: Name) -> Iterator[Chain]:
    """The chain with one more statement, for each statement about a name."""
    statements = topic.statements(name)
    if len(statements) > _FEW_STATEMENTS and len(name.spoken):
        statements = [statement for statement in statements if any(statement.fit)]
    links = [
        _read(statement, name)
        for statement in statements
        if statement.row not in chain.rows and len(statement.words) <= _LONGEST_LINK_WORDS
    ]
    times = state.view.layout.occurred_at
    links.sort(key=lambda link: (-int(times[link.statement.row]), -link.statement.row))
    frames: defaultdict[tuple[str, ...], list[_Link]] = defaultdict(list)
    for link in links:
        frames[link.frame].append(link)
    backward_cost = _BACKWARD_COST + _crowding(sum(link.backward for link in links))
    for alike in frames.values():
        for overtaken, link in enumerate(alike[:2]):
            onward = tuple(other for other in link.others if not chain.visited.issuperset(other))
            cost = (
                _HOP_COST
                + _OFF_TOPIC_COST * (not any(link.statement.fit))
                + _OVERTAKEN_COST * overtaken
                + _PART_OF_A_NAME_COST * link.within_longer_name
                + (backward_cost if link.backward else _crowding(len(alike)))
            )
            if onward or not link.others:
                fit = tuple(map(max, chain.fit, link.statement.fit))
                yield Chain(
                    (*chain.rows, link.statement.row), chain.visited, fit, chain.cost + cost, onward[-2:]
                )


def _crowding(rivals: int) -> float:
    """One of many like statements is unlikely to be the one that is meant."""
    return math.log(max(1, rivals / _FEW_RIVALS))


def _read(statement: Statement, name: Name) -> _Link:
    own = set(name.words)
    named = [tuple(filter(stem, words(phrase))) for phrase in proper_names(statement.sentence)]
    others = [parts for parts in named if parts and not own <= set(parts)]
    ending = tuple(takewhile(stem, reversed(statement.words)))[::-1]
    backward = bool(ending) and ending[-1] in own
    # With no capitalised name to go on to, the words at the sentence's other end serve as one.
    plain = tuple(filter(stem, statement.words[:1])) if backward else ending
    if not others and 0 < len(plain) <= _LONGEST_PLAIN_NAME and own.isdisjoint(plain):
        others = [plain]
    return _Link(statement, others, backward, any(own < set(parts) for parts in named))
