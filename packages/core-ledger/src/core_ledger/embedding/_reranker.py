"""A cross-encoder on ONNX Runtime."""

import os
from collections.abc import Sequence
from functools import partial

import numpy as np

from core_ledger.embedding._errors import require
from core_ledger.embedding._files import model_files
from core_ledger.embedding._named import RERANKER
from core_ledger.embedding._protocols import Vectors
from core_ledger.embedding._session import Tokenizer, check_limits, import_runtime, in_threads, open_session


class OnnxReranker:
    """ms-marco-MiniLM-L6-v2 with int8 weights, or the cross-encoder in `folder` as it is.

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
        check_limits(max_tokens, threads)
        if folder is None:
            require("onnx", "rerank")  # A missing extra is reported before the download, not after it.
            import_runtime()
        files = RERANKER.fetch_all() if folder is None else model_files(folder)
        self._session = open_session(files, classifier=True, int8=folder is None)
        self._tokenizer = Tokenizer(files[1], max_tokens)
        self._threads = threads

    def score(self, query: str, texts: Sequence[str], /) -> Vectors:
        """The log-odds that each passage is relevant."""
        if isinstance(texts, str):
            raise TypeError("score takes a list of texts")
        return np.array(in_threads(partial(self._log_odds, query), texts, self._threads), np.float32)

    def _log_odds(self, query: str, text: str) -> float:
        """A model has one output, or two: not relevant and relevant."""
        (output,) = self._session.run(self._tokenizer.encode(query, text), list(self._session.outputs)[:1])
        logits = output.ravel()
        return float(logits[0] if len(logits) == 1 else logits[-1] - logits[0])
