"""Matching the question's terms, and words of like meaning."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from core_ledger._index.layout import Layout, Rows, Scores
from core_ledger._index.view import View
from core_ledger._index.writer import Kind, key_of
from core_ledger._recall.match import STEPS, Match, Shortlist, idf, scaled, summed
from core_ledger._recall.question import Question
from core_ledger._recall.state import Product, RecallState
from core_ledger._text.related import is_english, related_keys
from core_ledger._text.spelling import near_spellings, parts
from core_ledger._text.words import term_keys

_LEAD = 3.3
_K1, _B = 1.2, 0.4
_MOST_TERMS, _MOST_RESPELT = 40, 3
_MOST_RELATED_ROWS = 20_000
_BURST_ROWS = 3
# A related word counts from the first likeness on, and at the second for nearly as much as the word itself.
_UNRELATED, _SYNONYM = 0.3, 0.7


@dataclass(frozen=True, slots=True)
class Lexical:
    """BM25 over passages, with each term weighed by how topical it is here."""

    word_list: bool = True
    """Whether a word also matches those of like meaning: "pet" finds "puppy"."""
    name: str = "lexical"
    gives = frozenset({Product.TERMS, Product.MATCHES, Product.LEADS})

    def __call__(self, state: RecallState) -> None:
        layout = state.view.layout
        wanted, names = _wanted(state.view, state.question)
        if not wanted and not names:
            return
        part, rows, repeated = _postings(layout, wanted, names)
        count = len(wanted) + len(names)
        frequencies = np.bincount(part, minlength=count)
        weights = idf(frequencies, len(layout)) * _topicality(part, rows, repeated, frequencies)
        steps = np.zeros((count, len(layout) + 1), np.uint8)
        steps[part, rows] = np.ceil(_saturated(layout, rows, 1 + repeated))
        exact = summed(rows, weights[part] * steps[part, rows], len(layout) + 1)
        if self.word_list:
            _add_related(layout, [spellings[0] for spellings in wanted], frequencies, steps)
        match = Match("terms", weights, steps)
        state.matches.append(match)
        state.leads[self.name] = _LEAD * match.score
        held = np.bincount(rows, minlength=len(layout)) / max(1, int(np.count_nonzero(frequencies)))
        state.signals.append(partial(_signals, state.question, match, scaled(exact), held))


def _wanted(view: View, question: Question) -> tuple[list[tuple[str, ...]], list[Rows]]:
    """The rarest terms, each with its spellings; and for each name of a speaker, who said it or was named."""
    naming = {position for speaker in question.speakers for position in speaker.positions}
    words = (token for position, token in enumerate(question.tokens) if position not in naming)
    wanted = list({each[0]: each for token in words for each in question.spellings(token)}.values())
    frequencies = view.frequencies([spellings[0] for spellings in wanted])
    for position in np.flatnonzero(frequencies == 0)[:_MOST_RESPELT].tolist():
        if not view.frequencies(wanted[position]).any():
            wanted[position] += _respelt(view, wanted[position][0])
    if len(wanted) > _MOST_TERMS:
        wanted = [wanted[i] for i in np.lexsort((frequencies, frequencies == 0))[:_MOST_TERMS]]
    names = [
        np.concatenate([speaker.rows, view.about(question.name_of(speaker))])
        for speaker in question.speakers
        if not speaker.participant or not wanted
    ]
    return wanted, names


def _respelt(view: View, term: str) -> tuple[str, ...]:
    """For a term that neither English nor the namespace knows, the one that is likeliest to be meant."""
    for others in (
        () if is_english(term) else (sorted(near_spellings(term)), sorted(parts(term), key=len, reverse=True))
    ):
        if len(held := np.flatnonzero(view.frequencies(others))):
            return (others[held[0]],)
    return ()


def _postings(layout: Layout, wanted: list[tuple[str, ...]], names: list[Rows]) -> tuple[Rows, Rows, Rows]:
    """Each pair of a part of the question and a row that holds it, in order, and whether it is repeated."""
    spelt = [(part, term) for part, spellings in enumerate(wanted) for term in spellings]
    keys = [key_of(term, kind) for _, term in spelt for kind in (Kind.REPEATED, Kind.WORD)]
    which, rows = layout.holders(keys)
    owners = np.array([part for part, _ in spelt], np.intp)[which >> 1]
    # Packed so that one sort orders the pairs, and puts a repeated term's entry before its plain one.
    packed = [(owners * len(layout) + rows) * 2 + (which & 1)]
    packed += ((part * len(layout) + own) * 2 + 1 for part, own in enumerate(names, len(wanted)))
    entries = np.sort(np.concatenate(packed))
    entries = entries[np.diff(entries >> 1, prepend=-1) > 0]
    part, rows = np.divmod(entries >> 1, len(layout))
    return part, rows, 1 - (entries & 1)


def _topicality(part: Rows, rows: Rows, repeated: Rows, frequencies: Rows) -> Scores:
    """A word for a topic comes in bursts and is repeated; one such as "mention" or "total" is scattered."""
    in_burst = (np.diff(part) == 0) & (np.diff(rows) <= _BURST_ROWS)
    signs = np.bincount(part[1:], in_burst / 2, len(frequencies)) + np.bincount(
        part, 2 * repeated, len(frequencies)
    )
    factor: Scores = np.exp(np.minimum(signs / (frequencies + 2), 1)) * (frequencies + 0.5) ** 0.125
    return factor


def _saturated(layout: Layout, rows: Rows, count: Rows | int) -> Scores:
    """BM25's term-frequency factor, in hundredths. It stays under 220, so a byte holds it."""
    length = 1 - _B + _B / layout.mean_terms * layout.terms[rows]
    factor: Scores = STEPS * (_K1 + 1) * count / (count + _K1 * length)
    return factor


