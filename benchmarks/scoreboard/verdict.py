"""Fits the verdict `supported`, and counts the verdicts on sets left out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from benchmarks.scoreboard.ledgers import namespace
from benchmarks.scoreboard.sets import answerable, asked_at

from core_ledger import Ledger
from core_ledger._stages.support import evidence_of_support
from core_ledger.pipeline import Pipeline, Product, RecallState
from lane_conversations import Conversation

ANSWERABLE, UNANSWERABLE, FOREIGN = KINDS = ("answerable", "unanswerable", "of another conversation")
_FOREIGN_QUESTIONS = 40
_RIDGE = 0.0005
# Of the unanswerable questions in the fit, this share is called supported.
_FALSE_SUPPORT = 0.06


class Case(NamedTuple):
    set: str
    kind: str
    evidence: dict[str, float]
    emptied: bool
    with_model: bool


class _Witness:
    """Takes the place of packing, and keeps what the verdict rests on."""

    name = "packing"
    gives = frozenset({Product.TEXT})

    def __init__(self) -> None:
        self.seen: tuple[dict[str, float], bool, bool] = ({}, True, False)

    def __call__(self, state: RecallState) -> None:
        emptied = state.support == "none"
        self.seen = ({} if emptied else evidence_of_support(state), emptied, state.embedded is not None)


def cases(
    ledger: Ledger, name: str, conversations: Sequence[Conversation], pipeline: Pipeline
) -> Iterator[Case]:
    for number, conversation in enumerate(conversations):
        own = {question.text for question in conversation.questions}
        other = conversations[number - 1]
        asked = {
            ANSWERABLE: answerable(conversation),
            UNANSWERABLE: [question for question in conversation.questions if question.unanswerable],
            FOREIGN: [question for question in answerable(other) if question.text not in own][
                :_FOREIGN_QUESTIONS
            ],
        }
        for kind, questions in asked.items():
            for question in questions:
                witness, now = _Witness(), asked_at(conversation, question)
                watched = pipeline.replace("packing", witness)
                # A question about the memory itself gets the brief, which no stage here sees.
                brief = ledger.recall(
                    namespace(name, conversation), question.text, now=now, pipeline=watched
                ).text
                yield Case(name, kind, *(({}, False, False) if brief else witness.seen))


def fit(found: Sequence[Case]) -> dict[str, float]:
    """Logistic regression, with the threshold then moved to hold false support down."""
    found = [case for case in found if case.evidence]
    names = sorted(found[0].evidence)
    signals = np.array([[case.evidence[name] for name in names] for case in found])
    kinds = np.array([case.kind for case in found])
    groups = Counter((case.set, case.kind) for case in found)
    weights = np.array([groups[case.set, case.kind] ** -0.5 for case in found])
    for kind, share in zip(KINDS, (0.5, 0.35, 0.15), strict=True):
        weights[kinds == kind] *= share / weights[kinds == kind].sum()
    fitted = np.zeros(len(names))
    for _ in range(12):
        chance = 1 / (1 + np.exp(-signals @ fitted))
        curvature = signals.T * (weights * chance * (1 - chance)) @ signals + _RIDGE * np.eye(len(names))
        fitted -= np.linalg.solve(
            curvature, signals.T @ (weights * (chance - (kinds == ANSWERABLE))) + _RIDGE * fitted
        )
    odds = signals[kinds == UNANSWERABLE] @ fitted
    fitted[names.index("constant")] -= np.quantile(odds, 1 - _FALSE_SUPPORT)
    return dict(zip(names, fitted.round(3).tolist(), strict=True))


def table(found: Sequence[Case]) -> Iterator[str]:
    """Each set is judged by weights fitted on the others."""
    verdicts: dict[tuple[str, str], list[tuple[bool, bool]]] = {}
    for name in dict.fromkeys(case.set for case in found):
        others = [case for case in found if case.set != name]
        weights = {
            own: fit([c for c in others if c.with_model == own] or others)
            for own in {c.with_model for c in found}
        }
        for case in (case for case in found if case.set == name):
            odds = sum(weights[case.with_model][key] * value for key, value in case.evidence.items())
            for group in (name, "all"):
                verdicts.setdefault((case.kind, group), []).append((odds > 0, case.emptied))
    yield f"{'verdicts':40}{'n':>6}{'supported':>11}{'emptied':>9}"
    for (kind, name), rows in sorted(
        verdicts.items(), key=lambda row: (KINDS.index(row[0][0]), row[0][1] != "all")
    ):
        supported, emptied = 100 * np.mean(rows, axis=0)
        yield f"{kind:25}{name:15}{len(rows):6}{supported:11.1f}{emptied:9.1f}"
