"""Builds the ONNX graph of a BERT sequence classifier from its published weights, with no torch."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from core_ledger.embedding._errors import ModelError, require

_INPUTS = ("input_ids", "token_type_ids", "attention_mask")
# ONNX Runtime's own fused operators live in this domain.
_FUSED = "com.microsoft"


def classifier_graph(config: Path, weights: Path) -> bytes:
    onnx, safetensors = require("onnx", "rerank"), require("safetensors.numpy", "rerank")
    try:
        settings = json.loads(config.read_bytes())
        if (settings["model_type"], settings["hidden_act"]) != ("bert", "gelu"):
            raise ValueError("it is not a BERT model with GELU")
        graph = _Graph(onnx, settings, safetensors.load_file(weights))
        return graph.serialize(graph.classify())
    except Exception as error:  # The safetensors error derives from Exception alone.
        raise ModelError(
            f"cannot read {config} and {weights.name} as a BERT cross-encoder ({error!r}); "
            "download them again, or export the model to model.onnx"
        ) from error


class _Graph:
    """Each method adds nodes, and returns the name of their output."""

    def __init__(self, onnx: Any, settings: dict[str, Any], weights: dict[str, Any]) -> None:
        self._onnx, self._settings, self._weights = onnx, settings, weights
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def classify(self) -> str:
        ids, types, mask = (self._node("Cast", name, to=self._onnx.TensorProto.INT32) for name in _INPUTS)
        positions = self._node("CumSum", mask, self._constant(np.array(1, dtype=np.int64)), exclusive=1)
        rows = [
            self._node("Gather", self._weight(f"bert.embeddings.{table}_embeddings.weight"), indices)
            for table, indices in (("word", ids), ("position", positions), ("token_type", types))
        ]
        hidden = self._normalize(self._node("Sum", *rows), "bert.embeddings")
        for layer in range(self._settings["num_hidden_layers"]):
            hidden = self._layer(hidden, mask, f"bert.encoder.layer.{layer}")
        first = self._node("Gather", hidden, self._constant(np.array(0, dtype=np.int64)), axis=1)
        return self._dense(self._node("Tanh", self._dense(first, "bert.pooler.dense")), "classifier")

    def serialize(self, output: str) -> bytes:
        helper, types = self._onnx.helper, self._onnx.TensorProto
        inputs = [helper.make_tensor_value_info(name, types.INT64, ["batch", "length"]) for name in _INPUTS]
        outputs = [helper.make_tensor_value_info(output, types.FLOAT, ["batch", "labels"])]
        graph = helper.make_graph(self._nodes, "bert", inputs, outputs, self._constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())

    def _layer(self, hidden: str, mask: str, name: str) -> str:
        parts = [f"{name}.attention.self.{part}" for part in ("query", "key", "value")]
        weight = self._constant(np.concatenate([self._weights[f"{part}.weight"] for part in parts]).T)
        bias = self._constant(np.concatenate([self._weights[f"{part}.bias"] for part in parts]))
        heads = self._settings["num_attention_heads"]
        attended = self._node("Attention", hidden, weight, bias, mask, domain=_FUSED, num_heads=heads)
        hidden = self._add_and_normalize(attended, hidden, f"{name}.attention.output")
        widened = self._node("Gelu", self._dense(hidden, f"{name}.intermediate.dense"), domain=_FUSED)
        return self._add_and_normalize(widened, hidden, f"{name}.output")

    def _add_and_normalize(self, value: str, skipped: str, name: str) -> str:
        return self._normalize(self._node("Add", self._dense(value, f"{name}.dense"), skipped), name)

    def _normalize(self, value: str, name: str) -> str:
        scale, shift = self._weight(f"{name}.LayerNorm.weight"), self._weight(f"{name}.LayerNorm.bias")
        return self._node("LayerNormalization", value, scale, shift, epsilon=self._settings["layer_norm_eps"])

    def _dense(self, value: str, name: str) -> str:
        product = self._node("MatMul", value, self._constant(self._weights[f"{name}.weight"].T))
        return self._node("Add", product, self._weight(f"{name}.bias"))

    def _weight(self, name: str) -> str:
        return self._constant(self._weights[name])

    def _constant(self, array: Any) -> str:
        name = f"constant_{len(self._constants)}"
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self._constants.append(self._onnx.numpy_helper.from_array(array, name))
        return name

    def _node(self, operator: str, *inputs: str, **attributes: object) -> str:
        name = f"{operator}_{len(self._nodes)}"
        self._nodes.append(self._onnx.helper.make_node(operator, inputs, [name], **attributes))
        return name
