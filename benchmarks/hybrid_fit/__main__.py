"""Tunes `hybrid-rag` and `dense-only`, and reports their evidence recall on conversations left out.

./hatchw run full:python -m benchmarks.hybrid_fit DATA... [--only NAME] [--write] [--keep FOLDER]
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from functools import cache, partial
from importlib.resources import files
from itertools import islice
from pathlib import Path

import click
import numpy as np
from benchmarks._embedder import FittingEmbedder
from benchmarks.hybrid_fit._objective import BUDGETS, Table, objective, tabulate
from benchmarks.hybrid_fit._search import ascend
from benchmarks.left_out import CountTokens, Tally, keep_option

from core_lanes_systems.memory._hybrid.fusion import Weights
from core_lanes_systems.memory._hybrid.signals import METADATA, RETRIEVERS, WORD_RETRIEVERS
from core_lanes_systems.memory._hybrid.system import HybridRag
from core_ledger.embedding import Embedder, OnnxReranker, Reranker, Vectors
from lane_conversations import Conversation, Question, Scorer, load

FOLDS = 5
DIVERSITIES = (0.0, 0.05, 0.2)
RERANKS = (0.0, 0.5, 1.0, 2.0, 4.0)

_ALL, _NO_BOOSTS = dict.fromkeys(RETRIEVERS, 0.5), dict.fromkeys(METADATA, 0.0)
# No development question cites a source id, so this boost cannot be fitted.
_BOOSTS = _NO_BOOSTS | {"source": 3.0}
STARTS = {
    "hybrid": Weights("rank", _ALL, _BOOSTS, k=20.0),
    "score-fusion": Weights("score", _ALL, _BOOSTS),
    "late-interaction": Weights("rank", _ALL | dict.fromkeys(WORD_RETRIEVERS, 0.5), _BOOSTS, k=20.0),
    "dense": Weights("rank", {name: 0.5 for name in RETRIEVERS if name.startswith("dense")}, {}, k=20.0),
}
_SYSTEMS = {"hybrid": "hybrid-rag", "dense": "dense-only"}
UNTUNED = Weights(
    "rank", dict.fromkeys(("bm25_child", "dense_child", "bm25_window", "dense_window"), 1.0), {}
)

Recalls = defaultdict[str, list[list[float]]]
"""By data set, one row per question and one column per budget."""


class RememberingReranker:
    def __init__(self) -> None:
        self._score = cache(OnnxReranker(threads=1).score)

    def score(self, query: str, texts: Sequence[str], /) -> Vectors:
        return self._score(query, tuple(texts))


def score(
    conversations: Sequence[Conversation],
    weights: Weights,
    embedder: Embedder,
    reranker: Reranker | None = None,
) -> Recalls:
    """Run the real system, and score its text as the lane does."""
    recalls: Recalls = defaultdict(list)
    for conversation in conversations:
        memory, scorer = (
            HybridRag(weights=weights, embedder=embedder, reranker=reranker or False),
            Scorer(conversation),
        )
        memory.add("fit", conversation.events)
        for question in conversation.questions:
            if question.evidence:
                contexts = [memory.context("fit", question.text, budget, question.now) for budget in BUDGETS]
                recalls[conversation.dataset].append([scorer.recall(question, c.text) for c in contexts])
        memory.close()
    return recalls


def has_evidence(conversation: Conversation) -> bool:
    return any(question.evidence for question in conversation.questions)


def folds(tables: Sequence[Table]) -> Iterator[list[int]]:
    """Every fifth conversation of each data set: with five of them, that leaves one out."""
    datasets = [table.dataset for table in tables]
    for fold in range(FOLDS):
        if held := [i for i, name in enumerate(datasets) if datasets[:i].count(name) % FOLDS == fold]:
            yield held


def report(label: str, recalls: Recalls) -> None:
    for dataset, rows in recalls.items():
        figures = " / ".join(f"{100 * mean:.1f}" for mean in np.mean(rows, axis=0))
        click.echo(f"{label:32} {dataset:24} {figures}")


def best_of(trials: Mapping[str, Weights], run: Callable[[Weights], Recalls]) -> Weights:
    """The smooth objective cannot see MMR or the reranker, so runs of the real system choose them."""
    means = {}
    for label, trial in trials.items():
        report(f"  {label}", recalls := run(trial))
        means[label] = sum(len(rows) ** 0.5 * float(np.mean(rows)) for rows in recalls.values())
    return trials[max(means, key=means.__getitem__)]


def with_reordering(weights: Weights, conversations: Sequence[Conversation], embedder: Embedder) -> Weights:
    trials = {f"diversity {value}": replace(weights, diversity=value) for value in DIVERSITIES}
    weights = best_of(trials, lambda trial: score(conversations, trial, embedder))
    # The cross-encoder is a hundred times slower than the rest, so it sees every fifth question.
    sample = [replace(c, questions=c.questions[::5]) for c in conversations if len(c.questions) >= 5]
    reranker = RememberingReranker()
    trials = {f"reranker {value}, on a sample": replace(weights, rerank=value) for value in RERANKS}
    return best_of(trials, lambda trial: score(sample, trial, embedder, reranker))


def leave_out(
    name: str, conversations: Sequence[Conversation], tables: Sequence[Table], embedder: Embedder
) -> Tally:
    tally = Tally(_SYSTEMS.get(name, f"hybrid-rag/{name}"))
    for held in folds(tables):
        weights = ascend(STARTS[name], partial(objective, [t for i, t in enumerate(tables) if i not in held]))
        for conversation in (conversations[i] for i in held):
            with closing(HybridRag(weights=weights, embedder=embedder)) as memory:
                memory.add("fit", conversation.events)
                tally.add(conversation, partial(_ask, memory))
    return tally


def _ask(memory: HybridRag, question: Question, budget: int, count: CountTokens) -> str:
    return memory.context("fit", question.text, budget, question.now, count).text


@click.command()
@click.argument("data", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--only", multiple=True, type=click.Choice(list(STARTS)), help="Fit these weights alone.")
@click.option("--write", is_flag=True, help="Replace the weights that the systems ship with.")
@click.option("--first", type=click.IntRange(2), help="Use only so many conversations of each file.")
@keep_option
def main(
    data: Sequence[Path], only: Sequence[str], write: bool, first: int | None, keep: Path | None
) -> None:
    """Fit on DATA, and print evidence recall on the conversations left out."""
    embedder = FittingEmbedder()
    conversations = [c for path in data for c in islice(filter(has_evidence, load(path)), first)]
    if len({c.dataset for c in conversations}) == len(conversations):
        raise click.UsageError("to leave one out, give a data set with evidence in two or more conversations")
    fitted = {"untuned": UNTUNED}
    for name in only or STARTS:
        tables = [tabulate(conversation, embedder, STARTS[name].retrievers) for conversation in conversations]
        leave_out(name, conversations, tables, embedder).report(keep)
        fitted[name] = ascend(STARTS[name], partial(objective, tables))
        if name == "hybrid":
            fitted[name] = with_reordering(fitted[name], conversations, embedder)
    fresh = {name: asdict(weights) for name, weights in fitted.items()}
    if write:
        path = Path(str(files("core_lanes_systems.memory._hybrid") / "weights.json"))
        path.write_text(json.dumps(json.loads(path.read_bytes()) | fresh, indent=1) + "\n", "utf-8")
    else:
        click.echo(json.dumps(fresh, indent=1))


if __name__ == "__main__":
    main()
