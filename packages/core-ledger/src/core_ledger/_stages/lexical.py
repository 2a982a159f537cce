"""Matching the question's terms, and words of like meaning."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from core_ledger._index.ids import NO_IDS, Ids, Mask, Scores, among, union
from core_ledger._index.postings import phrase
from core_ledger._index.reader import MOST_POSTINGS
from core_ledger._index.terms import repeated
from core_ledger._index.view import View
from core_ledger._ranking import bm25, gists
from core_ledger._ranking.match import Match, best_places, places_in, scaled, summed
from core_ledger._ranking.portable import dot, exp, log, power
from core_ledger._ranking.shortlist import Shortlist
from core_ledger._recall import speakers
from core_ledger._recall.question import Question
from core_ledger._recall.state import Product, RecallState
from core_ledger._text.related import is_english, related_rows
from core_ledger._text.spelling import near_spellings, parts
from core_ledger._text.words import terms

_WEIGHT = 3.3
_MOST_TERMS, _MOST_RESPELT = 40, 3
# These bound a recall's work in a large namespace.
_MOST_POSTINGS_IN_ALL, _MOST_RELATED_POSTINGS, _MOST_MATCHES = 30_000, 3000, 2000
_MOST_COMMON_TERMS, _POSTINGS_OF_A_COMMON_TERM = 5, 1000
_BURST, _LEADING = 3, 6
# A related word counts for nothing at the first likeness, and nearly as the word itself at the second.
_UNRELATED, _SYNONYM = 0.3, 0.7


class _Postings(NamedTuple):
    """The passages that meet one part of the question in one way."""

    part: int
    ids: Ids
    term_frequency: int = 1
    worth: float = 1.0
    """Under 1 for a related word."""


@dataclass(frozen=True, slots=True)
class Lexical:
    """BM25 over passages, with each term weighed by how topical it is here."""

    word_list: bool = True
    """Whether a word also matches those of like meaning: "pet" finds "puppy"."""
    name: str = "lexical"
    gives = frozenset({Product.TERMS, Product.MATCHES, Product.SCORES})

    def __call__(self, state: RecallState) -> None:
        view = state.view
        wanted, counts = _wanted(view, state.question)
        names = _names(view, state.question, alone=not wanted)
        if not wanted and not names:
            return
        lists, counts = _postings(state, wanted, counts)
        lists += (_Postings(part, ids) for part, ids in enumerate(names.values(), len(wanted)))
        frequencies = np.array([*counts, *map(len, names.values())])
        if self.word_list:
            lists += _related(view, [spellings[0] for spellings in wanted], frequencies)
        match, exact = _scored(state, lists, frequencies)
        match.parts = [*(spellings[0] for spellings in wanted), *names]
        state.matches.append(match)
        state.scorers[self.name] = lambda ids: _WEIGHT * match.score(ids)
        known = int(np.count_nonzero(frequencies))
        state.features.append(partial(_features, state.question, match, exact, known))
        if self.word_list:
            state.features.append(partial(_by_gist, [spellings[0] for spellings in wanted]))


def _wanted(view: View, question: Question) -> tuple[list[tuple[str, ...]], list[int]]:
    """The question's rarest terms, each with its spellings, and how many passages hold its commonest."""
    naming = {position for speaker in question.speakers for position in speaker.positions}
    words = (token for position, token in enumerate(question.tokens) if position not in naming)
    wanted = list({each[0]: each for token in words for each in question.spellings(token)}.values())
    counted = iter(view.frequencies([term for spellings in wanted for term in spellings]).tolist())
    counts = [max([next(counted) for _ in spellings]) for spellings in wanted]
    for place in [place for place, count in enumerate(counts) if not count][:_MOST_RESPELT]:
        if respelt := _respelt(view, wanted[place][0]):
            wanted[place], counts[place] = (*wanted[place], respelt[0]), respelt[1]
    kept = sorted(
        sorted(range(len(wanted)), key=lambda place: (not counts[place], counts[place]))[:_MOST_TERMS]
    )
    return [wanted[place] for place in kept], [counts[place] for place in kept]


