"""Prints one system's lead over each of the others, from what the fits kept with `--keep FOLDER`.

./hatchw run full:python -m benchmarks.left_out FOLDER
"""

from collections.abc import Sequence
from pathlib import Path

import click
from benchmarks.left_out import Answer, headings, kept_answers

from core_lanes.stats import cluster, paired_difference

_MOST_LISTED = 10


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--system", default="ledger-dense", show_default=True)
def main(folder: Path, system: str) -> None:
    """Leads are in points of evidence recall, with 95% intervals that resample conversations."""
    others = dict(kept_answers(folder))
    if system not in others:
        raise click.UsageError(f"{folder} holds nothing for {system}; run its fit with --keep {folder}")
    own = others.pop(system)
    for name, answers in others.items():
        for dataset in sorted({a.dataset for a in own} & {a.dataset for a in answers}):
            for column, heading in enumerate(headings()):
                pair = (_by_conversation(each, dataset, column) for each in (own, answers))
                click.echo(f"over {name:30}{dataset:14}{heading:>10}  {_lead(*pair)}")


def _by_conversation(answers: Sequence[Answer], dataset: str, column: int) -> dict[str, tuple[float, float]]:
    return cluster((a.conversation, 100 * a.recalls[column]) for a in answers if a.dataset == dataset)


def _lead(own: dict[str, tuple[float, float]], other: dict[str, tuple[float, float]]) -> str:
    lead, interval = paired_difference(own, other)
    if lead is None or interval is None:
        return "too few conversations in common"
    each = [(own[name][0] - other[name][0]) / own[name][1] for name in sorted(own.keys() & other.keys())]
    signs = [sum(d > 1e-9 for d in each), sum(abs(d) <= 1e-9 for d in each), sum(d < -1e-9 for d in each)]
    listed = " ".join(f"{d:+.1f}" for d in each) if len(each) <= _MOST_LISTED else ""
    counts = "{} ahead, {} level, {} behind".format(*signs)
    return f"{lead:+.1f} [{interval[0]:+.1f}, {interval[1]:+.1f}]  {counts}  {listed}"


if __name__ == "__main__":
    main()
