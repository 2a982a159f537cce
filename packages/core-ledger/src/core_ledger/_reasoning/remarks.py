"""What was said of the entities in words that back no claim, and may still answer the question."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from core_ledger._claims.index import wording
from core_ledger._claims.keys import name_key, name_words
from core_ledger._claims.timeline import Fact
from core_ledger._index.layout import Rows, intersect
from core_ledger._index.usage import Usage
from core_ledger._reasoning.affinity import RELATED_WORD, SAME_NOUN
from core_ledger._reasoning.inquiry import Inquiry
from core_ledger._reasoning.lexicon import Concept, lexicon
from core_ledger._reasoning.lookup import rows_naming
from core_ledger._text.calendar import DAWN_OF_TIME
from core_ledger._text.passages import sentences
from core_ledger._text.traits import Trait
from core_ledger._text.words import STOP_WORDS, stem, terms, words
from core_ledger.pipeline._state import RecallState

FEW_REMARKS = 4
_READ_ENTITIES = 8
_SKIMMED_PASSAGES = 60
_READ_PASSAGES = 120
_SAMPLED_PASSAGES = 16
_ONESELF = frozenset({"i", "me", "my", "mine", "myself", "we", "our"})
_THIRD_PERSON = frozenset({"he", "she", "his", "her", "they", "their", "it", "its"})


class _Remark(NamedTuple):
    row: int
    terms: list[str]
    """Those of its sentence, less the entity's name."""
    of_oneself: bool


