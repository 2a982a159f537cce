"""How well a word of a question names a predicate, from 0 to 1.

A predicate is known by its own name, and by the words with which the namespace's events state it. A word
counts for either by itself or, for less, through the words nearest to it in meaning.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache

from core_ledger._claims.knowledge import Knowledge
from core_ledger._text.related import stand_ins
from core_ledger._text.words import terms

_USUAL_WORDING = 0.8
# A term that stands in this share of a predicate's statements is part of its usual wording.
_USUAL_SHARE = 0.05
_RELATED_READ = 16


@lru_cache(maxsize=4096)
def _name_terms(predicate: str) -> frozenset[str]:
    return frozenset(terms(predicate) or predicate.split())


def affinities(knowledge: Knowledge, asked: Iterable[str]) -> dict[str, dict[str, float]]:
    """By term, the predicates that it bears on."""
    meant = {term: stand_ins(term) for term in asked}
    by_name: defaultdict[str, list[str]] = defaultdict(list)
    for predicate in knowledge.predicates:
        for term in _name_terms(predicate):
            by_name[term].append(predicate)
    wording = _wording(knowledge, meant)
    unused = [term for term in meant if term not in wording and term not in by_name]
    wording |= _wording(knowledge, {other for term in unused for other in list(meant[term])[:_RELATED_READ]})
    found: dict[str, dict[str, float]] = {}
    for term, others in meant.items():
        own = found[term] = {}
        for other in others.keys() & by_name.keys():
            for predicate in by_name[other]:
                own[predicate] = max(own.get(predicate, 0), others[other])
        for other in others.keys() & wording.keys() if term in unused else {term} & wording.keys():
            for predicate, usual in wording[other].items():
                own[predicate] = max(own.get(predicate, 0), _USUAL_WORDING * others[other] * usual)
    return found


def _wording(knowledge: Knowledge, wanted: Iterable[str]) -> dict[str, Mapping[str, float]]:
    shares: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for term, predicate, count in knowledge.cues(sorted(wanted)) if wanted else ():
        shares[term][predicate] = count / knowledge.predicates[predicate].claims
    found: dict[str, Mapping[str, float]] = {}
    for term, by_predicate in shares.items():
        # A term used with every predicate, such as "yesterday", tells none of them apart.
        total, top = sum(sorted(by_predicate.values())), max(by_predicate.values())
        found[term] = {
            predicate: min(share / top, 2 * share / total) * min(1.0, share / _USUAL_SHARE)
            for predicate, share in by_predicate.items()
        }
    return found
