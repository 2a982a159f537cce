"""What the text itself, claims aside, says about whether a question can be answered."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from core_ledger._capsule import Support
from core_ledger._claims.keys import name_words
from core_ledger._index.layout import Rows
from core_ledger._index.writer import Kind
from core_ledger._reasoning.inquiry import Inquiry
from core_ledger._reasoning.lexicon import lexicon
from core_ledger._reasoning.question import capitalised_runs, is_common, is_first_person
from core_ledger._words import stem, terms
from core_ledger.pipeline._state import Candidate, RecallState

_NO_ROWS: Rows = np.empty(0, np.intp)
_SAMPLED_PASSAGES = 6
_READ_PASSAGES = 400
_JUDGED_CANDIDATES = 5
_ENOUGH_OF_THE_QUESTION = 0.6
_CAPITALISED_PAIR = re.compile(r"(?=\b([^\W\d_a-z]\w+ [^\W\d_a-z]\w+))")
_BEFORE_SUBJECT = frozenset({"does", "did", "has"})


def _among(rows: Rows, others: Rows) -> Rows:
    """The rows that are also in `others`; both are ascending."""
    if not len(others):
        return _NO_ROWS
    found: Rows = rows[others[np.searchsorted(others, rows).clip(max=len(others) - 1)] == rows]
    return found


class TextEvidence:
    def __init__(self, state: RecallState, inquiry: Inquiry) -> None:
        self._state, self._view, self._inquiry = state, state.view, inquiry

    def rows_naming(self, words: Sequence[str]) -> Rows:
        """The passages that hold all the words of a name, or that someone of that name spoke."""
        written = self._holding_all([term for term in map(stem, words) if term], Kind.WORD)
        spoken = self._holding_all(words, Kind.SPEAKER)
        rows = np.union1d(written, spoken) if len(spoken) and len(written) else max(written, spoken, key=len)
        allowed = self._state.allowed
        return rows if allowed is None else rows[allowed[rows]]

    def _holding_all(self, wanted: Sequence[str], kind: Kind) -> Rows:
        rows = self._view.postings(wanted[0], kind) if wanted else _NO_ROWS
        for term in wanted[1:]:
            rows = _among(rows, self._view.postings(term, kind)) if len(rows) else rows
        return rows

    @cached_property
    def names(self) -> list[list[str]]:
        """The proper names in the question, each as its words."""
        tokens = self._inquiry.tokens
        return [[tokens[position].word for position in run] for run in capitalised_runs(tokens)]

    def names_only_strangers(self) -> bool:
        """Whether the question is about someone or something that the namespace has never heard of."""
        inquiry = self._inquiry
        if is_first_person(inquiry.tokens):
            return False
        values = {m.name for m in inquiry.mentions if not m.is_subject}
        names = [name for name in self.names if " ".join(name) not in values] or self._lower_case_subjects()
        if not names or not all(self._is_stranger(name) for name in names):
            return False
        return not any(mention.is_subject for mention in inquiry.mentions)

    def _lower_case_subjects(self) -> list[list[str]]:
        """Where claims exist: an unusual word in the place of a subject, as in "where does zed live"."""
        tokens = self._inquiry.tokens
        if not self._inquiry.knowledge.predicates:
            return []
        plain = ["", *(token.word for token in tokens), ""]
        return [
            [token.word]
            for before, token, after in zip(plain, tokens, plain[2:], strict=False)
            if not is_common(token.term) and (before in _BEFORE_SUBJECT or after == "s")
        ]

    def _is_stranger(self, name: list[str]) -> bool:
        if len(self.rows_naming(name)):
            return False
        # "Ana Silva" may be the Ana of these pages, unless each Ana here has another surname.
        parts = [word for word in name if not is_common(stem(word)) or len(name) == 1]
        return bool(parts) and all(self._only_in_other_names(word) for word in parts)

    def _only_in_other_names(self, word: str) -> bool:
        rows = self.rows_naming([word])
        for row in rows[:: max(1, len(rows) // _SAMPLED_PASSAGES)].tolist():
            speaker = self._view.event(self._view.event_id(row)).speaker or ""
            pairs = [*_CAPITALISED_PAIR.findall(self._view.text(row)), speaker]
            if not any(
                word in pair and len(pair) > 1 and all(map(stem, pair)) for pair in map(name_words, pairs)
            ):
                return False
        return True

    def _rows_about(self, entities: Iterable[str]) -> Rows:
        names = {name for entity in entities for name in self._inquiry.knowledge.names(entity)}
        return np.unique(
            np.concatenate([_NO_ROWS, *(self.rows_naming(name.split()) for name in sorted(names))])
        )

    def may_answer(self) -> bool:
        """Whether text that no claim was drawn from speaks both of the entity and of what is asked."""
        inquiry, view, known = self._inquiry, self._view, lexicon()
        rows = self._rows_about(start.name for start in inquiry.starts)
        if is_first_person(inquiry.tokens) or len(rows) > _READ_PASSAGES:
            return True  # too much was said to rule it out
        asked = [word for word in inquiry.walker.asking.words if word.term not in known.framing]
        asked = [word for word in asked if word.required] or asked
        wanted = {part for word in asked for part in word.term.split("_")}
        for word in asked:
            for concept in known.concepts(word.term):
                wanted |= concept.values | (concept.nouns if word.term in concept.nouns else set())
        view.load(map(view.event_id, rows.tolist()))
        for row in rows.tolist():
            held = set(terms(view.text(row)))
            if view.event(view.event_id(row)).claims is None:
                if not wanted.isdisjoint(held):
                    return True
            elif all(word.term in held for word in asked):
                return True
        return False

    def on_topic(self, candidates: list[Candidate]) -> list[Candidate]:
        """Once claims have answered: their passages, and the text that speaks of the same entities."""
        inquiry, view = self._inquiry, self._view
        if is_first_person(inquiry.tokens):
            return candidates
        stating = {fact.event for fact in inquiry.shown}
        subjects = {fact.subject for fact in inquiry.shown}
        about = set(self._rows_about(subjects).tolist())
        view.load(candidate.event_id for candidate in candidates)
        return [c for c in candidates if c.event_id in stating or c.row in about]

    def judge(self) -> Support:
        """ "supported" when one of the best passages holds most of the question's words, by rarity."""
        state, view = self._state, self._view
        if not state.candidates:
            return "none"
        weights = {
            token.term: view.idf(token.term)
            for token in self._inquiry.tokens
            if token.term
            and token.term not in lexicon().framing
            and not len(view.postings(token.word, Kind.SPEAKER))
        }
        for candidate in state.ranked()[:_JUDGED_CANDIDATES]:
            held = set(terms(view.text(candidate.row)))
            found = sum(weight for term, weight in weights.items() if term in held)
            if weights and found >= _ENOUGH_OF_THE_QUESTION * sum(weights.values()):
                return "supported"
        return "partial"
