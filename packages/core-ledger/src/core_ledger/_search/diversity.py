"""Keeping the capsule from saying one thing twice."""

from collections import defaultdict
from dataclasses import dataclass

from core_ledger._text.words import words
from core_ledger.pipeline._state import Candidate, RecallState


@dataclass(frozen=True, slots=True)
class Diversity:
    """Lowers each further copy of a speaker's words by `penalty`; the latest copy takes the best score.

    Only the very same words count: two passages that differ in one word are often a fact and its update.
    """

    penalty: float = 3.0
    name: str = "diversity"

    def __call__(self, state: RecallState) -> None:
        view, layout = state.view, state.view.layout
        rows = [candidate.row for candidate in state.candidates]
        columns = (layout.speaker_key[rows], layout.terms[rows], layout.end[rows] - layout.start[rows])
        outlines = zip(*(column.tolist() for column in columns), strict=True)
        alike: defaultdict[tuple[int, ...], list[Candidate]] = defaultdict(list)
        for outline, candidate in zip(outlines, state.candidates, strict=True):
            alike[outline].append(candidate)
        suspects = [(outline, c) for outline, group in alike.items() if len(group) > 1 for c in group]
        view.load(candidate.event_id for _, candidate in suspects)
        copies: defaultdict[tuple[object, ...], list[Candidate]] = defaultdict(list)
        for outline, candidate in suspects:
            copies[outline, *words(view.text(candidate.row))].append(candidate)
        for group in copies.values():
            group.sort(key=lambda candidate: (-int(layout.occurred_at[candidate.row]), -candidate.row))
            best = max(candidate.score for candidate in group)
            for earlier, candidate in enumerate(group):
                target = best if not earlier else min(candidate.score, best - self.penalty * earlier)
                if target != candidate.score:
                    candidate.adjust(self.name, target - candidate.score)
