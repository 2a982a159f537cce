"""From the vectors of a text's tokens to the text's own, by the steps that sentence-transformers takes."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from core_ledger.embedding._errors import ModelError, require
from core_ledger.embedding._files import CONFIG, WEIGHTS
from core_ledger.embedding._folder import read_json
from core_ledger.embedding._protocols import Vectors

Step = Callable[[Vectors], Vectors]

BY_THE_MODEL = "model"
"""The pooling of a graph that gives the text's vector itself."""

_ACTIVATIONS: dict[str, Step] = {"Tanh": np.tanh, "Identity": np.asarray}
_EXPORT = "export the whole model with: optimum-cli export onnx --library-name sentence_transformers"


def _weighted_mean(tokens: Vectors, skipped: int) -> Vectors:
    return np.asarray(np.average(tokens, axis=0, weights=np.arange(len(tokens)) + skipped + 1), np.float32)


_MODES: dict[str, Callable[[Vectors, int], Vectors]] = {
    "mean": lambda tokens, _: tokens.mean(axis=0),
    "cls": lambda tokens, _: tokens[0],
    "max": lambda tokens, _: tokens.max(axis=0),
    "lasttoken": lambda tokens, _: tokens[-1],
    "weightedmean": _weighted_mean,
    "mean_sqrt_len_tokens": lambda tokens, _: tokens.sum(axis=0) / np.float32(len(tokens) ** 0.5),
}


def check_pooling(pooling: object) -> None:
    if pooling != BY_THE_MODEL and not (
        isinstance(pooling, str) and _MODES.keys() >= set(pooling.split("+"))
    ):
        raise ModelError(f"pooling must be one of {', '.join(_MODES)}, not {pooling!r}")


def pool(tokens: Vectors, pooling: str, skipped: int, *, scale_matters: bool) -> Vectors:
    """Leaves out the first `skipped` tokens. Modes joined by "+" give their vectors end to end."""
    skipped = min(skipped, len(tokens) - 1)
    if pooling == "mean" and not scale_matters:  # Dividing would change the last bit of stored vectors.
        total: Vectors = tokens[skipped:].sum(axis=0)
        return total
    return np.concatenate([_MODES[mode](tokens[skipped:], skipped) for mode in pooling.split("+")])


def unit(vector: Vectors) -> Vectors:
    return np.asarray(vector / np.maximum(np.linalg.norm(vector, axis=0), 1e-12), np.float32)


def later_step(kind: str, folder: Path) -> Step:
    if kind == "Normalize":
        return unit
    settings = read_json(folder / CONFIG)
    activation = _ACTIVATIONS.get(str(settings.get("activation_function")).rpartition(".")[2])
    if kind != "Dense" or activation is None or settings.get("use_residual"):
        raise ModelError(f"cannot run the {kind} module in {folder}; {_EXPORT}")
    safetensors = require("safetensors.numpy", "multilingual")
    try:
        tensors = safetensors.load_file(folder / WEIGHTS)
        weight, bias = tensors["linear.weight"].astype(np.float32), tensors.get("linear.bias", 0)
    except Exception as error:  # The safetensors error derives from Exception alone.
        raise ModelError(f"cannot read {folder / WEIGHTS} ({error!r}); {_EXPORT}") from error
    return lambda vector: activation(weight @ vector + bias)
