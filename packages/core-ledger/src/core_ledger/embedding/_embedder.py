"""A sentence embedder on ONNX Runtime."""

import hashlib
import json
import os
from collections.abc import Sequence
from typing import Literal

import numpy as np

from core_ledger.embedding._errors import ModelError
from core_ledger.embedding._files import Pin, find, sha256
from core_ledger.embedding._protocols import EmbeddedText, Vectors
from core_ledger.embedding._session import Session, import_runtime
from core_ledger.embedding._word_pieces import WordPieces

_MODEL, _QUANTISED, _TOKENIZER = "onnx/model.onnx", "onnx/model_quantized.onnx", "tokenizer.json"
NAMED = {"default": _QUANTISED, "default-float": _MODEL}
FLOAT_IDENTITY = "Xenova/all-MiniLM-L6-v2@18e8208301cbdeb3"
_DEFAULT = Pin(
    "Xenova/all-MiniLM-L6-v2",
    "751bff37182d3f1213fa05d7196b954e230abad9",
    {
        _MODEL: "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e",
        _QUANTISED: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
        _TOKENIZER: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    },
)


class OnnxEmbedder:
    """all-MiniLM-L6-v2, or the model in `folder` (`tokenizer.json`, and `model.onnx` there or in `onnx/`).

    A text gets its prefix and is cut after `max_tokens` of the model's tokens. Its token vectors are
    pooled and scaled to unit length. `threads=None` uses every core.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        pooling: Literal["mean", "cls"] = "mean",
        query_prefix: str = "",
        passage_prefix: str = "",
        max_tokens: int = 256,
        threads: int | None = None,
    ) -> None:
        if pooling not in ("mean", "cls"):
            raise ModelError(f'pooling must be "mean" or "cls", not {pooling!r}')
        if weights_name := NAMED.get("default" if folder is None else folder):  # type: ignore[arg-type]
            import_runtime()  # A missing extra is reported before the download, not after it.
            model, tokenizer = _DEFAULT.fetch(weights_name), _DEFAULT.fetch(_TOKENIZER)
            checksums = [_DEFAULT.checksums[weights_name], _DEFAULT.checksums[_TOKENIZER]]
        else:
            assert folder is not None
            model, tokenizer = find(folder, "model.onnx", _MODEL), find(folder, _TOKENIZER)
            # A large model keeps its weights beside the graph, as model.onnx_data.
            weights = sorted(model.parent.glob("model.onnx[._]data"))
            checksums = [sha256(path) for path in (model, tokenizer, *weights)]
        self._session = Session(model, tokenizer, max_tokens=max_tokens, threads=threads)
        self._pieces = WordPieces(self._session.tokenizer)
        self._pooling, self._query_prefix, self._passage_prefix = pooling, query_prefix, passage_prefix
        recipe = json.dumps([checksums, pooling, query_prefix, passage_prefix, max_tokens])
        name = _DEFAULT.repository if checksums[0] in _DEFAULT.checksums.values() else "onnx"
        self._identity = f"{name}@{hashlib.sha256(recipe.encode()).hexdigest()[:16]}"

    @property
    def identity(self) -> str:
        """Covers the files' contents and the settings that change vectors, but no path."""
        return self._identity

    def embed(self, texts: Sequence[str], /) -> Vectors:
        if isinstance(texts, str):
            raise TypeError("embed takes a list of texts; for one query, use embed_query")
        if not texts:
            return np.empty((0, len(self.embed_query(""))), dtype=np.float32)
        return np.array(self._session.each([[self._passage_prefix + text] for text in texts], self._pool))

    def embed_query(self, text: str, /) -> Vectors:
        return self._session.each([[self._query_prefix + text]], self._pool)[0]

    @property
    def gives_words(self) -> bool:
        """False for a model that pools its tokens itself."""
        return self._session.has_token_output

    def embed_words(self, texts: Sequence[str], /) -> list[EmbeddedText]:
        if isinstance(texts, str):
            raise TypeError("embed_words takes a list of texts; for one query, use embed_query_words")
        return self._session.each([[self._passage_prefix + text] for text in texts], self._with_words)

    def embed_query_words(self, text: str, /) -> EmbeddedText:
        return self._session.each([[self._query_prefix + text]], self._with_words)[0]

    def _with_words(self, output: Vectors, ids: list[int]) -> EmbeddedText:
        vector = self._pool(output, ids)
        found = self._pieces.content_words(ids) if output.ndim == 2 else []
        sums = output[[word.start for word in found]].reshape(len(found), len(vector))
        for row, word in enumerate(found):
            if word.stop - word.start > 1:
                sums[row] = output[word.start : word.stop].sum(axis=0)
        return EmbeddedText(vector, np.packbits(sums > 0, axis=1), tuple(word.text for word in found))

    def _pool(self, output: Vectors, _: list[int]) -> Vectors:
        if output.ndim == 2:  # Otherwise the model has pooled already.
            output = output[0] if self._pooling == "cls" else output.sum(axis=0)
        unit: Vectors = output / np.maximum(np.linalg.norm(output, axis=0), 1e-12)
        return unit.astype(np.float32, copy=False)
