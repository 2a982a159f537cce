"""Gives a few of the capsule's places to turns recalled by field, and measures evidence recall.

python -m benchmarks.field_recall DATA
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import click

from core_lanes import stats
from core_lanes.seeded import Seeded
from core_ledger import Ledger, estimate_tokens
from core_runtime import _field
from core_runtime._turn import LIKE_TURNS
from core_vault import Vault
from lane_conversations import Conversation, Scorer, load

_BASE = "capsule alone"


def scores(conversation: Conversation, budget: int) -> Iterator[tuple[str, float]]:
    """The evidence recall of each question, under each way of filling the budget."""
    anchor, drift = _field.anchor_for("default"), list(_field.AT_REST)
    vault, scorer = Vault(promote_exact=False), Scorer(conversation)
    for event in conversation.events:
        drift = _field.drift_after(drift, event.text)
        vault.store(_field.field_at(anchor, drift))
    random = Seeded("field-recall", conversation.id)
    with Ledger.open(":memory:") as ledger:
        ledger.remember_many("life", (asdict(event) for event in conversation.events))
        for question in (question for question in conversation.questions if question.evidence):
            field = _field.field_at(anchor, _field.drift_after(drift, question.text))
            like = _field.like_turns(vault, field, LIKE_TURNS, forgotten=())
            added = {
                _BASE: [],
                "with turns by field": [conversation.events[turn - 1] for turn in like],
                "with turns at random": random.sample(conversation.events, LIKE_TURNS),
            }
            for arm, events in added.items():
                extra = "".join(f"\n{event.speaker}: {event.text}" for event in events)[: 4 * budget]
                capsule = ledger.recall(
                    "life", question.text, budget - estimate_tokens(extra), now=question.now
                )
                yield arm, scorer.recall(question, capsule.text + extra)


def _points(estimate: stats.Estimate) -> str:
    interval = (
        " [{:+.1f}, {:+.1f}]".format(*(100 * end for end in estimate.interval)) if estimate.interval else ""
    )
    return f"{100 * (estimate.value or 0):+.1f}{interval}"


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--budget", default=1000, show_default=True)
def main(data: Path, budget: int) -> None:
    by_arm: dict[str, list[tuple[str, float]]] = defaultdict(list)
    for conversation in load(data):
        for arm, score in scores(conversation, budget):
            by_arm[arm].append((conversation.id, score))
    for arm, pairs in by_arm.items():
        clusters = stats.cluster(pairs)
        change = stats.paired_difference(clusters, stats.cluster(by_arm[_BASE]))
        recall = 100 * (stats.ratio(clusters).value or 0)
        click.echo(f"{arm:22} {recall:5.1f}%  {_points(change)}  ({len(pairs)} questions)")


if __name__ == "__main__":
    main()