def _respelt(view: View, term: str) -> tuple[str, int] | None:
    """For a term that neither English nor the namespace knows, the likeliest that is meant, and its count."""
    others = (
        []
        if is_english(term)
        else [*sorted(near_spellings(term)), *sorted(parts(term), key=len, reverse=True)]
    )
    return next(
        (pair for pair in zip(others, view.frequencies(others).tolist(), strict=True) if pair[1]), None
    )


def _names(view: View, question: Question, alone: bool) -> dict[str, Ids]:
    """For each speaker who is named, what they said and where they are named."""
    named = {question.name_of(each): each.who for each in question.speakers if alone or not each.participant}
    return {name: union(who.latest(view), speakers.about(view, name)) for name, who in named.items()}


def _postings(
    state: RecallState, wanted: list[tuple[str, ...]], counts: list[int]
) -> tuple[list[_Postings], list[int]]:
    """The lists of the rarer terms whole, and those of common ones in part; and each part's frequency."""
    order, total, rare = sorted(range(len(wanted)), key=counts.__getitem__), 0, 0
    while rare < len(order) and counts[order[rare]] < min(MOST_POSTINGS, _MOST_POSTINGS_IN_ALL - total):
        total, rare = total + counts[order[rare]], rare + 1
    spelt = [(part, term) for part in order[:rare] for term in wanted[part]]
    found = state.view.postings([form for _, term in spelt for form in (term, repeated(term))])
    lists = [_Postings(spelt[n // 2][0], ids, 1 + n % 2) for n, ids in enumerate(found) if len(ids)]
    frequencies = list(counts)
    for part in (part for part in order[:rare] if len(wanted[part]) > 1):
        frequencies[part] = max(counts[part], len(union(*(each.ids for each in lists if each.part == part))))
    common = {part: _any_of(wanted[part]) for part in order[rare:][:_MOST_COMMON_TERMS]}
    with_all = state.view.matching(f"({') AND ('.join(common.values())})", 100) if len(common) > 2 else NO_IDS
    minor = (speaker for speaker in state.question.speakers if common and not speaker.participant)
    names = [term for each in minor for term in (*each.who.labels[:8], *terms(state.question.name_of(each)))]
    for part, query in common.items():
        companies = [
            _any_of([*(term for _, term in spelt), *names]),
            " OR ".join(q for q in common.values() if q != query),
        ]
        lists.append(_Postings(part, union(with_all, _in_company(state, query, companies))))
    return lists, frequencies


def _any_of(terms: list[str] | tuple[str, ...]) -> str:
    return " OR ".join(map(phrase, terms))


def _in_company(state: RecallState, query: str, companies: list[str]) -> Ids:
    """A common term's passages that are recent, or have the date, a rare term or another common one."""
    view, (rare, common) = state.view, companies
    found = [view.matching(query, max(_POSTINGS_OF_A_COMMON_TERM, 8 * state.request.hits))]
    if rare:
        found.append(view.matching(f"({query}) AND ({rare})"))
    if common:
        found.append(view.matching(f"({query}) AND ({common})", _POSTINGS_OF_A_COMMON_TERM))
    if len(dated := state.in_period):
        found.append(
            view.matching(query, _POSTINGS_OF_A_COMMON_TERM, range(int(dated[0]), int(dated[-1]) + 1))
        )
    return union(*found)


def _related(view: View, terms: list[str], frequencies: Ids) -> list[_Postings]:
    known, words, likeness = related_rows(terms)
    if not known:
        return []
    own, counts = frequencies[known, None], view.frequencies(words).reshape(likeness.shape)
    # A related word is only as telling as it is rare, taken together with all that are nearer.
    together = counts.cumsum(axis=1)
    telling = power(
        np.maximum(bm25.idf(own + together, view.size), 1e-6) / np.maximum(bm25.idf(own, view.size), 1e-6),
        0.7,
    )
    worth = 0.8 * telling * np.minimum((likeness - _UNRELATED) / (_SYNONYM - _UNRELATED), 1)
    most = min(_MOST_RELATED_POSTINGS, _MOST_POSTINGS_IN_ALL // len(known))
    used = np.flatnonzero((counts > 0) & (worth > 0.01) & (together <= most)).tolist()
    found = zip(
        used, view.postings([words[place] for place in used]), worth.ravel()[used].tolist(), strict=True
    )
    return [_Postings(known[place // likeness.shape[1]], ids, 1, each) for place, ids, each in found]


def _scored(state: RecallState, lists: list[_Postings], frequencies: Ids) -> tuple[Match, Match]:
    """The match by terms and related words, and that by the terms alone."""
    view, idf = state.view, bm25.idf(frequencies, state.view.size)
    posted = np.concatenate([NO_IDS, *(each.ids for each in lists)])
    described = np.array([(each.part, each.term_frequency, each.worth) for each in lists]).reshape(-1, 3)
    part, term_frequency, worth = np.repeat(described.T, [len(each.ids) for each in lists], axis=1)
    ids, part = union(posted), part.astype(np.intp)
    places = places_in(ids, posted) if len(ids) else ids
    if len(ids) > (most := max(_MOST_MATCHES, state.request.depth)):
        # Lengths are read only for the passages that do best without them.
        rough = summed(places, idf[part] * worth * np.where(term_frequency > 1, 0.4, 1), len(ids))
        rough += among(ids, state.in_period) * idf.max()
        ids = np.sort(ids[best_places(rough, most)])
        places = places_in(ids, posted)
    lengths = np.append(view.passages.length[ids], 0)[places]
    impacts = worth * bm25.impact(term_frequency, lengths, view.mean_length, bm25.PASSAGE_B)
    # The three tables have a last column for the passages that were left out.
    tables, cells = np.zeros((3, len(idf), len(ids) + 1)), part * (len(ids) + 1) + places
    for table, values in zip(tables, (impacts, impacts * (worth == 1), term_frequency - 1), strict=True):
        np.maximum.at(table.ravel(), cells, values)
    tables[:, :, -1] = 0
    weights = idf * _topicality(view, ids, tables[1] > 0, tables[2], frequencies)
    return Match("terms", weights, ids, tables[0, :, :-1]), Match("exact", weights, ids, tables[1, :, :-1])


def _topicality(view: View, ids: Ids, holds: Mask, repeats: Scores, frequencies: Ids) -> Scores:
    """A word for a topic comes in bursts and is repeated; one such as "mention" or "total" is scattered."""
    if not len(ids):
        return np.ones(len(frequencies))
    in_burst = holds[:, :-1] & holds[:, places_in(ids, view.walk("previous", ids, _BURST))].any(axis=1)
    signs = in_burst.sum(axis=1) / 2 + 2 * repeats.sum(axis=1)
    return exp(np.minimum(signs / (holds.sum(axis=1) + 2), 1) + log(frequencies + 0.5) / 8)


def _by_gist(asked: list[str], best: Shortlist) -> dict[str, Scores]:
    """The sum of a passage's word vectors shows its topic where no one word does."""
    space = gists.Space(gists.of_passages(best.view, best.ids))
    leading = best.share[:_LEADING]
    return {
        "terms.gist": 3 * space.nearness(gists.of_terms(asked))[0],
        "terms.gist_of_the_best": 3 * dot(leading / leading.sum(), space.likeness(np.arange(len(leading)))),
        "terms.usual_gist": 3 * space.usual,
    }


def _features(
    question: Question, match: Match, exact: Match, known: int, best: Shortlist
) -> dict[str, Scores]:
    bags, impacts = best.bags, match.impacts_of(best.ids)
    asked = best.view.passages.term_ids([term for token in question.tokens for term in token.terms]).tolist()
    pairs = np.array(sorted(first << 32 | second for first, second in pairwise(asked)), np.intp)
    is_asked = among(bags.terms[:-1] << 32 | bags.terms[1:], pairs) & (bags.owners[:-1] == bags.owners[1:])
    phrases = summed(bags.owners[1:], is_asked * 1.0, len(best.ids))
    score, exact_score = match.score(best.ids), exact.score(best.ids)
    coverage = dot(match.weights / match.weights.sum(), np.minimum(impacts, 1))
    return {
        "terms.score": score,
        "terms.exact": exact_score,
        "terms.held": (exact.impacts_of(best.ids) > 0).sum(axis=0) / max(1, known),
        "terms.coverage": coverage,
        "terms.strongest": scaled((match.weights[:, None] * impacts).max(axis=0)),
        "terms.phrases": phrases / (phrases + 2),
        "terms.related": scaled(
            np.maximum(score - exact_score * match.score(exact.best(1)).sum(), 0).round(5)
        ),
        "terms.best_coverage": np.full(len(best.ids), coverage.max()),
    }
