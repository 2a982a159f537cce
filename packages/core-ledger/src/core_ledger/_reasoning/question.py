"""The words of a question that say what is asked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, NamedTuple

from core_ledger._reasoning.lexicon import lexicon
from core_ledger._reasoning.tokens import TITLES, Token
from core_ledger._text.words import terms, words

_BEFORE_FOCUS = frozenset({"what", "which", "whose"})
_PRONOUNS = frozenset({"his", "her", "their", "its"})
_SHARING = frozenset(words("else same also too share shares other"))
_MEASURES = words("much tall heavy big large fast high wide")
# Not "is": whether Ana is single follows from a claim that shares no word with the question.
_AUXILIARIES = frozenset(words("do does did has have can"))
_OPEN = frozenset(words("what which who whom whose where when how why any anything"))
_KIND_ASKED = {"where": "place", "who": "person", "whom": "person", "when": "time"}


class Word(NamedTuple):
    """A word, or an idiom, that may say which attribute is meant."""

    term: str
    position: int
    required: bool = False
    """It is what the question asks for ("which city") or goes through ("Ana's sister")."""
    phrase: int | None = None
    """A number that the words of one possessed thing share, as in "Ana's LINE MANAGER's home"."""

    @property
    def possessed(self) -> bool:
        return self.phrase is not None


@dataclass(frozen=True, slots=True)
class Asking:
    """What is asked of the entities."""

    words: tuple[Word, ...]
    kind: str | None
    """"place", "person", "time" or "amount", where the question word says so."""
    shared: bool = False
    """It asks who else has the same value."""
    is_plain: bool = False
    """It has the form "what is Ana's locker code": whatever the words mean, they name the attribute."""
    form: Literal["number", "count", "yes or no"] | None = None
    """The form of the answer, where the question's own form tells it."""

    def including(self, predicates: set[str]) -> "Asking":
        """As if the question had also named these predicates."""
        named = [Word(term, -1) for predicate in sorted(predicates) for term in terms(predicate)]
        return replace(self, words=(*self.words, *named))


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
    possessed, required = dict[int, int](), set[int]()
    for position, word in enumerate(plain):
        if word in ("my", "our") or (word == "s" and tokens[position - 1].term):
            possessed.update(dict.fromkeys(_head_after(tokens, position, skipped), position))
        elif word in _PRONOUNS:
            # "Her sister" is someone else, but "earn her keep" is only a turn of phrase.
            heads = _head_after(tokens, position, skipped)
            people = (p for p in heads if any(c.is_person for c in known.concepts(tokens[p].term)))
            possessed.update(dict.fromkeys(people, position))
        elif word in _BEFORE_FOCUS or word == "many" or _opens_an_attribute(plain, position, skipped):
            required.update(_head_after(tokens, position, skipped))
    required.update(possessed)
    # Names and pronouns may stand inside an idiom, as in "call Porto home" and "hang her hat".
    kept = [p for p, word in enumerate(plain) if p not in skipped and word not in _PRONOUNS]
    remaining = [plain[position] for position in kept]
    found, index = [], 0
    while index < len(kept):
        position = kept[index]
        idiom, length = known.idiom_at(remaining, index) or (None, 1)
        is_title = tokens[position].capital and plain[position] in TITLES
        if (term := idiom or tokens[position].term) and not is_title:
            found.append(Word(term, position, position in required, possessed.get(position)))
        index += length
    kind = _kind_asked(plain)
    if kind == "place" and remaining[-1:] == ["from"]:
        found.append(Word("come_from", kept[-1]))
    if ("how", "old") in pairwise(plain):
        found.append(Word(terms("age")[0], plain.index("old"), required=True))
    shared = kind == "person" and not _SHARING.isdisjoint(plain)
    telling = [word for word in found if word.term not in known.framing]
    is_plain = bool(telling) and all(word.possessed for word in telling)
    is_plain = is_plain and not _follows_a_preposition(plain, skipped)
    return Asking(tuple(found), kind, shared, is_plain, _form_asked(plain))


def _opens_an_attribute(plain: list[str], position: int, names: set[int]) -> bool:
    """As in "the price of Acme's plan", and not in "over the course of the spring"."""
    if plain[position] != "the" or "of" not in plain[position + 2 : position + 4]:
        return False
    return any(name > position for name in names)


def _follows_a_preposition(plain: list[str], names: set[int]) -> bool:
    """As in "what gets on Ana's nerves", which does not ask for her nerves."""
    first = min(names, default=0)
    return first > 0 and plain[first - 1] in ("on", "in", "to", "at", "under", "off")


def _kind_asked(plain: list[str]) -> str | None:
    for word, following in zip(plain, [*plain[1:], ""], strict=False):
        if (word, following) == ("how", "much"):
            return "amount"
        if (word, following) == ("what", "time"):
            return "time"
        if word in _KIND_ASKED or word in _BEFORE_FOCUS:
            return _KIND_ASKED.get(word)
    return None


def _form_asked(plain: list[str]) -> Literal["number", "count", "yes or no"] | None:
    pairs = set(pairwise(plain))
    if ("how", "many") in pairs:
        return "count"
    if ("what", "time") in pairs or any(("how", measure) in pairs for measure in _MEASURES):
        return "number"
    asks_openly = not _OPEN.isdisjoint(plain) or plain[1:2] in (["you"], ["we"], ["i"])
    return "yes or no" if plain[:1] and plain[0] in _AUXILIARIES and not asks_openly else None
