"""Token counts: estimated from length, or exact with a named tokenizer.

>>> token_counter().unit, token_counter()("Where does Ana live?")
('tokens_estimated', 5)
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from core_lanes._base.canonical import file_digest
from core_lanes._base.errors import UsageError

__all__ = ["ESTIMATE", "TokenCounter", "estimate_tokens", "token_counter"]

ESTIMATE = "chars/4"

_INSTALL = "install the extra, from a checkout: pip install './tools/core-lanes[tokenizers]'"


class _Pin(NamedTuple):
    repository: str
    revision: str
    sha256: str


_PINNED = {
    "gpt2": _Pin(
        "openai-community/gpt2",
        "607a30d783dfa663caf39e06633721c8d4cfcd7e",
        "8414cab924d8b9b33013f0d221c5862f365ee9be39c5c2bfae8a5a9e970478a6",
    ),
    "smollm2": _Pin(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "12fd25f77366fa6b3b4b768ec3050bf629380bac",
        "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
    ),
}


def estimate_tokens(text: str) -> int:
    """Characters / 4, rounded up."""
    return (len(text) + 3) // 4


@dataclass(frozen=True)
class TokenCounter:
    """Call it with a text."""

    count: Callable[[str], int]
    unit: Literal["tokens_estimated", "tokens_exact"]
    """What to call its figures."""
    fingerprint: str
    """The same on every machine for the same way of counting: the SHA-256 of a tokenizer's file."""

    def __call__(self, text: str) -> int:
        return self.count(text)


def token_counter(name: str = ESTIMATE) -> TokenCounter:
    """The counter for `chars/4`, a pinned tokenizer (`gpt2`, `smollm2`) or a `tokenizer.json` file."""
    if name == ESTIMATE:
        return TokenCounter(estimate_tokens, "tokens_estimated", ESTIMATE)
    if name in _PINNED:
        path = _download(_PINNED[name])
    elif not (path := Path(name).expanduser()).is_file():
        known = ", ".join([ESTIMATE, *_PINNED])
        raise UsageError(f"unknown tokenizer {name!r}; give one of {known}, or the path of a tokenizer.json")
    return _load(path, file_digest(path))


@functools.cache
def _download(pin: _Pin) -> Path:
    try:
        from huggingface_hub import hf_hub_download
    except ImportError as error:
        raise UsageError(f"a named tokenizer needs huggingface-hub; {_INSTALL}") from error
    try:
        path = Path(hf_hub_download(pin.repository, "tokenizer.json", revision=pin.revision))
    except Exception as error:  # The hub raises its HTTP client's errors as well as its own.
        raise UsageError(
            f"cannot download the tokenizer of {pin.repository} ({error}); "
            "give the path of a tokenizer.json instead"
        ) from error
    if file_digest(path) != pin.sha256:
        raise UsageError(f"{path} is not the pinned tokenizer of {pin.repository}; delete it and run again")
    return path


@functools.cache
def _load(path: Path, sha256: str) -> TokenCounter:
    try:
        from tokenizers import Tokenizer
    except ImportError as error:
        raise UsageError(f"exact token counts need tokenizers; {_INSTALL}") from error
    try:
        tokenizer = Tokenizer.from_file(str(path))
    except Exception as error:  # Before 1.0, its errors derive from Exception alone.
        raise UsageError(f"{path} is not a Hugging Face tokenizer.json: {error}") from error
    # A file may ask for truncation or padding, and either would falsify the count.
    if hasattr(tokenizer, "compile"):
        tokenizer.padding = tokenizer.truncation = None
        tokenizer = tokenizer.compile()
    else:
        tokenizer.no_padding()
        tokenizer.no_truncation()
    return TokenCounter(
        lambda text: len(tokenizer.encode(text, add_special_tokens=False)), "tokens_exact", sha256
    )
