"""Fits the verdict `supported`, and counts the verdicts on sets left out."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import product
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from benchmarks.scoreboard.ledgers import namespace
from benchmarks.scoreboard.sets import NEVER_FITTED, answerable, asked_at

from core_ledger import Ledger
from core_ledger._stages.support import evidence_of_support
from core_ledger.pipeline import Pipeline, Product, RecallState
from lane_conversations import Conversation

ANSWERABLE, UNANSWERABLE, FOREIGN = KINDS = ("answerable", "unanswerable", "of another conversation")
_FOREIGN_QUESTIONS, _FOLDS = 40, 5
_RIDGE = 0.0005
# In no set of the fit are more of the unanswerable questions called supported.
_FALSE_SUPPORT, _FEWEST_TO_SET_A_LIMIT = 0.07, 30


class Case(NamedTuple):
    set: str
    fold: int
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
                yield Case(name, number % _FOLDS, kind, *(({}, False, False) if brief else witness.seen))


def fit(found: Sequence[Case]) -> dict[str, float]:
    """Logistic regression, with the threshold then moved to hold false support down."""
    found = [case for case in found if case.evidence and case.set not in NEVER_FITTED]
    names = sorted(found[0].evidence)
    signals = np.array([[case.evidence[name] for name in names] for case in found])
    kinds = np.array([case.kind for case in found])
    groups = Counter((case.set, case.kind) for case in found)
    weights = np.array([groups[case.set, case.kind] ** -0.5 for case in found])
    for kind, share in zip(KINDS, (0.5, 0.35, 0.15), strict=True):
        weights[kinds == kind] *= share / (weights[kinds == kind].sum() or 1)
    fitted = np.zeros(len(names))
    for _ in range(12):
        chance = 1 / (1 + np.exp(-signals @ fitted))
        curvature = signals.T * (weights * chance * (1 - chance)) @ signals + _RIDGE * np.eye(len(names))
        fitted -= np.linalg.solve(
            curvature, signals.T @ (weights * (chance - (kinds == ANSWERABLE))) + _RIDGE * fitted
        )
    odds, sets = signals @ fitted, np.array([case.set for case in found])
    lacking = [
        odds[(kinds == UNANSWERABLE) & (sets == name)] for name, kind in groups if kind == UNANSWERABLE
    ]
    limits = [np.quantile(own, 1 - _FALSE_SUPPORT) for own in lacking if len(own) >= _FEWEST_TO_SET_A_LIMIT]
    fitted[names.index("constant")] -= max(limits, default=0.0)
    return dict(zip(names, fitted.round(3).tolist(), strict=True))


def _left_out(found: Sequence[Case], group_of: Callable[[Case], object]) -> list[bool]:
    """Whether each case is called supported by weights that were fitted without its group."""

    @cache
    def weights(group: object, with_model: bool) -> dict[str, float]:
        others = [case for case in found if group_of(case) != group]
        return fit([case for case in others if case.with_model == with_model] or others)

    return [
        sum(weights(group_of(c), c.with_model)[key] * value for key, value in c.evidence.items()) > 0
        for c in found
    ]


def table(found: Sequence[Case]) -> Iterator[str]:
    columns = [_left_out(found, attrgetter(group)) for group in ("fold", "set")]
    verdicts = np.array([*columns, [case.emptied for case in found]]).T
    yield f"{'supported, leaving out':40}{'n':>6}{'conversations':>15}{'the set':>15}{'emptied':>15}"
    for kind, name in product(KINDS, ("all", *dict.fromkeys(case.set for case in found))):
        own = verdicts[[case.kind == kind and name in ("all", case.set) for case in found]]
        if len(own):
            yield f"{kind:25}{name:15}{len(own):6}" + "".join(
                f"{100 * share:15.1f}" for share in own.mean(axis=0)
            )
