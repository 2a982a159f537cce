"""The turns that nothing is asked about: look-alikes, other people's facts and small talk."""

import re
from collections.abc import Iterator

from lane_evidence._wording import state
from lane_evidence._world import Fact, Turn, World

_SLOT = re.compile(r"\{(\w+)\}")
_FACT_SHARE = 0.5
_CAST_SHARE = 0.1
_EXCHANGE_SHARE = 0.05


class Background:
    """Made after every question is planted, so that it can keep clear of their facts and sentences."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._draw = world.draw
        self._names = list(world.wording.predicates)
        self._settled: dict[tuple[str, str], str] = {}
        self._namesakes: dict[str, list[str]] = {}
        for person in world.people:
            for part in person.split():
                self._namesakes.setdefault(part, []).append(person)

    def turns(self) -> Iterator[Turn]:
        """The look-alikes, then the rest for ever."""
        for fact, statement, session in self._world.lures:
            yield self._lure(fact, statement, session)
        while True:
            session = self._draw.below(2 * self._world.moments)
            turn = self._fact(session) if self._draw.random() < _FACT_SHARE else None
            yield turn or Turn(session, self._speaker(), self.small_talk())

    def small_talk(self) -> str:
        return _SLOT.sub(self._fill, self._draw.choice(self._world.wording.chatter))

    def _fill(self, slot: re.Match[str]) -> str:
        if slot[1] == "number":
            return str(2 + self._draw.below(48))
        return self._speaker() if slot[1] == "people" else self._draw.choice(self._world.pools[slot[1]])

    def _speaker(self) -> str:
        talkative = self._draw.random() < _CAST_SHARE
        return self._draw.choice(self._world.cast if talkative else self._world.people)

    def _lure(self, needle: Fact, statement: str, session: int) -> Turn:
        """A namesake's fact, the subject's gossip about another, or the subject's remark on the topic."""
        world, kind = self._world, self._draw.below(5)
        namesake = self._draw.choice(self._namesakes[self._draw.choice(needle.subject.split())])
        subject = namesake if kind < 2 and namesake != needle.subject else world.bystander(needle.subject)
        if kind == 4 or (subject, needle.name) in world.taken:
            return world.voice(needle, needle.predicate.aside, None, session)
        fact = Fact(subject, needle.name, needle.predicate)
        claim = fact.claim(self._value(fact))
        if kind < 2:
            return world.voice(fact, statement, claim, session)
        return Turn(session, needle.subject, state(statement, subject, claim.value), claim)

    def _fact(self, session: int) -> Turn | None:
        world, name = self._world, self._draw.choice(self._names)
        predicate = world.wording.predicates[name]
        fact = Fact(self._draw.choice(world.pools[predicate.about]), name, predicate)
        repeated = predicate.about == "firms" and (fact.subject, name) in self._settled
        if repeated or (fact.subject, name) in world.taken:
            return None
        claim = fact.claim(self._value(fact))
        if self._draw.random() >= _EXCHANGE_SHARE:
            template = self._draw.choice((*predicate.statements, *predicate.changes))
            return world.voice(fact, template, claim, session)
        reply = self._draw.choice(world.wording.replies).format(v=claim.value)
        if reply in world.protected:
            return None
        question = self._draw.choice(predicate.questions).format(s=fact.subject)
        prompt = Turn(session, world.bystander(fact.subject), question)
        return Turn(session, world.bystander(fact.subject, prompt.speaker), reply, claim, prompt=prompt)

    def _value(self, fact: Fact) -> str:
        value = self._world.values(fact, 1)[0]
        if fact.predicate.kind != "fixed":
            return value
        return self._settled.setdefault((fact.subject, fact.name), value)