class Remarks:
    def __init__(self, state: RecallState, *, claims_answer: bool = True) -> None:
        self._claims_answer = claims_answer
        self._state, self._view, self._inquiry = state, state.view, Inquiry.of(state)
        self._about: dict[str, Rows] = {}
        self._news: dict[str, list[_Remark]] = {}

    @classmethod
    def of(cls, state: RecallState) -> "Remarks":
        remarks: Remarks = state.notes.get("remarks") or state.notes.setdefault("remarks", cls(state))
        return remarks

    @cached_property
    def rows(self) -> list[int] | None:
        """The latest passages that speak of the entities and of what is asked; None if too many to read."""
        found = self._on_topic
        if found is None:
            return None
        return sorted({remark.row for remarks in found for remark in remarks})

    @property
    def news_rows(self) -> list[int]:
        """The passages in which the entities tell news of themselves, on any matter."""
        return [remark.row for start in self._inquiry.starts for remark in self._news_of(start.name)]

    def may_answer(self) -> bool:
        """Whether the text may hold what the claims lack."""
        starts = self._inquiry.starts
        # Claims say nothing of a name that is only their value, such as a town; other passages may.
        values = [] if any(start.is_subject for start in starts) else starts
        if any(self._inquiry.any_without_claims(self._rows_about(value.name).tolist()) for value in values):
            return True
        return self.rows != [] or any(
            self._tells_more_than_claimed(start.name) or self._took_up_the_words(start.name)
            for start in starts
        )

    @property
    def has_topic(self) -> bool:
        """False for a question such as "tell me about Ana", to which anything that was said may matter."""
        return bool(self._asked)

    def is_reply(self, row: int, question_row: int, fact: Fact) -> bool:
        """Whether a passage that states a claim leans on the question before it."""
        asked, said = (set(terms(self._view.text(each))) for each in (question_row, row))
        subject = set(terms(fact.subject))
        speaker = name_key(self._view.event(fact.event).speaker or "")
        if not subject <= said and speaker != fact.subject:
            return True
        return not self._wanted.isdisjoint(asked) and (subject <= asked or self._wanted.isdisjoint(said))

    @cached_property
    def _answering(self) -> list[Fact]:
        return [fact for fact, answers in self._inquiry.shown.items() if answers and self._claims_answer]

    @cached_property
    def _asked(self) -> set[str]:
        return {word.term for word in self._inquiry.walker.asking.words} - lexicon().framing

    @cached_property
    def _spelt_out(self) -> list[set[str]]:
        """The index terms of each word that is asked; an idiom has several."""
        return [set(term.split("_")) - STOP_WORDS for term in sorted(self._asked)]

    @cached_property
    def _meant(self) -> set[Concept]:
        known, affinities = lexicon(), self._inquiry.walker.affinities
        meant = {concept for fact in self._answering for concept in affinities.concepts(fact.predicate)}
        for term in self._asked if not meant else ():
            named = [concept for concept in known.concepts(term) if term in concept.nouns]
            meant.update(named or known.concepts(term))
        return meant

    @cached_property
    def _wanted(self) -> set[str]:
        """The terms in which someone might speak of what is asked."""
        wanted = self._asked.union(*(terms(fact.predicate) for fact in self._answering))
        for concept in self._meant:
            wanted |= lexicon().specific_words(concept)
            if not self._answering:
                wanted |= concept.values
        return {term for term in wanted if "_" not in term} - lexicon().framing

    @cached_property
    def _on_topic(self) -> list[list[_Remark]] | None:
        inquiry, view = self._inquiry, self._view
        starts = {start.name for start in inquiry.starts}
        shown = {row for fact in inquiry.shown for row in inquiry.rows_stating(fact) if self._answering}
        found = []
        for entity, since in islice(self._worth_reading().items(), _READ_ENTITIES):
            rows = self._rows_about(entity)
            rows = rows[view.layout.occurred_at[rows] >= since]
            if len(rows) > _SKIMMED_PASSAGES:
                rows = intersect(rows, view.any_of(self._wanted))
            if len(rows) > _READ_PASSAGES and entity in starts and not inquiry.is_main_record:
                return None
            if not (latest := [row for row in rows.tolist() if row not in shown][-_READ_PASSAGES:]):
                continue
            remarks = self._unclaimed(latest, entity, self._wanted)
            found.append(list(islice(filter(self._bears_on_it, remarks), FEW_REMARKS + 1)))
        return found

    def _worth_reading(self) -> dict[str, int]:
        """The entities whose other passages may matter, each with the time from which they do."""
        inquiry, answering = self._inquiry, self._answering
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

    def _bears_on_it(self, remark: _Remark) -> bool:
        """The more someone has said, the surer it is that small talk meets some word of any question.

        So a set phrase counts only in the question's own words, unless it may be one that states a claim.
        """
        if self._prompts_a_claim(remark.row):
            return False
        if self._names_a_predicate or all(word.issubset(remark.terms) for word in self._spelt_out):
            return True
        return not Usage(self._view, remark.terms).is_stock(remark.terms)

    @cached_property
    def _names_a_predicate(self) -> bool:
        walker = self._inquiry.walker
        telling = [word for word in walker.asking.words if word.term in self._asked]
        return all(walker.names_a_predicate(w, SAME_NOUN if w.required else RELATED_WORD) for w in telling)

    def _tells_more_than_claimed(self, entity: str) -> bool:
        """Whether a speaker's news of themselves mostly backs no claim, or some of it may be the answer."""
        news = [remark.terms for remark in self._news_of(entity)]
        if len(news) > len(self._inquiry.knowledge.predicates_of(entity)):
            return True
        # Even a word as loose as "take" will do here, for "what medication".
        return any(not concept.related.isdisjoint(said) for concept in self._meant for said in news)

    def _news_of(self, entity: str) -> list[_Remark]:
        """What a speaker has lately said of themselves with no claim, other than small talk."""
        if entity not in self._news:
            remarks = self._unclaimed(self._rows_about(entity)[-_SAMPLED_PASSAGES:].tolist(), entity)
            own = [remark for remark in remarks if remark.of_oneself]
            usage = Usage(self._view, (term for remark in own for term in remark.terms))
            self._news[entity] = [
                r for r in own if usage.has_rare_word(r.terms) and not usage.is_stock(r.terms)
            ]
        return self._news[entity]

    def _took_up_the_words(self, entity: str) -> bool:
        """Whether a passage of theirs with no claim, or one that it answers, has a word of the question."""
        view, own = self._view, self._rows_about(entity)
        before = view.layout.previous[own]
        rows = np.union1d(own, before[view.layout.has(before, Trait.ASKS) > 0])
        rows = intersect(rows, view.any_of(set().union(*self._spelt_out)))[-_SAMPLED_PASSAGES:]
        for row, text in zip(rows.tolist(), view.texts(rows), strict=True):
            if not self._backs_a_claim(row):
                for said in (terms(text[start:end]) for start, end in sentences(text)):
                    is_met = any(word.issubset(said) for word in self._spelt_out)
                    if is_met and not Usage(view, said).is_stock(said):
                        return True
        return False

    def _backs_a_claim(self, row: int) -> bool:
        return bool(self._view.event(self._view.event_id(row)).claims) or self._prompts_a_claim(row)

    def _prompts_a_claim(self, row: int) -> bool:
        view, reply = self._view, int(self._view.layout.following[row])
        asks = reply >= 0 and view.layout.traits[row] & Trait.ENDS_ASKING
        return bool(asks and view.event(view.event_id(reply)).claims)

    def _rows_about(self, entity: str) -> Rows:
        """By any of its names, or by its first name where that is its own."""
        if entity not in self._about:
            inquiry = self._inquiry
            names = [name for known in inquiry.knowledge.names(entity) if (name := name_words(known))]
            names = [n[:1] if len(n) > 1 and inquiry.has_own_first_name(n) else n for n in names]
            self._about[entity] = rows_naming(self._state, names)
        return self._about[entity]

    def _unclaimed(self, rows: list[int], entity: str, wanted: set[str] | None = None) -> Iterator[_Remark]:
        """The sentences about an entity that back no claim and hold a wanted term, latest first."""
        view, knowledge = self._view, self._inquiry.knowledge
        name = {word for known in knowledge.names(entity) for word in known.split() if stem(word)}
        seen: set[str] = set()
        for row, text in zip(rows[::-1], view.texts(np.array(rows[::-1], np.intp)), strict=True):
            if wanted is not None and wanted.isdisjoint(map(stem, words(text))):
                continue
            event = view.event(view.event_id(row))
            speaks = not name.isdisjoint(name_words(event.speaker or ""))
            for sentence, found in _sentences_about(text, name | _ONESELF if speaks else name):
                said = [term for word in found if word not in name and (term := stem(word))]
                if sentence in seen or (wanted is not None and wanted.isdisjoint(said)):
                    continue
                facts = knowledge.facts_of_event(event.id, event.claims, event.occurred_at)
                claims = map(knowledge.claim, facts)
                if sentence not in " ".join(
                    wording(event.text, c.value, c.span, alone=False) for c in claims
                ):
                    seen.add(sentence)
                    yield _Remark(row, said, speaks and not _ONESELF.isdisjoint(found))


def _sentences_about(text: str, names: set[str]) -> Iterator[tuple[str, list[str]]]:
    """Those that hold one of the names, or a pronoun after one that does, each with its words."""
    for start, end in sentences(text):
        found = words(text[start:end])
        if not names.isdisjoint(found):
            names = names | _THIRD_PERSON
            yield text[start:end], found
