"""What a query says about each child: BM25 and dense scores at every chunk size, and metadata matches."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from core_lanes_systems.memory._hybrid.corpus import (
    LEVELS,
    UNDATED,
    Corpus,
    Level,
    Rows,
    Values,
    instant,
    running_total,
)
from core_ledger.embedding import EmbeddedText
from core_ledger.pipeline import (
    Trait,
    closest_words,
    read_query,
    script_languages,
    terms,
    with_english_dates,
    words,
)

RETRIEVERS = tuple(
    f"{kind}_{level}" for level in (*LEVELS, "feedback", "own", "later") for kind in ("bm25", "dense")
)
WORD_RETRIEVERS = tuple(f"words_{level}" for level in LEVELS)
_TRAITS = {
    "of_oneself": Trait.OF_ONESELF,
    "tells_own": Trait.TELLS_OWN,
    "tells_past": Trait.TELLS_PAST,
    "lasting": Trait.LASTING,
    "change": Trait.CHANGE,
    "reacts": Trait.REACTS,
    "only_asks": Trait.ONLY_ASKS,
}
METADATA = (
    *("speaker_named", "speaker_self", "entity", "source"),
    *("in_period", "soon_after", "mentions_period", "gives_time", "recency", "log_tokens"),
    *_TRAITS,
)

_K1, _B = 1.2, 0.6
# What a related word counts for, beside the word itself.
_RELATED = 0.3
_DEPTH = 1000
_FEEDBACK_CHUNKS, _FEEDBACK_TERMS = 5, 10
_FOLLOWED = 4
_WEEK = 7 * 86_400_000_000
_FIRST_PERSON = frozenset({"i", "me", "my", "mine", "we", "our"})
_ASKS_TIME = re.compile(r"\b(?:when|how long|(?:what|which) (?:year|month|day|date|time))\b", re.IGNORECASE)
_NAME = re.compile(r"(?<=\s)[\"'“‘]?[A-Z]\w+")
_SOURCE_ID = re.compile(r"\w+(?:[-/:#]\w+)+")


class Retrieved(NamedTuple):
    """One retriever's list, as a value for each child."""

    ranks: Values
    """From 0; infinite for a child that is not on the list."""
    scores: Values
    """Scaled so that the best is 1."""


class Signals(NamedTuple):
    retrieved: Mapping[str, Retrieved]
    metadata: Mapping[str, Values]


def measure(
    corpus: Corpus, query: str, embedded: EmbeddedText, now: str | None, wanted: frozenset[str]
) -> Signals:
    """Run the `wanted` retrievers. A speaker or date in the query is metadata, and not a search word."""
    metadata = {name: np.zeros(len(corpus), dtype=np.float32) for name in METADATA}
    text = _match_time(corpus, query, now, metadata)
    names = _match_speakers(corpus, query, metadata)
    search = list(dict.fromkeys([term for term in terms(text) if term not in names] or terms(query)))
    if entities := [term for term in terms(" ".join(_NAME.findall(text))) if term not in names]:
        metadata["entity"] = (corpus.frequencies(entities) > 0).mean(axis=0, dtype=np.float32)
    for source_id in _SOURCE_ID.findall(query):
        metadata["source"][corpus.by_source.get(source_id, [])] = 1
    metadata["recency"] = np.linspace(0, 1, len(corpus), dtype=np.float32)
    metadata["log_tokens"] = np.log(corpus.tokens)
    metadata |= {name: (corpus.traits & trait != 0).astype(np.float32) for name, trait in _TRAITS.items()}

    frequencies, similarities = (
        running_total(corpus.frequencies(search) + _RELATED * corpus.related(search)),
        running_total(corpus.vectors @ embedded.vector),
    )
    closest = _closest_words(corpus, embedded, search) if wanted.intersection(WORD_RETRIEVERS) else None
    retrieved = {}
    for name, level in corpus.levels.items():
        if f"bm25_{name}" in wanted:
            retrieved[f"bm25_{name}"] = _listed(_bm25(level, frequencies), level.of_child)
        if f"dense_{name}" in wanted:
            cosines = level.total(similarities) / level.vector_norm
            retrieved[f"dense_{name}"] = _listed(_above_zero(cosines), level.of_child)
        if f"words_{name}" in wanted and closest is not None:
            retrieved[f"words_{name}"] = _listed(level.greatest(closest).sum(axis=0), level.of_child)
    more = _feedback(corpus, retrieved, {*search, *names}, wanted) | _successors(corpus, retrieved, wanted)
    return Signals(retrieved | more, metadata)


def _bm25(level: Level, running_frequencies: Values) -> Values:
    counts = level.total(running_frequencies)
    holders = np.minimum(counts, 1).sum(axis=1)
    idf = np.log1p((len(level.first) - holders + 0.5) / (holders + 0.5)).astype(np.float32)
    scores: Values = idf @ (counts / (counts + _K1 * (1 - _B + _B * level.relative_length)))
    return scores


def _closest_words(corpus: Corpus, query: EmbeddedText, search: Sequence[str]) -> Values:
    """Search word by child: how near its closest word is. Words are weighed as the ledger weighs them."""
    searched = [(row, own[0]) for row, own in enumerate(map(terms, query.words)) if own and own[0] in search]
    likeness = closest_words(query.signs[[row for row, _ in searched]], corpus.word_signs, len(query.vector))
    weights = np.sqrt([max(1.0, corpus.idf(term)) for _, term in searched])
    weighted: Values = (likeness * weights[:, None]).astype(np.float32)
    return weighted


