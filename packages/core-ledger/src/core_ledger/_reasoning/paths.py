"""Walks from a named entity along the predicates that the question asks about."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from core_ledger._claims.index import VALUE
from core_ledger._claims.keys import ALIAS_PREDICATES
from core_ledger._claims.knowledge import Knowledge
from core_ledger._claims.timeline import Fact
from core_ledger._reasoning.affinity import SAME_NOUN, TELLING, Affinities
from core_ledger._reasoning.lexicon import lexicon
from core_ledger._reasoning.mentions import Mention
from core_ledger._reasoning.question import Asking, Word
from core_ledger._reasoning.timing import Selection, Timing

_ENDS_FOLLOWED = 8
_INCOMING_CLAIMS = 48
_COST_OF_HOP = 0.15
_COST_OF_REVERSE = 0.1
_GUESSED_RELATION = 0.3
_HINT = 0.06
_WORDS_AROUND_NAME = 3


class Step(NamedTuple):
    predicate: str
    reverse: bool
    """From the value to the subject, as in "who lives in Porto"."""
    found: Selection
    ends: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Path:
    start: Mention
    steps: tuple[Step, ...] = ()
    fit: tuple[float, ...] = ()
    """For each word of the question, how well the steps account for it."""
    score: float = 0.0

    @property
    def ends(self) -> tuple[str, ...]:
        return self.steps[-1].ends if self.steps else (self.start.name,)

    def facts(self) -> Iterator[tuple[Fact, bool]]:
        """The claims on the path, each with whether it answers or is background."""
        behind: set[str] | None = None
        for step in reversed(self.steps):
            # An earlier step shows only the claims that led on.
            answers = [f for f in step.found.answers if behind is None or _far_end(f, step) in behind]
            yield from ((fact, True) for fact in answers or step.found.answers)
            if behind is None:
                yield from ((fact, False) for fact in step.found.background)
            shown = [*answers, *step.found.background]
            behind = {fact.name if step.reverse else fact.subject for fact in shown}


class _Way(NamedTuple):
    predicate: str
    reverse: bool
    fit: tuple[float, ...]
    kind: float
    """What it gains by giving the kind of answer that is asked for."""


def _far_end(fact: Fact, step: Step) -> str:
    return fact.subject if step.reverse else fact.name


class Walker:
    """Scores paths by how much of the question they account for. Each word is counted once."""

    def __init__(self, knowledge: Knowledge, asking: Asking, timing: Timing, about: Sequence[str]) -> None:
        self.knowledge = knowledge
        self.asking = asking
        self.timing = timing
        self._steps: dict[tuple[str, tuple[str, ...], str, bool], Step] = {}
        self._touching: dict[str, list[int]] = {}
        self.affinities = Affinities(knowledge, (word.term for word in asking.words), about)

    def extend(self, path: Path, *, guess: bool = False) -> Iterator[Path]:
        """The paths one step longer that account for more; with `guess`, also through any relation."""
        ends = path.ends[:_ENDS_FOLLOWED]
        has_answer = False
        for predicate, reverse, fit, kind in self._ways_worth_trying(path, ends, guess):
            if has_answer and not path.steps and sum(fit) < TELLING:
                break  # no mere hint comes close to it
            if (key := (path.start.name, ends, predicate, reverse)) not in self._steps:
                self._steps[key] = self._step(ends, predicate, reverse, path)
            step = self._steps[key]
            if step.found.answers or step.found.background:
                steps, fit = (*path.steps, step), self._within_one_phrase(path, step, fit)
                cost = _COST_OF_HOP * len(path.steps) + _COST_OF_REVERSE * sum(s.reverse for s in steps)
                has_answer = has_answer or sum(fit) >= SAME_NOUN
                yield Path(path.start, steps, fit, round(sum(fit) + kind - cost, 6))

    def _ways_worth_trying(self, path: Path, ends: Sequence[str], guess: bool) -> list[_Way]:
        """Those that account for more go first."""
        guess = guess and any(self._may_be_relation(word, path.start) for word in self.asking.words)
        ways = []
        for predicate, reverse in self._ways_on(path, ends):
            kind = 0.0 if reverse else self.affinities.of_kind(self.asking.kind, predicate)
            if guess or self._touched_by(predicate) or (kind and not path.steps):
                fit = self._fit(path, predicate, reverse, guess)
                if self._is_worth_a_step(path, fit, kind, reverse):
                    ways.append(_Way(predicate, reverse, fit, kind))
        return sorted(ways, key=lambda way: sum(way.fit) < TELLING)

    def _touched_by(self, predicate: str) -> list[int]:
        """The positions of the words that have anything to do with a predicate."""
        if predicate not in self._touching:
            words = enumerate(self.asking.words)
            self._touching[predicate] = [i for i, word in words if self.affinities.of(word.term, predicate)]
        return self._touching[predicate]

    def _is_worth_a_step(self, path: Path, fit: tuple[float, ...], kind: float, reverse: bool) -> bool:
        gain = sum(fit) - sum(path.fit)
        if reverse or gain >= TELLING:
            return gain >= TELLING
        if not path.steps:
            return gain + kind > 0
        # "Where can I find Ana's boss" has no telling word left, and still asks for more than the boss.
        gains = zip(self.asking.words, path.fit, fit, strict=True)
        return any(before == 0 and after >= _HINT and word in self._hints for word, before, after in gains)

    def _within_one_phrase(self, path: Path, step: Step, fit: tuple[float, ...]) -> tuple[float, ...]:
        """A step to someone else accounts for one possessed thing: "landlord's house owner" takes two."""
        before = path.fit or (0.0,) * len(fit)
        gains = list(zip(self.asking.words, before, fit, strict=True))
        phrases = [w.phrase for w, old, new in gains if w.possessed and old < TELLING <= new]
        if len(set(phrases)) < 2 or not self.leads_to_someone(step):
            return fit
        return tuple(new if word.phrase in (None, phrases[0]) else old for word, old, new in gains)

    def leads_to_someone(self, step: Step) -> bool:
        if any(concept.is_person for concept in self.affinities.concepts(step.predicate)):
            return True
        return any(map(self.knowledge.predicates_of, step.ends[:_ENDS_FOLLOWED]))

    def peers(self, path: Path) -> Iterator[Path]:
        """Back along the last step, to the others who have the same value."""
        last = path.steps[-1]
        step = self._step(path.ends[:_ENDS_FOLLOWED], last.predicate, True, path)
        if step.found.answers and not last.reverse:
            yield Path(path.start, (*path.steps, step), path.fit, path.score + _COST_OF_HOP)

    def accounts_for_all(self, path: Path) -> bool:
        pairs = zip(self.asking.words, path.fit, strict=True)
        return all(fit >= TELLING or word.term in lexicon().framing for word, fit in pairs)

    def is_convincing(self, path: Path) -> bool:
        """Whether a path rests on more than a loose word or so among others that it leaves unexplained."""
        met = [word for word, fit in zip(self.asking.words, path.fit, strict=True) if fit >= TELLING]
        if sum(path.fit) >= SAME_NOUN or any(word.possessed for word in met):
            return True
        return bool(met) and self.accounts_for_all(path)

    def leaves_words(self, path: Path) -> bool:
        """Whether a further step could still account for more of the question."""
        return any(
            (not fit and word in self._hints) if word.term in lexicon().framing else fit < SAME_NOUN
            for word, fit in zip(self.asking.words, path.fit, strict=True)
        )

    @cached_property
    def _hints(self) -> set[Word]:
        """The framing words, such as "show" or "find", with which this namespace states some predicate."""
        framing = (word for word in self.asking.words if word.term in lexicon().framing)
        return {word for word in framing if self.affinities.is_put_to_use(word.term)}

    def _ways_on(self, path: Path, ends: Sequence[str]) -> list[tuple[str, bool]]:
        ways = {(predicate, False) for end in ends for predicate in self.knowledge.predicates_of(end)}
        for end in ends:
            # Two people who both like tea are not related by it: only an entity is walked back from.
            if not path.steps or self.knowledge.predicates_of(end):
                ways.update(
                    (p, True) for p in self.knowledge.predicates_of(end, VALUE) if p not in ALIAS_PREDICATES
                )
        return sorted(ways)

    def _fit(self, path: Path, predicate: str, reverse: bool, guess: bool) -> tuple[float, ...]:
        words = self.asking.words
        fit = list(path.fit or [0.0] * len(words))
        rivals: defaultdict[str | None, list[int]] = defaultdict(list)
        for index in self._touched_by(predicate):
            if self._may_account_for(word := words[index], path, predicate, reverse):
                rivals[None if self.affinities.is_role(word.term, predicate) else word.term].append(index)
        for indexes in rivals.values():
            # "Manager's manager" and "manager's boss" need a step for each word.
            index = min(indexes, key=lambda index: (fit[index], not words[index].possessed))
            fit[index] = max(fit[index], self.affinities.of(words[index].term, predicate))
        if guess and not reverse and sum(fit) < TELLING:
            unexplained = [
                index for index, word in enumerate(words) if self._may_be_relation(word, path.start)
            ]
            for index in unexplained[:1]:
                fit[index] = _GUESSED_RELATION
        return tuple(fit)

    def _may_account_for(self, word: Word, path: Path, predicate: str, reverse: bool) -> bool:
        if not word.possessed or not (path.start.is_subject or self.affinities.is_role(word.term, predicate)):
            return True
        # "Ana's dog" is not the dog of someone further on, nor "Ana's manager" someone whom she manages.
        if path.steps and word.position == path.start.last + 2:
            return False
        return not reverse or self.affinities.is_mutual(predicate)

    def _may_be_relation(self, word: Word, start: Mention) -> bool:
        """An unknown word beside the name, as in "where does Ana's sweetheart live"."""
        near = start.first - _WORDS_AROUND_NAME <= word.position <= start.last + _WORDS_AROUND_NAME
        return near and word.term not in lexicon().framing and not self.is_known(word)

    def is_known(self, word: Word) -> bool:
        """Whether the word names some attribute, in English or in this namespace."""
        return lexicon().is_attribute(word.term) or self.names_a_predicate(word, TELLING)

    def is_attribute(self, word: Word) -> bool:
        """Whether the word is the very name of some attribute."""
        return lexicon().is_attribute(word.term) or self.names_a_predicate(word, SAME_NOUN)

    def names_a_predicate(self, word: Word, least: float) -> bool:
        return any(
            self.affinities.of(word.term, predicate) >= least for predicate in self.knowledge.predicates
        )

    def _step(self, ends: Sequence[str], predicate: str, reverse: bool, path: Path) -> Step:
        knowledge = self.knowledge
        answers: list[Fact] = []
        background: list[Fact] = []
        for end in ends:
            subjects = [end]
            if reverse:
                incoming = knowledge.pointing_at(end, predicate, _INCOMING_CLAIMS)
                named = dict.fromkeys(knowledge.canonical(fact.subject) for fact in incoming)
                subjects = [subject for subject in named if subject != path.start.name]
            for subject in subjects:
                found = self.timing.select(knowledge.timeline(subject, predicate))
                answers += (f for f in found.answers if not reverse or knowledge.canonical(f.name) == end)
                background += (
                    f for f in found.background if not reverse or knowledge.canonical(f.name) == end
                )
        if reverse and answers and (self.timing.windows or self.timing.intent == "current"):
            background = []
        far = dict.fromkeys(knowledge.canonical(fact.subject if reverse else fact.name) for fact in answers)
        return Step(predicate, reverse, Selection(answers, background), tuple(far))
