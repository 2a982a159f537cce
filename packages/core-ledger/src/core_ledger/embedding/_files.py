"""Finds a model's files: on the hub, pinned by revision and checksum, or in a folder."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from core_ledger.embedding._errors import ModelError, require

WEIGHTS, TOKENIZER, CONFIG = "model.safetensors", "tokenizer.json", "config.json"


@dataclass(frozen=True)
class Pin:
    repository: str
    revision: str
    checksums: Mapping[str, str]
    """SHA-256 by file name."""

    def fetch_all(self) -> list[Path]:
        return [self.fetch(name) for name in self.checksums]

    def fetch(self, name: str) -> Path:
        """The file, from the hub's local cache or else downloaded into it."""
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        # Importing the hub's client takes longer than loading the model, so look in its cache first.
        cache = require("huggingface_hub.constants", "dense").HF_HUB_CACHE
        path = Path(cache, f"models--{self.repository.replace('/', '--')}", "snapshots", self.revision, name)
        if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises if the cache cannot be read.
            path = self._download(name)
        if sha256(path) != self.checksums[name]:
            raise ModelError(
                f"{path} does not have the pinned SHA-256 {self.checksums[name]}; "
                f"delete {path.resolve()} to download it again"
            )
        return path

    def _download(self, name: str) -> Path:
        hub = require("huggingface_hub", "dense")
        try:
            return Path(hub.hf_hub_download(self.repository, name, revision=self.revision))
        except Exception as error:  # The hub and its HTTP client raise errors with no common base class.
            raise ModelError(
                f"cannot download {name} of {self.repository}: {error}. With no network, copy the "
                "model's files to a folder and pass that folder"
            ) from error


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def model_files(folder: str | os.PathLike[str]) -> list[Path]:
    """A folder's graph or weights, its tokenizer, and any other file that the first needs."""
    model = _find(folder, "model.onnx", "onnx/model.onnx", "onnx/model_quantized.onnx", WEIGHTS)
    # A large graph keeps its weights beside it, as model.onnx_data.
    others = [_find(folder, CONFIG)] if model.name == WEIGHTS else model.parent.glob(f"{model.name}[._]data")
    return [model, _find(folder, TOKENIZER), *sorted(others)]


def _find(folder: str | os.PathLike[str], *names: str) -> Path:
    """The first of `names` that `folder` holds."""
    for name in names:
        if (path := Path(folder).expanduser() / name).is_file():
            return path
    raise ModelError(f"{folder} is not a model's folder: it must hold {' or '.join(names)}")
