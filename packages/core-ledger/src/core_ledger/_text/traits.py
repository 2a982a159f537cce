"""What kind of utterance a passage is, whatever it is about."""

import re
from collections.abc import Set

from core_ledger._text import english


class Trait:
    """Bits of a passage record. Plain integers: an enum's arithmetic would slow indexing by a quarter."""

    ASKS = 1
    ENDS_ASKING = 2
    FIRST_PERSON = 4
    OWN_PAST = 8
    TIME = 16
    NUMBER = 32
    NAME = 64
    CHANGE = 128
    ONLY_ASKS = 256
    OF_ONESELF = 512


_CUES = (
    (Trait.FIRST_PERSON, english.FIRST_PERSON),
    (Trait.TIME, english.TIME_WORDS),
    (Trait.NUMBER, english.NUMBER_WORDS),
)
# Each pattern begins with the characters that it needs, and looks behind only then: that is far faster.
_DIGIT = re.compile(r"\d")
_NAME = re.compile(r" (?<=[a-z] )[\"“']?[A-Z][A-Za-z]")
_OWN_VERB = re.compile(r"[IWw](?<!\w.)(?:(?<=I)|(?<!I)e)(?:['’]ve| have)?(?: \w+ly| just| also| even)? (\w+)")
_OF_ONESELF = {word: re.compile(form) for word, form in english.OF_ONESELF.items()}
_STATEMENT_END = re.compile(r"[.!](?:\s|$)|[。！]")


def reports_change(lower_words: Set[str]) -> bool:
    return not english.CHANGE_WORDS.isdisjoint(lower_words) and english.ADDING_WORDS.isdisjoint(lower_words)


def traits(passage: str, lower_words: Set[str]) -> int:
    found = sum(trait for trait, cues in _CUES if not cues.isdisjoint(lower_words))
    if "?" in passage or "？" in passage:
        found |= Trait.ASKS
        if passage[-1] in "?？":
            found |= Trait.ENDS_ASKING | (0 if _STATEMENT_END.search(passage) else Trait.ONLY_ASKS)
    if _DIGIT.search(passage):
        found |= Trait.NUMBER
    if _NAME.search(passage):
        found |= Trait.NAME
    if reports_change(lower_words):
        found |= Trait.CHANGE
    if found & Trait.FIRST_PERSON:
        verbs = _OWN_VERB.findall(passage)
        if any(verb.endswith("ed") or verb in english.PAST_FORMS for verb in verbs):
            found |= Trait.OWN_PAST
        forms = (form for word, form in _OF_ONESELF.items() if word in lower_words)
        if not english.LASTING.isdisjoint(verbs) or any(form.search(passage) for form in forms):
            found |= Trait.OF_ONESELF
    return found
