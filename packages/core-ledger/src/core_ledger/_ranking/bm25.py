"""BM25, for passages and for whole sessions."""

import numpy as np
from numpy.typing import ArrayLike

from core_ledger._index.ids import Ids, Scores
from core_ledger._ranking.portable import log

K1 = 1.2
PASSAGE_B, SESSION_B = 0.4, 0.6
"""How far a long text is held against its matches, from 0 to 1."""
_LOWEST_IDF = 0.001


def idf(document_frequency: Ids, documents: int) -> Scores:
    """The inverse document frequency. It stays above 0, so that a term of every passage still matches."""
    found: Scores = np.maximum(
        log((documents + 1) / (np.minimum(document_frequency, documents) + 0.5)), _LOWEST_IDF
    )
    return found


def impact(term_frequency: Ids | Scores, length: ArrayLike, mean_length: float, b: float) -> Scores:
    """What a term adds to a text's score, before its idf. One occurrence at the mean length gives 1."""
    found: Scores = (
        (K1 + 1)
        * term_frequency
        / (term_frequency + K1 * (1 - b) + np.multiply(length, K1 * b / mean_length))
    )
    return found
