"""Which words matched an excerpt, and why a source is not in the capsule."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from core_ledger._base.capsule import CapsuleItem
from core_ledger._index.ids import NO_IDS, Ids, among
from core_ledger._recall.matched import matched
from core_ledger._recall.pipeline import Stage
from core_ledger._recall.state import RecallState
from core_ledger._store import evidence, forgotten
from core_ledger._text.related import related_terms
from core_ledger._text.words import stem, tokens


class Explainer:
    """Watches some sources through the stages of one recall."""

    def __init__(self, source_ids: Sequence[str]) -> None:
        self._source_ids = source_ids
        self._scores: dict[tuple[str, str], float] = {}
        self._dropped_by: dict[tuple[str, str], str] = {}

    def watching(self, stages: Sequence[Stage]) -> list[Stage]:
        return [each for stage in stages for each in (stage, _After(stage.name, self))]

    def note(self, state: RecallState, stage: str) -> None:
        for source_id in self._source_ids:
            key, own = (state.view.namespace.name, source_id), set(_passages(state, source_id).tolist())
            if scores := [candidate.score for candidate in state.candidates if candidate.row in own]:
                self._scores[key] = max(scores)
                self._dropped_by.pop(key, None)
            elif key in self._scores:
                self._dropped_by.setdefault(key, stage)

    def left_out(self, states: Sequence[RecallState], items: Sequence[CapsuleItem]) -> dict[str, str]:
        shown, reasons = {item.source_id for item in items}, {}
        for source_id in (each for each in self._source_ids if each not in shown):
            # Several namespaces may have the id. The one in which it came furthest speaks.
            nearest = sorted(states, key=lambda s: (s.view.namespace.name, source_id) not in self._scores)
            found = chain(
                (self._reason(state, source_id, items) for state in nearest),
                (_how_it_ended(state, source_id) for state in states),
            )
            reasons[source_id] = next(filter(None, found), "no event in force here has this source id")
        return reasons

    def _reason(self, state: RecallState, source_id: str, items: Sequence[CapsuleItem]) -> str | None:
        view, key, rows = state.view, (state.view.namespace.name, source_id), _passages(state, source_id)
        if (event := evidence.row_by_source(view.db, view.namespace, source_id)) is None or event.retired:
            return None
        for item in (item for item in items if source_id in item.repeats):
            return f"it repeats [{item.mark}], which stands for both"
        if event.is_expired(state.request.now):
            return "it has expired"
        if not len(rows):
            return "it is not searchable" if not event.searchable else "it has no text but recalled text"
        if not view.is_in_force(rows).any():
            return "it was stored after `known_at`, or did not hold at `as_of`"
        if not view.is_allowed(rows).any():
            return "a filter rejects it"
        if key in self._dropped_by:
            return f"the stage {self._dropped_by[key]!r} dropped it"
        if key in self._scores:
            if state.support == "none":
                return "the claims show that the answer is not known"
            lowest = f"; the lowest shown has {items[-1].trace.score:.2f}" if items else ""
            return f"it did not fit the budget, with a score of {self._scores[key]:.2f}{lowest}"
        if not view.is_eligible(rows).any():
            return "it was said after `as_of`"
        return _why_no_candidate(state, rows)


class _After:
    def __init__(self, name: str, explainer: Explainer) -> None:
        self.name, self._explainer = name, explainer

    def __call__(self, state: RecallState) -> None:
        self._explainer.note(state, self.name)


def _why_no_candidate(state: RecallState, rows: Ids) -> str:
    if state.question.is_about_a_conversation:
        return "it is not among the last turns of the latest conversation"
    if state.question.is_about_the_memory:
        return "the question gets the brief, which has no place for it"
    if state.scorers and among(rows, matched(state)).any():
        return "it matches, but better matches fill the budget"
    return "no word, meaning, speaker or date ties it to the question"


def _how_it_ended(state: RecallState, source_id: str) -> str | None:
    view = state.view
    if evidence.version_ids(view.db, view.namespace, source_id):
        return "it was retired"
    return "it was forgotten" if forgotten.among(view.db, view.namespace.name, [source_id]) else None


def _passages(state: RecallState, source_id: str) -> Ids:
    """Of every version."""
    view = state.view
    versions = np.array(evidence.version_ids(view.db, view.namespace, source_id), np.intp)
    return view.of_events(versions - view.namespace.first_id) if len(versions) else NO_IDS


def with_words(states: Sequence[RecallState], item: CapsuleItem) -> CapsuleItem:
    state = next(each for each in states if each.view.namespace.name == item.namespace)
    return replace(item, trace=replace(item.trace, words=tuple(dict.fromkeys(_words(state, item)))))


def _words(state: RecallState, item: CapsuleItem) -> Iterator[str]:
    if (match := state.match("terms")) is None:
        return
    passages, rows = state.view.passages, _passages(state, item.source_id)
    rows = rows[(passages.start[rows] < item.span[1]) & (item.span[0] < passages.end[rows])]
    written = {term: token.written for token in state.question.tokens for term in token.terms}
    said = {stem(word): word for word in tokens(item.text)}
    for part, is_met in zip(match.parts, match.impacts_of(rows).sum(axis=1), strict=True):
        if is_met:
            like = None if part in said else next((said[t] for t in related_terms(part) if t in said), None)
            yield f"{like} (for {written.get(part, part)})" if like else written.get(part, part)
