"""The facts in force, in order of importance."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from core_ledger._claims.timeline import IN_FORCE, Fact, Status, Timeline
from core_ledger._text.english import SELF_NAMES


class Standing(NamedTuple):
    """A value in force."""

    timeline: Timeline
    statements: list[Fact]
    """Oldest first."""
    disputed: bool

    @property
    def latest(self) -> Fact:
        return self.statements[-1]

    @property
    def importance(self) -> int:
        return max(fact.importance for fact in self.statements)


def standing(timeline: Timeline, statuses: dict[Fact, Status]) -> Iterator[Standing]:
    by_value: dict[tuple[str, str | None], list[Fact]] = {}
    for fact in sorted(statuses, key=lambda fact: (fact.said_at, fact.arrival, fact.position)):
        if statuses[fact] in IN_FORCE:
            by_value.setdefault(fact.held, []).append(fact)
    for same in by_value.values():
        yield Standing(timeline, same, any(statuses[fact] == "disputed" for fact in same))


def most_important_first(found: Iterable[Standing]) -> list[Standing]:
    """Then the asker's own, what was spoken of most often, and the latest."""

    def rank(each: Standing) -> tuple[int, ...]:
        fact = each.latest
        mentions = len(each.statements if each.timeline.many else each.timeline.facts)
        return each.importance, fact.subject in SELF_NAMES, mentions, fact.said_at, fact.event, -fact.position

    return sorted(found, key=rank, reverse=True)


class Keys(NamedTuple):
    """What tells one fact of the profile from another."""

    subject: str
    predicate: str
    value: str
    project: str | None

    @property
    def id(self) -> str:
        return hashlib.sha256(json.dumps(self).encode()).hexdigest()[:12]
