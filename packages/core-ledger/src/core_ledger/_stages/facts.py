"""The facts that a request bears on, though it share no word with the text that states them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from math import inf

from core_ledger._base.claim import LASTING
from core_ledger._claims.index import TERM, TOPIC
from core_ledger._claims.knowledge import Knowledge
from core_ledger._ranking.portable import log
from core_ledger._recall.claims import TEXT_CEILING
from core_ledger._recall.question import Question
from core_ledger._recall.state import Product, RecallState
from core_ledger._text.related import stand_ins

_ROLE_WORTH, _RELATED_WORTH = {TERM: 1.0, TOPIC: 0.8}, 0.8
_WEAKEST, _STRONGEST = 0.2, 2.0
_START_BEHIND, _PER_MATCH, _PER_IMPORTANCE = 3.0, 3.0, 1.0
_ESSENTIALS_BEHIND, _STEP = 4.5, 0.02
_MOST_FACTS, _MOST_ESSENTIALS, _MOST_TERMS = 24, 24, 64


@dataclass(frozen=True, slots=True)
class Facts:
    """Raises the passages whose claims have the question's words, or words like them, as terms or topics.

    No list of topics is complete, so the essential facts also take the place of the weakest text.
    """

    name: str = "facts"
    needs = frozenset({Product.CANDIDATES})

    def __call__(self, state: RecallState) -> None:
        claims, knowledge = state.claims, state.claims.knowledge
        if not knowledge.predicates or (claims.is_the_record and not knowledge.has_added):
            return
        of_text = {c.row: c.score for c in state.candidates if c.score < TEXT_CEILING}
        best = max(of_text.values(), default=0.0)
        matches = [each for each in _matches(knowledge, _terms(state.question)) if each[0] >= _WEAKEST]
        eligible = claims.eligible_events([event_id for _, event_id, _ in matches])
        matches = [each for each in matches if each[1] in eligible][:_MOST_FACTS]
        for place, (match, event_id, predicate) in enumerate(matches, 1):
            # Where many facts match, all but the first few must leave room for the text.
            start = best - _START_BEHIND - float(log(place))
            for fact in (fact for fact in knowledge.stated_in(event_id) if fact.predicate == predicate):
                gain = _PER_MATCH * min(match, _STRONGEST) + _PER_IMPORTANCE * (fact.importance - LASTING)
                for row in claims.rows_stating(fact):
                    score = max(start + gain, of_text.get(row, -inf) + match)
                    state.admit(row, min(score, TEXT_CEILING - 1), self.name)
        # A search, and a question about a named speaker, ask for something and need nothing else.
        is_a_request = not (state.request.hits or state.question.speakers)
        if state.candidates and is_a_request and _singles_out(knowledge):
            for place, fact in enumerate(claims.leading_facts(_MOST_ESSENTIALS, only_essential=True)):
                for row in claims.rows_stating(fact):
                    state.admit(row, best - _ESSENTIALS_BEHIND - _STEP * place, "essential")


def _singles_out(knowledge: Knowledge) -> bool:
    """A model that calls nearly all of many claims essential has told nothing of any."""
    most = max(_MOST_ESSENTIALS, 3 * knowledge.count // 4)
    return 0 < len(knowledge.events_with_essentials(most + 1)) <= most


def _terms(question: Question) -> list[str]:
    """Without the names of main speakers, who are the subject of most facts."""
    names = {place for speaker in question.speakers if speaker.participant for place in speaker.positions}
    tokens = (token for place, token in enumerate(question.tokens) if place not in names)
    return list(dict.fromkeys(term for token in tokens for term in token.terms))[:_MOST_TERMS]


def _matches(knowledge: Knowledge, terms: Iterable[str]) -> list[tuple[float, int, str]]:
    """Scores with their events and predicates, best first. A term that no other claim has scores 1."""
    total = knowledge.count
    meant = {term: stand_ins(term) for term in terms}
    holders = knowledge.holders({other for others in meant.values() for other in others})
    rarity = {term: float(log(1 + total / len(found)) / log(1 + total)) for term, found in holders.items()}
    scores: defaultdict[tuple[int, str], float] = defaultdict(float)
    for term, others in meant.items():
        best: dict[tuple[int, str], float] = {}
        for other in others.keys() & holders.keys():
            worth = rarity[other] * (1.0 if other == term else _RELATED_WORTH * others[other])
            for place, role in holders[other].items():
                best[place] = max(best.get(place, 0.0), worth * _ROLE_WORTH[role])
        for place, worth in best.items():
            scores[place] += worth
    return sorted(((round(score, 6), *place) for place, score in scores.items()), reverse=True)
