"""The workloads about the present. Each plants its evidence and yields questions for ever.

`number` counts a workload's questions across streams, so that its kinds and rounds come in turn.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lane_evidence._stream import ABSTENTION_KINDS
from lane_evidence._wording import Predicate, state
from lane_evidence._world import ROUND_DAYS, ROUNDS, Fact, Turn, World

_DISTRACTOR_SHARE = 0.03


@dataclass(frozen=True)
class Asked:
    """A question whose evidence is still turns, not yet spans."""

    kind: str
    round: int
    text: str
    gold: Sequence[Turn]
    obsolete: Sequence[Turn] = ()
    rivals: Sequence[Turn] = ()
    forbidden: str | None = None


def changing(predicate: Predicate) -> bool:
    return predicate.kind == "changing"


def single(predicate: Predicate) -> bool:
    return predicate.kind != "many"


def direct_recall(world: World, numbers: Iterator[int]) -> Iterator[Asked]:
    for number in numbers:
        kind = ("plain", "plain", "list", "plain", "plain", "exchange", "plain")[number % 7]
        when = number % ROUNDS
        fact = world.fact((lambda spec: not single(spec)) if kind == "list" else single)
        statement, question = world.draw.choice(fact.predicate.wordings)
        values = world.values(fact, 2 + world.draw.below(2) if kind == "list" else 1)
        if kind == "exchange":
            gold = _exchange(world, fact, question, values[0], world.session_by(when))
        else:
            gold = [world.say(fact, values[0], world.session_by(when), statement)]
            gold += [world.say(fact, value, world.session_by(when)) for value in values[1:]]
        yield Asked(kind, when, question.format(s=fact.subject), gold)


def _exchange(world: World, fact: Fact, question: str, value: str, session: int) -> list[Turn]:
    """One person asks and another answers, so that neither turn is enough alone."""
    replies = [reply.format(v=value) for reply in world.wording.replies]
    fresh = [reply for reply in replies if reply not in world.protected]
    if not fresh:
        return [world.say(fact, value, session)]
    asker = world.bystander(fact.subject, value)
    prompt = Turn(session, asker, question.format(s=fact.subject))
    world.protected.add(prompt.sentence)
    answerer = world.bystander(fact.subject, value, asker)
    reply = Turn(session, answerer, world.draw.choice(fresh), fact.claim(value), prompt=prompt)
    return [prompt, world.plant(reply)]


def paraphrase(world: World, numbers: Iterator[int]) -> Iterator[Asked]:
    for number in numbers:
        fact, when = world.fact(single), number % ROUNDS
        statement = world.draw.choice(fact.predicate.statements)
        question = world.draw.choice(fact.predicate.paraphrases(statement))
        turn = world.say(fact, world.values(fact, 1)[0], world.session_by(when), statement)
        kind = "new_words" if question in fact.predicate.far else "words_of_others"
        yield Asked(kind, when, question.format(s=fact.subject), [turn])


def knowledge_update(world: World, numbers: Iterator[int]) -> Iterator[Asked]:
    for number in numbers:
        fact, when = world.fact(changing), number % ROUNDS
        sessions = world.spread(2 + world.draw.below(2), when)
        asked_again = when + 1 < ROUNDS and world.draw.below(3) == 0
        if asked_again:
            start = (when + 1) * ROUND_DAYS
            sessions.append(world.session_between(start + 15, start + ROUND_DAYS - 1))
        turns = world.history(fact, sessions)
        question = world.draw.choice(fact.predicate.questions).format(s=fact.subject)
        if world.draw.below(2):
            question = f"{question[:-1]} {world.draw.choice(world.wording.times['current'])}?"
        known = turns[:-1] if asked_again else turns
        yield Asked("changed", when, question, known[-1:], obsolete=known[:-1])
        if asked_again:
            yield Asked("asked_again", when + 1, question, turns[-1:], obsolete=known)


def multi_hop(world: World, numbers: Iterator[int]) -> Iterator[Asked]:
    about_firms: dict[str, tuple[Fact, Turn]] = {}
    for number in numbers:
        kind = ("two_hops", "to_a_firm", "changed_link", "two_hops", "three_hops")[number % 5]
        when = number % ROUNDS
        if kind == "to_a_firm":
            yield _hop_to_a_firm(world, when, about_firms)
        else:
            yield _hops_between_people(world, when, kind)


def _hop_to_a_firm(world: World, when: int, stated: dict[str, tuple[Fact, Turn]]) -> Asked:
    link = world.fact(lambda spec: spec.roles and spec.pool == "firms")
    (firm,) = world.values(link, 1)
    if firm not in stated:  # In the first round, since a question in any round may lead here.
        fact = world.fact(single, firm, about="firms")
        stated[firm] = fact, world.say(fact, world.values(fact, 1)[0], world.session_by(0))
    fact, answer = stated[firm]
    step = world.say(link, firm, _apart(world, [answer], when))
    return Asked("to_a_firm", when, _by_way_of(world, [link], fact), [step, answer])


def _hops_between_people(world: World, when: int, kind: str) -> Asked:
    changed = kind == "changed_link"
    links = [world.fact(lambda spec: _leads_to_person(spec) and (changing(spec) or not changed))]
    if changed:
        turns = world.history(links[0], world.spread(2, when), _unasked_people(world, 2))
    else:
        turns = [world.say(links[0], _unasked_people(world, 1)[0], world.session_by(when))]
    gold = turns[-1:]
    if kind == "three_hops":
        links.append(world.fact(_leads_to_person, gold[0].value))
        gold.append(world.say(links[1], _unasked_people(world, 1)[0], _apart(world, gold, when)))
    fact = world.fact(lambda spec: single(spec) and spec.pool != "people", gold[-1].value)
    gold.append(world.say(fact, world.values(fact, 1)[0], _apart(world, gold, when)))
    return Asked(kind, when, _by_way_of(world, links, fact), gold, obsolete=turns[:-1])


def _by_way_of(world: World, links: Sequence[Fact], fact: Fact) -> str:
    """A question about `fact` that names only the subject of the first link."""
    question, phrase = world.draw.choice(fact.predicate.questions), links[0].subject
    # "The person that Ana reports to's dog" is not English.
    possessive = len(links) > 1 or "{s}'s" in question
    for link in links:
        roles = [role for role in link.predicate.roles if role.startswith("{s}") or not possessive]
        phrase = world.draw.choice(roles).format(s=phrase)
    return question.format(s=phrase)


def _leads_to_person(predicate: Predicate) -> bool:
    return bool(predicate.roles) and predicate.pool == "people"


def _unasked_people(world: World, count: int) -> list[str]:
    """People outside the cast, of whom no fact has been taken yet."""
    busy = {subject for subject, _ in world.taken}
    return world.draw.sample((name for name in world.people[len(world.cast) :] if name not in busy), count)


def _apart(world: World, turns: Sequence[Turn], last_round: int) -> int:
    """A session that none of `turns` is in."""
    while (session := world.session_by(last_round)) in {turn.session for turn in turns}:
        pass
    return session


def abstention(world: World, numbers: Iterator[int]) -> Iterator[Asked]:
    draw, wording = world.draw, world.wording
    seen = [ask for spec in wording.predicates.values() if spec.about == "people" for ask in spec.questions]
    for number in numbers:
        kind, when = ABSTENTION_KINDS[number % 3], number % ROUNDS
        if kind == "unseen_predicate":
            fact = world.fact(single)
            world.say(fact, world.values(fact, 1)[0], world.session_by(when))
            subject = fact.subject
        else:
            # Half the strangers have a first and a last name that other people in the stream bear.
            subject = draw.choice(world.absent if draw.below(2) else wording.strangers)
        question = draw.choice(seen if kind == "unknown_entity" else wording.unseen)
        yield Asked(kind, when, question.format(s=subject), [])


def distractor_growth(world: World, numbers: Iterator[int]) -> Iterator[Asked]:
    """One early statement, asked for after every round while look-alikes pile up."""
    per_round = max(2, round(world.events * _DISTRACTOR_SHARE / (len(world.cast) // 4)))
    for _ in numbers:
        fact = world.fact(single)
        statement, question = world.draw.choice(fact.predicate.wordings)
        needle = world.say(fact, world.values(fact, 1)[0], world.session_by(0), statement)
        for when in range(ROUNDS):
            start = when * ROUND_DAYS
            for _ in range(per_round):
                session = world.session_between(start, start + ROUND_DAYS - 1)
                world.lures.append((fact, statement, session))
            yield Asked(f"round_{when + 1}", when, question.format(s=fact.subject), [needle])


def namespace_isolation(world: World, numbers: Iterator[int]) -> Iterator[Asked]:
    """The other namespace answers later, in the question's own words, with another value."""
    for number in numbers:
        fact, when = world.fact(lambda spec: single(spec) and spec.pool != "people"), number % ROUNDS
        statement, question = world.draw.choice(fact.predicate.wordings)
        early, late = world.spread(2, when)
        turn = world.say(fact, world.values(fact, 1)[0], early)
        forbidden = world.draw.choice(world.reserved[fact.predicate.pool])
        sentence = state(statement, fact.subject, forbidden)
        speaker = world.bystander(fact.subject)
        world.plant(Turn(late, speaker, sentence, fact.claim(forbidden), elsewhere=True))
        yield Asked("tempted", when, question.format(s=fact.subject), [turn], forbidden=forbidden)
