"""Coordinate ascent over the fusion's weights."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from core_lanes_systems.memory._hybrid.fusion import Weights

_STEPS = (1.0, 1.0, 0.5, 0.5, 0.25, 0.25, 0.125)
# A smaller gain is as likely to be noise.
_LEAST_GAIN = 1e-4
# Boosts of signals that span a wide range, or touch every child, move in smaller steps.
_SCALE = {"log_tokens": 0.3, "recency": 0.5}

Move = Callable[[Weights, float], Weights]


def ascend(start: Weights, value: Callable[[Weights], float]) -> Weights:
    best, best_value = start, value(start)
    for step in _STEPS:
        for move in _moves(start):
            for signed in (step, -step):
                before = best
                while (trial := move(best, signed)) != best and (
                    found := value(trial)
                ) > best_value + _LEAST_GAIN:
                    best, best_value = trial, found
                if best is not before:
                    break
    return replace(best, retrievers=_nonzero(best.retrievers), boosts=_nonzero(best.boosts))


def _moves(start: Weights) -> Sequence[Move]:
    return [*map(_boost, start.boosts), *_constants(start), *map(_retriever, start.retrievers)]


def _boost(name: str) -> Move:
    scale = _SCALE.get(name, 1.0)
    return lambda w, step: replace(w, boosts=w.boosts | {name: round(w.boosts[name] + scale * step, 3)})


def _retriever(name: str) -> Move:
    def move(w: Weights, step: float) -> Weights:
        # A positive floor under the child lists keeps every chunk that matches reachable.
        floor = 0.05 if name.endswith("_child") else 0.0
        return replace(
            w, retrievers=w.retrievers | {name: max(floor, round(w.retrievers[name] + step / 2, 3))}
        )

    return move


def _constants(start: Weights) -> Iterator[Move]:
    if start.fusion == "rank":
        yield lambda w, step: replace(w, k=round(w.k * 2**step, 2))
        yield lambda w, step: replace(w, session_k=round(w.session_k * 2**step, 2))


def _nonzero(weights: dict[str, float]) -> dict[str, float]:
    return {name: weight for name, weight in weights.items() if weight}