def _add_related(layout: Layout, terms: list[str], frequencies: Rows, steps: NDArray[np.uint8]) -> None:
    known, keys, likeness = related_keys(terms)
    if not known:
        return
    own = frequencies[known, None]
    holders = layout.document_frequency(keys.ravel()).reshape(keys.shape)
    # A related word is only as telling as it is rare, taken together with all that are nearer.
    together = holders.cumsum(axis=1)
    telling = (idf(own + together, len(layout)) / idf(own, len(layout))) ** 0.7
    worth = 0.8 * telling * ((likeness - _UNRELATED) / (_SYNONYM - _UNRELATED)).clip(0, 1)
    used = (holders > 0) & (worth > 0) & (together <= _MOST_RELATED_ROWS)
    which, rows = layout.holders(keys[used])
    places = np.array(known)[used.nonzero()[0][which]] * steps.shape[1] + rows
    np.maximum.at(steps.ravel(), places, (worth[used][which] * _saturated(layout, rows, 1)).astype(np.uint8))


def _signals(
    question: Question, match: Match, exact: Scores, held: Scores, best: Shortlist
) -> dict[str, Scores]:
    bags, coverage = best.bags, match.coverage(best.rows)
    asked = term_keys(term for token in question.tokens for term in token.terms)
    pairs = np.sort(np.array([0, *(first << 32 | second for first, second in pairwise(asked))], np.uint64))
    written = bags.keys[:-1].astype(np.uint64) << np.uint64(32) | bags.keys[1:]
    shared = np.bincount(
        bags.owners[1:], pairs[pairs.searchsorted(written, "right") - 1] == written, len(best.rows)
    )
    return {
        "terms.score": match.score[best.rows],
        "terms.exact": exact[best.rows],
        "terms.held": held[best.rows],
        "terms.coverage": coverage,
        "terms.strongest": scaled((match.weights[:, None] * match.steps[:, best.rows]).max(axis=0)),
        "terms.phrases": shared / (shared + 2),
        "terms.related": scaled(
            np.maximum(match.score[best.rows] - exact[best.rows] * match.score[exact.argmax()], 0)
        ),
        "terms.best_coverage": np.full(len(best.rows), coverage.max()),
    }
