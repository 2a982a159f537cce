"""How well a word of the question names a predicate, from 0 to 1.

The evidence is, from strong to weak: the predicate's own name; a shared concept in general English; and the
words with which this namespace's events state the predicate.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

from core_ledger._claims.knowledge import Knowledge
from core_ledger._reasoning.lexicon import Concept, lexicon
from core_ledger._text.words import STOP_WORDS, terms

IN_NAME = 1.0
SAME_NOUN = 0.9
RELATED_WORD = 0.65
USUAL_WORDING = 0.7
KIND_OF_ANSWER = 0.2
FRAMING = 0.15
"""What a word such as "favourite" is worth beside one that names an attribute."""
TELLING = 0.3
"""The least affinity at which a word counts as accounted for."""

# A term that stands in this share of a predicate's statements is part of its usual wording.
_USUAL_SHARE = 0.05
_SAME_THING, _SAME_TOPIC = 0.6, 0.4
_SECOND_CHOICE = 0.7
_ANY_PLACE = frozenset(terms("city town village country region location"))
_EARLIER = frozenset(terms("first former previous"))
_NUMBER = re.compile(
    r"\d|\b(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|twenty|thirty|forty|fifty"
    r"|hundred|thousand|million|half|noon|midday|midnight|dawn|sunrise|sunset|morning|afternoon|evening)\b"
)


@lru_cache(maxsize=4096)
def _name_profile(predicate: str) -> tuple[frozenset[str], tuple[Concept, ...]]:
    words = predicate.split()
    return frozenset(terms(predicate) or words), tuple(lexicon().concepts_of_predicate(predicate))


@lru_cache(maxsize=4096)
def _other_words(term: str) -> dict[str, float]:
    """The verb behind a noun such as "owner", and the plain names of the attributes that a word is about."""
    known = lexicon()
    found = {term[:-2]: _SAME_THING} if len(term) > 4 and term.endswith(("er", "or")) else {}
    for concept in known.concepts(term) if known.is_specific(term) else ():
        likeness = _SAME_THING if term in concept.nouns else _SAME_TOPIC
        for noun in concept.nouns - known.framing:
            if len(known.concepts(noun)) == 1:
                found[noun] = max(found.get(noun, 0.0), likeness)
    return found


def names_an_aspect(term: str, predicate: str) -> bool:
    """Whether it is another name for one word of the predicate's, as "shade" is in `hair_colour`."""
    concepts = ((word, c) for word in _name_profile(predicate)[0] for c in lexicon().concepts(word))
    return any({term, word} <= concept.nouns for word, concept in concepts)


def holds_a_number(value: str) -> bool:
    return _NUMBER.search(value) is not None


def _answer_kind(concept: Concept) -> str:
    return "person" if concept.is_person else concept.kind


