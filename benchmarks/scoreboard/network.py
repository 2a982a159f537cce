"""Fits the ledger's ranker: Adam on a smooth stand-in for evidence recall under a budget."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from benchmarks.scoreboard.sets import NEVER_FITTED
from numpy.typing import NDArray

Values = NDArray[np.float32]

UNITS = 12
NETWORKS = 3
"""Fitted from different seeds, and averaged."""
STEPS, BATCH, RATE = 1200, 32, 0.012
LINEAR_DECAY, UNIT_DECAY, DROPOUT = 0.05, 0.005, 0.1
LIKELIHOOD_SHARE = 0.05
"""Recall under a budget pulls only on gold that is nearly in; the softmax's likelihood pulls on all of it."""
TRUST = 0.8
"""The correction is scaled by this, since a new set needs less of it than those that it was fitted on."""
SET_BALANCE = 0.6
"""A question is drawn in proportion to its set's size to the minus this."""

_BUDGET_CHARACTERS = (1200, 4000, 8000)
_LENGTH_PENALTY, _LINE_OVERHEAD = 0.8, 16
_GOLD_PASSAGES = 10
_ABSENT = -1e4


class Example(NamedTuple):
    """One question's shortlist."""

    set: str
    signals: Mapping[str, Values]
    lead: Values
    characters: Values
    gold: Values
    """What each passage adds to the question's recall."""


class Table:
    """Examples as arrays by question and passage, with the signals standardised."""

    def __init__(self, examples: Sequence[Example]) -> None:
        examples = [example for example in examples if example.gold.any()]
        self.names = sorted({name for example in examples for name in example.signals})
        shape = (len(examples), max(len(example.lead) for example in examples))
        self.signals = np.zeros((*shape, len(self.names)), np.float32)
        self.lead = np.full(shape, _ABSENT, np.float32)
        self.characters, self.gold = np.zeros((2, *shape), np.float32)
        columns = {name: column for column, name in enumerate(self.names)}
        for number, example in enumerate(examples):
            own = (number, slice(len(example.lead)))
            self.signals[own][:, [columns[name] for name in example.signals]] = np.transpose(
                [*example.signals.values()]
            )
            self.lead[own], self.gold[own] = example.lead, example.gold
            self.characters[own] = example.characters + _LINE_OVERHEAD
        self.sets = np.array([example.set for example in examples])
        present = self.signals[(self.lead > _ABSENT) & fitted_on(self.sets, None)[:, None]]
        self.centre, self.scale = present.mean(axis=0), np.maximum(present.std(axis=0), 0.25)
        self.signals -= self.centre
        self.signals /= self.scale


def fitted_on(sets: NDArray[np.str_], leaving_out: str | None) -> NDArray[np.bool_]:
    return ~np.isin(sets, [*NEVER_FITTED, leaving_out or ""])


def fit(table: Table, leaving_out: str | None) -> dict[str, Any]:
    """The ranker, as `Ranker.from_json` reads it."""
    chosen = np.flatnonzero(fitted_on(table.sets, leaving_out))
    networks = [_train(table, chosen, np.random.default_rng(seed)) for seed in range(NETWORKS)]
    linear, inputs, biases, outputs = zip(*networks, strict=True)
    weights = np.column_stack([TRUST * np.mean(linear, axis=0), *inputs]) / table.scale[:, None]
    shifted = np.concatenate(biases) - table.centre @ weights[:, 1:]
    return {
        "inputs": dict(zip(table.names, _short(weights), strict=True)),
        "biases": _short(shifted),
        "outputs": _short(TRUST * np.concatenate(outputs) / NETWORKS),
    }


def _short(values: Values) -> list[Any]:
    rounded: list[Any] = (values.astype(float).round(3) + 0.0).tolist()
    return rounded


