"""What the index keeps of a passage."""

from collections import Counter
from typing import NamedTuple

from core_ledger._text.forms import passage_forms, unless_guessed
from core_ledger._text.languages import ENGLISH, latin_language
from core_ledger._text.names import stop_word_names
from core_ledger._text.traits import Trait, traits
from core_ledger._text.words import terms_of, tokens


class Analysis(NamedTuple):
    terms: list[str]
    """Each term once, in order."""
    repeated: list[str]
    """Those that stand twice or more: all that BM25 needs of term frequency in so short a text."""
    forms: list[str]
    """Further terms that find the passage and do not count towards its length."""
    traits: int


def language_term(language: str) -> str:
    """Held by the passages in a language, so that a namespace can tell which it has."""
    return f"language:{language}"


def traits_of(passage: str) -> int:
    """Its `Trait` bits alone."""
    return traits(passage, set(map(str.lower, tokens(passage))))


def analyse(passage: str) -> Analysis:
    written = tokens(passage)
    lower = set(map(str.lower, written))
    language = latin_language(lower, passage)
    distinct = Counter(terms_of(written, language))
    repeated = [term for term, count in distinct.items() if count > 1]
    kind = traits(passage, lower)
    forms = stop_word_names(written)
    if language != ENGLISH:
        # With the plain terms too, a word finds itself even where the language was guessed wrongly.
        forms += [language_term(language), *terms_of(written)]
    forms += passage_forms(passage, written, unless_guessed(language, lower), bool(kind & Trait.NUMBER))
    return Analysis(list(distinct), repeated, [f for f in dict.fromkeys(forms) if f not in distinct], kind)
