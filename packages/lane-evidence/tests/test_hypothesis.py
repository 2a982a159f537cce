import pytest

from lane_evidence._arms import Arm, Run
from lane_evidence._hypothesis import conditions, verdict
from lane_evidence._scoring import Answer


def arm(*, hops=50, direct=100, past=50, stale=50, tokens=500, latency=10):
    """A hundred questions in each of four workloads; the counts say how many went which way."""

    def answers(workload, right, **more):
        return [Answer(workload, "", 1, [1] * (n < right), tokens, False, **more) for n in range(100)]

    updates = answers("knowledge_update", 100, had_obsolete=True)
    every = [
        *answers("multi_hop", hops),
        *answers("direct_recall", direct),
        *answers("historical", past, placeable=True),
        *(answer._replace(stale=n < stale) for n, answer in enumerate(updates)),
    ]
    return Arm(
        "a", "text", 1000, None, {"s": Run(every, {"basis": "text"}, {"latencies_ns": [latency] * 400}, 1)}
    )


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "passes"),
        ({"hops": 79}, "fails on evidence per token"),
        ({"hops": 50, "tokens": 400}, "passes"),
        ({"hops": 50, "tokens": 401}, "fails on evidence per token"),
        ({"hops": 49, "tokens": 100}, "fails on evidence per token"),
        ({"hops": 100, "direct": 98}, "passes"),
        ({"hops": 100, "direct": 97}, "fails on direct recall"),
        ({"stale": 50}, "fails on stale leakage"),
        ({"hops": 100, "past": 49}, "fails on historical accuracy"),
        ({"latency": 20}, "passes"),
        ({"latency": 21, "stale": 60}, "fails on stale leakage, p95 latency"),
    ],
)
def test_each_condition_decides_at_its_threshold(changes, expected):
    assert verdict(conditions(arm(**{"hops": 80, "stale": 49, **changes}), arm()), "test") == expected


def test_the_development_split_gives_no_verdict():
    assert verdict(conditions(arm(hops=80, stale=0), arm()), "development") == "would pass"
