"""Other ways to write the same word or number. Passages are indexed, and questions searched, under each."""

import re
from collections.abc import Iterable, Iterator, Set
from functools import lru_cache
from itertools import filterfalse

from core_ledger._text.english import STOP_WORDS
from core_ledger._text.languages import ENGLISH, is_function_word, word_language
from core_ledger._text.words import fold, stem

UNKNOWN = ""
"""The language of a text in Latin letters that is too short to show one."""
_MOST_WORDS_OF_UNKNOWN = 12

_HASH = re.compile("[0-9a-f]{7,64}")
_HASH_PREFIXES = range(4, 9)

_GROUPED_DIGITS = re.compile(
    r"\d(?<!\d\d)\d{0,19}+(?:(?:[ .,'’/\u00a0\u2009\u202f٬–-]|\) ?| \()\d{1,20}+){1,8}"
)
_DIGITS = re.compile(r"\d+")
_THOUSANDS = re.compile(r"\d{1,3}(?:,\d\d){0,3}(?:\D\d{3})+(?!\d)")
_DOTTED = re.compile(r"\d+(?:\.\d+)+")
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?([./-])\d\d?\1\d{4}")
# The end of a phone number is the same with or without the codes of its country and town.
_LOCAL_DIGITS = 7

# Hebrew and Arabic join "the", "and", "in" and the like to the next word, which may also just begin so.
_JOINED_BEFORE = {
    "he": [a + b + c for a in ("", "ו") for b in ("", "ש", "כש") for c in ("", *"הבכלמ", "מה")],
    "ar": [a + b for a in ("", "و", "ف") for b in ("", "ب", "ل", "ك", "ال", "بال", "كال", "لل")],
}
_JOINED_AFTER = {
    "he": ("ימ", "ות", "ה", "ת", "י", "ו", "נו"),
    "ar": ("ي", "ه", "ها", "ات", "هاي", "ان", "م", "ش"),
}
_SHORTEST_ROOT = 3

# These pile up endings, or have more of them than their stemmers know. A word's first letters find it.
_MANY_ENDINGS = frozenset({"tr", "fi", "hu", "et", "eu", "pl", "cs", "sr", "lt", "ta", "hy", UNKNOWN})
_OPENINGS = (4, 5)
# Armenian, Hebrew, Arabic and Tamil.
_SCRIPT_WITH_FORMS = re.compile("[\u0530-\u06ff\u0b80-\u0bff\ufb1d-\ufefc]")


def unless_guessed(language: str, lower_words: Set[str]) -> str:
    """The language that a text was taken for, or `UNKNOWN` if it is short and has no function word of it."""
    if len(lower_words) > _MOST_WORDS_OF_UNKNOWN:
        return language
    if language == ENGLISH:
        return UNKNOWN if STOP_WORDS.isdisjoint(lower_words) else language
    return language if any(is_function_word(word, language) for word in lower_words) else UNKNOWN


def hash_prefixes(word: str) -> list[str]:
    """The beginnings of a hash, by which people cite it."""
    is_hash = _HASH.fullmatch(word) and not (word.isdigit() or word.isalpha())
    return [word[:length] for length in _HASH_PREFIXES] if is_hash else []


def whole_numbers(text: str) -> Iterator[tuple[str, list[str]]]:
    """Each number that is written in groups, such as 12,500 or 1.5.0 or 0161 496 0738, with its terms."""
    for written in _GROUPED_DIGITS.findall(text):
        if _DATE.match(written):
            continue
        plain = written if written.isascii() else _DIGITS.sub(lambda run: fold(run[0]), written)
        found, digits = _DOTTED.findall(plain), "".join(_DIGITS.findall(plain))
        if amount := _THOUSANDS.match(plain):
            found.append("".join(_DIGITS.findall(amount[0])))
        if len(digits) >= _LOCAL_DIGITS:
            found += [digits, *_local_part(digits)]
        yield written, found


def _local_part(word: str) -> list[str]:
    return [word[-_LOCAL_DIGITS:]] if len(word) > _LOCAL_DIGITS and word.isdigit() else []


def passage_forms(passage: str, written: Iterable[str], language: str, has_number: bool) -> list[str]:
    """All that a passage is indexed under besides its stems. Most words in most languages add nothing."""
    if language not in _MANY_ENDINGS and (passage.isascii() or not _SCRIPT_WITH_FORMS.search(passage)):
        written = filterfalse(str.isalpha, written) if has_number else ()
    found = [form for token in written for form in _indexed_forms(token, language)]
    return found + [term for _, terms in whole_numbers(passage) for term in terms] if has_number else found


@lru_cache(maxsize=2**13)
def _indexed_forms(token: str, language: str) -> tuple[str, ...]:
    """What a word is indexed under besides its stem. `language` is that of words in Latin letters."""
    word, language = fold(token), word_language(token, language)
    if _DIGITS.search(word):
        return (*hash_prefixes(word), *_local_part(word))
    if language in _JOINED_BEFORE:
        return _roots(word, language)
    if language in _MANY_ENDINGS:
        return tuple(f"{word[:length]}~" for length in _OPENINGS if len(word) >= length)
    return ()


def sought_forms(token: str, language: str) -> tuple[str, ...]:
    """What a question's word is searched under besides its stem: the most telling of those indexed."""
    found = _indexed_forms(token, language)
    if found and found[0].endswith("~"):
        root = stem(token, language or ENGLISH)[: _OPENINGS[-1]]
        return (f"{root}~",) if len(root) >= _OPENINGS[0] else found[-1:]
    return found[-2:] if hash_prefixes(fold(token)) else found


def _roots(word: str, language: str) -> tuple[str, ...]:
    rests = [word[len(joined) :] for joined in _JOINED_BEFORE[language] if word.startswith(joined)]
    rests += [rest[: -len(end)] for rest in rests for end in _JOINED_AFTER[language] if rest.endswith(end)]
    return tuple(dict.fromkeys(rest for rest in rests if len(rest) >= _SHORTEST_ROOT))
