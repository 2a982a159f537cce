"""What kind of utterance a passage is, whatever it is about."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set

from core_ledger._text import english
from core_ledger._text.languages import FOREIGN_FIRST_PERSON, FOREIGN_REFERRING
from core_ledger._text.words import tokens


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
    """It tells something of the speaker's own life or work: in the first person, or as news, or as a rule."""
    TELLS = 1024
    """Some sentence reports how things are or were. The next four are of such sentences alone."""
    TELLS_OWN = 2048
    TELLS_PAST = 4096
    TELLS_TIME = 8192
    LASTING = 16384
    REACTS = 32768
    REFERS_BACK = 65536


def _by_word(*cues: tuple[int, Iterable[str]]) -> dict[str, int]:
    found: defaultdict[str, int] = defaultdict(int)
    for trait, listed in cues:
        for word in listed:
            found[word] |= trait
    return dict(found)


FIRST_PERSON = english.FIRST_PERSON | FOREIGN_FIRST_PERSON
_ANYWHERE = _by_word(
    (Trait.FIRST_PERSON, FIRST_PERSON),
    (Trait.TIME, english.TIME_WORDS),
    (Trait.NUMBER, english.NUMBER_WORDS),
    (Trait.REACTS, english.REACTING_WORDS),
    (Trait.REFERS_BACK, english.REFERRING | FOREIGN_REFERRING),
)
_WHERE_TOLD = _by_word(
    (Trait.TELLS_OWN, FIRST_PERSON),
    (Trait.TELLS_PAST, english.PAST_FORMS),
    (Trait.TELLS_TIME, english.NOW_WORDS),
    (Trait.LASTING, english.RULE_WORDS),
)
_PERSONAL = Trait.TELLS_OWN | Trait.TELLS_TIME | Trait.LASTING | Trait.CHANGE
# Beyond this length, a passage with no "I" and no question is taken to report throughout.
_LONGEST_REMARK = 300

# Each pattern begins with the characters that it needs, and looks behind only then: that is far faster.
_DIGIT = re.compile(r"\d")
_NAME = re.compile(r" (?<=[a-z] )[\"“']?[A-Z][A-Za-z]")
_OWN_VERB = re.compile(r"[IWw](?<!\w.)(?:(?<=I)|(?<!I)e)(?:['’]ve| have)?(?: \w+ly| just| also| even)? (\w+)")
_STATEMENT_END = re.compile(r"[.!](?:\s|$)|[。！]")
_SENTENCE = re.compile(r"((\w+)(?:[^.!?\n。！？؟]++|[.!?]++(?=\w))*+)([?？؟]?)")
_MUSING = re.compile(rf"[iw](?<!\w.)(?:(?<=i)|(?<=w)e)(?:{english.MUSING})\b")
_OWNING = re.compile(rf"\b(?:{'|'.join(sorted(english.OWNING))})\b")
_ASKING_CLAUSE = re.compile(rf", (?:so |and |but )?(?:{'|'.join(sorted(english.ASKING_OPENERS))}|do)\b")
_FROM_NOW_ON = re.compile(english.FROM_NOW_ON)
_LASTING = re.compile(english.LASTING)
_REGULAR_PAST = re.compile(r"ed\b(?<=\w\w[^e]ed)")


def reports_change(lower_words: Set[str]) -> bool:
    return not english.CHANGE_WORDS.isdisjoint(lower_words) and english.ADDING_WORDS.isdisjoint(lower_words)


def traits(passage: str, lower_words: Set[str]) -> int:
    found = _cued(_ANYWHERE, lower_words)
    if "?" in passage or "？" in passage or "؟" in passage:
        found |= Trait.ASKS
        if passage[-1] in "?？؟":
            found |= Trait.ENDS_ASKING | (0 if _STATEMENT_END.search(passage) else Trait.ONLY_ASKS)
    if _DIGIT.search(passage):
        found |= Trait.NUMBER
    if _NAME.search(passage):
        found |= Trait.NAME
    if reports_change(lower_words):
        found |= Trait.CHANGE
    if found & Trait.FIRST_PERSON and any(map(_is_past, _OWN_VERB.findall(passage))):
        found |= Trait.OWN_PAST
    if found & Trait.ONLY_ASKS and not found & (Trait.FIRST_PERSON | Trait.CHANGE):
        return found
    if len(passage) > _LONGEST_REMARK and not found & (Trait.FIRST_PERSON | Trait.ASKS):
        return found | Trait.TELLS | _cued(_WHERE_TOLD, lower_words)
    found |= _of_what_is_told(passage.lower(), lower_words)
    if not found & Trait.TELLS:
        return found
    return found & ~Trait.ONLY_ASKS | (Trait.OF_ONESELF if found & _PERSONAL else 0)


def _cued(cues: Mapping[str, int], lower_words: Iterable[str]) -> int:
    found = 0
    for word in cues.keys() & lower_words:
        found |= cues[word]
    return found


def _is_past(verb: str) -> bool:
    return verb.endswith("ed") or verb in english.PAST_FORMS


def _of_what_is_told(lower: str, lower_words: Set[str]) -> int:
    told = list(_telling(lower))
    if not told:
        return 0
    text = " ".join(told)
    found = Trait.TELLS | _cued(
        _WHERE_TOLD, lower_words if len(text) >= len(lower) - len(told) else tokens(text)
    )
    if any(_is_past(each.partition(" ")[0]) for each in told):  # As in a diary, with the "I" left out.
        found |= Trait.TELLS_OWN
    if not found & Trait.TELLS_PAST and _REGULAR_PAST.search(text):
        found |= Trait.TELLS_PAST
    return found | Trait.LASTING if found & Trait.TELLS_OWN and _LASTING.search(text) else found


def _telling(lower: str) -> Iterator[str]:
    """People drop news into a chat between questions, thanks and opinions, which are set aside here."""
    for sentence, opener, question_mark in _SENTENCE.findall(lower):
        if question_mark or opener in english.ASKING_OPENERS:
            if _FROM_NOW_ON.search(sentence):
                yield sentence
                continue
            if opener in english.ASKING_OPENERS or not (asking := _ASKING_CLAUSE.search(sentence)):
                continue
            sentence = sentence[: asking.start()]  # "I moved to Leeds, any good gyms?"
        if sentence == opener and opener.isascii():
            continue
        replies = opener in english.REPLYING_OPENERS and " i " not in sentence and " i'" not in sentence
        if not (replies or _MUSING.search(sentence)) or _OWNING.search(sentence):
            yield sentence
