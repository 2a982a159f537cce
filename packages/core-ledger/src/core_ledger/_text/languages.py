"""Which language a word or a text is in, as far as stemming and dates need to know."""

import re
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import Stemmer

from core_ledger._text.english import STOP_WORDS, word_set

ENGLISH = "en"

# In these scripts a word tells its language by itself. Each has its letters and, if any, its stemmer.
_SCRIPTS = {
    "ru": ("\u0400-\u04ff", "russian"),
    "el": ("\u0370-\u03ff", "greek"),
    "hy": ("\u0530-\u058f", "armenian"),
    "he": ("\u05d0-\u05f2", None),
    "ar": ("\u0600-\u06ff", "arabic"),
    "hi": ("\u0900-\u097f", "hindi"),
    "ta": ("\u0b80-\u0bff", "tamil"),
    "th": ("\u0e00-\u0e7f", None),
    "ja": ("\u3040-\u30ff", None),
    "ko": ("\uac00-\ud7af", None),
    "zh": ("\u3400-\u9fff", None),
}
_FUNCTION_WORDS_BY_SCRIPT = {"ru": "и в на не что я с у о по как где когда кто это мы мой моя был была за из"}

# "I", "my" and "we", where they are not also English words. Chinese and Japanese are indexed by characters.
FOREIGN_FIRST_PERSON = word_set(
    """
    ich mein meine meinen meinem meiner wir unser unsere je mes nous notre soy estoy tengo nuestro nuestra
    vivo trabajo sono mio mia miei abbiamo meu minha nós sou estou tenho ik mijn wij jag jeg mitt minä minun
    olen jestem mój moja jsem můj moje én vagyok benim biz saya aku kami я мой моя моё мои меня мне мы наш
    мій εγώ μου אני שלי أنا انا मैं मैंने मेरा मेरी मेरे मुझे 我 私 僕 俺 저는 나는 제가 내가 ผม ฉัน tôi
    """
)
# "It", "he", "she" and "they".
FOREIGN_REFERRING = word_set(
    "es er sie il elle ils elles él ella ellos ele ela lui het hij zij он она оно они 它 他 她 彼"
)


def _read_table() -> tuple[dict[str, str | None], dict[str, list[str]], dict[str, list[str]]]:
    stemmers = {ENGLISH: "english", **{code: stemmer for code, (_, stemmer) in _SCRIPTS.items()}}
    by_word, by_letter = defaultdict(list), defaultdict(list)
    for line in Path(__file__).with_name("languages.txt").read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            head, _, listed = line.partition("|")
            code, stemmers[code], *letters = head.split()
            for word in listed.split():
                by_word[word].append(code)
            for letter in "".join(letters):
                by_letter[letter].append(code)
    return stemmers, dict(by_word), dict(by_letter)


_STEMMERS, _BY_WORD, _BY_LETTER = _read_table()
_FOREIGN_WORDS = frozenset(_BY_WORD) - STOP_WORDS
# Languages that share most of their function words are told apart by luck; the widest spoken wins a tie.
_PREFERRED = ("es", "fr", "de", "pt", "it")
LATIN = tuple(code for code in _STEMMERS if code not in _SCRIPTS and code != ENGLISH)


def is_any_function_word(word: str) -> bool:
    """In any of the languages that are written in Latin letters."""
    return word in _BY_WORD


@cache
def _script_pattern() -> re.Pattern[str]:
    return re.compile("|".join(f"(?P<{code}>[{letters}]+)" for code, (letters, _) in _SCRIPTS.items()))


def script_languages(text: str) -> list[str]:
    """The languages that the text's own scripts tell."""
    found = () if text.isascii() else _script_pattern().finditer(text)
    return list(dict.fromkeys(str(match.lastgroup) for match in found))


def word_language(word: str, otherwise: str) -> str:
    """The language that a word's script tells, if it tells one."""
    found = None if word.isascii() else _script_pattern().search(word)
    return str(found.lastgroup) if found else otherwise


def latin_language(lower_words: Iterable[str], text: str) -> str:
    """The language of a text's words in Latin letters: English, unless more speaks for another."""
    distinct = set(lower_words)
    letters = () if text.isascii() else _BY_LETTER.keys() & text.lower()
    if not letters and _FOREIGN_WORDS.isdisjoint(distinct):
        return ENGLISH
    votes = Counter(code for word in distinct & _BY_WORD.keys() for code in _BY_WORD[word])
    votes.update(code for letter in letters for code in _BY_LETTER[letter])
    best = max((*_PREFERRED, *sorted(votes)), key=votes.__getitem__)
    return best if votes[best] > len(distinct & STOP_WORDS) else ENGLISH


def is_function_word(word: str, language: str) -> bool:
    return language in _BY_WORD.get(word, ()) or word in _FUNCTION_WORDS_BY_SCRIPT.get(language, "").split()


class _Stemmers(threading.local):
    """A Snowball stemmer serves one thread."""

    def __init__(self) -> None:
        self.by_language: dict[str, Stemmer.Stemmer] = {}


_stemmers = _Stemmers()


def snowball(word: str, language: str) -> str:
    """The stem of a word in lower case, with its accents."""
    if (algorithm := _STEMMERS[language]) is None:
        return word
    if language not in _stemmers.by_language:
        _stemmers.by_language[language] = Stemmer.Stemmer(algorithm, 0)
    stemmed: str = _stemmers.by_language[language].stemWord(word)
    return stemmed or word