class Adam:
    """With a rate that falls through the second half, over which the weights are averaged."""

    def __init__(self, weights: Sequence[NDArray[Any]], steps: int) -> None:
        self.weights: list[Values] = [each.astype(np.float32) for each in weights]
        self.steps, self._done = steps, 0
        self._means, self._squares, self.averages = ([0 * each for each in self.weights] for _ in range(3))

    def step(self, gradients: Sequence[NDArray[Any]]) -> None:
        self._done += 1
        rate = RATE * min(1, 2.1 - 2 * self._done / self.steps)
        for place, gradient in enumerate(gradients):
            self._means[place] += 0.1 * (gradient - self._means[place])
            self._squares[place] += 0.01 * (gradient**2 - self._squares[place])
            spread = np.sqrt(self._squares[place] / (1 - 0.99**self._done)) + 1e-8
            self.weights[place] -= rate * self._means[place] / (1 - 0.9**self._done) / spread
            if self._done > self.steps // 2:
                self.averages[place] += self.weights[place] / (self.steps - self.steps // 2)


def batches(
    sets: NDArray[np.str_], chosen: NDArray[np.intp], draws: np.random.Generator, steps: int
) -> NDArray[np.intp]:
    _, own_set, sizes = np.unique(sets[chosen], return_inverse=True, return_counts=True)
    chances = sizes[own_set] ** -SET_BALANCE
    return draws.choice(chosen, (steps, BATCH), p=chances / chances.sum())


def _train(table: Table, chosen: NDArray[np.intp], draws: np.random.Generator) -> list[Values]:
    width = len(table.names)
    starts = [
        np.zeros(width),
        draws.normal(0, 0.1, (width, UNITS)),
        np.zeros(UNITS),
        draws.normal(0, 0.1, UNITS),
    ]
    adam, decays = Adam(starts, STEPS), (LINEAR_DECAY, UNIT_DECAY, 0, UNIT_DECAY)
    for batch in batches(table.sets, chosen, draws, STEPS):
        kept = ((draws.random((BATCH, 1, width)) > DROPOUT) / (1 - DROPOUT)).astype(np.float32)
        signals = (table.signals[batch] * kept).reshape(-1, width)
        linear, inputs, biases, outputs = adam.weights
        units = np.maximum(signals @ inputs + biases, 0)
        scores = table.lead[batch] + (signals @ linear + units @ outputs).reshape(BATCH, -1)
        pull = (
            loss_gradient(scores, table.characters[batch], table.gold[batch], _LENGTH_PENALTY).ravel() / BATCH
        )
        active = (units > 0) * pull[:, None]
        gradients = (pull @ signals, signals.T @ active * outputs, active.sum(axis=0) * outputs, pull @ units)
        adam.step(
            [each + decay * own for each, decay, own in zip(gradients, decays, adam.weights, strict=True)]
        )
    return adam.averages


def loss_gradient(scores: Values, characters: Values, gold: Values, length_penalty: float) -> Values:
    """A gold passage is in the capsule if the passages that beat it leave room. Both tests are softened."""
    value = scores - length_penalty * np.log(characters + 1)
    places = np.argsort(-gold, axis=1)[:, :_GOLD_PASSAGES]
    margins = np.take_along_axis(value, places, 1)[:, :, None] - value[:, None, :]
    beaten = 1 / (1 + np.exp(margins.clip(-30, 30)))
    needed = (beaten * characters[:, None, :]).sum(axis=2) + 100
    loads = [(needed / room) ** 1.5 for room in _BUDGET_CHARACTERS]
    slope = 4 * sum(load / (1 + load) ** 2 for load in loads) / needed * np.take_along_axis(gold, places, 1)
    pulls = beaten * (1 - beaten) * characters[:, None, :] * slope[:, :, None]
    gradient: Values = pulls.sum(axis=1)
    np.put_along_axis(gradient, places, np.take_along_axis(gradient, places, 1) - pulls.sum(axis=2), 1)
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    likelihood = odds / odds.sum(axis=1, keepdims=True) * gold.sum(axis=1, keepdims=True) - gold
    mixed: Values = (1 - LIKELIHOOD_SHARE) * gradient + LIKELIHOOD_SHARE * likelihood
    return mixed
