"""Following the best matches to what the same person said later, in other words."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from core_ledger._index.ids import Ids, Scores, union
from core_ledger._ranking import gists
from core_ledger._ranking.gists import Space
from core_ledger._ranking.match import best_places, places_in
from core_ledger._ranking.portable import dot, exp
from core_ledger._ranking.shortlist import Shortlist
from core_ledger._recall import speakers
from core_ledger._recall.state import Product, RecallState
from core_ledger._text.traits import Trait

_MATCHES, _SEEDS, _PEOPLE, _MOST_SUCCESSORS, _RESERVED = 40, 4, 3, 80, 60
_SHARPNESS, _OWN_SEED = 3.0, 0.3
_NEAR_WEIGHT, _FOLLOWING_WEIGHT, _LATER_WEIGHT = 3.0, 4.0, 1.5
# From these cosines on, a statement may enter the capsule: any, or one about the person asked about.
_NEAR, _NEAR_AND_OWN, _FOLLOWS_AND_OWN = 0.3, 0.12, 0.2
_FULL_COVERAGE, _LEADING_SHARE = 0.9, 0.2
# Features go to the network at about the same size as the others.
_COSINE_SCALE = 3


@dataclass(frozen=True, slots=True)
class Successors:
    """News of a change seldom has the words of the question, or those of the fact that it ends.

    So a person's statements are compared by their gists: with the question, and with its best matches, which
    are called seeds. What they later said of themselves may enter the capsule however unlike it is.
    """

    name: str = "successors"
    uses = frozenset({Product.MATCHES, Product.EMBEDDED})
    gives = frozenset({Product.SCORES})

    def __call__(self, state: RecallState) -> None:
        view, question = state.view, state.question
        # Gists alone are too rough to show that anything bears on the question.
        by_terms = state.match("terms")
        if not (by_terms and len(by_terms.ids)) and not any(map(len, state.matched)):
            return
        matches, strengths = _best_matches(state)
        people = [label for speaker in question.speakers for label in speaker.who.labels][:_PEOPLE]
        people = people or speakers.labels_of(view, matches[:_PEOPLE]) or speakers.people(view)[:_PEOPLE]
        kinds = (True, False) if question.is_personal else (True,)
        if not len(ids := union(matches, *(speakers.statements(view, people, own) for own in kinds))):
            return
        spaces, nearness = _spaces(state, ids)
        is_own = view.passages.traits[ids] & Trait.OF_ONESELF != 0
        near = sum(nearness.values(), np.zeros(len(ids))) / len(spaces)
        met = np.zeros(len(ids))
        met[ids.searchsorted(matches)] = strengths
        strength = met + near + _OWN_SEED * is_own
        seeds = best_places(strength, _SEEDS)
        trust = exp(_SHARPNESS * (strength[seeds] - strength[seeds[0]]))
        shares, follows = trust / trust.sum(), speakers.said_later(view, ids, seeds)
        features, following = dict[str, Scores](), np.zeros(len(ids))
        for kind, space in spaces.items():
            likeness = space.likeness(seeds)
            links = np.maximum(likeness, 0) * follows
            following += (strongest := (links * trust[:, None]).max(axis=0)) / len(spaces)
            cosines = {
                "near": nearness[kind],
                "usual": space.usual,
                "follows": strongest,
                "follows_all": dot(shares, links),
                "like": dot(shares, likeness),
            }
            features |= {f"{kind}.{name}": _COSINE_SCALE * values for name, values in cosines.items()}
        later = dot(shares * is_own[seeds], follows) * is_own
        by_question, by_seeds = (
            _NEAR_WEIGHT * np.maximum(near, 0),
            _FOLLOWING_WEIGHT * following + _LATER_WEIGHT * later,
        )
        # Unless a person is asked about, it takes a leading seed to show that one is meant.
        may_end_it = later > (0 if question.is_personal else _LEADING_SHARE)
        best = best_places((by_question + by_seeds) * may_end_it, _MOST_SUCCESSORS)
        best, place = best[may_end_it[best]], np.zeros(len(ids))
        place[best] = 4 / (4 + np.arange(len(best)))
        features |= {"later": later, "place": place, "compared": np.ones(len(ids))}
        if question.is_personal and not _is_met(state, matches[:_SEEDS]):
            state.matched.append(ids[np.maximum(near, following) >= np.where(is_own, _NEAR_AND_OWN, _NEAR)])
        if not question.is_of_the_past:
            state.matched += ids[best], ids[following >= np.where(is_own, _FOLLOWS_AND_OWN, _NEAR)]
        state.reserved = union(ids[best_places(by_question + by_seeds + is_own / 2, _RESERVED)])
        # What matches well has its score already.
        score = np.append((by_question + by_seeds * (not question.is_of_the_past)) * (1 - 0.9 * met), 0)
        state.scorers[self.name] = lambda wanted: score[places_in(ids, wanted)]
        asked = {
            "personal": question.is_personal,
            "current": question.time.intent == "current",
            "past": question.is_of_the_past,
        }
        state.features.append(partial(_features, ids, features, [name for name in asked if asked[name]]))


def _best_matches(state: RecallState) -> tuple[Ids, Scores]:
    """Best first, and none of an assistant's."""
    view, ids = state.view, union(*(match.ids for match in state.matches))
    ids = ids[~speakers.assistants(view).spoke(view, ids)]
    scores = sum((match.score(ids) / len(state.matches) for match in state.matches), np.zeros(len(ids)))
    best = best_places(scores, _MATCHES)
    best = best[scores[best] > 0]
    return ids[best], scores[best]


def _spaces(state: RecallState, ids: Ids) -> tuple[dict[str, Space], dict[str, Scores]]:
    """The passages by their words and by the model's vectors, and how near the question they lie in each."""
    spaces = {"words": Space(gists.of_passages(state.view, ids))}
    asked = {"words": gists.of_terms([term for token in state.question.tokens for term in token.terms])}
    if state.embedded:
        query, index = state.embedded
        spaces["vector"] = Space(gists.of_unit_vectors(index.vectors(state.view.vector_keys(ids))))
        asked["vector"] = gists.of_unit_vectors(query.vector[None])
    return spaces, {kind: space.nearness(asked[kind])[0] for kind, space in spaces.items()}


def _is_met(state: RecallState, ids: Ids) -> bool:
    """Whether one of the passages has all of the question's words."""
    match = state.match("terms")
    return match is not None and bool(match.coverage(ids).max(initial=0) >= _FULL_COVERAGE)


def _features(ids: Ids, found: dict[str, Scores], asked: list[str], best: Shortlist) -> dict[str, Scores]:
    table = np.zeros((len(found), len(ids) + 1))
    table[:, :-1] = list(found.values())
    features = dict(zip(found, table[:, places_in(ids, best.ids)], strict=True))
    features |= dict.fromkeys(asked, np.ones(len(best.ids)))
    return {f"successors.{name}": values for name, values in features.items()}
