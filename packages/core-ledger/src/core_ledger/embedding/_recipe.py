"""The files and settings that decide a model's vectors. Their digest is the model's identity."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from core_ledger.embedding._files import WEIGHTS, sha256
from core_ledger.embedding._folder import describe
from core_ledger.embedding._named import EMBEDDERS
from core_ledger.embedding._pooling import BY_THE_MODEL

SETTINGS = ("pooling", "query_prefix", "passage_prefix", "max_tokens")


@dataclass(frozen=True)
class Recipe:
    model: str
    """A name, or the absolute path of a folder."""
    checksums: tuple[str, ...]
    pooling: str = "mean"
    query_prefix: str = ""
    passage_prefix: str = ""
    max_tokens: int = 256
    int8: bool = False
    lower_case: bool = False
    pools_prefix: bool = True
    dimensions: int | None = None
    modules: tuple[tuple[str, Path, str], ...] = ()
    """The kind, folder and checksum of each step after pooling."""
    label: str = ""
    """The model's name in an existing ledger's identity string, which is kept so that the two still match."""

    @classmethod
    def named(cls, name: str) -> "Recipe":
        pin, max_tokens, _ = EMBEDDERS[name]
        return cls(name, tuple(pin.checksums.values()), max_tokens=max_tokens, int8=WEIGHTS in pin.checksums)

    @classmethod
    def of_folder(
        cls, folder: Path, files: list[Path], pooling: str | None, *, graph_pools: bool
    ) -> "Recipe":
        found = describe(folder)
        if pooling is None:
            pooling = BY_THE_MODEL if graph_pools and found.pools_prefix else found.pooling
        modules = [] if pooling == BY_THE_MODEL else found.modules
        while modules and modules[-1][0] == "Normalize":  # Every vector gets unit length in the end.
            modules.pop()
        return cls(
            str(folder),
            tuple(map(sha256, files)),
            pooling,
            found.query_prefix,
            found.passage_prefix,
            found.max_tokens or cls.max_tokens,
            lower_case=found.lower_case,
            pools_prefix=found.pools_prefix,
            dimensions=found.dimensions,
            modules=tuple((kind, path, _checksum_of_folder(path)) for kind, path in modules),
        )

    @property
    def identity(self) -> str:
        """The model's name and a digest of its files and settings, but not of its path.

        Ledgers store this string, so the formula must never change for a model that they may have used.
        """
        parts = [self.checksums, *(getattr(self, name) for name in SETTINGS)]
        modules = [(kind, checksum) for kind, _, checksum in self.modules]
        further = [self.int8, self.lower_case, not self.pools_prefix, self.dimensions, modules]
        digest = hashlib.sha256(json.dumps(parts + further if any(further) else parts).encode()).hexdigest()
        pins = (named.pin for named in EMBEDDERS.values())
        name = next((pin.repository for pin in pins if self.checksums[0] in pin.checksums.values()), "onnx")
        return f"{self.label or name}@{digest[:16]}"

    @property
    def record(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("model", *SETTINGS)}

    def as_made(
        self, identity: str, recorded: Mapping[str, Any], fixed: Mapping[str, Any]
    ) -> "Recipe | None":
        """Find the weights and settings that made a ledger's vectors, or None if this model did not.

        Defaults differ between releases: "default" once had float weights, and a folder's own settings were
        not always read. So each variant is tried, with the settings that the ledger `recorded`, until one has
        the ledger's `identity`. The settings in `fixed` are the caller's, and are never varied.
        """
        bases = [self, Recipe(self.model, self.checksums)]
        if self.model == "default":
            bases.append(Recipe.named("default-float"))
        elif self.checksums == Recipe.named("multilingual").checksums:  # A folder with a copy of its files.
            bases.append(replace(Recipe.named("multilingual"), model=self.model))
        known = {name: recorded[name] for name in SETTINGS if name in recorded}
        label = identity.rpartition("@")[0]
        tried = (replace(base, **{**known, **fixed, "label": label}) for base in bases)
        return next((recipe for recipe in tried if recipe.identity == identity), None)


def _checksum_of_folder(folder: Path) -> str:
    return " ".join(sha256(path) for path in (folder / "config.json", folder / WEIGHTS) if path.is_file())
