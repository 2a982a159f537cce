"""Hops among speakers: from the one whom a question names to those whom their statements name."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from core_ledger._index.layout import Mask
from core_ledger._reasoning.lexicon import lexicon
from core_ledger._search.names import Name, look_up, proper_names
from core_ledger._search.profiles import Profile, overall
from core_ledger._search.statements import FIRST_PERSON, Statement, Topic
from core_ledger._text.traits import Trait
from core_ledger._text.words import stem, words
from core_ledger.pipeline._state import RecallState

_LONGEST_ROLE = 2
_LONGEST_DESCRIPTION = 4
_PASSAGES_READ = 200
_STATEMENTS_TRIED = 10
_STATEMENTS_READ = 40
_WIDTH = 3
_ENDINGS = 3
_MET = 0.5
_SURE_LINK, _WEAKEST_LINK = 1.2, 0.25
_BACKWARD_COST = 0.5
_OLDER_COST = 0.1
_OWNER = re.compile(r"\b(?!(?:that|it|there|here|who|what|he|she|let)['’])(\w+)['’]s\b", re.IGNORECASE)


class Route(NamedTuple):
    rows: tuple[int, ...]
    names: tuple[Name, ...]
    met: Mask
    """For each term of the topic, whether its last link holds it."""
    worth: float


def roles(query: str, name: Name) -> list[list[str]]:
    """The terms for each step away from a name: "Ana's LINE MANAGER's DOG", "the FIRM that Ana WORKS for"."""
    plain = words(query)
    if name.words[0] not in plain:
        return []
    start = plain.index(name.words[0])
    before, after = plain[max(0, start - _LONGEST_DESCRIPTION) : start], plain[start + len(name.words) :]
    found = []
    while after[:1] == ["s"]:
        phrase = list(takewhile(stem, after[1:]))
        after = after[1 + len(phrase) :]
        found.append(list(map(stem, phrase if after[:1] == ["s"] else phrase[:_LONGEST_ROLE])))
    described = before[len(before) - before[::-1].index("the") :] if "the" in before else []
    if described and {"does", "did", "is", "was", "do", "has"}.isdisjoint(described):
        first = found.pop(0) if found else list(filter(None, map(stem, after[:3])))
        found.insert(0, [*filter(None, map(stem, described)), *first])
    return list(filter(None, found))


class Circle:
    """In a crowd a value is shared by many, so each hop must be one that the question asks for."""

    def __init__(self, state: RecallState, topic: Topic, steps: list[list[str]]) -> None:
        self._state, self._topic, self._steps = state, topic, steps

    def chains(self, start: Name) -> list[tuple[tuple[int, ...], float]]:
        """The rows of each chain with its worth, best first."""
        found = []
        routes = [Route((), (start,), self._among([]), 0.0)]
        for taken, role in enumerate(self._steps, 1):
            longer = (onward for route in routes for onward in self._links(route, role))
            routes = sorted(longer, key=lambda route: -round(route.worth, 6))[:_WIDTH]
            # The last role may be the attribute that is asked for; any other is a link for certain.
            if taken >= len(self._steps) - 1:
                found += [chain for route in routes for chain in self._endings(route)]
        return sorted(found, key=lambda chain: -round(chain[1], 6))

    def _among(self, terms: list[str]) -> Mask:
        return np.array([self._topic.terms[position] in terms for position in self._topic.leading], bool)

    def _left(self, route: Route) -> Mask:
        """The terms that the statement at a route's end should meet."""
        taken = self._steps[: len(route.rows)]
        if later := self._steps[len(route.rows) :]:
            return ~self._among([term for role in taken for term in role]) | self._among(later[0])
        # The last role may have run on into the verb, as in "where does Ana's boss live".
        return ~(self._among([term for role in taken for term in role[:-1] or role]) | route.met)

    def _links(self, route: Route, role: list[str]) -> Iterator[Route]:
        here, asked = route.names[-1], self._among(role)
        profile = Profile.of(self._state, self._topic, here, _PASSAGES_READ)
        if profile is None:
            return
        bearing = np.maximum(profile.fit, _MET * profile.closeness)[:, asked].max(axis=1, initial=0)
        strength = (bearing + profile.particular / 2).round(6)
        is_person = role is not self._steps[-1] or any(map(_stands_for_a_person, role))
        age = 0
        # Statements come latest first, and of two that are about as apt the later is likelier to hold.
        for index in np.sort(np.argsort(-strength, kind="stable")[:_STATEMENTS_TRIED]).tolist():
            statement, is_apt = profile.statements[index], bearing[index] >= _MET / 2
            worth = strength[index] - _BACKWARD_COST * _is_backward(statement, here) - _OLDER_COST * age
            if worth < _WEAKEST_LINK or not (is_apt or is_person):
                continue
            for other in self._others(statement, route):
                if is_apt or len(other.spoken) or len(other.words) > 1:
                    age += int(is_apt)
                    met = asked & (profile.fit[index] >= _MET)
                    doubt = max(0.0, _SURE_LINK - worth) + _OLDER_COST * (not len(other.spoken))
                    yield Route((*route.rows, statement.row), (*route.names, other), met, route.worth - doubt)

    def _others(self, statement: Statement, route: Route) -> Iterator[Name]:
        for phrase in proper_names(statement.sentence):
            parts = tuple(filter(stem, words(phrase)))
            if parts and not any(set(name.words).issubset(parts) for name in route.names):
                yield look_up(self._state.view, parts)

    def _endings(self, route: Route) -> Iterator[tuple[tuple[int, ...], float]]:
        """The statements about the route's end that best meet the rest of the question."""
        end, left, layout = route.names[-1], self._left(route), self._state.view.layout
        profile = Profile.of(self._state, self._topic, end, _PASSAGES_READ) if left.any() else None
        if profile is None:
            return
        worth = (overall(profile.bearing[:, left]) + profile.particular / 2).round(6)
        # A bare reply names its value and not its subject.
        usable = (layout.traits[profile.rows] & Trait.ENDS_ASKING == 0) & ~np.isin(profile.rows, route.rows)
        if not len(end.spoken):
            usable &= layout.has(layout.previous[profile.rows], Trait.ENDS_ASKING) == 0
        best = [index for index in np.argsort(-worth, kind="stable").tolist() if usable[index]]
        best = best[: _ENDINGS if len(end.spoken) else _STATEMENTS_READ]
        for index in best if not len(end.spoken) else ():
            worth[index] -= _BACKWARD_COST * _involves_another(profile.statements[index], end)
        for index in sorted(best, key=lambda index: -worth[index])[:_ENDINGS]:
            yield (*route.rows, profile.statements[index].row), route.worth + float(worth[index])


def _stands_for_a_person(term: str) -> bool:
    return term == "person" or any(concept.is_person for concept in lexicon().concepts(term))


def _involves_another(statement: Statement, thing: Name) -> bool:
    """Whether a sentence may be about one of the many who have to do with a thing, and not about it."""
    others = (words(phrase) for phrase in proper_names(statement.sentence))
    names_another = any(len(other) > 1 and thing.words[-1] not in other for other in others)
    return names_another or bool(FIRST_PERSON.search(statement.sentence))


def _is_backward(statement: Statement, name: Name) -> bool:
    """Whether the name is what another has: "Ana's boss is Rui" does not lead from Rui to his boss."""
    if owners := {word for owner in _OWNER.findall(statement.sentence) for word in words(owner)}:
        return owners.isdisjoint(name.words)
    is_named = name.words[0] in statement.words
    return is_named and (
        statement.words[-1] == name.words[-1] or bool(FIRST_PERSON.search(statement.sentence))
    )
