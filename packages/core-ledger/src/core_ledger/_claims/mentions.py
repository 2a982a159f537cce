"""Finds in a question the names that claims know."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from itertools import islice, takewhile
from typing import NamedTuple

from core_ledger._claims.index import SUBJECT, VALUE
from core_ledger._claims.knowledge import Knowledge
from core_ledger._text import english
from core_ledger._text.names import capitalised_runs

_MAX_NAMESAKES = 4
_SPELLINGS_COMPARED = 50


class Mention(NamedTuple):
    """A name in the question that claims know."""

    name: str
    positions: range
    is_subject: bool


def find_mentions(knowledge: Knowledge, written: Sequence[str], words: Sequence[str]) -> list[Mention]:
    """The known names among a question's words, each under its canonical name."""
    found = list(_whole_names(knowledge, written, words))
    taken = {position for _, positions in found for position in positions}
    for run in capitalised_runs(written):
        if taken.isdisjoint(run) and (
            part := " ".join(words[p] for p in run if words[p] not in english.TITLES)
        ):
            found += ((name, run) for name in _by_part(knowledge, part))
    if not found:  # A question in lower case does not show which of its words is a first name.
        lone = (p for p, word in enumerate(words) if word not in english.STOP_WORDS and word == written[p])
        found = [
            (name, range(p, p + 1))
            for p in lone
            for name in _starting(knowledge, f"{words[p]} ")
            if not any(map(str.isdigit, name))
        ]
    if own := [position for position, word in enumerate(words) if word in english.FIRST_PERSON]:
        selves = filter(knowledge.predicates_of, english.SELF_NAMES)
        found += ((name, range(own[0], own[0] + 1)) for name in islice(selves, 1))
    canonical = dict.fromkeys((knowledge.canonical(name), positions) for name, positions in found)
    return [Mention(name, positions, bool(knowledge.predicates_of(name))) for name, positions in canonical]


def _whole_names(
    knowledge: Knowledge, written: Sequence[str], words: Sequence[str]
) -> Iterator[tuple[str, range]]:
    """The longest known name at each position. All positions grow together, a word at a time."""
    # "The" or "will" alone is not a name, whatever a claim calls it.
    telling = [w not in english.STOP_WORDS or (p > 0 and written[p].istitle()) for p, w in enumerate(words)]
    growing = {first: word for first, word in enumerate(words) if telling[first] or word == "the"}
    longest: dict[int, tuple[str, int]] = {}
    for length in range(1, len(words) + 1):
        if not (openings := knowledge.name_openings(list(growing.values())) if growing else {}):
            break
        for first, phrase in growing.items():
            whole = (
                openings.get((r, phrase)) and knowledge.was_recorded(phrase, r) for r in (SUBJECT, VALUE)
            )
            if any(telling[first : first + length]) and any(whole):
                longest[first] = phrase, length
        growing = {
            first: f"{phrase} {words[first + length]}"
            for first, phrase in growing.items()
            if first + length < len(words) and ((SUBJECT, phrase) in openings or (VALUE, phrase) in openings)
        }
    reached = 0
    for first, (name, length) in sorted(longest.items()):
        if first >= reached:
            reached, owners = first + length, knowledge.owners(name)
            # An alias that two share stands for both, and is itself no entity unless claims speak of it.
            names = owners if len(owners) > 1 and not knowledge.predicates_of(name) else [name, *owners]
            yield from ((each, range(first, reached)) for each in names)


def _starting(knowledge: Knowledge, opening: str, most: int = _MAX_NAMESAKES) -> list[str]:
    """The subjects whose name starts so, if they are few."""
    names = takewhile(lambda name: name.startswith(opening), knowledge.names_from(opening))
    found = list(islice(names, most + 1))
    return [name for name in found if knowledge.was_recorded(name, SUBJECT)] if len(found) <= most else []


def _by_part(knowledge: Knowledge, name: str) -> list[str]:
    """The subjects with this first name or surname, or else the one whose name it misspells."""
    if found := _starting(knowledge, f"{name} "):
        return found
    containing = knowledge.subjects_containing(name.rpartition(" ")[2], _MAX_NAMESAKES + 1)
    if " " not in name and 0 < len(containing) <= _MAX_NAMESAKES:
        return [subject for subject in containing if knowledge.was_recorded(subject, SUBJECT)]
    alike = {
        other if " " in name else other.split()[0]: other
        for other in _starting(knowledge, name[:2], _SPELLINGS_COMPARED)
    }
    return [
        alike[other] for other in get_close_matches(name, alike, 1, 0.85) if not any(map(str.isdigit, name))
    ]