class Affinities:
    """For the words of one question, and the entities that it is about."""

    def __init__(self, knowledge: Knowledge, question_terms: Iterable[str], about: Sequence[str]) -> None:
        self._about = about
        self._knowledge = knowledge
        self._wording: defaultdict[str, dict[str, float]] = defaultdict(dict)
        self._concepts: dict[str, tuple[Concept, ...]] = {}
        self._scores: dict[tuple[str, str], float] = {}
        asked = set(question_terms)
        self._read_wording({part for term in asked for part in term.split("_")})
        profiles = list(map(_name_profile, knowledge.predicates))
        self._in_some_name = asked.intersection(term for name, _ in profiles for term in name)
        unused = [t for t in asked - self._in_some_name - lexicon().framing if not self._wording[t]]
        named = {concept for _, concepts in profiles for concept in concepts} if unused else set()
        self._by_other_words = self._read_other_words(
            [term for term in unused if named.isdisjoint(lexicon().concepts(term))]
        )

    def _read_wording(self, wanted: set[str]) -> None:
        shares: defaultdict[str, dict[str, float]] = defaultdict(dict)
        for term, predicate, count in self._knowledge.cues(sorted(wanted)) if wanted else ():
            shares[term][predicate] = count / self._knowledge.predicates[predicate].claims
        for term, by_predicate in shares.items():
            # A term used with every predicate, such as "yesterday", tells none of them apart.
            total, top = sum(sorted(by_predicate.values())), max(by_predicate.values())
            for predicate, share in by_predicate.items():
                distinctive = min(share / top, 2 * share / total)
                self._wording[term][predicate] = distinctive * min(1.0, share / _USUAL_SHARE)

    def _read_other_words(self, unused: list[str]) -> dict[tuple[str, str], float]:
        """Words that no claim was stated with, by the wording of other words for the same thing."""
        others = {term: _other_words(term) for term in unused}
        self._read_wording({other for found in others.values() for other in found} - self._wording.keys())
        scores: dict[tuple[str, str], float] = {}
        for term, found in others.items():
            for other, likeness in found.items():
                for predicate, usual in self._wording[other].items():
                    scores[term, predicate] = max(scores.get((term, predicate), 0.0), likeness * usual)
        return scores

    def concepts(self, predicate: str) -> tuple[Concept, ...]:
        """What a predicate is about: by its name, narrowed or supplied by the values that it takes."""
        if predicate not in self._concepts:
            named = _name_profile(predicate)[1]
            if len(named) != 1:
                values = [v for name in self._about for v in self._knowledge.sample_values(name, predicate)]
                typical = dict.fromkeys(c for value in values for c in lexicon().concepts_of_value(value))
                named = tuple(concept for concept in typical if concept in named or not named) or named
            self._concepts[predicate] = named
        return self._concepts[predicate]

    def of(self, term: str, predicate: str) -> float:
        if (term, predicate) not in self._scores:
            score = self._measure(term, predicate)
            self._scores[term, predicate] = score * FRAMING if term in lexicon().framing else score
        return self._scores[term, predicate]

    def is_foreign(self, term: str, predicate: str) -> bool:
        """Whether nothing at all ties a word to a predicate: not its wording, its values or its name."""
        if self.of(term, predicate) or any(term in concept.values for concept in self.concepts(predicate)):
            return False
        return not names_an_aspect(term, predicate)

    def is_put_to_use(self, term: str) -> bool:
        """Whether this namespace states some predicate with the word, and hardly any other."""
        return max(self._wording[term].values(), default=0.0) >= _SAME_THING

    def _measure(self, term: str, predicate: str) -> float:
        name, possible = _name_profile(predicate)
        if term in name:
            return IN_NAME
        score = USUAL_WORDING * self._wording[term].get(predicate, 0.0)
        senses = lexicon().concepts(term)
        is_open = bool(senses) and not (possible and set(possible).isdisjoint(senses))
        content = [part for part in term.split("_") if part not in STOP_WORDS] if "_" in term else []
        if content:
            in_wording = min(self._wording[part].get(predicate, 0.0) for part in content)
            score = SAME_NOUN if name.issuperset(content) else USUAL_WORDING * in_wording
        if len(content) == 2 and content[0] in _EARLIER:
            # A first job is a job, though the list knows it as an attribute of its own.
            score = max(score, _SECOND_CHOICE * self.of(content[1], predicate))
        score = max(score, self._by_other_words.get((term, predicate), 0.0))
        if term in _ANY_PLACE and self.of_kind("place", predicate):
            score = max(score, RELATED_WORD)
        # A word that is another predicate's very name is more likely meant for that one.
        share = _SECOND_CHOICE if term in self._in_some_name else 1.0
        for concept in self.concepts(predicate) if is_open else ():
            if term in concept.nouns:
                score = max(score, share * SAME_NOUN)
            elif term in concept.related:
                score = max(score, share * RELATED_WORD)
        return score

    def of_kind(self, kind: str | None, predicate: str) -> float:
        """Whether the predicate's values can answer "where", "who" or "when"."""
        possible = _name_profile(predicate)[1]
        if kind is None or (possible and kind not in map(_answer_kind, possible)):
            return 0.0
        return KIND_OF_ANSWER if kind in map(_answer_kind, self.concepts(predicate)) else 0.0

    def has_numbers(self, predicate: str) -> bool:
        """Whether its values measure something, as "Pixel 7" does not."""
        kinds = {concept.kind for concept in self.concepts(predicate)}
        if kinds & {"amount", "time"}:
            return True
        values = (value for name in self._about for value in self._knowledge.sample_values(name, predicate))
        return any(map(_NUMBER.match if kinds else _NUMBER.search, values))

    def is_role(self, term: str, predicate: str) -> bool:
        """Whether a word stands for the person that the predicate leads to, as "boss" does."""
        roles = (c for c in lexicon().concepts(term) if c.is_person and (term in c.nouns or "_" in term))
        return any(concept in self.concepts(predicate) for concept in roles)

    def is_date_of_birth(self, predicate: str) -> bool:
        return self.of("birth", predicate) >= TELLING and self.of_kind("time", predicate) > 0

    def is_mutual(self, predicate: str) -> bool:
        return any(concept.kind == "mutual" for concept in self.concepts(predicate))
