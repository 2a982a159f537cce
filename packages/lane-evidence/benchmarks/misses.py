"""Prints a memory's rates by workload and kind, and what it missed, on development wordings.

./hatchw run full:python packages/lane-evidence/benchmarks/misses.py --system ledger --show multi_hop
"""

import itertools
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

import click

from core_lanes._setup.plugins import discover
from core_lanes.protocols.memory import MemoryDriver
from core_lanes.tokens import estimate_tokens
from lane_evidence import EvidenceSettings
from lane_evidence._arms import Arm, Run
from lane_evidence._costs import latency_ms
from lane_evidence._generator import generate
from lane_evidence._quality import MEASURES, value
from lane_evidence._scoring import Scorer
from lane_evidence._stream import WORKLOADS
from lane_evidence._trial import Trial, describe
from lane_evidence._wording import DEVELOPMENT_SPLITS, Split


@click.command(context_settings={"show_default": True})
@click.option("--system", "name", default="ledger")
@click.option("--options", default="{}", help="JSON keywords for the system's factory.")
@click.option("--claims/--text", default=True)
@click.option(
    "--split",
    "splits",
    type=click.Choice(DEVELOPMENT_SPLITS),
    multiple=True,
    default=["development"],
    help="Repeat it to pool several wordings.",
)
@click.option("--events", default=1000)
@click.option("--streams", default=2, help="How many of each wording.")
@click.option("--seed", default=0)
@click.option("--show", multiple=True, help="A workload or a kind whose misses to print, or `all`.")
@click.option("--limit", default=5, help="How many misses to print.")
@click.option("--trace", is_flag=True, help="Print their traces too.")
def main(
    name: str,
    options: str,
    claims: bool,
    splits: Sequence[Split],
    events: int,
    streams: int,
    seed: int,
    show: Sequence[str],
    limit: int,
    trace: bool,
) -> None:
    settings = EvidenceSettings()
    system = discover().system(name).with_options(json.loads(options))
    arm = Arm(name, "claims" if claims else "text", events, None)
    misses = []
    for split, number in itertools.product(dict.fromkeys(splits), range(streams)):
        stream = generate(split, seed=seed, number=number, events=events, questions=settings.questions)
        scorer = Scorer(stream, estimate_tokens, settings.former_mark)
        with tempfile.TemporaryDirectory() as folder, MemoryDriver(system, folder=Path(folder)) as memory:
            trial = Trial(memory, stream, scorer, settings.budget, estimate_tokens)
            trial.run(claims=claims and memory.takes_claims)
            facts, measures = trial.evidence()
        arm.runs[f"{split}/{number}"] = Run(facts["answers"], facts, measures, 0)
        for (question, context), answer in zip(trial.asked, facts["answers"], strict=True):
            if (answer.stale or not answer.right) and {"all", question.workload, question.kind} & set(show):
                misses.append(
                    describe(question, context) | {"label": f"{question.workload}, {question.kind}"}
                )
    for miss in misses[:limit]:
        click.echo("\n  ".join([f"## {miss['question']} ({miss['label']})", *miss["gold"]]))
        click.echo(f"{miss['context'] or '(empty)'}\n{miss['trace'] if trace else ''}")
    _print_rates(arm)


def _print_rates(arm: Arm) -> None:
    answers = [answer for run in arm.runs.values() for answer in run.answers]
    for workload in WORKLOADS:
        own = [answer for answer in answers if answer.workload == workload]
        kinds = {kind: [a.right for a in own if a.kind == kind] for kind in sorted({a.kind for a in own})}
        detail = "  ".join(f"{kind} {sum(rights)}/{len(rights)}" for kind, rights in kinds.items())
        rate = sum(answer.right for answer in own) / len(own)
        click.echo(f"{workload:20}{rate:7.1%}  p95 {latency_ms(arm, 95, workload):5.1f} ms  {detail}")
    figures = {name: value(arm, name) for name in MEASURES}
    click.echo("  ".join(f"{name} {figure:.3f}" for name, figure in figures.items() if figure is not None))
    seconds = sum(run.measures["ingestion_ns"] for run in arm.runs.values()) / 1e9
    click.echo(
        f"p50 {latency_ms(arm, 50):.2f} ms  p95 {latency_ms(arm, 95):.2f} ms  "
        f"{arm.scale * len(arm.runs) / seconds:,.0f} events/s"
    )
    for run in arm.runs.values():
        for gate, check in run.facts["checks"].items():
            if check["failed"]:
                click.echo(f"{gate} FAILED: {check['examples']}")


if __name__ == "__main__":
    main()
