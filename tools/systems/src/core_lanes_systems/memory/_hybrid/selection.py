"""From scored children to hits: deduplication, reranking, MMR and versions."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

import numpy as np

from core_lanes_systems.memory._hybrid.corpus import Corpus, Rows, Values
from core_lanes_systems.memory._hybrid.fusion import Weights
from core_lanes_systems.memory._packing import Excerpt, Hit
from core_ledger.embedding import Reranker
from core_ledger.pipeline import embedded_text

_MMR_POOL = 64
_RERANK_K = 5


def deduplicate(corpus: Corpus, rows: Rows) -> Rows:
    """Keep the best of the children in which one speaker says the same words on one day."""
    kept: dict[tuple[str | None, str, str], int] = {}
    for row in rows.tolist():
        child = corpus.children[row]
        kept.setdefault((child.speaker, child.day, child.text), row)
    return np.array(list(kept.values()), dtype=np.intp)


def rerank(
    corpus: Corpus, query: str, head: Rows, scores: Values, reranker: Reranker, weights: Weights
) -> None:
    """Let the reranker's order of `head` vote too. It knows no metadata, so it does not decide alone."""
    texts = [embedded_text(corpus.children[row].speaker, corpus.children[row].text) for row in head]
    order = head[np.argsort(-reranker.score(query, texts), kind="stable")]
    scores[order] *= 1 + weights.rerank * _RERANK_K / (_RERANK_K + np.arange(len(order)))


def diversify(corpus: Corpus, rows: Rows, scores: Values, diversity: float) -> Rows:
    """Reorder the best rows by maximal marginal relevance."""
    pool = rows[:_MMR_POOL]
    if not diversity or not len(pool):
        return rows
    relevance = (1 - diversity) * scores[pool] / scores[pool[0]]
    penalties = diversity * (corpus.vectors[pool] @ corpus.vectors[pool].T)
    penalty, order = np.zeros_like(relevance), []
    for _ in pool:
        order.append(best := int((relevance - penalty).argmax()))
        relevance[best] = -np.inf
        penalty = np.maximum(penalty, penalties[best])
    return np.concatenate([pool[order], rows[_MMR_POOL:]])


def hits(corpus: Corpus, rows: Rows, scores: Values) -> Iterator[Hit]:
    """A child that a later version has replaced is marked, and brings that version with it."""
    for rank, row in enumerate(rows.tolist(), 1):
        child = corpus.children[row]
        newer = [c for event in corpus.versions.successors(child.sequence) for c in _children(corpus, event)]
        marked = [
            c._replace(superseded=bool(corpus.versions.successors(c.sequence))) for c in (child, *newer)
        ]
        yield Hit(marked, {"rank": rank, "score": round(float(scores[row]), 4)})


def _children(corpus: Corpus, sequence: int) -> list[Excerpt]:
    first = bisect_left(corpus.children, sequence, key=lambda child: child.sequence)
    return corpus.children[first : bisect_right(corpus.children, sequence, key=lambda child: child.sequence)]
