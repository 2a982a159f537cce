"""Judges whether the store can answer the question, and empties the capsule when it cannot."""

from dataclasses import dataclass

from core_ledger._capsule import Support
from core_ledger._reasoning.affinity import RELATED_WORD, TELLING
from core_ledger._reasoning.inquiry import Inquiry
from core_ledger._reasoning.lexicon import lexicon
from core_ledger._reasoning.paths import Path
from core_ledger._reasoning.question import Word
from core_ledger._reasoning.text import TextEvidence
from core_ledger.pipeline._state import RecallState


@dataclass(frozen=True, slots=True)
class JudgeSupport:
    """Sets `support`. It says "none" only on positive evidence: a name or an attribute that the store lacks."""

    abstain: bool = True
    """Whether a verdict of "none" empties the capsule; if not, such a capsule is "partial"."""
    name: str = "support"

    def __call__(self, state: RecallState) -> None:
        inquiry = Inquiry.of(state)
        text = TextEvidence(state, inquiry)
        if text.names_only_strangers():
            state.support = "none"
        elif inquiry.paths is not None and inquiry.mentions:
            state.support = _judge_claims(state, inquiry, text)
        else:
            state.support = text.judge()
        if state.support == "none":
            if self.abstain:
                state.candidates = []
            else:
                state.support = "partial"


def _judge_claims(state: RecallState, inquiry: Inquiry, text: TextEvidence) -> Support:
    paths = inquiry.best_paths()
    verdicts = {
        _judge_path(inquiry, next((path for path in paths if path.start == start), Path(start)))
        for start in inquiry.starts
    }
    linked = bool(inquiry.links) and not inquiry.anchors
    if verdicts == {"supported"} or (linked and "none" not in verdicts):
        rows = {
            row for fact, answers in inquiry.shown.items() if answers for row in inquiry.rows_stating(fact)
        }
        if not any(candidate.row in rows for candidate in state.candidates):
            return text.judge()  # the caller's filters left the answer out
        state.candidates = text.on_topic(state.candidates)
        return "supported"
    if not any(start.is_subject for start in inquiry.starts):
        return text.judge()
    if verdicts == {"none"} and not linked and not text.may_answer():
        return "none"
    return "partial"


def _judge_path(inquiry: Inquiry, path: Path) -> Support:
    words = inquiry.walker.asking.words
    fit = dict(zip(words, path.fit or [0.0] * len(words), strict=True))
    telling = [word for word in words if word.term not in lexicon().framing]
    met = [word for word in telling if fit[word] >= TELLING]
    unmet = [word for word in telling if word not in met]
    answered = bool(path.steps and path.steps[-1].found.answers)
    if not met:
        if any(
            word.required or inquiry.walker.is_known(word) or lexicon().concepts(word.term) for word in unmet
        ):
            return "none"
        return "supported" if answered and not unmet else "partial"
    missing = [word for word in unmet if word.required and inquiry.walker.is_known(word)]
    if missing:
        return "none" if _is_about_something_else(path, met, missing, fit) else "partial"
    return "supported" if answered else "partial"


def _is_about_something_else(
    path: Path, met: list[Word], missing: list[Word], fit: dict[Word, float]
) -> bool:
    """Whether the words that the path accounts for were meant for the attribute that is missing.

    In "what instrument does Ana play" and "where does Ana's sister live", Ana's sport and home are no help.
    """
    if any(word.possessed for word in missing) and not any(word.possessed for word in met):
        return True
    meant = {
        concept for word in missing for concept in lexicon().concepts(word.term) if word.term in concept.nouns
    }
    return all(
        fit[word] < RELATED_WORD
        or (not word.required and not meant.isdisjoint(lexicon().concepts(word.term)))
        for word in met
    )
