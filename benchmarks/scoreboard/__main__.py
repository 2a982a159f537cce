"""Evidence recall on each development set, with that set left out of the fit.

./hatchw run full:python -m benchmarks.scoreboard [ledger | shipped | hybrid | release | speed | show] --help
"""

import json
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from statistics import fmean
from typing import Any

import click
from benchmarks.scoreboard import hybrid, ledgers, release, report
from benchmarks.scoreboard.embedder import FittingEmbedder, FittingReranker
from benchmarks.scoreboard.sets import (
    BUDGETS,
    FILES,
    NEVER_FITTED,
    Score,
    Sets,
    answerable,
    asked_at,
    keep,
    kept,
    read_sets,
)

from core_lanes.stats import percentile
from core_lanes_systems.memory._hybrid.system import HybridRag
from core_lanes_systems.memory._ledger import LedgerMemory
from core_ledger._ranking.ranker import FITTED
from core_ledger.pipeline import Fusion, Lexical, Pipeline, Rerank

RERANK_WEIGHTS = (0.0, 0.35, 0.7, 1.0, 1.5, 2.5)
_RERANKED_QUESTIONS = 40
_COMPARED = (
    ("ledger", "release"),
    ("shipped", "release"),
    ("ledger-dense", "hybrid-rag"),
    ("ledger-dense", "ledger"),
    ("ledger", "hybrid-rag"),
)


@dataclass
class Run:
    data: Path
    work: Path
    names: Sequence[str]
    budgets: Sequence[int]

    @cached_property
    def sets(self) -> Sets:
        return read_sets(self.data, self.names)

    def finish(self, system: str, found: list[Score]) -> None:
        keep(self.work, system, found)
        click.echo("\n".join(report.board({system: found})))


