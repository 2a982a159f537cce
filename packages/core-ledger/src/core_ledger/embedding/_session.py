"""Runs a transformer and its tokenizer on ONNX Runtime, in batches of similar length."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from core_ledger.embedding._errors import ModelError, require
from core_ledger.embedding._protocols import Vectors

# On a CPU, larger batches only fall out of its cache.
_BATCH_TOKENS = 512
_SURROGATE = re.compile("[\ud800-\udfff]")

Integers = NDArray[np.int64]
Reduce = Callable[[Vectors, Integers], Vectors]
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
        options.intra_op_num_threads = threads or 0
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 4  # Failures are raised; they need not be printed too.
        try:
            editable = tokenizers.Tokenizer.from_file(tokenizer)
            self._pad_id = editable.padding.pad_id if editable.padding else 0
            editable.padding, editable.truncation = None, tokenizers.Truncation(max_length=max_tokens)
            self.tokenizer = editable.compile()
            self._model = runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors derive from Exception alone.
            raise ModelError(f"cannot load the model in {tokenizer.parent}: {error}") from error
        self._inputs = {node.name for node in self._model.get_inputs()}
        first = self._model.get_outputs()[0]
        self._output, self.has_token_output = first.name, len(first.shape) == 3

    def run(self, inputs: Sequence[Sequence[str]], reduce: Reduce) -> Vectors:
        """One row per input (a text, or a pair): `reduce` of the model's first output and the mask."""
        return np.array(self.each(inputs, lambda output, mask, _: reduce(output, mask)), dtype=np.float32)

    def each(
        self, inputs: Sequence[Sequence[str]], read: Callable[[Vectors, Integers, Integers], Iterable[Result]]
    ) -> list[Result]:
        """One result per input: `read` of a batch's first output, its mask and its token ids."""
        encodings = [self._encode(parts) for parts in inputs]
        results: dict[int, Result] = {}
        for batch in batches([len(encoding) for encoding in encodings]):
            results.update(zip(batch, read(*self._forward([encodings[i] for i in batch])), strict=True))
        return [results[i] for i in range(len(inputs))]

    def _encode(self, parts: Sequence[str]) -> Any:
        texts = [_SURROGATE.sub("\ufffd", part) for part in parts]
        # "[SEP]" in a user's text is text, and not the model's separator.
        return self.tokenizer.encode(texts if len(texts) > 1 else texts[0], encode_special_tokens=True)

    def _forward(self, encodings: Sequence[Any]) -> tuple[Vectors, Integers, Integers]:
        ids = np.full((len(encodings), max(map(len, encodings))), self._pad_id, dtype=np.int64)
        types, mask = np.zeros_like(ids), np.zeros_like(ids)
        for row, encoding in enumerate(encodings):
            length = len(encoding)
            ids[row, :length], types[row, :length], mask[row, :length] = encoding.ids, encoding.type_ids, 1
        offered = {"input_ids": ids, "token_type_ids": types, "attention_mask": mask}
        try:
            (output,) = self._model.run(
                [self._output], {k: v for k, v in offered.items() if k in self._inputs}
            )
        except Exception as error:
            raise ModelError(
                f"the model failed on {ids.shape[1]} tokens; check max_tokens and its tokenizer: {error}"
            ) from error
        return output, mask, ids


def batches(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Positions, grouped by length so that little of the work is padding."""
    batch: list[int] = []
    for position in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[position] > _BATCH_TOKENS:
            yield batch
            batch = []
        batch.append(position)
    if batch:
        yield batch
