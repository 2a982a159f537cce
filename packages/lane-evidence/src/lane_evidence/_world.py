"""A stream under construction: its people, its calendar, and the turns planted so far."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from core_lanes import UsageError
from core_lanes.protocols.memory import EventClaim
from core_lanes.seeded import Seeded
from lane_evidence._stream import Revisions
from lane_evidence._wording import Predicate, Wording, state

ROUNDS = 4
ROUND_DAYS = 180

_FIRST_DAY = date(2024, 1, 1)
_EVENTS_PER_PERSON = 15
_EVENTS_PER_SESSION = 8
_RESERVED_VALUES = 3
_DRAWS = 1000


def calendar(day: int) -> date:
    return _FIRST_DAY + timedelta(days=day)


def day_of(when: date) -> int:
    return (when - _FIRST_DAY).days


@dataclass(eq=False, slots=True)
class Turn:
    """One sentence to be said. It becomes an event, perhaps with small talk around it."""

    session: int
    speaker: str
    sentence: str
    claim: EventClaim | None = None
    first_person: bool = False
    elsewhere: bool = False
    """It belongs to the other namespace."""
    prompt: "Turn | None" = None
    """The turn just before it, which it answers."""

    @property
    def value(self) -> str:
        return self.claim.value if self.claim else ""


@dataclass(frozen=True, slots=True)
class Fact:
    subject: str
    name: str
    predicate: Predicate

    def claim(self, value: str, valid_from: str | None = None, valid_to: str | None = None) -> EventClaim:
        many = self.predicate.kind == "many"
        return EventClaim(self.subject, self.name, value, valid_from, valid_to, many=many)


class World:
    def __init__(self, wording: Wording, draw: Seeded, events: int, questions: int) -> None:
        self.wording = wording
        self.draw = draw
        self.events = events
        names = draw.shuffled(f"{one} {two}" for one in wording.first_names for two in wording.last_names)
        cast = max(30, 4 * questions)
        population = min(max(2 * cast, events // _EVENTS_PER_PERSON), len(names) * 9 // 10)
        self.people = names[:population]
        self.cast = names[:cast]
        """The people whom questions are about."""
        self.absent = names[population:]
        # Sessions 2n and 2n + 1 are held at the same moment, in two rooms.
        self.moments = ROUNDS * max(15, events // (2 * ROUNDS * _EVENTS_PER_SESSION))
        self.turns: list[Turn] = []
        self.revisions: list[Revisions] = []
        self.lures: list[tuple[Fact, str, int]] = []
        """Look-alikes still to be written: the fact and statement that each mimics, and its session."""
        self.protected: set[str] = set()
        """Sentences that are scored, and so may be said only once."""
        self.taken: set[tuple[str, str]] = set()
        """Facts that questions rest on, and so are closed to the background."""
        # The end of each pool is kept for the other namespace, so that a leak shows in any wording.
        self.pools: dict[str, Sequence[str]] = {
            name: values[:-_RESERVED_VALUES] for name, values in wording.pools.items()
        }
        self.pools["people"] = self.people
        self.reserved = {name: values[-_RESERVED_VALUES:] for name, values in wording.pools.items()}

    def day(self, session: int) -> int:
        return session // 2 * ROUNDS * ROUND_DAYS // self.moments

    def session_between(self, first_day: int, last_day: int) -> int:
        """A session on or shortly before a day drawn from the range."""
        day = first_day + self.draw.below(last_day - first_day + 1)
        return 2 * (day * self.moments // (ROUNDS * ROUND_DAYS)) + self.draw.below(2)

    def session_by(self, last_round: int) -> int:
        return self.session_between(0, (last_round + 1) * ROUND_DAYS - 1)

    def fact(
        self, fits: Callable[[Predicate], object], subject: str | None = None, about: str = "people"
    ) -> Fact:
        """Take a fact that nothing else will state."""
        names = [name for name, spec in self.wording.predicates.items() if spec.about == about and fits(spec)]
        for _ in range(_DRAWS):
            key = (subject or self.draw.choice(self.cast), self.draw.choice(names))
            if key not in self.taken:
                self.taken.add(key)
                return Fact(*key, self.wording.predicates[key[1]])
        raise UsageError("the stream has no room for so many questions; use more streams and fewer questions")

    def values(self, fact: Fact, count: int) -> list[str]:
        values: list[str] = []
        while len(values) < count:
            value = self.draw.choice(self.pools[fact.predicate.pool])
            if value != fact.subject and value not in values:
                values.append(value)
        return values

    def bystander(self, *others: str) -> str:
        while (person := self.draw.choice(self.people)) in others:
            pass
        return person

    def voice(self, fact: Fact, template: str, claim: EventClaim | None, session: int) -> Turn:
        """The statement in the subject's own mouth or, as often, in another's."""
        value = claim.value if claim else ""
        if fact.predicate.about == "people" and self.draw.below(2):
            sentence = state(template, fact.subject, value, first_person=True)
            if sentence not in self.protected:
                return Turn(session, fact.subject, sentence, claim, first_person=True)
        return Turn(session, self.bystander(fact.subject, value), state(template, fact.subject, value), claim)

    def plant(self, turn: Turn) -> Turn:
        self.protected.add(turn.sentence)
        self.turns.append(turn)
        return turn

    def say(self, fact: Fact, value: str, session: int, template: str | None = None) -> Turn:
        template = template or self.draw.choice(fact.predicate.statements)
        return self.plant(self.voice(fact, template, fact.claim(value), session))

    def history(self, fact: Fact, sessions: Sequence[int], values: Sequence[str] = ()) -> list[Turn]:
        """A first value, then a change in each further session."""
        values = values or self.values(fact, len(sessions))
        turns = [self.say(fact, values[0], sessions[0])]
        for value, session in zip(values[1:], sessions[1:], strict=True):
            turns.append(self.say(fact, value, session, self.draw.choice(fact.predicate.changes)))
        self.revisions.append(Revisions(fact.subject, fact.name, tuple(values)))
        return turns

    def spread(self, count: int, last_round: int) -> list[int]:
        """Sessions on different days, in order, up to the end of a round."""
        moments = self.draw.sample(range(0, (last_round + 1) * ROUND_DAYS - 14, 15), count)
        return [self.session_between(day + 12, day + 14) for day in sorted(moments)]
