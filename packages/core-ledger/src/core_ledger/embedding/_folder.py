"""Reads how a model's folder says that it is to be used, in the files that sentence-transformers keeps."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from core_ledger.embedding._errors import ModelError
from core_ledger.embedding._files import CONFIG

# As a pooling config's flags name them, in the order in which their results are joined.
_POOLING_FLAGS = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
    "lasttoken": "lasttoken",
}
# A tokenizer with no limit of its own states an enormous one.
_NO_LIMIT = 1_000_000


@dataclass(frozen=True)
class Described:
    pooling: str
    query_prefix: str
    passage_prefix: str
    max_tokens: int | None
    lower_case: bool
    pools_prefix: bool
    dimensions: int | None
    """How many of the vector's first components are kept."""
    modules: list[tuple[str, Path]]
    """The kind and folder of each step after pooling."""

    def __post_init__(self) -> None:
        if not (isinstance(self.query_prefix, str) and isinstance(self.passage_prefix, str)):
            raise TypeError("a prompt is not text")
        if not all(
            size is None or (isinstance(size, int) and size > 0)
            for size in (self.max_tokens, self.dimensions)
        ):
            raise ValueError("a length is not a whole number above zero")


def transformer_folder(folder: Path) -> Path:
    return next((path for kind, path in _modules(folder) if kind == "Transformer"), folder)


def describe(folder: Path) -> Described:
    try:
        return _describe(folder)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"cannot read the settings in {folder} ({error!r}); download it again") from error


def _describe(folder: Path) -> Described:
    modules, inner = _modules(folder), transformer_folder(folder)
    pooling = read_json(next((p for kind, p in modules if kind == "Pooling"), folder / "1_Pooling") / CONFIG)
    modes = pooling.get("pooling_mode") or [
        mode for flag, mode in _POOLING_FLAGS.items() if pooling.get(f"pooling_mode_{flag}")
    ]
    whole = read_json(folder / "config_sentence_transformers.json")
    prompts = whole.get("prompts") or {}
    usual = prompts.get(whole.get("default_prompt_name")) or ""
    transformer = read_json(inner / "sentence_bert_config.json")
    return Described(
        pooling=(modes if isinstance(modes, str) else "+".join(modes)) or "mean",
        query_prefix=prompts.get("query") or usual,
        passage_prefix=next(filter(None, map(prompts.get, ("document", "passage", "corpus"))), usual),
        max_tokens=transformer.get("max_seq_length") or _longest_input(inner),
        lower_case=bool(transformer.get("do_lower_case")),
        pools_prefix=pooling.get("include_prompt", True),
        dimensions=whole.get("truncate_dim"),
        modules=[(kind, path) for kind, path in modules if kind not in ("Transformer", "Pooling")],
    )


def _longest_input(folder: Path) -> int | None:
    limits = (
        read_json(folder / f"tokenizer_{CONFIG}").get("model_max_length"),
        read_json(folder / CONFIG).get("max_position_embeddings"),
    )
    return min((int(limit) for limit in limits if limit and 0 < limit < _NO_LIMIT), default=None)


def _modules(folder: Path) -> list[tuple[str, Path]]:
    path = folder / "modules.json"
    try:
        return [(each["type"].rpartition(".")[2], folder / each["path"]) for each in read_json(path)]
    except (AttributeError, KeyError, TypeError) as error:
        raise ModelError(f"{path} does not list modules ({error!r}); download it again") from error


def read_json(path: Path) -> Any:
    """A file that is not there has no settings."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, RecursionError) as error:
        raise ModelError(f"cannot read {path}: {error}; download it again") from error
