"""A question's words, and what their form tells: who is asking, and which words are names."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from core_ledger._claims.keys import EMAIL, name_words
from core_ledger._reasoning.lexicon import lexicon
from core_ledger._text.words import stem, words
from core_ledger._when import Reading

MAX_TOKENS = 200
# All but white space and punctuation, so that combining marks stay in their word.
_CHUNK = re.compile(EMAIL.pattern + r"|[^\s!-/:-@\[-`{-~’‘“”—]+[+#]*")
_BREAKS = frozenset(".?!:\n")
FIRST_PERSON = frozenset({"i", "me", "my", "mine", "myself", "we", "our", "us"})
ASKING = frozenset(
    words("what which who whom whose where when how why is are was were do does did has have can")
)
_REQUESTING = frozenset(words("tell remind name give list show state say find recall please"))
_BEFORE_SUBJECT = frozenset({"does", "did", "has"})
_REACHING = frozenset(words("find reach contact call phone email ask"))
TITLES = frozenset(words("mr mrs ms miss mx dr doctor prof professor sir madam aunt auntie uncle"))


class Token(NamedTuple):
    word: str
    term: str
    """Empty for a stop word."""
    start: int
    capital: bool
    opens_sentence: bool


def tokenize(query: str, reading: Reading) -> list[Token]:
    """The query's words, less those of its time phrases."""
    tokens: list[Token] = []
    end = 0
    for chunk in _CHUNK.finditer(query):
        opens = not tokens or not _BREAKS.isdisjoint(query[end : chunk.start()])
        end = chunk.end()
        if not any(first <= chunk.start() < last for first, last in reading.words):
            capital = chunk[0][0].isupper()
            tokens += [
                Token(word, stem(word), chunk.start(), capital, opens) for word in name_words(chunk[0])
            ]
        if len(tokens) >= MAX_TOKENS:
            break
    return tokens[:MAX_TOKENS]


def is_first_person(tokens: Sequence[Token]) -> bool:
    """Whether the asker asks about themselves, which "tell me" and "do we know" do not."""
    return any(
        token.word in FIRST_PERSON and not _only_frames(tokens, position)
        for position, token in enumerate(tokens)
    )


def _only_frames(tokens: Sequence[Token], position: int) -> bool:
    word = tokens[position].word
    if word in ("me", "us"):
        return position > 0 and tokens[position - 1].word in ("tell", "remind", "give", "show", "let", "help")
    following = tokens[position + 1].word if position + 1 < len(tokens) else ""
    return word in ("i", "we") and following in ("know", "wonder", "forget", "forgot", "ask")


def is_impersonal(tokens: Sequence[Token]) -> bool:
    """Whether "I" or "we" is anyone who would reach the person named: "where can I find Zed Roe"."""
    own = [position for position, token in enumerate(tokens) if token.word in FIRST_PERSON]
    if len(own) != 1 or not 0 < own[0] < len(tokens) - 1:
        return False
    before, _, verb = tokens[own[0] - 1 : own[0] + 2]
    return before.word in ("can", "could", "should", "do") and verb.word in _REACHING


def is_question(query: str, tokens: Sequence[Token]) -> bool:
    """Whether this is a question in English. Nothing is ruled out for a remark, or in another language."""
    if any(token.opens_sentence and token.word in _REQUESTING for token in tokens):
        return True
    asks = [token for token in tokens if token.word in ASKING]
    return any(token.opens_sentence or token.word.startswith("wh") or "?" in query for token in asks)


def is_common(term: str) -> bool:
    known = lexicon()
    return not term or term in known.framing or bool(known.concepts(term))


def has_digit(word: str) -> bool:
    return any(map(str.isdigit, word))


def capitalised_runs(tokens: Sequence[Token]) -> Iterator[range]:
    """The stretches that are written as proper names."""
    if all(token.capital for token in tokens if token.word != "s") and len(tokens) > 3:
        return  # in capitals or title case throughout, so case tells nothing
    start = None
    for position, token in enumerate([*tokens, Token("", "", 0, False, False)]):
        proper = token.capital and bool(token.term) and token.word not in TITLES
        if start is not None and has_digit(token.word) and not token.opens_sentence:
            continue  # "Project 7"
        if proper and token.opens_sentence:
            following = tokens[position + 1 : position + 2]
            proper = not is_common(token.term) and any(t.word == "s" or t.capital for t in following)
        if start is not None and (not proper or token.opens_sentence):
            yield range(start, position)
            start = None
        if proper and start is None:
            start = position


def is_modifier(tokens: Sequence[Token], run: range) -> bool:
    """Whether a name only qualifies a noun, as in "the GitHub key" or "which Thai place"."""
    if run.start == 0 or run.stop == len(tokens) or not tokens[run.stop].term:
        return False
    return tokens[run.start - 1].word in ("the", "a", "an", "that", "which", "what", "any", "my", "our")


def is_possessed(tokens: Sequence[Token], run: range, names: Sequence[range]) -> bool:
    """Whether a capitalised word only names something of another name's, as in "Zed's employee ID"."""
    start = run.start
    while start and tokens[start - 1].term:
        start -= 1
    return start > 0 and tokens[start - 1].word == "s" and any(name.stop == start - 1 for name in names)


def subject_runs(tokens: Sequence[Token]) -> Iterator[range]:
    """Unusual words in the place of a subject: "where does ZED live", "ZED's home", "is SERVER 12 up"."""
    plain = ["", *(token.word for token in tokens), ""]
    runs = list(capitalised_runs(tokens))
    for position, token in enumerate(tokens):
        if token.term and token.word not in TITLES and not any(position in run for run in runs):
            if has_digit(plain[position + 2]):
                runs.append(range(position, position + 2))
            elif not is_common(token.term):
                runs.append(range(position, position + 1))
    for run in runs:
        is_named = tokens[run.start].capital or len(run) > 1
        before = plain[run.start - (plain[run.start] == "the")]
        if (
            plain[run.stop + 1] == "s"
            or before in _BEFORE_SUBJECT
            or (is_named and before in ("is", "was", "of"))
        ):
            yield run
