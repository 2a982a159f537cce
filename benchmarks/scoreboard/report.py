"""The scoreboard as text."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import fmean

from benchmarks.scoreboard.sets import BRIEF, BUDGETS, FILES, GENERAL, Score

from core_lanes.stats import paired_difference

# What each question counts for; None leaves it out.
_AT_1000: dict[str, Callable[[Score], float | None]] = {
    "outdated, without successor": lambda s: s.stale_alone,
    "the same, and supported": lambda s: s.stale_alone and s.supported,
    "supported": lambda s: s.supported if "1000" in s.recalls else None,
}


def _percentages(found: Sequence[Score], share: Callable[[Score], float | None]) -> dict[str, float]:
    shares = {
        name: [each for s in found if s.set == name and (each := share(s)) is not None] for name in FILES
    }
    return {name: 100 * fmean(own) for name, own in shares.items() if own}


def _by_set(found: Sequence[Score], budget: int) -> dict[str, float]:
    return _percentages(found, lambda score: score.recalls.get(str(budget)))


def board(systems: Mapping[str, Sequence[Score]]) -> Iterator[str]:
    for budget in BUDGETS:
        means = {system: _by_set(found, budget) for system, found in systems.items()}
        yield from _table(f"{budget} tokens", means)
    for title, share in _AT_1000.items():
        yield from _table(title, {system: _percentages(found, share) for system, found in systems.items()})
    for system, found in systems.items():
        if briefs := [s.recalls["1000"] for s in found if s.set == BRIEF and "1000" in s.recalls]:
            yield f"{system}: {100 * fmean(briefs):.1f}% of a profile stands in a brief of 1,000 tokens"


def _table(title: str, rows: Mapping[str, Mapping[str, float]]) -> Iterator[str]:
    """The last columns are the means of the general sets and of all."""
    if names := [name for name in FILES if any(name in row for row in rows.values())]:
        yield f"{title:30}" + "".join(f"{name[:10]:>11}" for name in (*names, "general", "mean"))
    for system, row in rows.items():
        if row:
            cells = "".join(f"{row[name]:11.1f}" if name in row else " " * 11 for name in names)
            general = [row[name] for name in GENERAL if name in row] or [math.nan]
            yield f"{system:30}{cells}{fmean(general):11.2f}{fmean(row.values()):11.2f}"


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
