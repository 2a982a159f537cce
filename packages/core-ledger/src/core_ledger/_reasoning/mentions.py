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
SELF_NAMES = ("user", "the user", "me", "i", "self")


class Mention(NamedTuple):
    """A name in the question that claims know."""

    name: str
    first: int
    last: int
    """The positions of its tokens, both inclusive."""
    is_subject: bool


def _longest_names(knowledge: Knowledge, tokens: Sequence[Token]) -> dict[int, Mention]:
    """The longest known name that starts at each position. All positions grow together, a word at a time."""
    growing = {
        first: token.word
        for first, token in enumerate(tokens)
        if token.term or token.word == "the" or (token.capital and token.word not in ASKING)
    }
    longest: dict[int, Mention] = {}
    for length in range(1, len(tokens) + 1):
        openings = knowledge.name_openings(list(growing.values())) if growing else {}
        if not openings:
            break
        for first, phrase in growing.items():
            # "The" or "will" alone is not a name, whatever a claim calls it.
            if any(t.term or (t.capital and not t.opens_sentence) for t in tokens[first : first + length]):
                for role in (VALUE, SUBJECT):
                    if openings.get((role, phrase)) and knowledge.was_recorded(phrase, role):
                        longest[first] = Mention(phrase, first, first + length - 1, role == SUBJECT)
        growing = {
            first: f"{phrase} {tokens[first + length].word}"
            for first, phrase in growing.items()
            if first + length < len(tokens) and ((SUBJECT, phrase) in openings or (VALUE, phrase) in openings)
        }
    return longest


def _by_first_name(knowledge: Knowledge, word: str) -> list[str]:
    """The subjects whose name starts with a word, if they are few."""
    found: list[str] = []
    for name in knowledge.names_from(word + " "):
        if not name.startswith(word + " "):
            break
        if knowledge.was_recorded(name, SUBJECT):
            found.append(name)
        if len(found) > _MAX_NAMESAKES:
            return []
    return found


def _by_later_name(knowledge: Knowledge, word: str) -> list[str]:
    """The subjects with this surname, if they are few."""
    found = knowledge.subjects_containing(word, _MAX_NAMESAKES + 1)
    return [name for name in found if knowledge.was_recorded(name, SUBJECT) and len(found) <= _MAX_NAMESAKES]


def find_mentions(knowledge: Knowledge, tokens: Sequence[Token]) -> list[Mention]:
    """The known names in the question, each under its canonical name."""
    runs = list(capitalised_runs(tokens))
    in_longer_name = {position for run in runs if len(run) > 1 for position in run}
    # Searching by surname reads every subject, so only the first lone name is tried.
    lone_name = next((run.start for run in runs if len(run) == 1), None)
    longest = _longest_names(knowledge, tokens)
    mentions: list[Mention] = []
    position = 0
    while position < len(tokens):
        token = tokens[position]
        found = longest.get(position)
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
        selves = (knowledge.canonical(name) for name in SELF_NAMES)
        if name := next(filter(knowledge.predicates_of, selves), ""):
            mentions.append(Mention(name, place, place, True))
    return mentions
