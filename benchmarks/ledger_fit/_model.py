"""A softmax over each question's passages, fitted by Newton's method with no weight below zero."""

from collections.abc import Mapping, Sequence

import numpy as np
from benchmarks.ledger_fit._examples import Example, Floats
from numpy.typing import NDArray

_RIDGE = 0.3
_HARDEST = 60
_SAMPLED_SHARE = 0.12
_MOST_STEPS = 25


class Problem:
    """The examples as one matrix. Of the passages that few signals speak for, a weighted sample is kept."""

    def __init__(self, examples: Sequence[Example], names: Sequence[str], worth: Mapping[str, float]) -> None:
        random = np.random.default_rng(0)
        self.names = names
        usable = [example for example in examples if example.gold.any()]
        blocks, offsets, targets = [], [], []
        for example in usable:
            absent = np.zeros(len(example.gold), np.float32)
            block = np.stack([example.signals.get(name, absent) for name in names], axis=1)
            certain = example.gold > 0
            certain[np.argsort(-block.sum(axis=1), kind="stable")[:_HARDEST]] = True
            kept = certain | (random.random(len(certain)) < _SAMPLED_SHARE)
            blocks.append(block[kept].astype(np.float64))
            offsets.append(np.where(certain[kept], 0.0, -np.log(_SAMPLED_SHARE)))
            targets.append(example.gold[kept] @ block[kept])
        self._matrix, self._offset = np.concatenate(blocks), np.concatenate(offsets)
        self._targets = np.array(targets)
        self._sizes = np.array([len(block) for block in blocks])
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._gold = np.array([example.gold.sum() for example in usable])
        self._worth = np.array([worth[example.dataset] for example in usable])
        self._folds = np.array([example.fold for example in usable])

    def fit(self, leave_out: int | None = None, start: Mapping[str, float] | None = None) -> dict[str, float]:
        """The loss is convex, so `start` changes only how soon the optimum is reached."""
        worth = self._worth * (self._folds != leave_out)
        weights = np.array([(start or {}).get(name, 0.0) for name in self.names])
        loss, chances = self._loss(weights, worth)
        for _ in range(_MOST_STEPS):
            step = self._newton_step(weights, chances, worth)
            for size in 0.5 ** np.arange(12):
                trial = np.maximum(weights - size * step, 0)
                trial_loss, trial_chances = self._loss(trial, worth)
                if trial_loss <= loss:
                    break
            gain, weights, loss, chances = loss - trial_loss, trial, trial_loss, trial_chances
            if gain < 0.01:
                break
        return dict(zip(self.names, weights.round(2).tolist(), strict=True))

    def _loss(self, weights: Floats, worth: Floats) -> tuple[float, Floats]:
        odds = np.exp(self._matrix @ weights + self._offset)
        totals = np.add.reduceat(odds, self._starts)
        loss = (
            worth @ (self._gold * np.log(totals) - self._targets @ weights) + _RIDGE / 2 * weights @ weights
        )
        return float(loss), odds / np.repeat(totals, self._sizes)

    def _newton_step(self, weights: Floats, chances: Floats, worth: Floats) -> Floats:
        mass = worth * self._gold
        expected = self._matrix * chances[:, None]
        means = np.add.reduceat(expected, self._starts)
        gradient = mass @ means - worth @ self._targets + _RIDGE * weights
        expected *= np.repeat(mass, self._sizes)[:, None]
        hessian = (
            expected.T @ self._matrix - (means * mass[:, None]).T @ means + _RIDGE * np.eye(len(weights))
        )
        free: NDArray[np.bool_] = (weights > 1e-3) | (gradient < 0)
        step = np.zeros(len(weights))
        step[free] = np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        return step
