"""Finds in a question the names that claims know."""

from collections.abc import Sequence
from typing import NamedTuple

from core_ledger._claims.index import SUBJECT, VALUE
from core_ledger._claims.knowledge import Knowledge
from core_ledger._reasoning.tokens import (
    ASKING,
    FIRST_PERSON,
    Token,
    capitalised_runs,
    is_common,
    is_first_person,
)

_MAX_NAMESAKES = 4
_SELF_NAMES = ("user", "the user", "me", "i", "self")


class Mention(NamedTuple):
    """A name in the question that claims know."""

    name: str
    first: int
    last: int
    """The positions of its tokens, both inclusive."""
    is_subject: bool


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


def _by_later_name(knowledge: Knowledge, word: str) -> list[str]:
    """The subjects with this surname, if they are few."""
    found = knowledge.subjects_containing(word, _MAX_NAMESAKES + 1)
    return [name for name in found if knowledge.has_name(name, SUBJECT) and len(found) <= _MAX_NAMESAKES]


def find_mentions(knowledge: Knowledge, tokens: Sequence[Token]) -> list[Mention]:
    """The known names in the question, each under its canonical name."""
    runs = list(capitalised_runs(tokens))
    in_longer_name = {position for run in runs if len(run) > 1 for position in run}
    # Searching by surname reads every subject, so only the first lone name is tried.
    lone_name = next((run.start for run in runs if len(run) == 1), None)
    mentions: list[Mention] = []
    position = 0
    while position < len(tokens):
        token = tokens[position]
        may_open_name = token.term or token.word == "the" or (token.capital and token.word not in ASKING)
        found = _longest_name(knowledge, tokens, position) if may_open_name else None
        last = found.last if found else position
        names = [found.name, *knowledge.owners(found.name)] if found else []
        if not found and position not in in_longer_name and not is_common(tokens[position].term):
            names = _by_first_name(knowledge, token.word)
            if not names and position == lone_name:
                names = _by_later_name(knowledge, token.word)
        if len(names) > 1 and found and not found.is_subject:
            del names[0]
        for name in dict.fromkeys(map(knowledge.canonical, names)):
            mentions.append(Mention(name, position, last, bool(knowledge.predicates_of(name))))
        position = last + 1
    if is_first_person(tokens):
        place = next(position for position, token in enumerate(tokens) if token.word in FIRST_PERSON)
        selves = (knowledge.canonical(name) for name in _SELF_NAMES)
        if name := next(filter(knowledge.predicates_of, selves), ""):
            mentions.append(Mention(name, place, place, True))
    return mentions
