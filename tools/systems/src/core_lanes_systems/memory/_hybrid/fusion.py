"""Fuses the retrievers' lists into one score per child, with weights fitted by benchmarks/hybrid_fit."""

import json
from dataclasses import dataclass
from importlib.resources import files
from typing import Literal

import numpy as np

from core_lanes import UsageError
from core_lanes_systems.memory._hybrid.corpus import Values
from core_lanes_systems.memory._hybrid.signals import Retrieved, Signals


@dataclass(frozen=True)
class Weights:
    fusion: Literal["rank", "score"]
    retrievers: dict[str, float]
    boosts: dict[str, float]
    """A metadata signal multiplies the fused score by exp(boost * signal)."""
    k: float = 60.0
    """Reciprocal-rank fusion gives rank r (from 0) the vote k / (k + r)."""
    session_k: float = 4.0
    """The same for lists of sessions, which are far shorter."""
    diversity: float = 0.0
    """One minus MMR's lambda."""
    rerank: float = 1.0
    """The weight of the reranker's list."""

    @classmethod
    def fitted(cls, name: str) -> "Weights":
        known = json.loads(files(__package__).joinpath("weights.json").read_text("utf-8"))
        del known["fitted_on"]
        if name not in known:
            raise UsageError(f"there are no weights named {name!r}; choose one of {', '.join(known)}")
        return cls(**known[name])

    def votes(self, retriever: str, retrieved: Retrieved) -> Values:
        if self.fusion == "score":
            return retrieved.scores
        k = self.session_k if retriever.endswith("_session") else self.k
        return k / (k + retrieved.ranks)

    def fuse(self, signals: Signals) -> Values:
        votes = sum(w * self.votes(name, signals.retrieved[name]) for name, w in self.retrievers.items())
        boost = sum(w * signals.metadata[name] for name, w in self.boosts.items())
        return np.asarray(votes * np.exp(boost), dtype=np.float32)
