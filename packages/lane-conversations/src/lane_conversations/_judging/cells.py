"""How figures are written in tables."""

from core_lanes.stats import Estimate

NOTHING = "-"


def percent(value: float | None) -> str:
    return NOTHING if value is None else f"{value * 100:.1f}"


def with_interval(estimate: Estimate, *, signed: bool = False) -> str:
    if estimate.value is None:
        return NOTHING
    style = "+.1f" if signed else ".1f"
    if estimate.interval is None:
        return f"{estimate.value * 100:{style}}"
    low, high = estimate.interval
    return f"{estimate.value * 100:{style}} [{low * 100:{style}}, {high * 100:{style}}]"
