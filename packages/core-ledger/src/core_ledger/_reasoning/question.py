"""Takes a question apart: the names in it, and the words that say what is asked of them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from core_ledger._claims.index import SUBJECT, VALUE
from core_ledger._claims.keys import name_words
from core_ledger._claims.knowledge import Knowledge
from core_ledger._reasoning.lexicon import lexicon
from core_ledger._when import Reading
from core_ledger._words import stem, terms, words

MAX_TOKENS = 200
_MAX_NAMESAKES = 4
_FIRST_PERSON = frozenset({"i", "me", "my", "mine", "myself", "we", "our", "us"})
_SELF_NAMES = ("user", "the user", "me", "i", "self")
_CHUNK = re.compile(r"[^\s!-/:-@\[-`{-~’‘“”—]+[+#]*")
_BEFORE_FOCUS = frozenset({"what", "which", "whose"})
_BEFORE_POSSESSED = frozenset({"s", "my", "our", "his", "her", "their", "its"})
_ASKING = frozenset(
    words("what which who whom whose where when how why is are was were do does did has have can")
)
_KIND_ASKED = {"where": "place", "who": "person", "whom": "person", "when": "time"}


class Token(NamedTuple):
    word: str
    term: str
    """Empty for a stop word."""
    start: int
    capital: bool
    opens_sentence: bool


class Mention(NamedTuple):
    """A name in the question that claims know."""

    name: str
    first: int
    last: int
    """The positions of its tokens, both inclusive."""
    is_subject: bool


class Word(NamedTuple):
    """A word, or an idiom, that may say which attribute is meant."""

    term: str
    position: int
    required: bool = False
    """It is what the question asks for ("which city") or goes through ("Ana's sister")."""
    possessed: bool = False


def tokenize(query: str, reading: Reading) -> list[Token]:
    """The query's words, less those of its time phrases."""
    tokens: list[Token] = []
    end = 0
    for chunk in _CHUNK.finditer(query):
        opens = not tokens or not set(query[end : chunk.start()]).isdisjoint(".?!:\n")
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
    """ "Tell me" and "do we know" speak of the asker without asking about them."""
    return any(
        token.word in _FIRST_PERSON and not _only_frames(tokens, position)
        for position, token in enumerate(tokens)
    )


def _only_frames(tokens: Sequence[Token], position: int) -> bool:
    word = tokens[position].word
    if word in ("me", "us"):
        return position > 0 and tokens[position - 1].word in ("tell", "remind", "give", "show", "let", "help")
    following = tokens[position + 1].word if position + 1 < len(tokens) else ""
    return word in ("i", "we") and following in ("know", "wonder", "forget", "forgot", "ask")


def is_question(query: str, tokens: Sequence[Token]) -> bool:
    """Whether this is a question in English. Nothing is ruled out for a remark, or in another language."""
    asks = [token for token in tokens if token.word in _ASKING]
    return any(token.opens_sentence or token.word.startswith("wh") or "?" in query for token in asks)


def is_common(term: str) -> bool:
    known = lexicon()
    return not term or term in known.framing or bool(known.concepts(term))


def capitalised_runs(tokens: Sequence[Token]) -> Iterator[range]:
    """The stretches that are written as proper names."""
    if all(token.capital for token in tokens if token.word != "s") and len(tokens) > 3:
        return  # in capitals or title case throughout, so case tells nothing
    start = None
    for position, token in enumerate([*tokens, Token("", "", 0, False, False)]):
        proper = token.capital and bool(token.term)
        if proper and token.opens_sentence:
            following = tokens[position + 1 : position + 2]
            proper = not is_common(token.term) and any(t.word == "s" or t.capital for t in following)
        if start is not None and (not proper or token.opens_sentence):
            yield range(start, position)
            start = None
        if proper and start is None:
            start = position


def _longest_name(knowledge: Knowledge, tokens: Sequence[Token], first: int) -> Mention | None:
    best = None
    for role in (VALUE, SUBJECT):
        phrase = ""
        for last in range(first, len(tokens)):
            phrase = f"{phrase} {tokens[last].word}".lstrip()
            nearest = next(knowledge.names_from(phrase, role), "")
            if nearest != phrase and not nearest.startswith(phrase + " "):
                break
            if nearest == phrase and (best is None or last >= best.last) and knowledge.has_name(phrase, role):
                best = Mention(phrase, first, last, role == SUBJECT)
    if best and not any(
        t.term or (t.capital and not t.opens_sentence) for t in tokens[first : best.last + 1]
    ):
        return None
    return best


