"""Whether a reply repeats a text that it was shown. Forgetting decides by this, in the runtime too.

A text leaves marks: its telling words, its pairs of words and its runs of three. A reply repeats it if it has
one of its marks that nothing else in its view accounts for. What a text gives depends on that text alone, so
the last of several to go takes the reply with it, whichever that is.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from core_ledger._text.everyday import EVERYDAY, SMALL_TALK
from core_ledger._text.languages import is_any_function_word
from core_ledger._text.passages import sentences
from core_ledger._text.words import terms_of, tokens

_SHORT_REPLY = 40
"""In terms. Two longer replies share many a word by chance."""
_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[nrt])")
_AMOUNT = re.compile(r"\b(\d+)(?=[^\W\d]{1,4}\b)")
_KANA_ENDINGS = re.compile("[\u3040-\u309f]+")


@dataclass
class Traces:
    """What some texts would leave in a reply that repeats them."""

    marks: set[str] = field(default_factory=set)
    quotes: set[str] = field(default_factory=set)
    """Runs of three terms. A reply that has one goes, though another text has it too."""

    @classmethod
    def of(cls, text: str, *, reply: bool = False) -> "Traces":
        """Of a long `reply`, only names, numbers and unusual phrases count."""
        found = [(sentence, _terms(sentence)) for sentence in _sentences(text)]
        is_long = reply and sum(len(terms) for _, terms in found) > _SHORT_REPLY
        traces = cls()
        for sentence, terms in found:
            runs = [run for run in _runs(terms) if not SMALL_TALK.issuperset(run)]
            if is_long:
                marks = {term for term in _names_and_numbers(sentence) if _is_telling(term)}
                marks.update(" ".join(run) for run in runs if sum(map(_is_telling, run)) > 1)
            elif sentence.endswith(("?", "？", "؟")):  # "Do I take it?" does not account for "You take it."
                marks = set(filter(_is_telling, terms))
            else:
                marks = set(filter(_is_telling, terms))
                marks.update(" ".join(pair) for pair in pairwise(terms) if not SMALL_TALK.issuperset(pair))
                if not reply:
                    traces.quotes.update(map(" ".join, runs))
                    marks = marks or _ending(sentence)
            traces.marks |= marks
        return traces

    @staticmethod
    def marks_in(text: str) -> set[str]:
        """All in a text that could be another's mark."""
        marks: set[str] = set()
        for sentence in _sentences(text):
            terms = _terms(sentence)
            marks.update(terms, map(" ".join, pairwise(terms)), map(" ".join, _runs(terms)))
            marks |= _ending(sentence)
        return marks

    def add(self, other: "Traces") -> None:
        self.marks |= other.marks
        self.quotes |= other.quotes

    def stand_in(self, marks: set[str], kept: "Traces | None" = None) -> bool:
        """Whether a reply with these `marks` repeats these texts, when it was also shown those `kept`."""
        shared = marks & self.marks
        return not marks.isdisjoint(self.quotes) or bool(shared - kept.marks if kept else shared)


def _sentences(text: str) -> set[str]:
    """As they were before JSON, a URL, HTML or UTF-16 hid their words."""
    import html  # Not at the top: a cold recall has no use for these.
    from urllib.parse import unquote

    plain = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else "\n", text.replace("\0", ""))
    plain = html.unescape(unquote(plain)).encode(errors="replace").decode()
    return {each[start:end] for each in {text, plain} for start, end in sentences(each)}


def _terms(sentence: str) -> list[str]:
    """A single Chinese or Japanese character is left to its pairs, and "50mg" is "50 mg"."""
    written = tokens(_AMOUNT.sub(r"\1 ", sentence))
    return terms_of(word for word in written if len(word) > 1 or word.isdigit())


def _runs(terms: list[str]) -> Iterator[tuple[str, str, str]]:
    return zip(terms, terms[1:], terms[2:], strict=False)


def _ending(sentence: str) -> set[str]:
    """The last three words, which are the only mark of "I am not well"."""
    written = tokens(sentence[-80:].lower())
    return {"|".join(written[-3:])} if len(written) >= 3 else set()


def _names_and_numbers(sentence: str) -> list[str]:
    written = tokens(sentence)
    return terms_of(w for place, w in enumerate(written) if not w.isalpha() or (place and w[0].isupper()))


def _is_telling(term: str) -> bool:
    if term in EVERYDAY or is_any_function_word(term) or _KANA_ENDINGS.fullmatch(term):
        return False
    return len(term) >= 3 or term >= "\u0e00"  # From Thai on, two characters make a word.
