"""The question as claims see it: its entities, its time, and the steps that lead from one entity on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from core_ledger._base.claim import ESSENTIAL
from core_ledger._claims.affinity import affinities
from core_ledger._claims.index import VALUE, statement
from core_ledger._claims.keys import ALIAS_PREDICATES
from core_ledger._claims.knowledge import Knowledge
from core_ledger._claims.mentions import Mention, find_mentions
from core_ledger._claims.profile import most_important_first, standing
from core_ledger._claims.timeline import Fact
from core_ledger._claims.timing import Selection, Timing, anchored_windows
from core_ledger._index.ids import Ids, Mask, among, union
from core_ledger._index.view import View
from core_ledger._recall import speakers
from core_ledger._recall.question import Question
from core_ledger._recall.request import Request
from core_ledger._text import english
from core_ledger._text.calendar import Period, from_wall_clock
from core_ledger._text.names import capitalised_runs
from core_ledger._text.words import terms

ANSWER, BACKGROUND = 40.0, 25.0
"""Scores from text alone stay under about 20, so these put claims first."""
TEXT_CEILING = BACKGROUND - 2
"""A candidate under this was ranked by its text, and one from here up was put forward by claims."""
TELLING = 0.25
"""The least affinity at which a word counts as accounted for."""

_CONVINCING = 0.6
_CLOSE_SECOND = 0.7
_COST_OF_HOP, _COST_OF_REVERSE = 0.12, 0.1
_CLAIMS_PER_EVENT_OF_A_RECORD = 0.25
_MOST_MENTIONS = _MOST_ENDS = 8
_MOST_WORDS = _PROFILE_PREDICATES = _MOST_LINKS = 32
_INCOMING_CLAIMS = 48
_EVENTS_FILTERED = 2000
_ENDING = frozenset(terms(english.ENDING))


class Word(NamedTuple):
    term: str
    phrase: int
    """Words between the same possessives share it: "Ana's LINE MANAGER's boss"."""
    possessed: bool
    required: bool
    """An answer must account for it: it is possessed, a name, or what "which" asks for."""


class Step(NamedTuple):
    predicate: str
    reverse: bool
    """From the value to the subject, as in "who lives in Porto"."""
    found: Selection
    ends: tuple[str, ...]
    rows: tuple[int, ...] = ()
    """For a step through plain text, its passage."""


@dataclass(frozen=True, slots=True)
class Path:
    start: str
    fit: tuple[float, ...]
    """For each word of the question, how well the steps account for it."""
    steps: tuple[Step, ...] = ()
    stage: str = ""

    @property
    def ends(self) -> tuple[str, ...]:
        return self.steps[-1].ends[:_MOST_ENDS] if self.steps else (self.start,)

    @property
    def score(self) -> float:
        costs = (_COST_OF_HOP + _COST_OF_REVERSE * step.reverse for step in self.steps)
        return round(sum(self.fit) - sum(costs), 6)

    @property
    def is_complete(self) -> bool:
        return all(fit >= TELLING for fit in self.fit)


class ClaimSearch:
    """Each part is worked out when a stage first needs it."""

    def __init__(self, request: Request, view: View, question: Question) -> None:
        self._request, self._view, self._question = request, view, question
        self.knowledge = Knowledge(
            view.db, view.namespace, request.known_at, now=request.now, as_of=request.as_of
        )
        self.by_time = True
        self.shown: set[Fact] = set()
        """The claims that were put forward."""

    @cached_property
    def is_the_record(self) -> bool:
        """Whether there are claims enough to be taken for all that is known. Added ones are a selection."""
        added = sum(predicate.added for predicate in self.knowledge.predicates.values())
        own = self.knowledge.count - added
        return own > added and own >= _CLAIMS_PER_EVENT_OF_A_RECORD * self._view.namespace.events

    @cached_property
    def names_a_stranger(self) -> bool:
        """Whether the question is about a name that neither claims nor text know, nor one spelt like it."""
        tokens = self._question.tokens
        if any(mention.is_subject for mention in self.mentions) or self.knowledge.has_subject(
            english.SELF_NAMES
        ):
            return False  # Where claims speak of the asker, an unknown name may be their own.
        runs = capitalised_runs([token.written for token in tokens])
        # A name that qualifies a noun, as in "the GitHub key", is not who the question is about.
        run = next((run for run in runs if run.start and tokens[run.start - 1].word != "the"), None)
        if run is None or any(speaker.participant for speaker in self._question.speakers):
            return False
        return not len(speakers.about(self._view, " ".join(tokens[position].written for position in run)))

    @cached_property
    def rows_about(self) -> Ids:
        """The passages that name the entities, or that they spoke; of very many, the latest."""
        return union(*(speakers.about(self._view, mention.name) for mention in self.starts))

    @cached_property
    def _is_of_the_asker(self) -> bool:
        return any(mention.name in english.SELF_NAMES for mention in self.starts)

    def is_about(self, ids: Ids) -> Mask:
        """Whether each passage is by or about the entities. The asker's own words need not name them."""
        found = among(ids, self.rows_about) | self._is_of_the_asker
        for speaker in (speaker for speaker in self._question.speakers if speaker.participant):
            found |= speaker.who.spoke(self._view, ids)
        return found

    @cached_property
    def is_of_one_among_many(self) -> bool:
        if self._is_of_the_asker or any(speaker.participant for speaker in self._question.speakers):
            return False
        return bool(len(self.rows_about) <= speakers.PARTICIPANT_SHARE * self._view.size)

    @cached_property
    def mentions(self) -> list[Mention]:
        if not self.knowledge.predicates:
            return []
        tokens = self._question.tokens
        return find_mentions(self.knowledge, [t.written for t in tokens], [t.word for t in tokens])[
            :_MOST_MENTIONS
        ]

    @cached_property
    def _links(self) -> dict[Mention, list[Fact]]:
        """For each name that is the value of another name in the question, the claims that say so."""
        knowledge, found = self.knowledge, dict[Mention, list[Fact]]()
        for owner in (mention for mention in self.mentions if mention.is_subject):
            for other in (mention for mention in self.mentions if mention.name != owner.name):
                for predicate in knowledge.predicates_between(owner.name, other.name):
                    for fact in knowledge.timeline(owner.name, predicate).facts:
                        if knowledge.canonical(fact.name) == other.name:
                            found.setdefault(other, []).append(fact)
        return found

    def _in_anchor(self, mention: Mention) -> bool:
        return self._question.tokens[mention.positions[0]].in_anchor

    @cached_property
    def starts(self) -> list[Mention]:
        """The names that the question is about."""
        free = [mention for mention in self.mentions if mention not in self._links] or self.mentions
        main = [mention for mention in free if not self._in_anchor(mention)] or free
        return [mention for mention in main if mention.is_subject] or main

    @cached_property
    def _anchors(self) -> list[Fact]:
        """The claims that give the time, as the one on Porto does in "before the move to Porto"."""
        return [fact for name, facts in self._links.items() if self._in_anchor(name) for fact in facts]

    @cached_property
    def timing(self) -> Timing:
        time, request = self._question.time, self._request
        timing = Timing(time.intent if self.by_time else "historical", request.now, request.as_of)
        if self.by_time and time.window and time.intent != "current":
            window = Period(*(from_wall_clock(edge, request.zone) for edge in time.window))
            return replace(timing, windows=(window,), nearest_end=time.bound == "before")
        if self.by_time and time.anchor and self._anchors:
            timelines = {
                fact: self.knowledge.timeline(fact.subject, fact.predicate) for fact in self._anchors
            }
            periods = [line.periods[fact] for fact, line in timelines.items() if fact in line.periods]
            of_ending = any(t.in_anchor and not _ENDING.isdisjoint(t.terms) for t in self._question.tokens)
            windows = anchored_windows(periods, time.anchor.relation, of_ending)
            return replace(timing, windows=windows, nearest_end=time.anchor.relation == "before")
        return timing

    @cached_property
    def words(self) -> list[Word]:
        """Those that say what is asked of the entities."""
        naming = {p for m in self.mentions if m in self.starts or m in self._links for p in m.positions}
        found, phrase, possessed, focus = list[Word](), 0, False, False
        for position, token in enumerate(self._question.tokens):
            if token.word in english.PHRASE_BREAKS:
                phrase += 1
            if position not in naming and not (token.in_anchor and self._anchors):
                required = (
                    possessed
                    or focus
                    or (position > 0 and not token.written.islower() and token.written.isascii())
                )
                found += (
                    Word(t, phrase, possessed, required)
                    for t in token.terms
                    if token.word not in english.FRAMING
                )
            possessed = token.word in english.POSSESSIVES or (possessed and bool(token.terms))
            focus = token.word in ("what", "which") and position == 0
        return found[:_MOST_WORDS]

    @cached_property
    def affinity(self) -> list[dict[str, float]]:
        """For each word, the predicates that it bears on."""
        by_term = affinities(self.knowledge, {word.term for word in self.words})
        return [by_term[word.term] for word in self.words]

    def start(self, mention: Mention) -> Path:
        return Path(mention.name, (0.0,) * len(self.words))

    def extend(self, path: Path, stage: str, *, guess: bool = False) -> Iterator[Path]:
        """The paths one step longer that account for more; with `guess`, also those through any relation."""
        knowledge = self.knowledge
        owned = next((place for place, word in enumerate(self.words) if word.possessed), None)
        for predicate, reverse in self._ways_on(path):
            fit = [
                max(old, own.get(predicate, 0.0)) for old, own in zip(path.fit, self.affinity, strict=True)
            ]
            if path.steps and owned is not None:  # "Ana's dog" is not the dog of someone further on.
                fit[owned] = path.fit[owned]
            gains = sum(fit) - sum(path.fit) >= (TELLING if path.steps or reverse else TELLING / 2)
            if reverse and not path.steps:
                # "Ana's manager" is not someone whom she manages. It is still shown: it may be mutual.
                fit = [
                    min(new, TELLING / 2) if word.possessed else new
                    for word, new in zip(self.words, fit, strict=True)
                ]
            if not gains and (reverse or not guess):
                continue
            step = self.step(path, predicate, reverse)
            is_relation = any(map(knowledge.predicates_of, step.ends[:_MOST_ENDS]))
            if (step.found.answers or step.found.background) and (gains or is_relation):
                fit = self._within_one_phrase(path, fit) if is_relation else fit
                yield Path(path.start, tuple(fit), (*path.steps, step), stage)

    def _ways_on(self, path: Path) -> list[tuple[str, bool]]:
        knowledge, ways = self.knowledge, set[tuple[str, bool]]()
        for end in path.ends:
            ways.update((predicate, False) for predicate in knowledge.predicates_of(end))
            # Two people who both like tea are not related by it: only an entity is walked back from.
            if not path.steps or knowledge.predicates_of(end):
                ways.update(
                    (p, True) for p in knowledge.predicates_of(end, VALUE) if p not in ALIAS_PREDICATES
                )
        return sorted(ways)

    def _within_one_phrase(self, path: Path, fit: list[float]) -> list[float]:
        """A step to someone else accounts for one phrase: "manager's boss" takes two."""
        gains = list(zip(self.words, path.fit, fit, strict=True))
        owned = (gain for gain in gains if gain[0].possessed and gain[2] - gain[1] >= TELLING)
        chosen = next(owned, None) or max(gains, key=lambda gain: gain[2] - gain[1], default=None)
        return [new if chosen and word.phrase == chosen[0].phrase else old for word, old, new in gains]

    def step(self, path: Path, predicate: str, reverse: bool) -> Step:
        knowledge, answers, background = self.knowledge, list[Fact](), list[Fact]()
        for end in path.ends:
            subjects = [end]
            if reverse:
                incoming = knowledge.pointing_at(end, predicate, _INCOMING_CLAIMS)
                named = dict.fromkeys(knowledge.canonical(fact.subject) for fact in incoming)
                subjects = [subject for subject in named if subject != path.start]
            for subject in subjects:
                found = self.timing.select(knowledge.timeline(subject, predicate))
                answers += (f for f in found.answers if not reverse or knowledge.canonical(f.name) == end)
                background += (f for f in found.background if not reverse)
        far = dict.fromkeys(knowledge.canonical(fact.subject if reverse else fact.name) for fact in answers)
        return Step(predicate, reverse, Selection(answers, background), tuple(far))

    def best_paths(self, paths: Sequence[Path]) -> list[Path]:
        """For each name, its best path and those that come close, best first."""
        ranked = sorted((path for path in paths if path.steps), key=lambda path: -path.score)
        best = {path.start: path for path in reversed(ranked)}
        return [
            path
            for path in ranked
            if path.score >= min(best[path.start].score, _CLOSE_SECOND * best[path.start].score)
            and (path.is_complete or not best[path.start].is_complete)
        ]

    def answers(self, paths: Sequence[Path]) -> bool:
        """Whether claims account for the question."""
        if self._links and not self._anchors:
            return True
        for path in self.best_paths(paths)[:1]:
            missed = [w for w, fit in zip(self.words, path.fit, strict=True) if fit < TELLING and w.required]
            return path.is_complete or (sum(path.fit) >= _CONVINCING and not missed)
        return False

    def put_forward(self, paths: Sequence[Path], best_of_text: float) -> Iterator[tuple[int, float, str]]:
        """The rows that state the claims on the best paths, each with a score and the stage that found it."""
        best, stage = self.best_paths(paths), paths[0].stage
        level = ANSWER if self.answers(paths) else best_of_text + 1
        linking = [fact for facts in self._links.values() for fact in facts][::-1][:_MOST_LINKS]
        found = [(fact, ANSWER, stage) for fact in linking if not self._anchors]
        for path in best:
            own = level if path.score == best[0].score else min(level, BACKGROUND + 5)
            found += ((fact, own, path.stage) for step in path.steps[::-1] for fact in step.found.answers)
            found += ((fact, min(level, BACKGROUND), path.stage) for fact in path.steps[-1].found.background)
        found += ((fact, ANSWER, stage) for fact in linking)
        if not (best and best[0].is_complete) and (self.words or not linking):
            # Too little says which attribute is meant, so all that is known of the entity may matter.
            reached = [end for path in best[:2] for end in path.ends[:2]]
            for name in dict.fromkeys([*reached, *(mention.name for mention in self.starts)]):
                found += ((fact, best_of_text - 1, stage) for fact in self.profile(name))
        for place, (fact, score, found_by) in enumerate(found):
            if self.knowledge.addition(fact) and not self.is_the_record:
                # A model's predicates are many and loosely worded, so a path through them proves less.
                if score < ANSWER or not (best and best[0].is_complete):
                    continue
                score = best_of_text - 1
            self.shown.add(fact)
            score += self.knowledge.claim(fact).confidence / 2 - min(1.0, 0.02 * place) - 0.5
            yield from ((row, score, found_by) for row in self.rows_stating(fact))

    def profile(self, name: str) -> Iterator[Fact]:
        for predicate in self.knowledge.predicates_of(name)[:_PROFILE_PREDICATES]:
            yield from self.timing.select(self.knowledge.timeline(name, predicate)).answers

    def leading_facts(self, count: int, *, only_essential: bool = False) -> list[Fact]:
        """The head of the profile, as far as the filters allow. A value's first statement speaks for it."""
        knowledge, events = self.knowledge, self.knowledge.events_with_essentials(_EVENTS_FILTERED)
        if not only_essential:
            events += knowledge.events_with_claims(_EVENTS_FILTERED)
        events = list(self.eligible_events(events))[: 2 * count]
        facts = [fact for event_id in events for fact in knowledge.stated_in(event_id)]
        if only_essential:
            facts = [fact for fact in facts if fact.importance == ESSENTIAL]
        else:
            facts += (fact for name in english.SELF_NAMES for fact in self.profile(name))
        timelines = dict.fromkeys(knowledge.timeline(fact.subject, fact.predicate) for fact in facts)
        found = [each for line in timelines for each in standing(line, self.timing.statuses(line))]
        eligible = self.eligible_events([fact.event for each in found for fact in each.statements])
        firsts = (
            next((fact for fact in each.statements if fact.event in eligible), None)
            for each in most_important_first(found)
        )
        return list(filter(None, firsts))[:count]

    def eligible_events(self, event_ids: Sequence[int]) -> dict[int, None]:
        """Those that the request may be shown, once each and in the order given."""
        view, first = self._view, self._view.namespace.first_id
        if not event_ids:
            return {}
        rows = view.eligible(view.of_events(np.array(event_ids, np.intp) - first))
        return dict.fromkeys(first + sequence for sequence in view.passages.sequence[rows].tolist())

    def rows_stating(self, fact: Fact) -> list[int]:
        """The passages of its event that state a claim; all of them if that cannot be told."""
        view, passages = self._view, self._view.passages
        rows = view.rows_of_event(fact.event)
        if len(rows) > 1:
            claim = self.knowledge.claim(fact)
            if place := statement(view.event(fact.event).text, claim.value, claim.span):
                return [
                    row for row in rows if passages.start[row] < place[1] and place[0] < passages.end[row]
                ]
        return list(rows)
