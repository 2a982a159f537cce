"""What the index keeps of a passage."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import filterfalse
from typing import NamedTuple

from core_ledger._text.languages import ENGLISH, latin_language
from core_ledger._text.names import stop_word_names
from core_ledger._text.traits import Trait, traits
from core_ledger._text.words import terms_of, tokens

_HASH = re.compile("[0-9a-f]{7,64}")
_HASH_PREFIXES = range(4, 9)


class Analysis(NamedTuple):
    terms: list[str]
    """Each term once, in order."""
    repeated: list[str]
    """Those that stand twice or more: all that BM25 needs of term frequency in so short a text."""
    forms: list[str]
    """Further terms that find the passage and do not count towards its length."""
    traits: int
    """Sixteen bits."""


def language_term(language: str) -> str:
    """Held by the passages in a language, so that a namespace can tell which it has."""
    return f"language:{language}"


def hash_prefixes(lower_words: Iterable[str]) -> list[str]:
    """The beginnings of hashes, by which people cite them."""
    found = (word for word in lower_words if _HASH.fullmatch(word) and not (word.isdigit() or word.isalpha()))
    return [hashed[:length] for hashed in found for length in _HASH_PREFIXES]


def analyse(passage: str) -> Analysis:
    written = tokens(passage)
    lower = set(map(str.lower, written))
    language = latin_language(lower, passage)
    found = terms_of(written, language)
    distinct = dict.fromkeys(found)
    repeated = [] if len(distinct) == len(found) else [t for t, n in Counter(found).items() if n > 1]
    kind = traits(passage, lower)
    forms = stop_word_names(written)
    if kind & Trait.NUMBER:
        forms += hash_prefixes(map(str.lower, filterfalse(str.isalpha, written)))
    if language != ENGLISH:
        # With the plain terms too, a word finds itself even where the language was guessed wrongly.
        forms += [language_term(language), *terms_of(written)]
    return Analysis(list(distinct), repeated, [f for f in dict.fromkeys(forms) if f not in distinct], kind)
