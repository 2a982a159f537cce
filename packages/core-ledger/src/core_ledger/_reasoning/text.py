"""What the text itself, claims aside, says about whether a question can be answered."""

from core_ledger._base.capsule import Support
from core_ledger._index.writer import Kind
from core_ledger._reasoning.inquiry import Inquiry
from core_ledger._reasoning.lexicon import lexicon
from core_ledger._reasoning.lookup import is_stranger
from core_ledger._reasoning.mentions import Mention
from core_ledger._reasoning.tokens import (
    capitalised_runs,
    is_first_person,
    is_impersonal,
    is_modifier,
    is_possessed,
)
from core_ledger._text.traits import Trait
from core_ledger._text.words import terms
from core_ledger.pipeline._state import Candidate, RecallState

_JUDGED_CANDIDATES = 5
_ENOUGH_OF_THE_QUESTION = 0.6
_ROLES = ("user", "human", "me", "assistant", "ai", "system", "tool")


class TextEvidence:
    def __init__(self, state: RecallState) -> None:
        self._state, self._view, self._inquiry = state, state.view, Inquiry.of(state)

    @classmethod
    def of(cls, state: RecallState) -> "TextEvidence":
        text: TextEvidence = state.notes.get("text") or state.notes.setdefault("text", cls(state))
        return text

    def names_only_strangers(self) -> bool:
        """Whether the question is about someone or something that the namespace has never heard of."""
        inquiry, tokens = self._inquiry, self._inquiry.tokens
        if not inquiry.is_question:
            return False
        known = {p for mention in inquiry.mentions for p in range(mention.first, mention.last + 1)}
        runs = [run for run in capitalised_runs(tokens) if not known.issuperset(run)]
        of_oneself = is_first_person(tokens) and not is_impersonal(tokens)
        if inquiry.knowledge.predicates:
            subjects = [run for run in inquiry.subject_runs if known.isdisjoint(run)]
            runs = subjects if of_oneself else runs or subjects
        elif of_oneself:
            return False
        runs = [run for run in runs if not (is_modifier(tokens, run) or is_possessed(tokens, run, runs))]
        if not runs or self._has_unnamed_narrator():
            return False
        if any(m.is_subject and self._is_asked_about(m, runs) for m in inquiry.mentions):
            return False
        if any(len(run) > 1 and run.start in inquiry.subject_places for run in runs):
            # "Does Zed Roe ski at Easter" is about Zed, whatever is known of Easter.
            runs = [run for run in runs if len(run) > 1 or self._is_a_speaker(tokens[run.start].word)]
        return all(
            is_stranger(
                self._state, [tokens[p].word for p in run], is_subject=run.start in inquiry.subject_places
            )
            for run in runs
        )

    def _is_a_speaker(self, word: str) -> bool:
        return len(self._view.postings(word, Kind.SPEAKER)) > 0

    def _has_unnamed_narrator(self) -> bool:
        """Where only "I" or "user" speaks, an unknown name may be theirs."""
        view, knowledge = self._view, self._inquiry.knowledge
        if knowledge.predicates and not knowledge.predicates_of("user"):
            return False
        unnamed = view.layout.speaker_key == 0
        unnamed[view.any_of(_ROLES, Kind.SPEAKER)] = True
        return bool(unnamed.all() and (view.layout.traits & Trait.FIRST_PERSON).any())

    def _is_asked_about(self, mention: Mention, unknown: list[range]) -> bool:
        """In "when did Zed join Acme", the question is about Zed, however well Acme is known."""
        places = self._inquiry.subject_places
        return mention.first in places or not any(
            r.stop <= mention.first and r.start in places for r in unknown
        )

    def on_topic(self, candidates: list[Candidate]) -> list[Candidate]:
        """Leaves out the passages whose claims are all about entities that the question does not touch."""
        inquiry, view, knowledge = self._inquiry, self._view, self._inquiry.knowledge
        touched = {fact.subject for fact in inquiry.shown} | {mention.name for mention in inquiry.mentions}
        names = {name for entity in touched for name in knowledge.names(entity)}
        view.load(candidate.event_id for candidate in candidates)

        def is_relevant(candidate: Candidate) -> bool:
            event = view.event(candidate.event_id)
            facts = knowledge.facts_of_event(event.id, event.claims, event.occurred_at)
            return not facts or any(fact.subject in names or fact.name in names for fact in facts)

        return list(filter(is_relevant, candidates))

    def judge(self) -> Support:
        """Supported when one of the best passages holds most of the question's words, weighed by rarity."""
        state, view = self._state, self._view
        if not state.candidates:
            return "none"
        weights = {
            token.term: view.idf(token.term)
            for token in self._inquiry.tokens
            if token.term and token.term not in lexicon().framing and not self._is_a_speaker(token.word)
        }
        for candidate in state.ranked()[:_JUDGED_CANDIDATES]:
            held = set(terms(view.text(candidate.row)))
            found = sum(weight for term, weight in weights.items() if term in held)
            if weights and found >= _ENOUGH_OF_THE_QUESTION * sum(weights.values()):
                return "supported"
        return "partial"
