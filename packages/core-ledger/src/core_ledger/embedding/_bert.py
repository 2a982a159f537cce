"""Builds the ONNX graph of a BERT model from its published weights, with no torch. It reads one text."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from core_ledger.embedding._errors import ModelError, require
from core_ledger.embedding._protocols import Vectors

# ONNX Runtime's own fused operators live in this domain.
_FUSED = "com.microsoft"
# With seven bits, AVX2's 16-bit sums of two products cannot overflow.
_LARGEST_CODE = 63


class Built(NamedTuple):
    graph: bytes
    look_up: Callable[[Sequence[int]], Vectors]
    """Reads the vectors of some tokens from disk. The table of them is often most of a model's size."""


def build(weights: Path, config: Path, *, classifier: bool, int8: bool) -> Built:
    """A graph that gives a classifier's logits, or else a vector for each token."""
    extra = "rerank" if classifier else "multilingual"
    onnx, safetensors = require("onnx", extra), require("safetensors", extra)
    try:
        settings = json.loads(config.read_bytes())
        kind = settings["model_type"], settings["hidden_act"], settings.get("position_embedding_type")
        if kind not in (("bert", "gelu", None), ("bert", "gelu", "absolute")):
            raise ValueError("it is not a BERT model with GELU and absolute positions")
        graph = _Graph(onnx, settings, safetensors.safe_open(weights, "numpy"), int8)
        return Built(graph.classifier() if classifier else graph.encoder(), graph.look_up())
    except Exception as error:  # The safetensors error derives from Exception alone.
        raise ModelError(
            f"cannot read {config} and {weights.name} as a BERT model ({error!r}); "
            "download them again, or export the model to model.onnx"
        ) from error


class _Graph:
    """Each private method adds nodes, and returns the name of their output."""

    def __init__(self, onnx: Any, settings: dict[str, Any], file: Any, int8: bool) -> None:
        self._onnx, self._settings, self._file, self._int8 = onnx, settings, file, int8
        self._names = {name.removeprefix("bert."): name for name in file.keys()}  # noqa: SIM118
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def look_up(self) -> Callable[[Sequence[int]], Vectors]:
        table = self._file.get_slice(self._names["embeddings.word_embeddings.weight"])
        return lambda ids: np.array([table[token] for token in ids], np.float32)

    def encoder(self) -> bytes:
        hidden = self._encode(first_token_only=False)
        return self._serialize(hidden, [1, "length", self._settings["hidden_size"]])

    def classifier(self) -> bytes:
        pooled = self._node(
            "Tanh", self._dense(self._encode(first_token_only=True), "pooler.dense", exact=True)
        )
        return self._serialize(self._dense(pooled, "classifier", exact=True), [1, 1, "labels"])

    def _serialize(self, output: str, shape: list[int | str]) -> bytes:
        helper, types = self._onnx.helper, self._onnx.TensorProto
        describe = helper.make_tensor_value_info
        inputs = [
            describe("inputs_embeds", types.FLOAT, [1, "length", self._settings["hidden_size"]]),
            describe("position_ids", types.INT64, [1, "length"]),
            describe("token_type_ids", types.INT64, [1, "length"]),
        ]
        outputs = [describe(output, types.FLOAT, shape)]
        graph = helper.make_graph(self._nodes, "bert", inputs, outputs, self._constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())

    def _encode(self, *, first_token_only: bool) -> str:
        rows = [
            self._node("Gather", self._weight(f"embeddings.{table}_embeddings.weight"), f"{table}_ids")
            for table in ("position", "token_type")
        ]
        hidden = self._normalize(self._node("Sum", "inputs_embeds", *rows), "embeddings")
        *layers, last = (f"encoder.layer.{layer}" for layer in range(self._settings["num_hidden_layers"]))
        for name in layers:
            hidden = self._layer(hidden, hidden, name)
        first = self._node("Gather", hidden, self._constant(np.zeros(1, np.int64)), axis=1)
        return self._layer(first if first_token_only else hidden, hidden, last)

    def _layer(self, wanted: str, hidden: str, name: str) -> str:
        """The layer's output for the tokens in `wanted`, which attend to all those in `hidden`."""
        sources = {"query": wanted, "key": hidden, "value": hidden}
        parts = [self._dense(source, f"{name}.attention.self.{part}") for part, source in sources.items()]
        heads = self._settings["num_attention_heads"]
        attended = self._node("MultiHeadAttention", *parts, domain=_FUSED, num_heads=heads)
        hidden = self._add_and_normalize(attended, wanted, f"{name}.attention.output")
        widened = self._node("Gelu", self._dense(hidden, f"{name}.intermediate.dense"), domain=_FUSED)
        return self._add_and_normalize(widened, hidden, f"{name}.output")

    def _add_and_normalize(self, value: str, skipped: str, name: str) -> str:
        return self._normalize(self._node("Add", self._dense(value, f"{name}.dense"), skipped), name)

    def _normalize(self, value: str, name: str) -> str:
        scale, shift = self._weight(f"{name}.LayerNorm.weight"), self._weight(f"{name}.LayerNorm.bias")
        return self._node("LayerNormalization", value, scale, shift, epsilon=self._settings["layer_norm_eps"])

    def _dense(self, value: str, name: str, *, exact: bool = False) -> str:
        weight, bias = self._read(f"{name}.weight").T, self._weight(f"{name}.bias")
        if exact or not self._int8:
            return self._node("Add", self._node("MatMul", value, self._constant(weight)), bias)
        scales = np.maximum(np.abs(weight).max(axis=0), np.float32(1e-12)) / np.float32(_LARGEST_CODE)
        codes = self._constant(np.rint(weight / scales).astype(np.int8))
        return self._node(
            "DynamicQuantizeMatMul", value, codes, self._constant(scales), "", bias, domain=_FUSED
        )

    def _read(self, name: str) -> Vectors:
        return np.asarray(self._file.get_tensor(self._names[name]), np.float32)

    def _weight(self, name: str) -> str:
        return self._constant(self._read(name))

    def _constant(self, array: Any) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(self._onnx.numpy_helper.from_array(array, name))
        return name

    def _node(self, operator: str, *inputs: str, **attributes: object) -> str:
        name = f"{operator}_{len(self._nodes)}"
        self._nodes.append(self._onnx.helper.make_node(operator, inputs, [name], **attributes))
        return name
