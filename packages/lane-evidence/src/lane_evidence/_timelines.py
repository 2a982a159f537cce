"""The workloads about time: what held then, what came first, and what is in dispute."""

from collections.abc import Iterator
from datetime import date, timedelta

from lane_evidence._reading import MONTHS
from lane_evidence._stream import Revisions
from lane_evidence._wording import state
from lane_evidence._workloads import Asked, changing
from lane_evidence._world import ROUND_DAYS, ROUNDS, Fact, Turn, World, calendar, day_of

_COUNTS = {2: "two", 3: "three", 4: "four"}
# "Four months ago" is vague, so the value asked for also holds this many days to either side.
_MARGIN = 16


def historical(world: World, numbers: Iterator[int]) -> Iterator[Asked]:
    draw = world.draw
    kinds = ("month", "day", "bare_month", "told_later", "month", "months_ago", "last_month")
    for number in numbers:
        kind, when = kinds[number % len(kinds)], 1 + number % (ROUNDS - 1)
        fact, end = world.fact(changing), (when + 1) * ROUND_DAYS - 1
        back = {"last_month": 1, "months_ago": 2 + draw.below(3)}.get(kind) or 4 + draw.below(5)
        first, last = _month(calendar(end), -back)
        if kind == "told_later":
            gold, rivals = _told_later(world, fact, first, when)
        else:
            margin = 0 if kind == "last_month" else _MARGIN
            began = day_of(first) - margin - 1 - draw.below(30)
            sessions = [
                world.session_between(0, began - 26),
                world.session_between(began, began),
                # At the smallest scale sessions are 12 days apart, and a change may fall that much early.
                world.session_between(min(end, day_of(last) + margin + 13), end),
            ]
            earlier, gold, later = world.history(fact, sessions)
            rivals = [earlier, later]
        day = first + timedelta(days=draw.below(28))
        time = draw.choice(world.wording.times["month" if kind == "told_later" else kind]).format(
            month=MONTHS[day.month - 1], year=day.year, day=day.day, iso=day, count=_COUNTS.get(back)
        )
        yield Asked(kind, when, _past_question(world, fact, time), [gold], rivals=rivals)


def _told_later(world: World, fact: Fact, month: date, when: int) -> tuple[Turn, list[Turn]]:
    """The present value is given first, and an old one, with its dates, after it."""
    old, present = world.values(fact, 2)
    end = (when + 1) * ROUND_DAYS - 1
    rival = world.say(fact, present, world.session_between(end - 45, end - 30))
    world.revisions.append(Revisions(fact.subject, fact.name, (old, present)))
    return _interval(world, fact, old, month, (-2, 1), world.session_between(end - 15, end)), [rival]


def temporal(world: World, numbers: Iterator[int]) -> Iterator[Asked]:
    draw, times = world.draw, world.wording.times
    for number in numbers:
        kind, when = ("order", "before", "overlap")[number % 3], number % ROUNDS
        if kind == "before":
            fact = world.fact(changing)
            turns = world.history(fact, world.spread(4, when))
            place = 1 + draw.below(3)
            time = draw.choice(times["before"]).format(anchor=_anchor(fact, turns[place]))
            yield Asked(kind, when, _past_question(world, fact, time), turns[place - 1 : place + 1])
            continue
        one, other = _two_facts(world)
        sessions = world.spread(5, when)
        if kind == "order":
            changes = [world.history(one, sessions[0:3:2])[1], world.history(other, sessions[1:4:2])[1]]
            first, second = draw.shuffled([_anchor(one, changes[0]), _anchor(other, changes[1])])
            question = draw.choice(times["order"]).format(s=one.subject, first=first, second=second)
            yield Asked(kind, when, question, changes)
        else:
            # The second value of `one` spans the whole of the first value of `other`.
            outer = world.history(one, [sessions[0], sessions[1], sessions[4]])[1]
            inner = world.history(other, sessions[2:4])[0]
            time = draw.choice(times["overlap"]).format(during=other.predicate.during.format(v=inner.value))
            yield Asked(kind, when, _past_question(world, one, time), [outer, inner])


def _two_facts(world: World) -> tuple[Fact, Fact]:
    """Two changing facts about one person."""
    names = [name for name, spec in world.wording.predicates.items() if changing(spec)]
    free = [who for who in world.cast if sum((who, name) not in world.taken for name in names) >= 2]
    subject = world.draw.choice(free or world.cast)
    return world.fact(changing, subject), world.fact(changing, subject)


def contradiction(world: World, numbers: Iterator[int]) -> Iterator[Asked]:
    for number in numbers:
        if number % 3:
            fact, when = world.fact(lambda spec: spec.kind == "fixed"), number % ROUNDS
            values, session = world.values(fact, 2), world.session_by(when)
            sentence = state(world.draw.choice(fact.predicate.statements), fact.subject, values[1])
            hearsay = Turn(session ^ 1, world.bystander(fact.subject), sentence, fact.claim(values[1]))
            gold = [world.say(fact, values[0], session), world.plant(hearsay)]
            question = world.draw.choice(fact.predicate.questions).format(s=fact.subject)
        else:
            fact, when = world.fact(changing), 1 + number // 3 % (ROUNDS - 1)
            values, end = world.values(fact, 2), (when + 1) * ROUND_DAYS - 1
            month, _ = _month(calendar(end), -7 - world.draw.below(3))
            gold = [
                _interval(world, fact, value, month, reach, world.session_between(end - 80, end))
                for value, reach in zip(values, ((-3, 1), (-1, 2)), strict=True)
            ]
            time = world.draw.choice(world.wording.times["month"])
            question = _past_question(
                world, fact, time.format(month=MONTHS[month.month - 1], year=month.year)
            )
        world.revisions.append(Revisions(fact.subject, fact.name, tuple(values)))
        yield Asked("same_moment" if number % 3 else "overlapping_intervals", when, question, gold)


def _interval(
    world: World, fact: Fact, value: str, month: date, reach: tuple[int, int], session: int
) -> Turn:
    """State that the value held over whole months, counted from `month`."""
    start, end = _month(month, reach[0])[0], _month(month, reach[1])[1]
    template = world.draw.choice(world.wording.times["interval"]).format(
        past=fact.predicate.past,
        start=f"{MONTHS[start.month - 1]} {start.year}",
        end=f"{MONTHS[end.month - 1]} {end.year}",
    )
    return world.plant(world.voice(fact, template, fact.claim(value, str(start), str(end)), session))


def _month(day: date, offset: int) -> tuple[date, date]:
    """The first and last days of the month `offset` months from `day`."""
    index = day.year * 12 + day.month - 1 + offset
    first, following = (date(month // 12, month % 12 + 1, 1) for month in (index, index + 1))
    return first, following - timedelta(days=1)


def _anchor(fact: Fact, turn: Turn) -> str:
    return fact.predicate.anchor.format(v=turn.value)


def _past_question(world: World, fact: Fact, time: str) -> str:
    return world.draw.choice(fact.predicate.past_questions).format(s=fact.subject, when=time)
