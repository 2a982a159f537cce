"""Words and sentences, as the field and the default responder see them."""

import re

from core_ledger import pipeline

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
"""Scripts written without spaces; each of their characters counts as a word."""
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")
_INITIAL = re.compile(r"\b[a-z]")
_QUESTION_END = re.compile(r"[?？؟][!\"'”’)\s]*$")
_AUXILIARY = "do|does|did|is|are|was|were|can|could|will|would|should|has|have|had|am"
_QUESTION_START = re.compile(
    rf"""(?:(?:please|and|so|but|hey|hi|ok|okay),?\s+)?(?:
        (?:what|who|whom|whose|where|when|why|how)(?:['’]s|\s+(?:{_AUXILIARY}))
        | (?:which|what|whose)\s+(?!an?\b|i\b|we\b)\w+\s+(?:do|does|did)
        | how\s+(?:many|much|long|often|old|far) | who\s+\w+ | which\s+\w+\s+(?:{_AUXILIARY})
        | (?:{_AUXILIARY})\s+(?:i|you|we|he|she|they|there) | does | (?:is|are)\s+\w+
        | \w+,\s+(?:what|where|when|why|how)\s+(?:do|does|did)
        | (?:what|where|which|why)(?!\s+an?\b)(?:\s+\w+){{1,3}}$
        | i\s+(?:wonder|want\s+to\s+know)\s+(?:what|who|where|when|why|how|which|if|whether)
        | tell\s+me | remind\s+me\s+(?:what|who|where|when|why|how|which|of)
    )\b""",
    re.IGNORECASE | re.VERBOSE,
)
_FUNCTION_WORDS = """
    a about after again all also am an and any are as at be been before but by can could d did do does for
    from had has have he hello her here hers hey hi him his how i if in into is it its just ll m me my no not
    now of oh ok okay on or our please re remind s she should so some t tell than thanks that the their them
    then there these they this those to too us ve was we were what when where which who whom whose why will
    with would yes you your
"""
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())
_OPENERS = """
    actually anyway currently every finally however last lately later let maybe meanwhile next note once
    perhaps recently remember since sometimes sorry thank today tomorrow tonight unfortunately usually well
    while yesterday
"""
_NOT_NAMES = FUNCTION_WORDS.union(_OPENERS.split())


def words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def content_words(text: str) -> set[str]:
    return set(words(text)) - FUNCTION_WORDS


def names(text: str) -> list[str]:
    """The capitalised words, less those that cannot be names."""
    return [word for word in _WORD.findall(text) if word[0].isupper() and word.casefold() not in _NOT_NAMES]


def sentences(text: str) -> list[str]:
    """The ledger's, which begin with a capital. Chat is often typed without any."""
    capitalised = _INITIAL.sub(lambda initial: initial[0].upper(), text)
    return [text[start:end] for start, end in pipeline.sentences(capitalised)]


def is_question(sentence: str) -> bool:
    """By its question mark in any language, or in English by how it opens."""
    return bool(_QUESTION_END.search(sentence[-20:]) or _QUESTION_START.match(sentence))


def statements(text: str) -> list[str]:
    """The sentences that could be evidence: no question, and no mere greeting."""
    return [sentence for sentence in sentences(text) if not is_question(sentence) and content_words(sentence)]


def questions(text: str) -> list[str]:
    return [sentence for sentence in sentences(text) if is_question(sentence)]
