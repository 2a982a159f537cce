"""What makes a passage likely to be evidence, whatever its subject."""

import re
from dataclasses import dataclass

import numpy as np

from core_ledger._text.traits import Trait
from core_ledger.pipeline._state import RecallState

# A question of each form wants a passage with a certain trait.
_WANTS = {
    "style.when": (
        r"when|how long|ago|(?:what|which) (?:year|month|week|day|date|time)"
        r"|how many (?:day|week|month|year)s",
        Trait.TIME,
    ),
    "style.how_many": (r"how (?:many|much|old|often|long|far)", Trait.NUMBER),
    "style.which": (r"who|whom|where|which|names?|named|called", Trait.NAME),
    "style.happened": (r"did|was|were|had|has|have", Trait.OWN_PAST),
}
_PATTERNS = {name: re.compile(rf"\b(?:{forms})\b", re.IGNORECASE) for name, (forms, _) in _WANTS.items()}
_TYPICAL_TERMS = 12
_SMALL_NAMESPACE = 2


@dataclass(frozen=True, slots=True)
class Style:
    """Favours statements over questions, news over reactions, and the kind of answer that is asked for."""

    name: str = "style"

    def __call__(self, state: RecallState) -> None:
        layout, signals = state.view.layout, state.signals
        if state.settled or not any(map(len, state.nominated)):
            return
        # Spare budget is better spent than left: the answer may share no word with the question.
        if len(layout) <= _SMALL_NAMESPACE * state.breadth:
            state.nominated.append(np.arange(len(layout)))

        def favour(name: str, trait: int) -> None:
            signals[name] = lambda rows: layout.has(rows, trait)

        favour("style.number", Trait.NUMBER)
        favour("style.name", Trait.NAME)
        for name, (_, trait) in _WANTS.items():
            if _PATTERNS[name].search(state.request.query):
                favour(name, trait)
        turns = layout.turns
        signals["style.statement"] = lambda rows: 1 - layout.has(rows, Trait.ASKS)
        signals["style.reply"] = lambda rows: layout.has(layout.previous[turns.first[rows]], Trait.ASKS)
        signals["style.opens"] = lambda rows: (turns.previous[rows] < 0) * 1.0
        signals["style.early"] = lambda rows: (turns.previous[turns.previous[rows]] < 0) * 1.0
        signals["style.substance"] = lambda rows: layout.terms[rows] / (layout.terms[rows] + _TYPICAL_TERMS)
