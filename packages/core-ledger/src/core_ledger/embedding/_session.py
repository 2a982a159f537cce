"""Runs a transformer and its tokenizer on ONNX Runtime.

Each text runs alone, on one thread. A quantised model scales its numbers by the largest in a batch, so
batching would make a text's vector depend on the other texts.
"""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from core_ledger._base.cores import usable_cores
from core_ledger.embedding._bert import Built, build
from core_ledger.embedding._errors import ModelError, require
from core_ledger.embedding._files import WEIGHTS
from core_ledger.embedding._protocols import Vectors

_SURROGATE = re.compile("[\ud800-\udfff]")

Item = TypeVar("Item")
Result = TypeVar("Result")


def import_runtime() -> Any:
    """ONNX Runtime, with its telemetry off."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    runtime = require("onnxruntime", "dense")
    runtime.disable_telemetry_events()
    return runtime


def check_limits(max_tokens: int | None, threads: int | None) -> None:
    if max_tokens is not None and not (isinstance(max_tokens, int) and max_tokens >= 8):
        raise ModelError(f"max_tokens must be 8 or more, not {max_tokens!r}")
    if threads is not None and threads < 1:
        raise ModelError(f"threads must be 1 or more, or None for every core, not {threads}")


def in_threads(run: Callable[[Item], Result], items: Sequence[Item], threads: int | None) -> list[Result]:
    cores = usable_cores()
    if min(threads or cores, len(items)) <= 1:
        return [run(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor  # Not at the top: a cold recall has no use for it.

    with ThreadPoolExecutor(threads or cores) as pool:
        return list(pool.map(run, items))


class Tokenizer:
    """Takes tokenizers 0.x too, since other libraries, such as chromadb, work with no later one."""

    def __init__(self, path: Path, max_tokens: int) -> None:
        tokenizers = require("tokenizers", "dense")
        self._before_1 = not hasattr(tokenizers.Tokenizer, "compile")
        try:
            loaded = tokenizers.Tokenizer.from_file(str(path))
            if self._before_1:
                loaded.no_padding()
                loaded.enable_truncation(max_tokens)
                loaded.encode_special_tokens = True
            else:
                loaded.padding, loaded.truncation = None, tokenizers.Truncation(max_length=max_tokens)
            self.vocabulary = loaded if self._before_1 else loaded.compile()
        except Exception as error:  # Its errors derive from Exception alone.
            raise ModelError(f"cannot load the tokenizer {path}: {error}") from error

    def encode(self, *parts: str) -> Any:
        """A text, or a pair of texts. "[SEP]" in one is text, and not the model's separator."""
        texts = [_SURROGATE.sub("\ufffd", part) for part in parts]
        if self._before_1:
            return self.vocabulary.encode(*texts)
        return self.vocabulary.encode(texts if len(texts) > 1 else texts[0], encode_special_tokens=True)


class Session:
    def __init__(self, model: Path | Built) -> None:
        runtime = import_runtime()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # Failures are raised; they need not be printed too.
        graph = model.graph if isinstance(model, Built) else model
        self._look_up = model.look_up if isinstance(model, Built) else None
        try:
            self._model = runtime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors derive from Exception alone.
            shown = model if isinstance(model, Path) else "the model"
            raise ModelError(f"cannot load {shown}: {error}") from error
        self._inputs = {node.name for node in self._model.get_inputs()}
        self.outputs: dict[str, list[Any]] = {node.name: node.shape for node in self._model.get_outputs()}
        """The shape of each, in the graph's order."""

    def run(self, encoding: Any, outputs: Sequence[str]) -> list[Vectors]:
        ids = encoding.ids
        offered = {
            "input_ids": ids,
            "token_type_ids": encoding.type_ids,
            "attention_mask": [1] * len(ids),
            "position_ids": range(len(ids)),
        }
        given: dict[str, Any] = {
            name: np.array([row], np.int64) for name, row in offered.items() if name in self._inputs
        }
        try:
            if self._look_up:
                given["inputs_embeds"] = self._look_up(list(ids))[None]
            return [output[0] for output in self._model.run(outputs, given)]
        except Exception as error:
            raise ModelError(
                f"the model failed on {len(ids)} tokens; check max_tokens and its tokenizer: {error}"
            ) from error


def open_session(files: Sequence[Path], *, classifier: bool, int8: bool) -> Session:
    """`files` are as `model_files` gives them. `int8` applies to a graph that is built from weights."""
    if files[0].name != WEIGHTS:
        return Session(files[0])
    return Session(build(files[0], files[2], classifier=classifier, int8=int8))
