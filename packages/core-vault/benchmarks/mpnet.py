"""all-mpnet-base-v2 with int8 weights, for real vectors of 768 dimensions.

MPNet is BERT with other names for its weights, and a bias in its attention for the distance between tokens.
"""

import json
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import safetensors
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

from core_ledger.embedding._bert import _Graph
from core_ledger.embedding._session import Tokenizer, import_runtime

REPOSITORY = "sentence-transformers/all-mpnet-base-v2"
BERT_NAMES = {
    "attn.q": "self.query",
    "attn.k": "self.key",
    "attn.v": "self.value",
    "attn.o": "output.dense",
    "attention.LayerNorm": "attention.output.LayerNorm",
}
FIRST_POSITION = 2
TOKENS_AT_ONCE = 256


class Graph(_Graph):
    def batched(self) -> bytes:
        for ours, berts in BERT_NAMES.items():
            self._names = {name.replace(ours, berts): stored for name, stored in self._names.items()}
        hidden = self._normalize("inputs", "embeddings")
        for layer in range(self._settings["num_hidden_layers"]):
            hidden = self._layer(hidden, hidden, f"encoder.layer.{layer}")
        inputs, bias, output = (
            onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
            for name in ("inputs", "bias", hidden)
        )
        graph = onnx.helper.make_graph(self._nodes, "mpnet", [inputs, bias], [output], self._constants)
        opsets = [onnx.helper.make_opsetid("", 17), onnx.helper.make_opsetid("com.microsoft", 1)]
        return bytes(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())

    def _node(self, operator: str, *inputs: str, **attributes: object) -> str:
        bias = ("", "", "bias") if operator == "MultiHeadAttention" else ()
        return super()._node(operator, *inputs, *bias, **attributes)


class Mpnet:
    def __init__(self) -> None:
        config, weights, tokenizer = (
            Path(hf_hub_download(REPOSITORY, name))
            for name in ("config.json", "model.safetensors", "tokenizer.json")
        )
        file: Any = safetensors.safe_open(weights, "numpy")
        self._words = file.get_tensor("embeddings.word_embeddings.weight")
        self._positions = file.get_tensor("embeddings.position_embeddings.weight")[FIRST_POSITION:]
        self._biases = file.get_tensor("encoder.relative_attention_bias.weight")
        self._tokenizer = Tokenizer(tokenizer, 384)
        runtime = import_runtime()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        graph = Graph(onnx, json.loads(config.read_bytes()), file, int8=True).batched()
        self._model = runtime.InferenceSession(graph, options)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Texts of as many tokens run together, so none needs padding."""
        tokens = [list(self._tokenizer.encode(text).ids) for text in texts]
        vectors = np.empty((len(texts), self._words.shape[1]), np.float32)
        by_length = sorted(range(len(texts)), key=lambda i: len(tokens[i]))
        for length, group in groupby(by_length, lambda i: len(tokens[i])):
            places = np.array(list(group))
            for batch in np.array_split(places, -(-len(places) // max(1, TOKENS_AT_ONCE // length))):
                inputs = self._words[[tokens[i] for i in batch]] + self._positions[:length]
                outputs = self._model.run(None, {"inputs": inputs, "bias": self._bias(length)})
                vectors[batch] = outputs[0].mean(axis=1)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors

    def _bias(self, length: int) -> NDArray[np.float32]:
        """Each direction has 16 buckets: one for each distance under 8, and then wider ones up to 128."""
        ahead = np.arange(length) - np.arange(length)[:, None]
        distance = np.abs(ahead)
        far = np.minimum(8 + (2 * np.log2(np.maximum(distance, 8) / 8)).astype(int), 15)
        buckets = 16 * (ahead > 0) + np.where(distance < 8, distance, far)
        return np.ascontiguousarray(self._biases[buckets].transpose(2, 0, 1)[None])
