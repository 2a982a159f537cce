"""From text to index terms: fold case and accents, split, drop stop words, stem."""

import re
import threading
import unicodedata
import zlib
from collections.abc import Iterable
from functools import cache

import Stemmer

MAX_TERM_CHARACTERS = 64
_REMEMBERED_WORDS = 200_000

STOP_WORDS = frozenset(
    """
    a about above after again all also am an and any are aren as at be because been before being below
    between both but by can could couldn d did didn do does doesn doing don down during each for from
    further had hadn has hasn have haven having he her here hers herself him himself his how i if in into is
    isn it its itself just ll m me might mine more most must my myself no nor not of off on once only or
    other our ours ourselves out over own re s same shall she should shouldn so some such t than that the
    their theirs them themselves then there these they this those through to too under until up us ve very
    was wasn we were weren what when where which while who whom whose why will with would wouldn you your
    yours yourself yourselves
    """.split()  # noqa: SIM905
)

# A stemmer cannot connect these forms, and questions use the base form where statements use the past.
IRREGULAR = {
    form: base
    for base, *forms in map(
        str.split,
        """
        become became, begin began begun, bite bitten, blow blew blown, break broke broken, bring brought,
        build built, buy bought, catch caught, child children, choose chose chosen, come came, deal dealt,
        dig dug, draw drew drawn, dream dreamt, drink drank drunk, drive drove driven, eat ate eaten,
        fall fell fallen, feed fed, feel felt, fight fought, find found, fly flew flown, foot feet,
        forget forgot forgotten, freeze froze frozen, get got gotten, give gave given, go went gone goes,
        grow grew grown, hang hung, hear heard, hide hid hidden, hold held, keep kept, know knew known,
        lead led, learn learnt, leave left, lend lent, lose lost, make made, man men, mean meant, meet met,
        mouse mice, pay paid, person people, ride rode ridden, ring rang rung, run ran, say said,
        see saw seen, seek sought, sell sold, send sent, shake shook shaken, shoot shot, show shown,
        sing sang sung, sink sank sunk, sit sat, sleep slept, speak spoke spoken, spend spent, stand stood,
        steal stole stolen, stick stuck, strike struck, swim swam swum, take took taken, teach taught,
        tear tore torn, tell told, think thought, throw threw thrown, tooth teeth, understand understood,
        wake woke woken, wear wore worn, wife wives, win won, woman women, write wrote written
        """.split(","),  # noqa: SIM905
    )
    for form in forms
}

# Scripts written without spaces (Thai, Lao, Myanmar, Khmer, kana, Han) and Hangul, whose particles join the
# word, are indexed by characters and pairs of characters.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
)
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "æ": "ae", "œ": "oe", "’": "'"}
)


@cache
def _unicode_patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Compiled on first use, which spares a command that meets only ASCII about 10 ms."""
    accents = re.compile("[\u00ad\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u200c\u200d\ufe00-\ufe0f]")
    indic_letters_and_signs = "\u0900-\u0963\u0966-\u0dff"
    emoji = "\u2600-\u27bf\U0001f300-\U0001faff"
    return accents, re.compile(
        f"([{_UNSPACED}]+)|((?:[^\\W_{_UNSPACED}]|[{indic_letters_and_signs}])+|[{emoji}])"
    )


def words(text: str) -> list[str]:
    """The text's words in order, folded but not stemmed, stop words included."""
    if "\x1b" in text:
        text = _TERMINAL_CODE.sub("", text)
    if text.isascii():
        return _ASCII_WORD.findall(text.lower().replace("won't", "will not"))
    accents, word = _unicode_patterns()
    bare = accents.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_PLAIN_LETTERS)
    found: list[str] = []
    for run, spaced in word.findall(unicodedata.normalize("NFC", bare).replace("won't", "will not")):
        if spaced:
            found.append(spaced)
        else:
            found.extend(
                run[i : i + size] for i in range(len(run)) for size in (1, 2) if i + size <= len(run)
            )
    return found


class _Stems(dict[str, str]):
    """Word to stem, filled on demand. A stop word gives the empty string."""

    def __init__(self) -> None:
        self._stemmer = Stemmer.Stemmer("english", 0)
        self._lock = threading.Lock()

    def __missing__(self, word: str) -> str:
        with self._lock:
            if len(self) >= _REMEMBERED_WORDS:
                self.clear()
            base = IRREGULAR.get(word, word[:MAX_TERM_CHARACTERS])
            result: str = "" if word in STOP_WORDS else self._stemmer.stemWord(base)
            if len(word) <= MAX_TERM_CHARACTERS:
                self[word] = result
        return result


stem = _Stems().__getitem__


def terms(text: str) -> list[str]:
    """The text's search terms in order, repeats included."""
    return list(filter(None, map(stem, words(text))))


def term_keys(found: Iterable[str]) -> list[int]:
    """32-bit stand-ins for terms, by which passages are compared without reading their text."""
    return [zlib.crc32(term.encode()) for term in found]
