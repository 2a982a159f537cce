"""Fits the ledger's fusion weights, and reports recall on conversations that each fit has left out.

./hatchw run full:python -m benchmarks.ledger_fit FILE... [--dense] [--write]
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from statistics import fmean

import click
from benchmarks.ledger_fit._corpora import FOLDS, NAMESPACE, STREAMS, Corpus, conversations, streams
from benchmarks.ledger_fit._examples import record
from benchmarks.ledger_fit._model import Problem

import core_ledger.pipeline
from core_ledger.embedding import CachedEmbedder, OnnxEmbedder, Vectors
from core_ledger.pipeline import Fusion, Pipeline
from lane_conversations import Scorer

BUDGETS = (512, 1000, 4000)
WEIGHTS_FILE = Path(core_ledger.pipeline.__file__).with_name("weights.json")

# A file with few questions still counts as this many; the synthetic streams count as no more.
_LEAST_WORTH, _STREAMS_WORTH = 150, 100


class _QueryCachingEmbedder(CachedEmbedder):
    """The default model embeds a query as it does a passage, and no latency is measured here."""

    def embed_query(self, text: str, /) -> Vectors:
        vector: Vectors = self.embed([text])[0]
        return vector


@click.command()
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--dense", is_flag=True, help="Fit the weights that are used with an embedder.")
@click.option("--write", is_flag=True, help="Save the weights fitted on everything into the package.")
def main(files: Sequence[Path], dense: bool, write: bool) -> None:
    embedder = _QueryCachingEmbedder(OnnxEmbedder(threads=1)) if dense else None
    examples = list(record(chain(conversations(files, embedder), streams(2, 3000, embedder))))
    datasets = [example.dataset for example in examples]
    worth = {name: max(1.0, _LEAST_WORTH / datasets.count(name)) for name in set(datasets)}
    worth[STREAMS] = _STREAMS_WORTH / datasets.count(STREAMS)
    problem = Problem(examples, sorted({name for example in examples for name in example.signals}), worth)
    weights = problem.fit()
    click.echo(json.dumps(weights))
    if write:
        saved = json.loads(WEIGHTS_FILE.read_bytes()) | {"dense" if dense else "text": weights}
        WEIGHTS_FILE.write_text(json.dumps(saved, indent=2) + "\n", encoding="utf-8")
    report(conversations(files, embedder), [problem.fit(fold, weights) for fold in range(FOLDS)])


def report(corpora: Iterable[Corpus], weights: Sequence[Mapping[str, float]]) -> None:
    """Evidence recall of real capsules, each made with the weights that never saw its conversation."""
    results: defaultdict[tuple[str, str], list[list[float]]] = defaultdict(list)
    for corpus in corpora:
        assert corpus.conversation is not None
        scorer = Scorer(corpus.conversation)
        pipeline = Pipeline.default().replace("fusion", Fusion(weights[corpus.fold]))
        questions = [question for question in corpus.conversation.questions if question.evidence]
        for question, query in zip(questions, corpus.queries, strict=True):
            capsules = (
                corpus.ledger.recall(NAMESPACE, query.text, budget, now=query.now, pipeline=pipeline)
                for budget in BUDGETS
            )
            recalls = [scorer.recall(question, capsule.text) for capsule in capsules]
            for group in ("all", f"fold {corpus.fold}", question.kind):
                results[corpus.dataset, group].append(recalls)
    click.echo(f"{'left out':58}{'n':>5}" + "".join(f"{budget:>7}" for budget in BUDGETS))
    for (dataset, group), rows in sorted(results.items()):
        means = "".join(f"{100 * fmean(column):7.1f}" for column in zip(*rows, strict=True))
        click.echo(f"{dataset:30}{group:28}{len(rows):5}{means}")


if __name__ == "__main__":
    main()
