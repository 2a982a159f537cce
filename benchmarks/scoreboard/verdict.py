"""Fits the verdict `supported`, and measures it on sets left out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from benchmarks.scoreboard.ledgers import namespace
from benchmarks.scoreboard.sets import NEVER_FITTED, answerable, asked_at

from core_ledger import Ledger
from core_ledger._stages.support import evidence_of_support
from core_ledger.pipeline import Pipeline, RecallState
from lane_conversations import Conversation, Scorer

ANSWERABLE, UNANSWERABLE, FOREIGN = "answerable", "unanswerable", "foreign"
"""A foreign question is of another conversation. Some have an answer in this one too."""
_FOREIGN_QUESTIONS = 10
_WHOLE = 0.99
_RIDGE = 0.0005
# What a mistake costs in the fit, beside that of missing a capsule which holds its evidence.
_COSTS = {ANSWERABLE: 1.0, UNANSWERABLE: 2.0, FOREIGN: 0.3}
_COST_OF_OUTDATED = 4.0
_SHARE_SUPPORTED = 0.39
"""Of the answerable questions in the fit. It sets the threshold."""


class Case(NamedTuple):
    set: str
    kind: str
    evidence: dict[str, float]
    with_model: bool
    holds: bool
    """The capsule has all of the gold."""
    stale_alone: bool | None


class _Witness:
    """Keeps what the verdict rests on. A question that gets the brief never reaches it."""

    name = "witness"

    def __init__(self) -> None:
        self.evidence: dict[str, float] = {}
        self.with_model = False

    def __call__(self, state: RecallState) -> None:
        self.evidence = {} if state.support == "none" else evidence_of_support(state)
        self.with_model = state.embedded is not None


def cases(
    ledger: Ledger, name: str, conversations: Sequence[Conversation], pipeline: Pipeline
) -> Iterator[Case]:
    for number, conversation in enumerate(conversations):
        own, scorer = {question.text for question in conversation.questions}, Scorer(conversation)
        foreign = [question for question in answerable(conversations[number - 1]) if question.text not in own]
        asked = {
            ANSWERABLE: answerable(conversation),
            UNANSWERABLE: [question for question in conversation.questions if question.unanswerable],
            FOREIGN: foreign[:_FOREIGN_QUESTIONS],
        }
        for kind, question in ((kind, each) for kind, questions in asked.items() for each in questions):
            witness, now = _Witness(), asked_at(conversation, question)
            watched = pipeline.insert_after("support", witness)
            text = ledger.recall(namespace(name, conversation), question.text, now=now, pipeline=watched).text
            holds = kind == ANSWERABLE and scorer.recall(question, text) >= _WHOLE
            stale_alone = scorer.stale_alone(question, text) if kind == ANSWERABLE else None
            yield Case(name, kind, witness.evidence, witness.with_model, holds, stale_alone)


def fit(found: Sequence[Case]) -> dict[str, float]:
    """Logistic regression on whether a capsule holds its evidence. Small sets' questions weigh more."""
    found = [case for case in found if case.evidence and case.set not in NEVER_FITTED]
    names = sorted(found[0].evidence)
    signals = np.array([[case.evidence[name] for name in names] for case in found])
    holds, sizes = np.array([case.holds for case in found]), Counter(case.set for case in found)
    costs = [_COST_OF_OUTDATED if case.stale_alone else _COSTS[case.kind] for case in found]
    weights = np.array([sizes[case.set] ** -0.5 for case in found]) * costs
    weights /= weights.sum()
    fitted = np.zeros(len(names))
    for _ in range(12):
        chance = 1 / (1 + np.exp(-signals @ fitted))
        curvature = signals.T * (weights * chance * (1 - chance)) @ signals + _RIDGE * np.eye(len(names))
        fitted -= np.linalg.solve(curvature, signals.T @ (weights * (chance - holds)) + _RIDGE * fitted)
    odds = signals[[case.kind == ANSWERABLE for case in found]] @ fitted
    fitted[names.index("constant")] -= np.quantile(odds, 1 - _SHARE_SUPPORTED)
    return dict(zip(names, fitted.round(3).tolist(), strict=True))


def left_out(found: Sequence[Case]) -> list[bool]:
    """Whether each case is called supported by weights that were fitted without its set."""

    @cache
    def weights(name: str, with_model: bool) -> dict[str, float]:
        others = [case for case in found if case.set != name]
        return fit([case for case in others if case.with_model == with_model] or others)

    return [
        sum(weights(c.set, c.with_model)[key] * value for key, value in c.evidence.items()) > 0 for c in found
    ]


def table(found: Sequence[Case], verdicts: Sequence[bool]) -> Iterator[str]:
    """The share that is supported of each kind, and how many supported capsules hold their evidence."""
    titles = (*_COSTS, "hold evidence", "outdated too")
    yield f"{'supported, %':15}" + "".join(f"{title:>15}" for title in titles)
    for name in (*dict.fromkeys(case.set for case in found), "all"):
        own = [pair for pair in zip(found, verdicts, strict=True) if name in ("all", pair[0].set)]
        columns = [[said for case, said in own if case.kind == kind] for kind in _COSTS]
        columns.append([case.holds for case, said in own if said and case.kind != FOREIGN])
        columns.append(
            [bool(said and case.stale_alone) for case, said in own if case.stale_alone is not None]
        )
        yield f"{name:15}" + "".join(f"{100 * np.mean(each):15.1f}" if each else " " * 15 for each in columns)
