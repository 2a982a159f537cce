"""The scoreboard as text."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from benchmarks.scoreboard.sets import BUDGETS, FILES, Score

from core_lanes.stats import paired_difference


def _by_set(found: Sequence[Score], budget: int) -> dict[str, float]:
    recalls = {
        name: [s.recalls[str(budget)] for s in found if s.set == name and str(budget) in s.recalls]
        for name in FILES
    }
    return {name: 100 * fmean(own) for name, own in recalls.items() if own}


def board(systems: Mapping[str, Sequence[Score]]) -> Iterator[str]:
    for budget in BUDGETS:
        yield f"{f'{budget} tokens':34}" + "".join(f"{name:>13}" for name in (*FILES, "mean"))
        for system, found in systems.items():
            if means := _by_set(found, budget):
                cells = [f"{means[name]:13.1f}" if name in means else " " * 13 for name in FILES]
                yield f"{system:34}{''.join(cells)}{fmean(means.values()):13.2f}"
    for system, found in systems.items():
        alone = {
            name: [s.stale_alone for s in found if s.set == name and s.stale_alone is not None]
            for name in FILES
        }
        if shares := [f"{name} {100 * fmean(own):.1f}% of {len(own)}" for name, own in alone.items() if own]:
            yield f"{system}: a stale turn without its successor in {', '.join(shares)}"


def lead(systems: Mapping[str, Sequence[Score]], first: str, second: str) -> Iterator[str]:
    """The sets are the clusters: the claim is about a set never seen."""
    for budget in BUDGETS:
        ours, theirs = (_by_set(systems[system], budget) for system in (first, second))
        value, interval = paired_difference(
            *({name: (mean, 1) for name, mean in each.items()} for each in (ours, theirs))
        )
        if value is not None:
            worst = min(ours.keys() & theirs.keys(), key=lambda name: ours[name] - theirs[name])
            spread = "[{:.2f}, {:.2f}]".format(*interval) if interval else ""
            least = f"worst {worst} {ours[worst] - theirs[worst]:+.1f}"
            yield f"{first} minus {second} at {budget}: {value:+.2f} {spread}; {least}"


def reranked(system: str, by_weight: Mapping[float, Sequence[Score]]) -> Iterator[str]:
    """Each weight's row, and the gain when each set gets the weight that suits the others best."""
    yield from board({f"{system}, weight {weight}": found for weight, found in by_weight.items()})
    means = {weight: _by_set(found, 1000) for weight, found in by_weight.items()}
    chosen = {
        name: max(means, key=lambda weight: sum(means[weight].values()) - means[weight][name])
        for name in means[0]
    }
    gain = fmean(means[weight][name] - means[0][name] for name, weight in chosen.items())
    weights = sorted(set(chosen.values()))
    yield f"left out, on {len(by_weight[0])} questions: {gain:+.2f} with the weights {weights}"
