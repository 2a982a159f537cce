"""Updates that are stated only in the text."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import dropwhile

from core_ledger._search.names import Name, name_terms
from core_ledger._text.words import stem, words
from core_ledger.pipeline._state import Candidate, RecallState

_PASSAGES_READ = 4
_LONGEST_STATEMENT = 200
_FEWEST_TERMS = 2


@dataclass(frozen=True, slots=True)
class Updates:
    """Of the best statements that one speaker worded alike but for the ending, the latest goes first.

    The earlier ones keep their place, as they may still hold; only a tight budget loses them.
    """

    lead: float = 0.5
    """By how much, so that it stays first when packing prefers a shorter one."""
    name: str = "updates"

    def __call__(self, state: RecallState) -> None:
        if state.settled or state.period or state.intent == "historical":
            return
        view, layout = state.view, state.view.layout
        best = state.ranked()[:_PASSAGES_READ]
        short = [c for c in best if layout.end[c.row] - layout.start[c.row] <= _LONGEST_STATEMENT]
        view.load(candidate.event_id for candidate in short)
        alike: defaultdict[tuple[object, ...], list[Candidate]] = defaultdict(list)
        for candidate in short:
            if frame := _frame(view.text(candidate.row), state):
                alike[layout.speaker_key[candidate.row], *frame].append(candidate)
        for group in alike.values():
            *earlier, latest = sorted(group, key=lambda each: (layout.occurred_at[each.row], each.row))
            if earlier and (short_by := max(each.score for each in earlier) + self.lead - latest.score) > 0:
                latest.adjust(self.name, short_by)


def _frame(text: str, state: RecallState) -> list[str]:
    """Its words up to where it has said all that it shares with the question; none if nothing follows."""
    said = list(dropwhile(lambda word: word.isdigit() and word not in state.terms, words(text)))
    stems = list(map(stem, said))
    shared = state.terms.keys() & stems
    names: list[Name] = state.notes.get("names", [])
    # A name alone does not tell that two statements are on the same matter.
    if len(shared) < _FEWEST_TERMS or shared <= name_terms(names):
        return []
    end = max(map(stems.index, shared)) + 1
    return said[:end] if any(stems[end:]) else []
