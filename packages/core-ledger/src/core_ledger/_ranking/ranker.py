"""The fitted part of ranking: a small network that corrects a shortlist's first-stage scores."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from core_ledger._index.ids import Scores
from core_ledger._ranking.portable import dot

FITTED = Path(__file__).with_name("weights.json")


@dataclass(frozen=True, eq=False)
class Ranker:
    """A linear term and one layer of rectified units. A feature that is not given counts as zero."""

    features: Mapping[str, int]
    """Each feature's row in `inputs`."""
    inputs: Scores
    """The weights: a row for each feature and a column for each unit. The first unit is the linear term."""
    biases: Scores
    outputs: Scores

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Ranker":
        places = {name: place for place, name in enumerate(stored["inputs"])}
        return cls(
            places, *map(np.array, (list(stored["inputs"].values()), stored["biases"], stored["outputs"]))
        )

    def __call__(self, features: Mapping[str, Scores]) -> Scores:
        known = [name for name in features if name in self.features]
        units = dot(
            self.inputs[[self.features[name] for name in known]].T, [features[name] for name in known]
        )
        correction: Scores = units[0] + dot(self.outputs, np.maximum(units[1:] + self.biases[:, None], 0))
        return correction


@cache
def fitted_ranker(with_model: bool) -> Ranker:
    return Ranker.from_json(json.loads(FITTED.read_bytes())["model" if with_model else "text"])
