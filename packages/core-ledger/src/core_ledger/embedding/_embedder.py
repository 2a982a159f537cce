"""A sentence embedder on ONNX Runtime."""

import copy
import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from core_ledger.embedding._errors import ModelError, require
from core_ledger.embedding._files import model_files
from core_ledger.embedding._folder import transformer_folder
from core_ledger.embedding._named import EMBEDDERS
from core_ledger.embedding._pooling import BY_THE_MODEL, check_pooling, later_step, pool, unit
from core_ledger.embedding._protocols import EmbeddedText, Vectors
from core_ledger.embedding._recipe import SETTINGS, Recipe
from core_ledger.embedding._session import (
    Session,
    Tokenizer,
    check_limits,
    import_runtime,
    in_threads,
    open_session,
)
from core_ledger.embedding._word_pieces import WordPieces

_POOLED_OUTPUT = "sentence_embedding"


class OnnxEmbedder:
    """A model by name ("default", "default-float" or "multilingual"), or the one in `folder`.

    A text gets its prefix and is cut after `max_tokens` of the model's tokens. Its token vectors are
    pooled and scaled to unit length. A setting that is left out is the model's own. `threads=None` uses
    every core. A named model is downloaded and loaded when it is first needed.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        pooling: str | None = None,
        query_prefix: str | None = None,
        passage_prefix: str | None = None,
        max_tokens: int | None = None,
        threads: int | None = None,
    ) -> None:
        check_limits(max_tokens, threads)
        check_pooling(pooling or "mean")
        given = zip(SETTINGS, (pooling, query_prefix, passage_prefix, max_tokens), strict=True)
        self._given: dict[str, Any] = {name: value for name, value in given if value is not None}
        self._threads = threads
        self._lock = threading.Lock()
        self._loaded: _Model | None = None
        folder = "default" if folder is None else folder
        if isinstance(folder, str) and folder in EMBEDDERS:
            self._recipe = replace(Recipe.named(folder), **self._given)
            if self._recipe.int8:  # A missing extra is reported before the download, not after it.
                require("onnx", EMBEDDERS[folder].extra)
            import_runtime()
            return
        path = Path(folder).expanduser().resolve()
        if not path.is_dir():
            raise ModelError(f"{folder} is not a model's folder, nor one of the names {', '.join(EMBEDDERS)}")
        files = model_files(transformer_folder(path))
        session = open_session(files, classifier=False, int8=False)
        recipe = Recipe.of_folder(
            path, files, pooling, graph_pools=_POOLED_OUTPUT in list(session.outputs)[1:]
        )
        self._recipe = replace(recipe, **self._given)
        self._loaded = _Model(self._recipe, session, files[1])

    @property
    def identity(self) -> str:
        """Changes with the files' contents and the settings that change vectors, but not with the path."""
        return self._recipe.identity

    def load(self) -> Self:
        """Download and load the model now, and not at the first text."""
        self._model()
        return self

    def embed(self, texts: Sequence[str], /) -> Vectors:
        if isinstance(texts, str):
            raise TypeError("embed takes a list of texts; for one query, use embed_query")
        if not texts:
            return np.empty((0, len(self.embed_query(""))), dtype=np.float32)
        return np.array([each.vector for each in self._passages(texts, by_word=False)])

    def embed_query(self, text: str, /) -> Vectors:
        return self._model().embed(self._recipe.query_prefix, text, by_word=False).vector

    @property
    def gives_words(self) -> bool:
        """False for a model that gives no vectors for its tokens, or ones of another size than a text's."""
        return (
            self._recipe.model in EMBEDDERS and "+" not in self._recipe.pooling
        ) or self._model().gives_words

    def embed_words(self, texts: Sequence[str], /) -> list[EmbeddedText]:
        if isinstance(texts, str):
            raise TypeError("embed_words takes a list of texts; for one query, use embed_query_words")
        return self._passages(texts, by_word=True)

    def embed_query_words(self, text: str, /) -> EmbeddedText:
        return self._model().embed(self._recipe.query_prefix, text, by_word=True)

    def _passages(self, texts: Sequence[str], *, by_word: bool) -> list[EmbeddedText]:
        embed = partial(self._model().embed, self._recipe.passage_prefix, by_word=by_word)
        return in_threads(embed, texts, self._threads)

    def _model(self) -> "_Model":
        with self._lock:
            if self._loaded is None:
                named = EMBEDDERS.get(self._recipe.model)
                files = (
                    named.pin.fetch_all()
                    if named
                    else model_files(transformer_folder(Path(self._recipe.model)))
                )
                session = open_session(files, classifier=False, int8=self._recipe.int8)
                self._loaded = _Model(self._recipe, session, files[1])
            return self._loaded

    def _as_made(self, identity: str, recorded: Mapping[str, Any]) -> Self:
        """A copy with the weights and settings that have that identity, or `self` if there are none."""
        if (recipe := self._recipe.as_made(identity, recorded, self._given)) is None:
            return self
        other = copy.copy(self)
        other._recipe, other._loaded = recipe, None
        return other


class _Model:
    """The loaded session and tokenizer of a recipe."""

    def __init__(self, recipe: Recipe, session: Session, tokenizer: Path) -> None:
        check_pooling(recipe.pooling)
        self._recipe, self._session = recipe, session
        self._tokenizer = Tokenizer(tokenizer, recipe.max_tokens)
        self._pieces = WordPieces(self._tokenizer.vocabulary)
        self._steps = [later_step(kind, folder) for kind, folder, _ in recipe.modules]
        self._outputs = list(session.outputs)[:1]
        if recipe.pooling == BY_THE_MODEL:
            if _POOLED_OUTPUT not in session.outputs:
                raise ModelError(f"the model has no output named {_POOLED_OUTPUT}; leave pooling out")
            self._outputs.append(_POOLED_OUTPUT)
        outputs = session.run(self._tokenizer.encode("a"), self._outputs)
        self.gives_words = outputs[0].shape[1:] == self._vector(outputs, "").shape

    def embed(self, prefix: str, text: str, *, by_word: bool) -> EmbeddedText:
        encoding = self._encode(prefix + text)
        outputs = self._session.run(encoding, self._outputs)
        tokens, vector = outputs[0], self._vector(outputs, prefix)
        found = self._pieces.content_words(list(encoding.ids)) if by_word and self.gives_words else []
        sums = tokens[[word.start for word in found]].reshape(len(found), len(vector))
        for row, word in enumerate(found):
            if word.stop - word.start > 1:
                sums[row] = tokens[word.start : word.stop].sum(axis=0)
        return EmbeddedText(vector, np.packbits(sums > 0, axis=1), tuple(word.text for word in found))

    def _encode(self, text: str) -> Any:
        return self._tokenizer.encode(text.lower() if self._recipe.lower_case else text)

    def _vector(self, outputs: list[Vectors], prefix: str) -> Vectors:
        recipe, vector = self._recipe, outputs[-1]
        if vector.ndim == 2:  # Otherwise the graph has pooled already.
            # The tokenizer ends the prefix with a separator token, which must not be counted.
            skipped = len(self._encode(prefix)) - 1 if prefix and not recipe.pools_prefix else 0
            vector = pool(vector, recipe.pooling, skipped, scale_matters=bool(self._steps))
            for step in self._steps:
                vector = step(vector)
        return unit(vector[: recipe.dimensions])
