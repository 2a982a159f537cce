"""What kind of utterance a passage is, whatever it is about. The cues are English."""

import re

from core_ledger._text.words import IRREGULAR


class Trait:
    """Bits of a passage record. Plain integers: an enum's arithmetic would slow indexing by a quarter."""

    ASKS = 1
    ENDS_ASKING = 2
    FIRST_PERSON = 4
    OWN_PAST = 8
    TIME = 16
    NUMBER = 32
    NAME = 64


_CUES = {
    Trait.FIRST_PERSON: "i my me mine we our",
    Trait.TIME: """
        yesterday today tonight tomorrow ago last next since recently week weeks weekend month months year
        years monday tuesday wednesday thursday friday saturday sunday january february march april june july
        august september october november december
    """,
    Trait.NUMBER: "two three four five six seven eight nine ten twice dozen",
}
_CUE_SETS = [(trait, frozenset(cues.split())) for trait, cues in _CUES.items()]
_DIGIT = re.compile(r"\d")
# A capital in the middle of a sentence, other than in a greeting.
_NAME = re.compile(r" (?<=[a-z] )(?<![Hh]ey )(?<!\b[Hh]i )(?<![Tt]hanks )[\"“']?[A-Z][A-Za-z]")
_OWN_PAST = re.compile(r"\b(?:I|[Ww]e)(?:['’]ve| have)?(?: \w+ly| just| also| even)? (\w+)")
_PAST_FORMS = frozenset({"was", "were", "had", "did", "been", *IRREGULAR})


def traits(passage: str, words: list[str]) -> int:
    vocabulary = set(words)
    found = sum(trait for trait, cues in _CUE_SETS if not cues.isdisjoint(vocabulary))
    if "?" in passage or "？" in passage:
        found |= Trait.ASKS | (Trait.ENDS_ASKING if passage[-1] in "?？" else 0)
    if _DIGIT.search(passage):
        found |= Trait.NUMBER
    if _NAME.search(passage):
        found |= Trait.NAME
    if found & Trait.FIRST_PERSON and any(
        verb.endswith("ed") or verb in _PAST_FORMS for verb in _OWN_PAST.findall(passage)
    ):
        found |= Trait.OWN_PAST
    return found
