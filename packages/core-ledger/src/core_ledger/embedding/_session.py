"""Runs a transformer and its tokenizer on ONNX Runtime.

Texts run one at a time, on as many threads: a quantised model scales its numbers by the largest in the
batch, so in a batch a text's vector would depend on the others.
"""

import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from core_ledger.embedding._errors import ModelError, require
from core_ledger.embedding._protocols import Vectors

_SURROGATE = re.compile("[\ud800-\udfff]")

Result = TypeVar("Result")


def import_runtime() -> Any:
    """ONNX Runtime, with its telemetry off."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    runtime = require("onnxruntime", "dense")
    runtime.disable_telemetry_events()
    return runtime


class Session:
    def __init__(self, model: Path | bytes, tokenizer: Path, *, max_tokens: int, threads: int | None) -> None:
        if max_tokens < 8:
            raise ModelError(f"max_tokens must be 8 or more, not {max_tokens}")
        if threads is not None and threads < 1:
            raise ModelError(f"threads must be 1 or more, or None for every core, not {threads}")
        runtime, tokenizers = import_runtime(), require("tokenizers", "dense")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # Failures are raised; they need not be printed too.
        try:
            editable = tokenizers.Tokenizer.from_file(tokenizer)
            editable.padding, editable.truncation = None, tokenizers.Truncation(max_length=max_tokens)
            self.tokenizer = editable.compile()
            self._model = runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors derive from Exception alone.
            raise ModelError(f"cannot load the model in {tokenizer.parent}: {error}") from error
        self._threads = threads or os.cpu_count() or 1
        self._inputs = {node.name for node in self._model.get_inputs()}
        first = self._model.get_outputs()[0]
        self._output, self.has_token_output = first.name, len(first.shape) == 3

    def each(
        self, inputs: Sequence[Sequence[str]], read: Callable[[Vectors, list[int]], Result]
    ) -> list[Result]:
        """For each input (a text, or a pair), `read` of the model's output and the token ids."""

        def one(parts: Sequence[str]) -> Result:
            return read(*self._forward(parts))

        if min(self._threads, len(inputs)) <= 1:
            return [one(parts) for parts in inputs]
        with ThreadPoolExecutor(self._threads) as pool:
            return list(pool.map(one, inputs))

    def _forward(self, parts: Sequence[str]) -> tuple[Vectors, list[int]]:
        texts = [_SURROGATE.sub("\ufffd", part) for part in parts]
        # "[SEP]" in a user's text is text, and not the model's separator.
        encoding = self.tokenizer.encode(texts if len(texts) > 1 else texts[0], encode_special_tokens=True)
        ids = list(encoding.ids)
        offered = {"input_ids": ids, "token_type_ids": encoding.type_ids, "attention_mask": [1] * len(ids)}
        given = {name: np.array([row], np.int64) for name, row in offered.items() if name in self._inputs}
        try:
            (output,) = self._model.run([self._output], given)
        except Exception as error:
            raise ModelError(
                f"the model failed on {len(ids)} tokens; check max_tokens and its tokenizer: {error}"
            ) from error
        return output[0], ids
