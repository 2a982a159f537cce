"""Judges whether the store can answer the question."""

from dataclasses import dataclass

from core_ledger._base.capsule import Support
from core_ledger._reasoning.inquiry import Inquiry
from core_ledger._reasoning.lexicon import lexicon
from core_ledger._reasoning.remarks import FEW_REMARKS, Remarks
from core_ledger._reasoning.text import TextEvidence
from core_ledger._reasoning.verdict import judge_claims
from core_ledger._text.traits import Trait
from core_ledger._text.words import terms
from core_ledger.pipeline._state import RecallState

# With fewer claims an event than this, most of what is known stands only in the text.
_CLAIMS_TO_RULE_OUT = 0.1
_NEWS = 1.0
_REMARK = 10.0
_PROMPT = 30.0


def _verdict(state: RecallState) -> Support | None:
    """What can be told before the text is searched; None if nothing can."""
    if "verdict" not in state.notes:
        state.notes["verdict"] = _reach_verdict(state, Inquiry.of(state), TextEvidence.of(state))
    verdict: Support | None = state.notes["verdict"]
    return verdict


def _reach_verdict(state: RecallState, inquiry: Inquiry, text: TextEvidence) -> Support | None:
    if text.names_only_strangers():
        return "none"
    verdict = judge_claims(inquiry)
    if verdict == "none":
        # The claims put forward were a guess, and remarks on their topic are no nearer the question.
        state.notes["remarks"] = Remarks(state, claims_answer=False)
        return "none" if _can_rule_out(state, inquiry) else "partial"
    if verdict == "supported" and state.allowed is not None:
        rows = [
            row for fact, answers in inquiry.shown.items() if answers for row in inquiry.rows_stating(fact)
        ]
        return verdict if state.allowed[rows].any() else None
    return verdict


def _can_rule_out(state: RecallState, inquiry: Inquiry) -> bool:
    """Whether the lack of a claim, and of the question's words, means that there is no answer."""
    if inquiry.density < _CLAIMS_TO_RULE_OUT or not inquiry.is_question or inquiry.is_own_chat:
        return False
    # An embedder can match words that the lexicon does not know.
    if state.dense and not any(lexicon().concepts(word.term) for word in inquiry.walker.asking.words):
        return False
    return not Remarks.of(state).may_answer()


@dataclass(frozen=True, slots=True)
class Shortcut:
    """Skips the text channels when claims answer and little else was said, or when nothing can answer."""

    name: str = "shortcut"

    def __call__(self, state: RecallState) -> None:
        verdict, inquiry, said = _verdict(state), Inquiry.of(state), Remarks.of(state)
        if verdict == "none":
            state.notes["settled"] = True
        elif verdict == "supported" and (remarks := _remarks_to_add(inquiry, said)) is not None:
            state.notes["settled"] = True
            state.add_row_signal("entities.remark", dict.fromkeys(remarks, _REMARK))
            # Packing cuts a passage that does not fit down to the sentences with these terms.
            state.terms = {term: 1.0 for fact in inquiry.shown for term in terms(fact.value)}
        elif verdict == "partial":
            state.add_row_signal("entities.remark", dict.fromkeys(said.rows or (), _REMARK))
            state.notes["settled"] = _claims_are_all_there_is(state, inquiry)
            if state.notes["settled"]:
                state.add_row_signal("entities.news", dict.fromkeys(said.news_rows, _NEWS))
        if verdict in ("supported", "partial"):
            state.add_row_signal("entities.prompt", dict.fromkeys(_prompts(state, inquiry), _PROMPT))


def _claims_are_all_there_is(state: RecallState, inquiry: Inquiry) -> bool:
    """Whether the entity's claims are all put forward, and the text channels have nothing to add to them."""
    if state.dense or not (inquiry.is_main_record and inquiry.shown):
        return False
    if any(map(inquiry.walker.is_convincing, inquiry.best_paths())):
        return False
    return Remarks.of(state).has_topic and _can_rule_out(state, inquiry)


def _remarks_to_add(inquiry: Inquiry, said: Remarks) -> list[int] | None:
    """None when the text channels should look for them."""
    if inquiry.is_own_chat:
        return None
    if said.rows is None or (len(said.rows) > FEW_REMARKS and not inquiry.is_main_record):
        return None
    return said.rows[-FEW_REMARKS:]


def _prompts(state: RecallState, inquiry: Inquiry) -> list[int]:
    """The questions to which the answering passages reply: "In Porto" means little alone."""
    layout, said = state.view.layout, Remarks.of(state)
    rows = []
    for fact, answers in inquiry.shown.items():
        for row in inquiry.rows_stating(fact)[: int(answers)]:
            before = int(layout.previous[row])
            if before >= 0 and layout.traits[before] & Trait.ASKS and said.is_reply(row, before, fact):
                rows.append(before)
    return rows


@dataclass(frozen=True, slots=True)
class JudgeSupport:
    """Sets `support`, and empties the capsule when the store lacks the name or the attribute asked about."""

    name: str = "support"

    def __call__(self, state: RecallState) -> None:
        verdict, text = _verdict(state), TextEvidence.of(state)
        state.support = verdict or text.judge()
        if state.support == "none":
            state.candidates = []
        elif verdict and not state.notes.get("settled"):
            state.candidates = text.on_topic(state.candidates)
