"""From text to words, and from words to index terms."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from itertools import chain

from core_ledger._text.english import IRREGULAR, STOP_WORDS
from core_ledger._text.languages import ENGLISH, snowball, word_language

MAX_TERM_CHARACTERS = 64
_REMEMBERED_ENGLISH_WORDS, _REMEMBERED_OTHER_WORDS = 200_000, 30_000

# Scripts written without spaces (Thai, Lao, Myanmar, Khmer, kana, Han) and Hangul, whose particles join the
# word, are indexed by characters and pairs of characters.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
)
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_SIGNS = r"(?:(?<=[A-Za-z])(?:\+\+|#)(?![A-Za-z]))?"
_ASCII_TOKEN = re.compile(f"[A-Za-z0-9]+{_SIGNS}")
_SPACE_FOR_SIGNS = bytes(code if chr(code).isalnum() else ord(" ") for code in range(256))
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})")
# Letters and a number that are also written apart: BA2490, 50mg. Ordinals are not.
_CODE = re.compile(r"([^\W\d]+)(\d\d+)|([^\W\d]{2,})(\d)|(\d+)(?!st$|nd$|rd$|th$)([^\W\d]{2,})")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "æ": "ae", "œ": "oe"})
# What differs between keyboards or is typed at will: the Persian and Urdu shapes of Arabic letters, the
# stroke that stretches them, Hebrew's final shapes, and the dot under an Indic letter.
_SAME_LETTERS = str.maketrans(
    "\u06cc\u0649\u06d2\u06a9\u06c1\u06be\u06d5\u0671\u05da\u05dd\u05df\u05e3\u05e5\u0901",
    "\u064a\u064a\u064a\u0643\u0647\u0647\u0647\u0627\u05db\u05de\u05e0\u05e4\u05e6\u0902",
    "\u0640\u093c\u09bc\u0a3c\u0abc\u0b3c",
)
# Hindi writes a nasal before a consonant as half a letter or as a dot.
_HALF_NASAL = re.compile("[\u0919\u091e\u0923\u0928\u092e]\u094d(?=[\u0915-\u0927\u092a-\u092d])")
_FOLDED_BEFORE_STEMMING = frozenset({"ar", "he", "hi"})


@cache
def _unicode_patterns() -> tuple[re.Pattern[str], re.Pattern[str], re.Pattern[str]]:
    """Compiled on first use, which spares a command that meets only ASCII about 10 ms."""
    marks = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f"
    indic_letters_and_signs = "\u0900-\u0963\u0966-\u0dff"
    emoji = "\u2600-\u27bf\U0001f300-\U0001faff"
    word = f"(?:[^\\W_{_UNSPACED}]|[{indic_letters_and_signs}{marks}])+{_SIGNS}"
    invisible = re.compile("[\u00ad\u200b-\u200d\u2060\ufe00-\ufe0f\ufeff]")
    return invisible, re.compile(f"[{marks}]"), re.compile(f"([{_UNSPACED}]+)|({word}|[{emoji}])")


def tokens(text: str) -> list[str]:
    """The text's words in order, as they are written."""
    if "\x1b" in text:
        text = _TERMINAL_CODE.sub("", text)
    text = text.replace("’", "'").replace("won't", "will not").replace("Won't", "will not")
    if not text.isascii():  # Often only for its punctuation.
        text = text.replace("—", " ").replace("–", " ").replace("“", " ").replace("”", " ").replace("…", " ")
    if text.isascii():
        if "+" in text or "#" in text:
            return _ASCII_TOKEN.findall(text)
        return text.encode().translate(_SPACE_FOR_SIGNS).decode().split()  # Three times as fast.
    invisible, _, token = _unicode_patterns()
    found: list[str] = []
    for run, spaced in token.findall(unicodedata.normalize("NFKC", invisible.sub("", text))):
        if spaced:
            found.append(spaced)
        else:
            found += [run[i : i + size] for i in range(len(run)) for size in (1, 2) if i + size <= len(run)]
    return found


def fold(token: str) -> str:
    """Without case or accents, and with one form of each letter and digit."""
    if token.isascii():
        return token.lower()
    bare = _unicode_patterns()[1].sub("", unicodedata.normalize("NFKD", token).casefold())
    bare = _HALF_NASAL.sub("\u0902", bare.translate(_PLAIN_LETTERS).translate(_SAME_LETTERS))
    if bare.isdecimal():
        return "".join(str(int(digit)) for digit in bare)
    return unicodedata.normalize("NFC", bare)


def words(text: str) -> list[str]:
    """The text's words in order, folded but not stemmed, stop words included."""
    return tokens(text.lower()) if text.isascii() else list(filter(None, map(fold, tokens(text))))


def stem(token: str, language: str = ENGLISH) -> str:
    """A word's term, or nothing for an English stop word. `language` is that of words in Latin letters."""
    token = token[:MAX_TERM_CHARACTERS]
    language = word_language(token, language)
    if language in _FOLDED_BEFORE_STEMMING:
        return snowball(fold(token), language)
    if language != ENGLISH:  # Its rules need the accents.
        return fold(snowball(token.replace("İ", "i").lower(), language))
    word = fold(token)
    return "" if word in STOP_WORDS else snowball(IRREGULAR.get(word, word), ENGLISH)


def stems(token: str, language: str = ENGLISH) -> tuple[str, ...]:
    """A word's term and, for a name such as parseInvoice or BA2490, those of its parts."""
    code = None if token.isalpha() else _CODE.fullmatch(token[:MAX_TERM_CHARACTERS])
    parts = [
        part
        for piece in (code.groups("") if code else [token[: 4 * MAX_TERM_CHARACTERS]])
        if piece
        for part in _HUMP.split(piece)
    ]
    whole = [token] if len(parts) < 2 else [token, *parts]
    return tuple(filter(None, (stem(part, language) for part in whole)))


class _Remembered(dict[str, tuple[str, ...]]):
    """`stems` for one language, filled on demand: a dictionary's own look-up is what keeps indexing fast."""

    def __init__(self, language: str) -> None:
        self._language = language
        self._most = _REMEMBERED_ENGLISH_WORDS if language == ENGLISH else _REMEMBERED_OTHER_WORDS

    def __missing__(self, token: str) -> tuple[str, ...]:
        if len(self) >= self._most:
            self.clear()
        found = stems(token, self._language)
        if len(token) <= MAX_TERM_CHARACTERS:
            self[token] = found
        return found


_remembered = cache(_Remembered)


def terms_of(found: Iterable[str], language: str = ENGLISH) -> list[str]:
    return list(chain.from_iterable(map(_remembered(language).__getitem__, found)))


def terms(text: str) -> list[str]:
    """The text's search terms in order, repeats included."""
    return terms_of(tokens(text))