def _by_first_name(knowledge: Knowledge, word: str) -> list[str]:
    """The subjects whose name starts with a word, if they are few."""
    found: list[str] = []
    for name in knowledge.names_from(word + " "):
        if not name.startswith(word + " "):
            break
        if knowledge.has_name(name, SUBJECT):
            found.append(name)
        if len(found) > _MAX_NAMESAKES:
            return []
    return found


def find_mentions(knowledge: Knowledge, tokens: Sequence[Token]) -> list[Mention]:
    """The known names in the question, each under its canonical name."""
    in_longer_name = {position for run in capitalised_runs(tokens) if len(run) > 1 for position in run}
    mentions: list[Mention] = []
    position = 0
    while position < len(tokens):
        token = tokens[position]
        may_open_name = token.term or token.word == "the" or (token.capital and token.word not in _ASKING)
        found = _longest_name(knowledge, tokens, position) if may_open_name else None
        last = found.last if found else position
        names = [found.name, *knowledge.owners(found.name)] if found else []
        if not found and position not in in_longer_name and not is_common(tokens[position].term):
            names = _by_first_name(knowledge, tokens[position].word)
        if len(names) > 1 and found and not found.is_subject:
            del names[0]
        for name in dict.fromkeys(map(knowledge.canonical, names)):
            mentions.append(Mention(name, position, last, bool(knowledge.predicates_of(name))))
        position = last + 1
    if is_first_person(tokens):
        place = next(position for position, token in enumerate(tokens) if token.word in _FIRST_PERSON)
        selves = (knowledge.canonical(name) for name in _SELF_NAMES)
        mentions += [Mention(name, place, place, True) for name in selves if knowledge.predicates_of(name)][
            :1
        ]
    return mentions


@dataclass(frozen=True, slots=True)
class Asking:
    """What is asked of the entities."""

    words: tuple[Word, ...]
    kind: str | None
    """"place", "person", "time" or "amount", where the question word says so."""

    def including(self, predicates: set[str]) -> "Asking":
        """As if the question had also named these predicates."""
        named = [Word(term, -1) for predicate in sorted(predicates) for term in terms(predicate)]
        return Asking((*self.words, *named), self.kind)


def _head_after(tokens: Sequence[Token], position: int, skipped: set[int]) -> list[int]:
    """The words of the noun phrase that follows a token: "what KIND OF PET", "Ana's BLOOD TYPE"."""
    found: list[int] = []
    for index in range(position + 1, min(position + 5, len(tokens))):
        token = tokens[index]
        if token.word == "of" and not found:
            continue
        if not token.term or index in skipped:
            break
        if token.term not in lexicon().framing:
            # A verb after the noun, as in "does Ana's sister live", is not part of it.
            if found and not lexicon().is_attribute(token.term) and lexicon().concepts(token.term):
                break
            found.append(index)
    return found


def read_asking(tokens: Sequence[Token], skipped: set[int]) -> Asking:
    """`skipped` holds the positions of names, and of any other tokens that do not say what is asked."""
    known, plain = lexicon(), [token.word for token in tokens]
    possessed, required = set[int](), set[int]()
    for position, word in enumerate(plain):
        is_possessive = word in _BEFORE_POSSESSED and (word != "s" or bool(tokens[position - 1].term))
        if is_possessive:
            possessed.update(_head_after(tokens, position, skipped))
        elif word in _BEFORE_FOCUS or (word == "the" and "of" in plain[position + 2 : position + 4]):
            required.update(_head_after(tokens, position, skipped))
    required |= possessed
    # Names and framing words may stand inside an idiom, as in "call Porto home".
    kept = [position for position in range(len(tokens)) if position not in skipped]
    remaining = [plain[position] for position in kept]
    found, index = [], 0
    while index < len(kept):
        position = kept[index]
        idiom, length = known.idiom_at(remaining, index) or (None, 1)
        if term := idiom or tokens[position].term:
            found.append(Word(term, position, position in required, position in possessed))
        index += length
    kind = _kind_asked(plain)
    if kind == "place" and remaining[-1:] == ["from"]:
        found.append(Word("come_from", kept[-1]))
    return Asking(tuple(found), kind)


def _kind_asked(plain: list[str]) -> str | None:
    for word, following in zip(plain, [*plain[1:], ""], strict=False):
        if (word, following) == ("how", "much"):
            return "amount"
        if (word, following) == ("what", "time"):
            return "time"
        if word in _KIND_ASKED or word in _BEFORE_FOCUS:
            return _KIND_ASKED.get(word)
    return None
