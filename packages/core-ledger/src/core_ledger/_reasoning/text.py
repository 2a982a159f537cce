"""What the text itself, claims aside, says about whether a question can be answered."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice

import numpy as np

from core_ledger._capsule import Support
from core_ledger._claims.index import wording
from core_ledger._claims.keys import name_key, name_words
from core_ledger._claims.timeline import Fact
from core_ledger._index.layout import intersect
from core_ledger._index.traits import Trait
from core_ledger._index.writer import Kind
from core_ledger._passages import sentences
from core_ledger._reasoning.inquiry import Inquiry
from core_ledger._reasoning.lexicon import lexicon
from core_ledger._reasoning.lookup import is_stranger, rows_naming
from core_ledger._reasoning.mentions import Mention
from core_ledger._reasoning.tokens import capitalised_runs, is_first_person, is_modifier, subject_runs
from core_ledger._when.calendar import DAWN_OF_TIME
from core_ledger._words import stem, terms, words
from core_ledger.pipeline._state import Candidate, RecallState

FEW_REMARKS = 4
_READ_ENTITIES = 8
_READ_PASSAGES = 120
_SENSES_OF_A_SPECIFIC_WORD = 2
_JUDGED_CANDIDATES = 5
_ENOUGH_OF_THE_QUESTION = 0.6
_ONESELF = frozenset({"i", "me", "my", "mine", "myself", "we", "our"})
_ROLES = ("user", "human", "me", "assistant", "ai", "system", "tool")
_THIRD_PERSON = frozenset({"he", "she", "his", "her", "they", "their", "it", "its"})


class TextEvidence:
    def __init__(self, state: RecallState) -> None:
        self._state, self._view, self._inquiry = state, state.view, Inquiry.of(state)

    @classmethod
    def of(cls, state: RecallState) -> "TextEvidence":
        text: TextEvidence = state.notes.get("text") or state.notes.setdefault("text", cls(state))
        return text

    def _rows_about(self, entity: str) -> list[int]:
        """By any of its names, or by its first name where that is its own."""
        names = [name for known in self._inquiry.knowledge.names(entity) if (name := name_words(known))]
        names = [
            name[:1] if len(name) > 1 and self._inquiry.has_own_first_name(name) else name for name in names
        ]
        return rows_naming(self._state, names)

    def is_about_a_discussed_value(self) -> bool:
        """Claims say nothing of a name that is only their value, such as a town; other passages may."""
        inquiry = self._inquiry
        return not any(start.is_subject for start in inquiry.starts) and any(
            inquiry.any_without_claims(self._rows_about(start.name)) for start in inquiry.starts
        )

    def names_only_strangers(self) -> bool:
        """Whether the question is about someone or something that the namespace has never heard of."""
        inquiry, tokens = self._inquiry, self._inquiry.tokens
        if not inquiry.is_question:
            return False
        known = {p for mention in inquiry.mentions for p in range(mention.first, mention.last + 1)}
        runs = [run for run in capitalised_runs(tokens) if not known.issuperset(run)]
        if inquiry.knowledge.predicates:
            subjects = [run for run in subject_runs(tokens) if known.isdisjoint(run)]
            runs = subjects if is_first_person(tokens) else runs or subjects
        elif is_first_person(tokens):
            return False
        runs = [run for run in runs if not is_modifier(tokens, run)]
        if not runs or self._has_unnamed_narrator():
            return False
        if any(m.is_subject and self._is_asked_about(m, runs) for m in inquiry.mentions):
            return False
        return all(
            is_stranger(
                self._state, [tokens[p].word for p in run], is_subject=run.start in inquiry.subject_places
            )
            for run in runs
        )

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

    @cached_property
    def _wanted(self) -> set[str]:
        """The terms in which someone might speak of what is asked."""
        known, inquiry = lexicon(), self._inquiry
        answering = {fact.predicate for fact, answers in inquiry.shown.items() if answers}
        asked = {word.term for word in inquiry.walker.asking.words}.union(
            *map(terms, answering)
        ) - known.framing
        meant = {concept for name in answering for concept in inquiry.walker.affinities.concepts(name)}
        for term in asked if not meant else ():
            named = [concept for concept in known.concepts(term) if term in concept.nouns]
            meant.update(named or known.concepts(term))
        related = {term for concept in meant for term in concept.nouns | concept.related}
        specific = {term for term in related if len(known.concepts(term)) <= _SENSES_OF_A_SPECIFIC_WORD}
        typical = {value for concept in meant for value in concept.values} if not answering else set()
        return {term for term in asked | specific | typical if "_" not in term} - known.framing

    @cached_property
    def remarks(self) -> list[int] | None:
        """The latest passages that speak of the entities and of what is asked, in words that back no claim.

        None when too much was said of the entities to read it all.
        """
        inquiry, view = self._inquiry, self._view
        starts = {start.name for start in inquiry.starts}
        answered = any(inquiry.shown.values())
        shown = {row for fact in inquiry.shown for row in inquiry.rows_stating(fact) if answered}
        found: set[int] = set()
        for entity, since in islice(self._worth_reading().items(), _READ_ENTITIES):
            about = np.array([row for row in self._rows_about(entity) if row not in shown], np.intp)
            rows = about[view.layout.occurred_at[about] >= since].tolist()
            if len(rows) > _READ_PASSAGES and entity in starts:
                rows = intersect(np.array(rows), view.any_of(self._wanted)).tolist()
            if len(rows) <= _READ_PASSAGES:
                found.update(islice(self._remarks_among(rows, entity), FEW_REMARKS + 1))
            elif entity in starts:
                return None
        return sorted(found)

    def _worth_reading(self) -> dict[str, int]:
        """The entities whose other passages may matter, each with the time from which they do."""
        inquiry = self._inquiry
        answering = [fact for fact, answers in inquiry.shown.items() if answers]
        paths = inquiry.best_paths()
        if answering and paths and inquiry.is_main_record and inquiry.walker.accounts_for_all(paths[0]):
            # Only an update that no claim was drawn from could add to the answer.
            last = [fact for fact in paths[0].steps[-1].found.answers if fact in inquiry.shown] or answering
            return {fact.subject: fact.said_at for fact in sorted(last, key=lambda fact: -fact.said_at)}
        entities = [*(start.name for start in inquiry.starts), *(fact.subject for fact in answering)]
        # The rest of the question may be about a person who has no claims: the school of a daughter, say.
        entities += [fact.name for fact in answering if self._names_a_person_without_claims(fact)]
        return dict.fromkeys(entities, DAWN_OF_TIME)

    def _names_a_person_without_claims(self, fact: Fact) -> bool:
        inquiry = self._inquiry
        is_person = any(concept.is_person for concept in inquiry.walker.affinities.concepts(fact.predicate))
        return is_person and not inquiry.knowledge.predicates_of(inquiry.knowledge.canonical(fact.name))

    def _remarks_among(self, rows: list[int], entity: str) -> Iterator[int]:
        """Newest first."""
        view, knowledge = self._view, self._inquiry.knowledge
        event_ids = (view.layout.sequence[rows] + view.namespace.first_id).tolist()
        view.load(event_ids)
        places = zip(
            rows, event_ids, view.layout.start[rows].tolist(), view.layout.end[rows].tolist(), strict=True
        )
        for row, event_id, start, end in reversed(list(places)):
            event = view.event(event_id)
            if self._wanted.isdisjoint(map(stem, words(event.text[start:end]))):
                continue
            claims = map(knowledge.claim, knowledge.facts_of_event(event.id, event.claims, event.occurred_at))
            claimed = " ".join(wording(event.text, claim.value, claim.span, alone=False) for claim in claims)
            about = self._sentences_about(event.text[start:end], event.speaker, entity)
            if any(said not in claimed and not self._wanted.isdisjoint(terms(said)) for said in about):
                yield row

    def _sentences_about(self, text: str, speaker: str | None, entity: str) -> Iterator[str]:
        own = {word for name in self._inquiry.knowledge.names(entity) for word in name.split() if stem(word)}
        if speaker and not own.isdisjoint(name_words(speaker)):
            own |= _ONESELF
        for start, end in sentences(text):
            if not own.isdisjoint(words(text[start:end])):
                own |= _THIRD_PERSON
                yield text[start:end]

    def is_reply(self, row: int, question_row: int, fact: Fact) -> bool:
        """Whether a passage that states a claim leans on the question before it."""
        asked, said = (set(terms(self._view.text(each))) for each in (question_row, row))
        subject = set(terms(fact.subject))
        speaker = name_key(self._view.event(fact.event).speaker or "")
        if not subject <= said and speaker != fact.subject:
            return True
        return not self._wanted.isdisjoint(asked) and (subject <= asked or self._wanted.isdisjoint(said))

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
