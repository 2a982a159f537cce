"""What the claim stages of one recall work out and share."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice, takewhile

from core_ledger._claims.index import statement
from core_ledger._claims.keys import value_key
from core_ledger._claims.knowledge import Knowledge
from core_ledger._claims.timeline import Fact
from core_ledger._index.layout import Rows
from core_ledger._reasoning.affinity import RELATED_WORD, TELLING, Affinities
from core_ledger._reasoning.mentions import SELF_NAMES, Mention, find_mentions
from core_ledger._reasoning.paths import Path, Walker
from core_ledger._reasoning.question import read_asking
from core_ledger._reasoning.timing import Timing
from core_ledger._reasoning.tokens import Token, is_common, is_question, subject_runs, tokenize
from core_ledger._text.calendar import DAWN_OF_TIME, END_OF_TIME, Period
from core_ledger._text.words import terms
from core_ledger._when import Reading
from core_ledger.pipeline._state import RecallState

_ENDINGS = frozenset(terms("leave quit stop end resign sell drop lose finish retire depart"))
_MAX_MENTIONS = 8
_CLAIMS_AS_MAIN_RECORD = 0.25
_SAMPLED_PASSAGES = 64
_MAX_SPELLS = 8
_CLOSE_SECOND = 0.75
_CLOSE_AND_AS_LONG = 0.6


def _comes_close(path: Path, best: Path) -> bool:
    share = _CLOSE_AND_AS_LONG if len(path.steps) == len(best.steps) else _CLOSE_SECOND
    return path.score >= share * best.score


class Inquiry:
    """The question as the claims see it. Each part is worked out when a stage first needs it."""

    def __init__(self, state: RecallState) -> None:
        self._request, self._view = state.request, state.view
        self.reading: Reading = state.notes.get("time") or Reading()
        self.knowledge = Knowledge(
            state.view.db,
            state.view.namespace,
            state.request.known_at,
            now=state.request.now,
            as_of=state.request.as_of,
        )
        self._rows: dict[int, range] = {}
        self.paths: list[Path] | None = None
        """Every path found; None until the entity stage has looked."""
        self._best: tuple[list[Path], list[Path]] = [], []
        self.nominated: list[Rows] = []
        self.shown: dict[Fact, bool] = {}
        """The claims put forward, each with whether it answers the question or is background."""

    @classmethod
    def of(cls, state: RecallState) -> "Inquiry":
        inquiry: Inquiry = state.notes.get("inquiry") or state.notes.setdefault("inquiry", cls(state))
        return inquiry

    @cached_property
    def tokens(self) -> list[Token]:
        return tokenize(self._request.query, self.reading)

    @cached_property
    def is_question(self) -> bool:
        return is_question(self._request.query, self.tokens)

    @cached_property
    def subject_runs(self) -> list[range]:
        return list(subject_runs(self.tokens))

    @cached_property
    def subject_places(self) -> set[int]:
        """The positions of the names that stand where a sentence's subject does."""
        return {position for run in self.subject_runs for position in run}

    @cached_property
    def density(self) -> float:
        """Claims for each event: how far the claims can be taken for all that is known."""
        return sum(p.claims for p in self.knowledge.predicates.values()) / self._view.namespace.events

    @cached_property
    def is_own_chat(self) -> bool:
        """Whether claims speak of the asker, in a namespace that also holds what no claim records."""
        if not self.knowledge.has_subject(SELF_NAMES):
            return False
        return self.density < 1 or self.any_without_claims(range(len(self._view.layout)))

    def any_without_claims(self, rows: Sequence[int]) -> bool:
        """Whether any of the latest of these passages is from an event that carries no claim."""
        event_ids = [self._view.event_id(row) for row in rows[-_SAMPLED_PASSAGES:]]
        self._view.load(event_ids)
        return not all(self._view.event(event_id).claims for event_id in event_ids)

    @property
    def is_main_record(self) -> bool:
        return self.density >= _CLAIMS_AS_MAIN_RECORD

    @cached_property
    def mentions(self) -> list[Mention]:
        return find_mentions(self.knowledge, self.tokens)[:_MAX_MENTIONS] if self.knowledge.predicates else []

    @cached_property
    def _clause(self) -> set[int]:
        """The positions of the tokens that describe the anchoring event."""
        start, end = self.reading.anchor.span if self.reading.anchor else (0, 0)
        inside = [position for position, token in enumerate(self.tokens) if start <= token.start < end]
        # With no comma, as in "Before Porto where did Ana live", the clause ends where the question starts.
        asks = (p for p in inside[1:] if self.tokens[p].word in ("where", "what", "who", "which", "did"))
        return set(range(inside[0], next(asks, inside[-1] + 1))) if inside else set()

    @cached_property
    def links(self) -> dict[Mention, list[Fact]]:
        """For each name that is the value of another name in the question, the claims that say so."""
        knowledge, found = self.knowledge, dict[Mention, list[Fact]]()
        for owner in self.mentions:
            for other in self.mentions:
                if owner.is_subject and other.name != owner.name:
                    for predicate in knowledge.predicates_between(owner.name, other.name):
                        facts = knowledge.timeline(owner.name, predicate).facts
                        if linking := [
                            fact for fact in facts if knowledge.canonical(fact.name) == other.name
                        ]:
                            found.setdefault(other, []).extend(linking)
        return found

    @cached_property
    def starts(self) -> list[Mention]:
        """The names that the question is about."""
        free = [mention for mention in self.mentions if mention not in self.links] or self.mentions
        outside = [mention for mention in self.mentions if mention.first not in self._clause]
        main = [mention for mention in free if mention in outside] or outside or free
        return [mention for mention in main if mention.is_subject] or main

    @cached_property
    def anchors(self) -> list[Fact]:
        """The claims that the anchoring clause refers to: by their value, or else by their predicate."""
        by_value = [
            fact for name, facts in self.links.items() if name.first in self._clause for fact in facts
        ]
        if by_value or not self._clause:
            return by_value
        # In "who was at Acme at the same time as Ana", the clause holds only the subject.
        inside = {mention.name for mention in self.mentions if mention.first in self._clause}
        if by_subject := [f for facts in self.links.values() for f in facts if f.subject in inside]:
            return by_subject
        words = [
            self.tokens[position].term for position in sorted(self._clause) if self.tokens[position].term
        ]
        about = [m for m in self.mentions if m.is_subject and m.first in self._clause] or self.starts
        affinities = Affinities(self.knowledge, words, [mention.name for mention in about])
        options = [
            (sum(affinities.of(word, predicate) for word in words), predicate, mention.name)
            for mention in about
            for predicate in self.knowledge.predicates_of(mention.name)
        ]
        fit, predicate, name = max(options, default=(0.0, "", ""))
        if fit < TELLING or any(not m.is_subject and m.first in self._clause for m in self.mentions):
            return []
        present = Timing("open", self._request.now, self._request.as_of)
        return present.select(self.knowledge.timeline(name, predicate)).answers

    @property
    def anchors_alone(self) -> bool:
        """Whether the linked names only say when, as Porto does in "who was her boss before Porto"."""
        return all(name.first in self._clause for name in self.links)

    def has_own_first_name(self, name: list[str]) -> bool:
        """Whether no other subject's name starts with the same word."""
        sharing = takewhile(lambda other: other.split()[0] == name[0], self.knowledge.names_from(name[0]))
        return all(other.split() == name for other in islice(sharing, 2))

    @cached_property
    def timing(self) -> Timing:
        reading, request = self.reading, self._request
        timing = Timing(reading.intent, request.now, request.as_of)
        if reading.window and reading.intent != "current":
            return replace(timing, windows=(reading.window,), nearest_end=reading.bound == "before")
        if reading.anchor and self.anchors:
            windows = tuple(dict.fromkeys(self._anchored_windows(reading.anchor.relation)))
            return replace(timing, windows=windows, nearest_end=reading.anchor.relation == "before")
        return timing

    def _anchored_windows(self, relation: str) -> Iterator[Period]:
        of_ending = any(self.tokens[position].term in _ENDINGS for position in self._clause)
        for start, end in self._spells():
            turning = end if of_ending and end != END_OF_TIME else start
            if relation == "during":
                yield Period(turning - 1, turning + 1) if of_ending else Period(start, end)
            else:
                yield Period(DAWN_OF_TIME, turning) if relation == "before" else Period(turning, END_OF_TIME)

    def _spells(self) -> list[Period]:
        """When the anchoring claims held. A value that was stated again did not begin again."""
        timelines = ((fact, self.knowledge.timeline(fact.subject, fact.predicate)) for fact in self.anchors)
        spells: list[Period] = []
        for period in sorted(line.periods[fact] for fact, line in timelines if fact in line.periods):
            if spells and period.start < spells[-1].end:
                spells[-1] = Period(spells[-1].start, max(spells[-1].end, period.end))
            else:
                spells.append(period)
        return spells[-_MAX_SPELLS:]

    @cached_property
    def walker(self) -> Walker:
        # A value that no named subject has, such as "engineer", may just be a word of the question.
        names = [m for m in self.mentions if m.is_subject or m in self.starts or self._is_plainly_a_value(m)]
        named = {position for mention in names for position in range(mention.first, mention.last + 1)}
        about = [start.name for start in self.starts]
        # A clause that refers to no claim, as in "where did Ana go after the wedding", is asked about.
        clause = self._clause if self.anchors else set()
        walker = Walker(self.knowledge, read_asking(self.tokens, named | clause), self.timing, about)
        if clause and not any(map(walker.is_known, walker.asking.words)):
            # "And before Porto?" asks about the anchor's own predicate.
            asking = read_asking(self.tokens, named).including({fact.predicate for fact in self.anchors})
            walker = Walker(self.knowledge, asking, self.timing, about)
        return walker

    def _is_plainly_a_value(self, mention: Mention) -> bool:
        token = self.tokens[mention.first]
        is_plain_word = mention.first == mention.last and not token.capital and is_common(token.term)
        return mention in self.links and not is_plain_word

    def best_paths(self) -> list[Path]:
        """For each name, its best path and any that comes close, best first."""
        if self._best[0] != (self.paths or []):
            self._best = list(self.paths or ()), self._choose_paths()
        return self._best[1]

    def _choose_paths(self) -> list[Path]:
        chosen: list[Path] = []
        for start in self.starts:
            own = sorted(
                (path for path in self.paths or () if path.start == start), key=lambda path: -path.score
            )
            kept = [path for path in own if _comes_close(path, own[0])]
            for path in own:
                # A weaker path is still worth showing if it alone accounts for some word.
                fits = enumerate(path.fit)
                if any(fit >= RELATED_WORD and all(k.fit[i] < TELLING for k in kept) for i, fit in fits):
                    kept.append(path)
            chosen += kept
        return sorted(chosen, key=lambda path: -path.score)

    def rows_stating(self, fact: Fact) -> list[int]:
        """The passages of its event that state a claim; all of them if that cannot be told."""
        view = self._view
        if fact.event not in self._rows:
            self._rows[fact.event] = view.rows_of_event(fact.event)
        rows = self._rows[fact.event]
        if len(rows) > 1:
            claim = self.knowledge.claim(fact)
            if place := statement(view.event(fact.event).text, claim.value, claim.span):
                return [r for r in rows if view.layout.start[r] < place[1] and place[0] < view.layout.end[r]]
        return list(rows)

    def speaks_of(self, row: int, fact: Fact) -> bool:
        """Whether a passage states a claim, or repeats its value elsewhere in the same event."""
        return row in self.rows_stating(fact) or fact.value in value_key(self._view.text(row))
