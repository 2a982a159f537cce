"""A second opinion from a cross-encoder."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from core_ledger._base.errors import EmbedderError
from core_ledger._recall.state import Product, RecallState
from core_ledger._text.passages import embedded_text

if TYPE_CHECKING:
    from core_ledger.embedding import Reranker


@dataclass(frozen=True, slots=True)
class Rerank:
    """Shows the reranker the best `passages` candidates, never more, and blends its scores into theirs."""

    reranker: "Reranker"
    passages: int = 30
    weight: float = 1.0
    name: str = "rerank"
    needs = frozenset({Product.CANDIDATES})
    gives = frozenset({Product.CANDIDATES})

    def __call__(self, state: RecallState) -> None:
        best = state.ranked()[: self.passages]
        if len(best) < 2:
            return
        view = state.view
        view.load(candidate.event_id for candidate in best)
        texts = [embedded_text(view.event(c.event_id).speaker, view.text(c.row)) for c in best]
        scores = np.asarray(self.reranker.score(state.request.query, texts), np.float64)
        if scores.shape != (len(best),) or not np.isfinite(scores).all():
            raise EmbedderError("the reranker must return one finite score per text")
        # In standard deviations, so that any model's scale will do.
        standard = (scores - np.median(scores)) / (scores.std() or 1.0)
        for candidate, value in zip(best, standard.tolist(), strict=True):
            candidate.adjust(self.name, self.weight * value)
