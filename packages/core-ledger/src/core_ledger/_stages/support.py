"""The verdict: whether the store seems to have the answer."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from core_ledger._base.capsule import Support
from core_ledger._index.ids import Ids, among, union
from core_ledger._ranking.match import HELD, Match
from core_ledger._ranking.portable import dot, exp, log
from core_ledger._ranking.ranker import fitted_verdict
from core_ledger._recall import speakers
from core_ledger._recall.question import Question
from core_ledger._recall.state import Candidate, Product, RecallState
from core_ledger._text import english
from core_ledger._text.related import stand_ins
from core_ledger._text.traits import FIRST_PERSON, Trait

_PASSAGES_READ = 5
_MATCHES_COMPARED = 20
_CHARACTERS_PER_TOKEN, _LINE, _LARGEST_BUDGET = 4, 24, 2**40
_FEW_SUCCESSORS = 5


@dataclass(frozen=True, slots=True)
class JudgeSupport:
    """Sets `capsule.support`. Where it is "none", the capsule is empty."""

    weights: Mapping[str, float] | None = None
    """Of `evidence_of_support`; by default the fitted ones."""
    name: str = "support"
    needs = frozenset({Product.CANDIDATES})
    uses = frozenset({Product.SELECTION})
    gives = frozenset({Product.SUPPORT, Product.CUT_OFF})

    def cuts_off(self, state: RecallState) -> bool:
        return state.claims.is_the_record and state.claims.names_a_stranger

    def __call__(self, state: RecallState) -> None:
        state.support = self._verdict(state)

    def _verdict(self, state: RecallState) -> Support:
        claims = state.claims
        # Only claims that are the whole record can show that something is not known.
        if not state.candidates or (
            claims.is_the_record and (claims.names_a_stranger or _lacks_the_attribute(state))
        ):
            return "none"
        if state.paths and state.claims.answers(state.paths):
            stated = {fact.event for fact in state.claims.shown}
            if any(candidate.event_id in stated for candidate in state.candidates):
                return "supported"
        weights, evidence = (
            self.weights or fitted_verdict(state.embedded is not None),
            evidence_of_support(state),
        )
        odds = math.fsum(weights.get(name, 0) * value for name, value in evidence.items())
        return "supported" if evidence and round(odds, 6) > 0 else "partial"


def evidence_of_support(state: RecallState) -> dict[str, float]:
    """What the best statements show, each from 0 to 1; nothing if there is none."""
    view, match, ranked = state.view, state.match("terms"), state.ranked()
    rows = _answering(state, np.array([candidate.row for candidate in ranked[: 2 * _PASSAGES_READ]]))
    if match is None or not len(rows):
        return {}
    weights = match.weights / match.weights.sum()
    own, before = (np.minimum(match.impacts_of(each) / HELD, 1) for each in (rows, view.previous(rows)))
    anywhere = np.minimum(match.impacts.max(axis=1, initial=0) / HELD, 1)
    words, coverage = state.match("words"), dot(weights, own)
    return {
        "constant": 1.0,
        "coverage": float(coverage.max()),
        "first_coverage": float(coverage[0]),
        "coverage_with_previous": float(dot(weights, np.maximum(own, before)).max()),
        "coverage_together": float(dot(weights, own.max(axis=1))),
        "coverage_anywhere": float(dot(weights, anywhere)),
        "weakest_term": float(anywhere.min()),
        "terms": min(1.0, float(log(len(weights))) / 3),
        "terms_held": min(1.0, float(log(1 + (own == 1).sum(axis=0).max())) / 3),
        "nearness": state.nearness,
        "words": float(words.coverage(rows).max()) if words else 0.0,
        **_of_another(state, match),
        **_of_the_ranking(state, ranked, int(rows[0])),
        **_of_the_question(state.question),
    }


def _answering(state: RecallState, rows: Ids) -> Ids:
    """A question is no answer, and neither is "I have no record of that".

    Nor does an assistant know anything of the asker but what it was told.
    """
    view, words = state.view, state.question.words
    rows = rows[view.passages.traits[rows] & Trait.ONLY_ASKS == 0]
    if not FIRST_PERSON.isdisjoint(words) and words.isdisjoint(english.SECOND_PERSON | english.ASSISTANTS):
        rows = rows[~speakers.assistants(view).spoke(view, rows)]
    rows = rows[:_PASSAGES_READ]
    replies = np.flatnonzero(view.passages.traits[view.previous(rows)] & Trait.ASKS)
    denials = [re.search(english.NOT_KNOWING, text) is not None for text in view.texts(rows[replies])]
    return np.delete(rows, replies[np.array(denials, bool)])


def _of_the_ranking(state: RecallState, ranked: list[Candidate], best: int) -> dict[str, float]:
    """How clearly a few passages lead, and how much that is likely to matter finds no room."""
    passages, rows = state.view.passages, np.array([candidate.row for candidate in ranked])
    odds = exp(np.array([candidate.score for candidate in ranked]) - ranked[0].score)
    shares = odds.cumsum() / odds.sum()
    room = _CHARACTERS_PER_TOKEN * min(state.request.budget, _LARGEST_BUDGET)
    fitting = max(1, int((passages.end[rows] - passages.start[rows] + _LINE).cumsum().searchsorted(room)))
    unseen = ~among(state.successors, union(rows[:fitting]))
    doubt = float(unseen.sum() / (unseen.sum() + _FEW_SUCCESSORS))
    traits = int(passages.traits[best])
    return {
        "first_share": float(shares[0]),
        "leading_share": float(shares[:_PASSAGES_READ][-1]),
        "without_room": min(1.0, -float(log(1.001 - shares[fitting - 1])) / 7),
        "cut": min(1.0, (ranked[0].score - ranked[min(fitting, len(ranked)) - 1].score) / 10)
        if fitting < len(ranked)
        else 1.0,
        "spread": float(-(odds / odds.sum() * log(odds / odds.sum() + 1e-9)).sum()) / 4,
        "sessions": float(log(len(set(passages.session[rows[odds > 0.1]].tolist())))) / 3,
        "rivals": float(log(1 + (state.match("terms").scores > 0.7).sum())) / 4,
        "rivals5": float(log(1 + (state.match("terms").scores > 0.45).sum())) / 5,
        "fitting": float(log(fitting)) / 4,
        "ninety": float(
            log(
                1
                + (passages.end[rows] - passages.start[rows] + _LINE)[shares - odds / odds.sum() < 0.8].sum()
                / 100
            )
        )
        / 4,
        "fusion": ranked[0].parts.get("fusion", 0) / 3,
        "lexical": ranked[0].parts.get("lexical", 0) / 3.3,
        "neighbours": ranked[0].parts.get("neighbours", 0) / 3,
        "names": ranked[0].parts.get("names", 0) / 2,
        "successors_shown": float(log(1 + len(state.successors))) / 4,
        "score": min(1.0, ranked[0].score / 15),
        "successors_unseen": doubt,
        "may_have_changed": doubt * (state.question.time.intent == "current"),
        "of_oneself": float(bool(traits & Trait.OF_ONESELF)),
        "ends_asking": float(bool(traits & Trait.ENDS_ASKING)),
        "of_a_long_turn": float(passages.position[best] > 0 or passages.end[best] > 400),
        "size": min(1.0, float(log(state.view.size)) / 9),
    }


def _of_the_question(question: Question) -> dict[str, float]:
    def asks(forms: str) -> float:
        return float(re.search(rf"(?i)\b(?:{forms})\b", question.text) is not None)

    return {
        "asks_several": asks(english.ASKS_SEVERAL),
        "asks_when": asks(english.ASKS_WHEN),
        "asks_name": asks(english.ASKS_NAME),
        "asks_event": asks(english.ASKS_EVENT),
        "current": float(question.time.intent == "current"),
        "dated": float(question.period is not None),
        "names_speaker": float(bool(question.speakers)),
        "of_the_asker": float(not FIRST_PERSON.isdisjoint(question.words)),
    }


def _of_another(state: RecallState, match: Match) -> dict[str, float]:
    """How much better what is asked of one participant fits what another says of themselves."""
    named = [speaker.who.ids for speaker in state.question.speakers if speaker.participant]
    passages, rows = state.view.passages, match.best(_MATCHES_COMPARED)
    if not named or not len(rows):
        return {"of_another": 0.0, "first_of_another": 0.0}
    theirs, traits = among(passages.speaker[rows], union(*named)), passages.traits[rows]
    # Whoever asks about a thing, or does not say "I", is likely speaking of the other's.
    telling = np.where(traits & Trait.FIRST_PERSON, 1, 0.6) * np.where(traits & Trait.ENDS_ASKING, 0.8, 1)
    odds = np.square(np.square(telling * match.score(rows)))
    return {
        "of_another": float(odds[~theirs].sum() / odds.sum()),
        "first_of_another": float(not theirs[odds.argmax()]),
    }


def _lacks_the_attribute(state: RecallState) -> bool:
    """The question names it plainly, as in "Ana's blood type", and nothing by or about Ana comes near it."""
    words = state.claims.words
    if len(words) < 2 or not all(word.possessed and word.phrase == words[0].phrase for word in words):
        return False
    if not state.paths or any(path.steps for path in state.paths):
        return False
    passages = state.view.passages
    asked = passages.term_ids([term for word in words for term in stand_ins(word.term)])
    rows = np.array([candidate.row for candidate in state.candidates])
    return not among(passages.term_ids_of(rows)[0], union(asked)).any()
