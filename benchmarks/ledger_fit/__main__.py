"""Fits the ledger's fusion weights, and reports recall on conversations that each fit has left out.

./hatchw run full:python -m benchmarks.ledger_fit FILE... [--dense] [--write] [--keep FOLDER]
"""

import json
from collections.abc import Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import click
from benchmarks._embedder import FittingEmbedder
from benchmarks.ledger_fit._corpora import FOLDS, NAMESPACE, STREAMS, Corpus, asked_at, conversations, streams
from benchmarks.ledger_fit._examples import Example, record
from benchmarks.ledger_fit._model import Problem
from benchmarks.left_out import CountTokens, Tally, keep_option

import core_ledger.pipeline
from core_lanes.tokens import estimate_tokens
from core_ledger.pipeline import Fusion, Pipeline
from lane_conversations import Question

WEIGHTS_FILE = Path(core_ledger.pipeline.__file__).with_name("weights.json")

# A file with few questions still counts as this many; the synthetic streams count as a fifth of it.
_LEAST_WORTH, _STREAMS_WORTH = 150, 30
_WORD_SIGNALS = ("word-match.", "neighbours.words", "sessions.words")


class Profile(NamedTuple):
    """One of the sets of weights in `WEIGHTS_FILE`, and the system that uses it."""

    name: str
    system: str
    by_word: bool = False


_TEXT = [Profile("text", "ledger")]
_DENSE = [Profile("word-match", "ledger-dense", by_word=True), Profile("dense", "ledger-dense/no-word-match")]


@click.command()
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--dense", is_flag=True, help="Fit the weights that are used with an embedder.")
@click.option("--write", is_flag=True, help="Save the weights fitted on everything into the package.")
@keep_option
def main(files: Sequence[Path], dense: bool, write: bool, keep: Path | None) -> None:
    embedder = FittingEmbedder() if dense else None
    examples = list(record(chain(conversations(files, embedder), streams(embedder))))
    pipelines = {profile: _fit(profile, examples, write) for profile in (_DENSE if dense else _TEXT)}
    tallies = {profile: Tally(profile.system) for profile in pipelines}
    for corpus in conversations(files, embedder):
        assert corpus.conversation is not None
        for profile, tally in tallies.items():
            tally.add(corpus.conversation, partial(_ask, corpus, pipelines[profile][corpus.fold]))
    for tally in tallies.values():
        tally.report(keep)


def _fit(profile: Profile, examples: Sequence[Example], write: bool) -> list[Pipeline]:
    """For each fold, a pipeline whose weights never saw it."""
    datasets = [example.dataset for example in examples]
    worth = {name: max(1.0, _LEAST_WORTH / datasets.count(name)) for name in set(datasets)}
    worth[STREAMS] = _STREAMS_WORTH / datasets.count(STREAMS)
    names = sorted({name for example in examples for name in example.signals})
    problem = Problem(
        examples, [n for n in names if profile.by_word or not n.startswith(_WORD_SIGNALS)], worth
    )
    weights = problem.fit()
    click.echo(f"{profile.name}: {json.dumps(weights)}")
    if write:
        saved = json.loads(WEIGHTS_FILE.read_bytes()) | {profile.name: weights}
        WEIGHTS_FILE.write_text(json.dumps(saved, indent=2) + "\n", encoding="utf-8")
    pipeline = Pipeline.default() if profile.by_word else Pipeline.default().without("word-match")
    return [pipeline.replace("fusion", Fusion(problem.fit(fold, weights))) for fold in range(FOLDS)]


def _ask(corpus: Corpus, pipeline: Pipeline, question: Question, budget: int, count: CountTokens) -> str:
    assert corpus.conversation is not None
    return corpus.ledger.recall(
        NAMESPACE,
        question.text,
        budget,
        now=asked_at(corpus.conversation, question),
        count_tokens=None if count is estimate_tokens else count,
        pipeline=pipeline,
    ).text


if __name__ == "__main__":
    main()
