"""The models that have names, each pinned by revision and checksum."""

from typing import NamedTuple

from core_ledger.embedding._files import CONFIG, TOKENIZER, WEIGHTS, Pin


class Named(NamedTuple):
    pin: Pin
    """Its files are the weights, the tokenizer and, if the graph is built from the weights, their config."""
    max_tokens: int
    extra: str


def _mini_lm(weights: str, checksum: str) -> Named:
    files = {weights: checksum, TOKENIZER: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"}
    return Named(
        Pin("Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9", files), 256, "dense"
    )


EMBEDDERS = {
    "default": _mini_lm(
        "onnx/model_quantized.onnx", "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"
    ),
    "default-float": _mini_lm(
        "onnx/model.onnx", "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e"
    ),
    "multilingual": Named(
        Pin(
            "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
            "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
            {
                WEIGHTS: "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b",
                TOKENIZER: "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8",
                CONFIG: "6300193cb75e01cf80c96decef7187dfb33094d97cc1490b7ead6ff134476e4e",
            },
        ),
        512,  # Its card says 128, which would leave most of a Chinese passage unread.
        "multilingual",
    ),
}

RERANKER = Pin(
    "cross-encoder/ms-marco-MiniLM-L6-v2",
    "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    {
        WEIGHTS: "821d1aa69520101d6e0737f78a042ae25b19e5cb9160701909d10434f4aeb0ae",
        TOKENIZER: "d241a60d5e8f04cc1b2b3e9ef7a4921b27bf526d9f6050ab90f9267a1f9e5c66",
        CONFIG: "380e02c93f431831be65d99a4e7e5f67c133985bf2e77d9d4eba46847190bacc",
    },
)


def knows_only_english(identity: str) -> bool:
    return identity.startswith(f"{EMBEDDERS['default'].pin.repository}@")
