"""Makes a stream: plants the questions, fills in the background, and writes the sessions out."""

import itertools
from collections.abc import Callable, Iterable, Iterator

from core_lanes import UsageError
from core_lanes.protocols.memory import Event
from core_lanes.seeded import Seeded
from lane_evidence import _timelines, _workloads
from lane_evidence._background import Background
from lane_evidence._stream import Question, Round, Span, Stream
from lane_evidence._wording import Split, load_wording
from lane_evidence._workloads import Asked
from lane_evidence._world import ROUND_DAYS, ROUNDS, Turn, World, calendar

# Multi-hop goes before the rest so that the people whom it passes through are still free.
_PLANTERS: dict[str, Callable[[World, Iterator[int]], Iterator[Asked]]] = {
    "multi_hop": _workloads.multi_hop,
    "temporal": _timelines.temporal,
    "historical": _timelines.historical,
    "knowledge_update": _workloads.knowledge_update,
    "contradiction": _timelines.contradiction,
    "direct_recall": _workloads.direct_recall,
    "paraphrase": _workloads.paraphrase,
    "abstention": _workloads.abstention,
    "distractor_growth": _workloads.distractor_growth,
    "namespace_isolation": _workloads.namespace_isolation,
}
_LATE_SESSION_SHARE = 0.15
_LONG_TURN_SHARE = 0.05


def generate(split: Split, *, seed: int, number: int, events: int, questions: int) -> Stream:
    """Stream `number` of a split: exactly `events` events, and `questions` questions per workload."""
    world = World(load_wording(split), Seeded("evidence", split, seed, number, events), events, questions)
    asked = [
        (workload, question)
        for workload, planter in _PLANTERS.items()
        for question in itertools.islice(planter(world, itertools.count(number * questions)), questions)
    ]
    background = Background(world)
    writer = _Writer(world, background)
    batches = writer.rounds(_sessions(world, background))
    rounds = [
        Round(
            events=tuple(own),
            other_events=tuple(other),
            now=f"{calendar((place + 1) * ROUND_DAYS - 1)}T23:00:00Z",
            questions=tuple(
                writer.question(workload, question)
                for workload, question in world.draw.shuffled(asked)
                if question.round == place
            ),
        )
        for place, (own, other) in enumerate(batches)
    ]
    return Stream(tuple(rounds), tuple(world.revisions))


def _sessions(world: World, background: Background) -> list[list[Turn]]:
    sessions: list[list[Turn]] = [[] for _ in range(2 * world.moments)]
    room = world.events
    for turn in world.turns:
        sessions[turn.session].append(turn)
        room -= 2 if turn.prompt else 1
    if room < len(world.lures):
        raise UsageError(f"{world.events:,} events cannot hold so many questions; raise the scale")
    filler = background.turns()
    while room:
        turn = next(filler)
        if (size := 2 if turn.prompt else 1) <= room:
            sessions[turn.session].append(turn)
            room -= size
    return sessions


class _Writer:
    """Turns turns into events, and remembers where each scored sentence went."""

    def __init__(self, world: World, background: Background) -> None:
        self._world = world
        self._background = background
        self._spans: dict[Turn, Span] = {}
        self._ids = itertools.count(1)

    def rounds(self, sessions: list[list[Turn]]) -> Iterator[tuple[list[Event], list[Event]]]:
        draw, per_round = self._world.draw, len(sessions) // ROUNDS
        for start in range(0, len(sessions), per_round):
            # Some sessions are delivered at the end of their round, after newer ones.
            late = {number: draw.random() < _LATE_SESSION_SHARE for number in range(start, start + per_round)}
            own: list[Event] = []
            other: list[Event] = []
            for number in sorted(late, key=late.__getitem__):
                for turn in draw.shuffled(sessions[number]):
                    said = (turn.prompt, turn) if turn.prompt else (turn,)
                    (other if turn.elsewhere else own).extend(self._event(one, len(said) > 1) for one in said)
            yield own, other

    def question(self, workload: str, asked: Asked) -> Question:
        gold, obsolete, rivals = map(self._spans_of, (asked.gold, asked.obsolete, asked.rivals))
        return Question(workload, asked.kind, asked.text, gold, obsolete, rivals, asked.forbidden)

    def _spans_of(self, turns: Iterable[Turn]) -> tuple[Span, ...]:
        return tuple(self._spans[turn] for turn in turns)

    def _event(self, turn: Turn, bare: bool) -> Event:
        world = self._world
        before, after = ("", "") if bare else self._padding()
        day = str(calendar(world.day(turn.session)))
        # Moments that share a day are spread over its working hours, in order.
        minute = 8 * 60 + turn.session // 2 * ROUNDS * ROUND_DAYS % world.moments * 720 // world.moments
        event = Event(
            source_id=f"e{next(self._ids)}",
            text=before + turn.sentence + after,
            speaker=turn.speaker,
            session=f"s{turn.session + 1}",
            occurred_at=f"{day}T{minute // 60:02}:{minute % 60:02}:00Z",
            claims=(turn.claim,) if turn.claim else (),
        )
        if turn.sentence in world.protected:
            speaker = turn.speaker if turn.first_person else None
            value = turn.claim.value if turn.claim else None
            self._spans[turn] = Span(event.source_id, len(before), turn.sentence, day, speaker, value)
        return event

    def _padding(self) -> tuple[str, str]:
        """Small talk to go before and after a sentence, whether or not that sentence is scored."""
        draw, wording, talk = self._world.draw, self._world.wording, self._background.small_talk
        before = [draw.choice(wording.openers)] if draw.random() < 0.4 else []
        after = [talk()] if draw.random() < 0.3 else []
        if draw.random() < _LONG_TURN_SHARE:
            before += [talk() for _ in range(1 + draw.below(4))]
            after += [talk() for _ in range(1 + draw.below(4))]
        if draw.random() < 0.3:
            after.append(draw.choice(wording.closers))
        return "".join(f"{sentence} " for sentence in before), "".join(f" {sentence}" for sentence in after)
