"""The error of this subpackage, and the import that raises it for a missing extra."""

import importlib
from typing import Any

from core_ledger._base.errors import EmbedderError


class ModelError(EmbedderError):
    """A model, or the cache of its vectors, cannot be fetched, loaded or run."""


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ModelError(
            f"{module} is needed to run this model; in a checkout of core-lanes, install it with: "
            f"pip install ./packages/core-vault './packages/core-ledger[{extra}]'"
        ) from error