def _above_zero(cosines: Values) -> Values:
    """Even the farthest chunk stays on a dense list, so that a large budget is filled."""
    return cosines - float(cosines.min()) + 1e-6


def best_first(scores: Values, limit: int) -> Rows:
    """The rows with the highest positive scores. The newer wins a tie."""
    rows = np.flatnonzero(scores > 0)[::-1]
    if len(rows) > limit:
        rows = rows[scores[rows] >= np.partition(scores[rows], -limit)[-limit]]
    return rows[np.argsort(-scores[rows], kind="stable")[:limit]]


def _listed(scores: Values, of_child: Rows) -> Retrieved:
    order = best_first(scores, _DEPTH)
    ranks, scaled = np.full(len(scores), np.inf, dtype=np.float32), np.zeros_like(scores)
    ranks[order] = np.arange(len(order))
    scaled[order] = scores[order] / scores.max()
    return Retrieved(ranks[of_child], scaled[of_child])


def _feedback(
    corpus: Corpus, first: Mapping[str, Retrieved], used: set[str], wanted: frozenset[str]
) -> dict[str, Retrieved]:
    """Query expansion: search again for the rare words (RM3) and the centroid (Rocchio) of the first hits."""
    votes = np.zeros(len(corpus), dtype=np.float32)
    for name in ("bm25_child", "dense_child"):
        if name in first:
            votes += 1 / (10 + first[name].ranks)
    top, children, lists = best_first(votes, _FEEDBACK_CHUNKS), corpus.levels["child"], {}
    if "bm25_feedback" in wanted:
        shared = Counter(term for row in top for term in corpus.terms[row] if term not in used)
        added = sorted(shared, key=lambda term: -shared[term] * corpus.idf(term))[:_FEEDBACK_TERMS]
        scores = _bm25(children, running_total(corpus.frequencies(added)))
        lists["bm25_feedback"] = _listed(scores, children.of_child)
    if "dense_feedback" in wanted:
        scores = corpus.vectors @ corpus.vectors[top].sum(axis=0)
        lists["dense_feedback"] = _listed(_above_zero(scores), children.of_child)
    return lists


def _successors(
    corpus: Corpus, first: Mapping[str, Retrieved], wanted: frozenset[str]
) -> dict[str, Retrieved]:
    """The ledger's way to news of a change: search people's statements about themselves, and follow the
    first hits to the like ones that the same speaker made in a later session.
    """
    kinds = [kind for kind in ("bm25", "dense") if f"{kind}_later" in wanted]
    if not kinds:
        return {}
    speaker, rows = np.zeros(len(corpus), np.intp), np.arange(len(corpus))
    for number, (name, own) in enumerate(corpus.by_speaker.items()):
        speaker[own] = -1 if name.lower() == "assistant" else number
    is_own, session = (
        (corpus.traits & Trait.OF_ONESELF != 0) & (speaker >= 0),
        corpus.levels["session"].of_child,
    )
    lists = {f"{kind}_own": _listed(first[f"{kind}_child"].scores * is_own, rows) for kind in kinds}
    votes = sum(1 / (10 + first[f"{k}_child"].ranks) + 1 / (10 + lists[f"{k}_own"].ranks) for k in kinds)
    later = {kind: np.zeros(len(corpus), np.float32) for kind in kinds}
    for place, seed in enumerate(best_first(np.asarray(votes * (speaker >= 0), np.float32), _FOLLOWED)):
        weight = (is_own & (speaker == speaker[seed]) & (session > session[seed])) / np.sqrt(1 + place)
        for kind, scores in later.items():
            if kind == "dense":
                like = corpus.vectors @ corpus.vectors[seed]
            else:
                like = _bm25(corpus.levels["child"], running_total(corpus.frequencies([*corpus.terms[seed]])))
            np.maximum(scores, weight * like, out=scores)
    return lists | {f"{kind}_later": _listed(scores, rows) for kind, scores in later.items()}


def _match_speakers(corpus: Corpus, query: str, metadata: Mapping[str, Values]) -> set[str]:
    """Mark the turns of the speakers whom the query names, and return the terms of their names."""
    asked = set(words(query))
    names: set[str] = set()
    for speaker, rows in corpus.by_speaker.items():
        name = words(speaker)
        # A first name will do, but not the first character of a name written without spaces.
        if name and asked.issuperset(name[:1] if name[0][1:] else name):
            metadata["speaker_named"][rows] = 1
            names.update(terms(speaker))
        elif name == ["user"] and asked & _FIRST_PERSON:
            metadata["speaker_self"][rows] = 1
    return names


def _match_time(corpus: Corpus, query: str, now: str | None, metadata: Mapping[str, Values]) -> str:
    """Mark what happened in the period that the query names, and return the query without it."""
    times = corpus.times
    if times.max() == UNDATED:
        return query
    if _ASKS_TIME.search(query):
        metadata["gives_time"][[row for row, _, _ in corpus.mentions]] = 1
    query = with_english_dates(query, script_languages(query))
    reading = read_query(query, instant(now) if now else int(times.max()))
    if reading.window is None:
        return query
    start, end = reading.window
    metadata["in_period"][(start <= times) & (times < end)] = 1
    metadata["soon_after"][(end <= times) & (times < end + _WEEK)] = 1
    metadata["mentions_period"][[row for row, a, b in corpus.mentions if a < end and start < b]] = 1
    for first, last in reversed(reading.words):
        query = f"{query[:first]} {query[last:]}"
    return query
