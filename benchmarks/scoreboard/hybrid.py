"""The baseline on the scoreboard. Its weights get the ledger's loss, optimiser and number of steps."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from benchmarks.scoreboard.network import (
    BATCH,
    NETWORKS,
    STEPS,
    Adam,
    Values,
    batches,
    fitted_on,
    loss_gradient,
)
from benchmarks.scoreboard.sets import Answer, Score, Sets, answerable, asked_at, scores

from core_lanes_systems.memory._hybrid.corpus import Corpus, child_texts
from core_lanes_systems.memory._hybrid.encoder import Encoder
from core_lanes_systems.memory._hybrid.fusion import Weights
from core_lanes_systems.memory._hybrid.signals import METADATA, RETRIEVERS, WORD_RETRIEVERS, measure
from core_lanes_systems.memory._hybrid.system import HybridRag
from core_ledger.embedding import Embedder, Reranker
from lane_conversations import Conversation, Question

_ALL, _NO_BOOSTS = dict.fromkeys(RETRIEVERS, 0.5), dict.fromkeys(METADATA, 0.0)
STARTS = {
    "hybrid": Weights("rank", _ALL, _NO_BOOSTS, k=20.0),
    "score-fusion": Weights("score", _ALL, _NO_BOOSTS),
    "late-interaction": Weights("rank", _ALL | dict.fromkeys(WORD_RETRIEVERS, 0.5), _NO_BOOSTS, k=20.0),
    "dense": Weights("rank", {name: 0.5 for name in RETRIEVERS if name.startswith("dense")}, {}, k=20.0),
}
_CHILDREN = 500
# The fit looks at the children that these would put first, which between them hold nearly all that can win.
_LIKELY_BOOSTS = {
    "speaker_named": 0.4,
    "speaker_self": 0.6,
    "in_period": 1.0,
    "soon_after": 0.5,
    "log_tokens": -0.2,
    "of_oneself": 0.3,
}
_SHARPNESS, _DECAY = 3.0, 0.002
# No development question cites a source id, so this boost cannot be fitted.
_SOURCE_BOOST = 3.0


class Table(NamedTuple):
    """By question and child."""

    sets: np.ndarray[tuple[int], np.dtype[np.str_]]
    found: Values
    """By retriever too: ranks, or scores for score fusion."""
    metadata: Values
    characters: Values
    gold: Values


def tabulate(sets: Sets, embedder: Embedder, start: Weights) -> Table:
    rows = [row for name, each in sets.items() for c in each for row in _rows(name, c, embedder, start)]
    return Table(*map(np.array, zip(*rows, strict=True)))


def _rows(
    name: str, conversation: Conversation, embedder: Embedder, start: Weights
) -> Iterator[tuple[object, ...]]:
    corpus, encoder = Corpus(), Encoder(embedder, start.retrievers)
    corpus.extend(conversation.events, *encoder.children(child_texts(conversation.events)))
    likely = replace(
        start, boosts={key: value for key, value in _LIKELY_BOOSTS.items() if key in start.boosts}
    )
    for question in answerable(conversation):
        now = asked_at(conversation, question)
        signals = measure(
            corpus, question.text, encoder.query(question.text), now, frozenset(start.retrievers)
        )
        gold = np.zeros(len(corpus), np.float32)
        for own in map(corpus.by_source.__getitem__, question.evidence):
            gold[own] = corpus.tokens[own] / corpus.tokens[own].sum() / len(question.evidence)
        order = np.argsort(-likely.fuse(signals))[:_CHILDREN]
        lists = [signals.retrieved[retriever] for retriever in start.retrievers]
        found = np.transpose(
            [(each.ranks if start.fusion == "rank" else each.scores)[order] for each in lists]
        )
        metadata = np.transpose([signals.metadata[key][order] for key in METADATA])
        spare = (0, _CHILDREN - len(order))
        padded = np.pad(found, (spare, (0, 0)), constant_values=np.inf if start.fusion == "rank" else 0)
        yield (
            name,
            padded,
            np.pad(metadata, (spare, (0, 0))),
            np.pad(4 * corpus.tokens[order], spare),
            np.pad(gold[order], spare),
        )


def fit(table: Table, start: Weights, leaving_out: str | None) -> Weights:
    """The retrievers' weights, the boosts and the two constants of rank fusion, all together."""
    chosen = np.flatnonzero(fitted_on(table.sets, leaving_out) & table.gold.any(axis=1))
    of_session = np.array([name.endswith("_session") for name in start.retrievers]) * 1
    has_boost = np.array([name in start.boosts for name in METADATA], np.float32)
    # The weights and the constants are fitted as logarithms, which keeps them above zero.
    adam = Adam(
        [np.zeros(len(of_session)), np.zeros(len(METADATA)), np.zeros(2), np.zeros(1)], STEPS * NETWORKS
    )
    for batch in batches(table.sets, chosen, np.random.default_rng(0), adam.steps):
        log_weights, boosts, log_constants, log_sharpness = adam.weights
        weights, sharpness = np.exp(log_weights), _SHARPNESS * np.exp(log_sharpness)
        k = (np.exp(log_constants) * np.array([start.k, start.session_k], np.float32))[of_session]
        votes = k / (k + table.found[batch]) if start.fusion == "rank" else table.found[batch]
        fused = votes @ weights + 1e-6
        logs = np.log(fused) + table.metadata[batch] @ boosts
        pull = (
            loss_gradient(sharpness * logs, table.characters[batch], table.gold[batch], 0) * sharpness / BATCH
        )
        by_vote = (pull / fused).ravel()
        votes = votes.reshape(-1, len(weights))
        by_k = by_vote @ (votes * (1 - votes)) * weights * (start.fusion == "rank")
        gradients = [
            by_vote @ votes * weights,
            pull.ravel() @ table.metadata[batch].reshape(-1, len(METADATA)) * has_boost,
            np.bincount(of_session, by_k, 2),
            np.array([(pull * logs).sum()]),
        ]
        adam.step([gradient + _DECAY * each for gradient, each in zip(gradients, adam.weights, strict=True)])
    log_weights, boosts, log_constants, _ = (each.astype(float) for each in adam.averages)
    fitted = dict(zip(METADATA, boosts.round(3).tolist(), strict=True)) | {"source": _SOURCE_BOOST}
    k, session_k = (np.exp(log_constants) * (start.k, start.session_k)).round(2).tolist()
    retrievers = dict(zip(start.retrievers, np.exp(log_weights).round(3).tolist(), strict=True))
    return replace(
        start, retrievers=retrievers, boosts={n: fitted[n] for n in start.boosts}, k=k, session_k=session_k
    )


def scored(
    name: str,
    conversations: Sequence[Conversation],
    weights: Weights,
    embedder: Embedder,
    budgets: Sequence[int],
    reranker: Reranker | None = None,
) -> Iterator[Score]:
    def ask(memory: HybridRag, conversation: Conversation, question: Question, budget: int) -> Answer:
        return Answer(memory.context("fit", question.text, budget, asked_at(conversation, question)).text)

    for conversation in conversations:
        with closing(HybridRag(weights=weights, embedder=embedder, reranker=reranker or False)) as memory:
            memory.add("fit", conversation.events)
            with_no_brief = replace(conversation, questions=tuple(answerable(conversation)))
            yield from scores(name, with_no_brief, partial(ask, memory, conversation), budgets)
