"""Following the best matches to what the same person said later, in other words."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from core_ledger._base.times import SECOND
from core_ledger._index.ids import NO_IDS, Ids, Mask, Scores, among, union
from core_ledger._index.view import View
from core_ledger._ranking import gists
from core_ledger._ranking.gists import Gists
from core_ledger._ranking.match import best_places, places_in
from core_ledger._ranking.portable import dot, exp
from core_ledger._ranking.shortlist import REACH, Shortlist
from core_ledger._recall import speakers
from core_ledger._recall.state import Product, RecallState
from core_ledger._text.traits import FIRST_PERSON, Trait

_MATCHES, _SEEDS, _PEOPLE = 40, 4, 3
_SHARPNESS = 3.0
_NEAR_WEIGHT, _FOLLOWING_WEIGHT, _OF_ONESELF_WEIGHT = 3.0, 4.0, 1.5
_NEAR_ENOUGH, _LIKE_ENOUGH = 0.3, 0.3
_MOST_FOLLOWERS = 60
_UNRELATED_PASSAGES = 8
_A_SITTING = 3 * 3600 * SECOND


@dataclass(frozen=True, slots=True)
class Successors:
    """News of a change seldom has the words of the question, or those of the fact that it ends.

    So a person's statements are compared by their gists: with the question, and with its best matches.
    """

    name: str = "successors"
    needs = frozenset({Product.MATCHES})
    uses = frozenset({Product.EMBEDDED})
    gives = frozenset({Product.SCORES})

    def __call__(self, state: RecallState) -> None:
        view, question = state.view, state.question
        matches, strengths = _best_matches(state)
        people = [label for speaker in question.speakers for label in speaker.who.labels][:_PEOPLE]
        people = people or speakers.labels_of(view, matches[:_PEOPLE]) or speakers.people(view)[:_PEOPLE]
        ids = union(matches, speakers.statements(view, people))
        if not len(ids) or not state.matches:
            return
        asked = [term for token in question.tokens for term in token.terms]
        spaces = {"words": _Space(gists.of_passages(view, ids), gists.of_terms(asked))}
        if state.embedded:
            query, index = state.embedded
            vectors = index.vectors(view.vector_keys(ids))
            spaces["vector"] = _Space(*map(gists.of_unit_vectors, (vectors, query.vector[None])))
        is_own = view.passages.traits[ids] & Trait.OF_ONESELF != 0
        near = sum(space.near for space in spaces.values()) / len(spaces)
        strength = near + 0.3 * is_own
        strength[ids.searchsorted(matches)] += strengths
        seeds = best_places(strength, _SEEDS)
        trust = exp(_SHARPNESS * (strength[seeds] - strength[seeds[0]]))
        follows = _follows(view, ids, seeds)
        found, following = {}, np.zeros(len(ids))
        for kind, space in spaces.items():
            likeness = space.likeness(seeds)
            each = np.maximum(likeness, 0) * follows
            following += (strongest := (each * trust[:, None]).max(axis=0)) / len(spaces)
            found |= {
                f"{kind}.near": 3 * space.near,
                f"{kind}.usual": 3 * space.usual,
                f"{kind}.follows": 3 * strongest,
                f"{kind}.follows_all": 3 * dot(trust / trust.sum(), each),
                f"{kind}.like": 3 * dot(trust / trust.sum(), likeness),
            }
        later = dot(trust * is_own[seeds] / trust.sum(), follows) * is_own
        is_personal = bool(question.speakers) or not FIRST_PERSON.isdisjoint(question.words)
        is_present = question.time.intent != "historical"
        score = (
            _NEAR_WEIGHT * np.maximum(near, 0) + _FOLLOWING_WEIGHT * following + _OF_ONESELF_WEIGHT * later
        )
        best = best_places(score * (later > 0), _MOST_FOLLOWERS)
        places = np.zeros(len(ids))
        places[best] = (later[best] > 0) * 4 / (4 + np.arange(len(best)))
        found |= {"later": later, "place": places, "compared": np.ones(len(ids))}
        state.matched.append(ids[(near >= _NEAR_ENOUGH) | (following >= _LIKE_ENOUGH)])
        if is_present and len(matches):
            state.successors = ids[best[later[best] > 0]]
            state.matched.append(state.successors)
        score = np.append(score, 0)
        state.scorers[self.name] = lambda wanted: score[places_in(ids, wanted)]
        context = {
            "personal": is_personal,
            "current": question.time.intent == "current",
            "past": not is_present,
        }
        state.features.append(partial(_features, ids, found, context))


class _Space:
    def __init__(self, own: Gists, asked: Gists) -> None:
        self._own = own
        self._centre = gists.centre(own, _UNRELATED_PASSAGES)
        self.usual = gists.cosines(self._centre, own)[0]
        self.near = self._beyond_usual(asked)[0]

    def _beyond_usual(self, some: Gists) -> Scores:
        some = some - self._centre
        found: Scores = gists.cosines(some, self._own) - gists.cosines(some, self._centre)
        return found

    def likeness(self, seeds: Ids) -> Scores:
        found = self._beyond_usual(self._own[seeds])
        found[np.arange(len(seeds)), seeds] = 0
        return found


def _best_matches(state: RecallState) -> tuple[Ids, Scores]:
    """Best first, and none of an assistant's."""
    view, ids = state.view, union(NO_IDS, *(match.ids for match in state.matches))
    ids = ids[~speakers.assistants(view).spoke(view, ids)]
    scores = sum((match.score(ids) for match in state.matches), np.zeros(len(ids))) / max(
        1, len(state.matches)
    )
    best = best_places(scores, _MATCHES)
    return ids[best], scores[best]


def _follows(view: View, ids: Ids, seeds: Ids) -> Mask:
    """Seed by passage: the same person said it later, and not as the same talk went on."""
    passages = view.passages
    speaker, session, times = passages.speaker[ids], passages.session[ids], passages.occurred_at[ids]
    gaps, steps = times - times[seeds, None], ids - ids[seeds, None]
    apart = (session != session[seeds, None]) | (gaps > _A_SITTING) | (steps > 2 * REACH)
    follows: Mask = (speaker == speaker[seeds, None]) & ((gaps > 0) | ((gaps == 0) & (steps > 0))) & apart
    return follows


def _features(
    ids: Ids, found: dict[str, Scores], context: dict[str, bool], best: Shortlist
) -> dict[str, Scores]:
    table = np.zeros((len(found), len(ids) + 1))
    table[:, :-1] = list(found.values())
    features = dict(zip(found, table[:, places_in(ids, best.ids)], strict=True))
    features |= {name: np.ones(len(best.ids)) for name, holds in context.items() if holds}
    return {f"successors.{name}": values for name, values in features.items()}