@click.group(invoke_without_command=True, help=__doc__)
@click.option(
    "--data", default="../shared/data", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--work", default="left-out", type=click.Path(path_type=Path), help="For ledgers and scores.")
@click.option("--set", "names", multiple=True, type=click.Choice(list(FILES)), help="These sets alone.")
@click.option("--budget", "budgets", multiple=True, type=int, default=BUDGETS)
@click.pass_context
def main(context: click.Context, /, **options: Any) -> None:
    context.obj = Run(**options)
    if context.invoked_subcommand is None:
        context.invoke(ledger)


@main.command()
@click.option("--model", help="An embedder's name, such as default.")
@click.option("--without", multiple=True, help="A stage, or related-words. The ranker is fitted without it.")
@click.option("--rerank", is_flag=True, help="Fit the cross-encoder's weight, on some questions of each set.")
@click.option("--write", is_flag=True, help="Replace the shipped weights with those fitted on every set.")
@click.pass_obj
def ledger(run: Run, model: str | None, without: Sequence[str], rerank: bool, write: bool) -> None:
    """The ledger, with no model unless one is named."""
    pipeline = Pipeline.default().without(*(stage for stage in without if stage != "related-words"))
    if "related-words" in without:
        pipeline = pipeline.replace("lexical", Lexical(word_list=False))
    with ledgers.loaded(
        run.work / f"{model or 'text'}.db", run.sets, FittingEmbedder(model) if model else None
    ) as store:
        rankers = ledgers.fitted(store, run.sets, pipeline, with_model=bool(model))
        pipelines = {name: pipeline.replace("fusion", Fusion(rankers.leaving_out(name))) for name in run.sets}
        system = "/".join(
            [
                "ledger-dense" if model else "ledger",
                *([model] if model not in (None, "default") else []),
                *(f"no-{s}" for s in without),
            ]
        )
        if rerank:
            reranker, found = FittingReranker(), dict[float, list[Score]]()
            for weight in RERANK_WEIGHTS:
                reranked = {
                    name: own.insert_after("fusion", Rerank(reranker, weight=weight))
                    for name, own in pipelines.items()
                }
                found[weight] = [
                    s
                    for n, own in _sampled(run.sets).items()
                    for s in ledgers.scored(store, n, own, reranked[n], [1000])
                ]
            click.echo("\n".join(report.reranked(system, found)))
            return
        run.finish(
            system,
            [
                s
                for n, own in run.sets.items()
                for s in ledgers.scored(store, n, own, pipelines[n], run.budgets)
            ],
        )
    if write:
        _rewrite(FITTED, "model" if model else "text", rankers.on_all(), run.sets)


@main.command()
@click.option("--model", help="An embedder's name, such as default.")
@click.pass_obj
def shipped(run: Run, model: str | None) -> None:
    """The ledger with the weights that it ships. Nothing is fitted or left out, so this is quick."""
    embedder, pipeline = FittingEmbedder(model) if model else None, Pipeline.default()
    with ledgers.loaded(run.work / f"{model or 'text'}.db", run.sets, embedder) as store:
        found = [
            s for n, own in run.sets.items() for s in ledgers.scored(store, n, own, pipeline, run.budgets)
        ]
    run.finish("shipped-dense" if model else "shipped", found)


@main.command(name="hybrid")
@click.option("--weights", "kind", default="hybrid", type=click.Choice(list(hybrid.STARTS)))
@click.option("--rerank", is_flag=True, help="Fit the cross-encoder's weight, on some questions of each set.")
@click.option("--write", is_flag=True, help="Replace the shipped weights with those fitted on every set.")
@click.pass_obj
def hybrid_rag(run: Run, kind: str, rerank: bool, write: bool) -> None:
    """The baseline, with the default model."""
    embedder, start = FittingEmbedder("default"), hybrid.STARTS[kind]
    table = hybrid.tabulate(run.sets, embedder, start)
    weights = {name: hybrid.fit(table, start, name) for name in run.sets}
    system = {"hybrid": "hybrid-rag", "dense": "dense-only"}.get(kind, f"hybrid-rag/{kind}")
    if rerank:
        reranker, found = FittingReranker(), dict[float, list[Score]]()
        for weight in RERANK_WEIGHTS:
            tried = {name: replace(own, rerank=weight) for name, own in weights.items()}
            found[weight] = [
                s
                for n, own in _sampled(run.sets).items()
                for s in hybrid.scored(n, own, tried[n], embedder, [1000], reranker)
            ]
        click.echo("\n".join(report.reranked(system, found)))
        return
    run.finish(
        system,
        [s for n, own in run.sets.items() for s in hybrid.scored(n, own, weights[n], embedder, run.budgets)],
    )
    if write:
        path = Path(str(files("core_lanes_systems.memory._hybrid") / "weights.json"))
        _rewrite(path, kind, asdict(hybrid.fit(table, start, None)), run.sets)


@main.command(name="release")
@click.argument("python")
@click.pass_obj
def released(run: Run, python: str) -> None:
    """The ledger that another interpreter has installed, as it was shipped and with no model."""
    remote = release.Remote(python)
    run.finish(
        "release",
        [s for name, own in run.sets.items() for s in release.scored(remote, name, own, run.budgets)],
    )
    remote.close()


@main.command()
@click.argument("python", required=False)
@click.pass_obj
def speed(run: Run, python: str | None) -> None:
    """Processor time of a recall: beside the ledger that PYTHON has installed, or else the baseline."""
    for name, conversations in run.sets.items():
        if python:
            remotes = [release.Remote(sys.executable), release.Remote(python)]
            release.take_turns(remotes, conversations)
            ours, theirs = (1000 * fmean(remote.seconds) for remote in remotes)
            for remote in remotes:
                remote.close()
        else:
            times: tuple[list[float], list[float]] = ([], [])
            for conversation in conversations:
                memories: list[LedgerMemory | HybridRag] = [LedgerMemory(embedder=True), HybridRag()]
                for memory, own in zip(memories, times, strict=True):
                    memory.add("n", conversation.events)
                    for question in answerable(conversation):
                        started = time.process_time()
                        memory.context("n", question.text, 1000, asked_at(conversation, question))
                        own.append(1000 * (time.process_time() - started))
                    memory.close()
            ours, theirs = (percentile(own, 95) for own in times)
        figures = f"{ours:6.2f} ms against {theirs:6.2f}: {ours / theirs:.2f}"
        click.echo(f"{name:14}{'mean' if python else 'p95'} {figures}")


@main.command()
@click.pass_obj
def show(run: Run) -> None:
    """Every system that has been run, and the differences between them."""
    systems = kept(run.work)
    click.echo("\n".join(report.board(systems)))
    pairs = [*_COMPARED, *((name, name.rpartition("/")[0]) for name in systems)]
    for first, second in (pair for pair in pairs if systems.keys() >= set(pair)):
        click.echo("\n".join(report.lead(systems, first, second)))


def _sampled(sets: Sets) -> Sets:
    """The cross-encoder is a hundred times slower than the rest."""
    sample: Sets = {}
    for name, conversations in sets.items():
        step = -(-sum(len(answerable(c)) for c in conversations) // _RERANKED_QUESTIONS)
        sample[name] = [replace(c, questions=tuple(answerable(c)[::step])) for c in conversations]
    return sample


def _rewrite(path: Path, key: str, fitted: object, names: Iterable[str]) -> None:
    stored = json.loads(path.read_bytes()) | {
        key: fitted,
        "fitted_on": [n for n in names if n not in NEVER_FITTED],
    }
    entries = (
        f"{json.dumps(name)}: {json.dumps(each)}".replace('], "', '],\n"') for name, each in stored.items()
    )
    path.write_text("{\n" + ",\n".join(entries) + "\n}\n", "utf-8")


if __name__ == "__main__":
    main()
