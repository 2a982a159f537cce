"""A cross-encoder on ONNX Runtime."""

import os
from collections.abc import Sequence

import numpy as np

from core_ledger.embedding._bert import classifier_graph
from core_ledger.embedding._errors import require
from core_ledger.embedding._files import Pin, find
from core_ledger.embedding._protocols import Vectors
from core_ledger.embedding._session import Session, import_runtime

_WEIGHTS, _CONFIG, _TOKENIZER = "model.safetensors", "config.json", "tokenizer.json"
_DEFAULT = Pin(
    "cross-encoder/ms-marco-MiniLM-L6-v2",
    "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    {
        _WEIGHTS: "821d1aa69520101d6e0737f78a042ae25b19e5cb9160701909d10434f4aeb0ae",
        _CONFIG: "380e02c93f431831be65d99a4e7e5f67c133985bf2e77d9d4eba46847190bacc",
        _TOKENIZER: "d241a60d5e8f04cc1b2b3e9ef7a4921b27bf526d9f6050ab90f9267a1f9e5c66",
    },
)


class OnnxReranker:
    """ms-marco-MiniLM-L6-v2, or the cross-encoder in `folder`.

    A folder holds `tokenizer.json`, and either `model.onnx` (there or in `onnx/`) or a BERT model's
    `model.safetensors` and `config.json`. A query and a passage together are cut to `max_tokens`.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        max_tokens: int = 256,
        threads: int | None = None,
    ) -> None:
        if folder is None:
            require("onnx", "rerank")  # A missing extra is reported before the download, not after it.
            import_runtime()
            weights, _, tokenizer = map(_DEFAULT.fetch, (_WEIGHTS, _CONFIG, _TOKENIZER))
        else:
            weights = find(folder, "model.onnx", "onnx/model.onnx", _WEIGHTS)
            tokenizer = find(folder, _TOKENIZER)
        model = (
            classifier_graph(find(weights.parent, _CONFIG), weights) if weights.name == _WEIGHTS else weights
        )
        self._session = Session(model, tokenizer, max_tokens=max_tokens, threads=threads)

    def score(self, query: str, texts: Sequence[str], /) -> Vectors:
        """The log-odds that each passage is relevant."""
        if isinstance(texts, str):
            raise TypeError("score takes a list of texts")
        return np.array(self._session.each([(query, text) for text in texts], _log_odds), np.float32)


def _log_odds(logits: Vectors, _: list[int]) -> float:
    """A model has one output, or two: not relevant and relevant."""
    logits = logits.ravel()
    return float(logits[0] if len(logits) == 1 else logits[-1] - logits[0])
