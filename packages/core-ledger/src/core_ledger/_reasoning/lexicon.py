"""General English knowledge of how attributes are asked about, read from `concepts.txt`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from core_ledger._text.words import stem, terms

# Words that frame a question or qualify any attribute, and so do not say which one is meant.
_FRAMING = """
    tell remind recall remember know say said mention note record list give show describe name called please
    kind sort type number one ones thing something anything someone somebody anyone person people place spot
    favourite favorite preferred best main usual usually primary go get make take use like now nowadays
    current currently presently moment days today still latest newest recent recently lately anymore new old
    used previous previously former formerly original originally initially earlier earliest later ever first
    last next history past back time prior ex longer right actually exactly really even yet way far well
    happen come end change switch start begin stop order many much long year date information detail idea
    answer question check confirm find look need want wonder think sure quick ok okay hey thanks sorry let
    according else whether either overlap point immediately directly given true correct update news
    situation background summary summarise summarize going doing stuff fact overview everything
    sometime roughly approximately around lately normally typically generally often always
"""
_LONGEST_IDIOM = 4
_SENSES_OF_A_SPECIFIC_WORD = 2


@dataclass(frozen=True, slots=True, eq=False)
class Concept:
    kind: str
    nouns: frozenset[str]
    related: frozenset[str]
    values: frozenset[str]

    @property
    def is_person(self) -> bool:
        return self.kind in ("person", "mutual")


def _idiom(words: Iterable[str]) -> str:
    return "_".join(stem(word) or word for word in words)


def _entries(text: str) -> frozenset[str]:
    return frozenset(_idiom(entry.split("_")) for entry in text.split())


def _parse(lines: Iterable[str]) -> Iterator[Concept]:
    nothing = frozenset[str]()
    for line in lines:
        kind, _, rest = line.partition(":")
        if kind == "vague":
            continue
        if kind == "other":
            yield from (Concept("thing", _entries(noun), nothing, nothing) for noun in rest.split())
        elif rest and not line.startswith("#"):
            nouns, related, values = [*map(_entries, rest.split("|")), nothing, nothing][:3]
            yield Concept(kind, nouns, related, values)


class Lexicon:
    """Every word here is a stem, or an idiom's stems joined by underscores."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.framing = frozenset(terms(_FRAMING))
        self._vague = _entries(" ".join(line[len("vague:") :] for line in lines if line.startswith("vague:")))
        self._by_word: defaultdict[str, list[Concept]] = defaultdict(list)
        self._by_value: defaultdict[str, list[Concept]] = defaultdict(list)
        self._specific: dict[Concept, frozenset[str]] = {}
        for concept in _parse(lines):
            for word in concept.nouns | concept.related:
                self._by_word[word].append(concept)
            for value in concept.values:
                self._by_value[value].append(concept)
        self._idiom_openers = {word.partition("_")[0] for word in self._by_word if "_" in word}

    def concepts(self, word: str) -> Sequence[Concept]:
        return self._by_word.get(word, ())

    def is_attribute(self, word: str) -> bool:
        return any(word in concept.nouns for concept in self.concepts(word))

    def is_plain_attribute(self, word: str) -> bool:
        """Whether the word names an attribute, and seldom means anything else."""
        return self.is_attribute(word) and not self.is_vague(word)

    def is_vague(self, word: str) -> bool:
        return word in self._vague

    def is_specific(self, word: str) -> bool:
        return len(self.concepts(word)) <= _SENSES_OF_A_SPECIFIC_WORD

    def specific_words(self, concept: Concept) -> frozenset[str]:
        if concept not in self._specific:
            self._specific[concept] = frozenset(filter(self.is_specific, concept.nouns | concept.related))
        return self._specific[concept]

    def knows(self, word: str) -> bool:
        return word in self._by_word or word in self._by_value

    def idiom_at(self, words: Sequence[str], position: int) -> tuple[str, int] | None:
        """The longest idiom that starts at a word, and its length."""
        if _idiom(words[position : position + 1]) not in self._idiom_openers:
            return None
        for length in range(min(_LONGEST_IDIOM, len(words) - position), 1, -1):
            if (idiom := _idiom(words[position : position + length])) in self._by_word:
                return idiom, length
        return None

    def concepts_of_value(self, value: str) -> list[Concept]:
        return [concept for term in terms(value) for concept in self._by_value.get(term, ())]

    def concepts_of_predicate(self, predicate: str) -> list[Concept]:
        """The concepts that account best for a predicate's name: `plays sport` is not about instruments."""
        words = predicate.split()
        idioms = [found[0] for position in range(len(words)) if (found := self.idiom_at(words, position))]
        fit: defaultdict[Concept, int] = defaultdict(int)
        for word in [*idioms, *terms(predicate)]:
            for concept in self.concepts(word):
                fit[concept] += (
                    (3 if word in concept.nouns else 2) + 2 * ("_" in word) - (word in self.framing)
                )
        if len(terms(predicate)) == 1 and not idioms:
            return list(fit)  # one word can go either way: `rides` a bicycle or a bus
        best = max(fit.values(), default=0)
        return [concept for concept, score in fit.items() if score == best]


@cache
def lexicon() -> Lexicon:
    return Lexicon(Path(__file__).with_name("concepts.txt").read_text(encoding="utf-8").splitlines())
