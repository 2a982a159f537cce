"""Who the question is about."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from core_ledger._index.layout import PARTICIPANT_SHARE, Rows, intersect
from core_ledger._index.view import View
from core_ledger._index.writer import Kind
from core_ledger._search.roles import ASSISTANTS, favour_user
from core_ledger._text.traits import Trait
from core_ledger._text.words import stem, terms, words
from core_ledger.pipeline._state import RecallState

_MOST_NAMES = 8
_SHORTEST_NICKNAME = 3
_MOST_WORDS = 200
_ROLES = frozenset({*ASSISTANTS, "user", "human"})
_CONNECTOR = re.compile(r" (?:of|de|du|da|del|der|van|von|la|le|al|the)(?: the| la)? ")
_CAPITALISED = r"[^\W\d_a-zß-ÿ](?:\.|[\w-]*(?:['’](?!s\b)\w+)?)"
_CAPITALISED_RUN = re.compile(rf"\b{_CAPITALISED}(?:(?:{_CONNECTOR.pattern}| ){_CAPITALISED})*")


class Name(NamedTuple):
    words: tuple[str, ...]
    spoken: Rows
    """Passages whose speaker has this name."""
    written: Rows
    """Passages that hold all of its words."""
    participant: bool
    """It speaks so much of the namespace that it is no use as a search word."""


@dataclass(frozen=True, slots=True)
class Names:
    """Favours what a named person said, and what was said of them; in a chat with an assistant, the user."""

    name: str = "names"

    def __call__(self, state: RecallState) -> None:
        if state.settled:
            return
        view, layout = state.view, state.view.layout
        found = state.notes["names"] = find_names(view, state.search_text)
        speakers = [name for name in found if len(name.spoken)]
        if speakers:
            anyone, first = view.mask(*(n.spoken for n in speakers)), view.mask(speakers[0].spoken)
            state.nominated.append(state.best_rows(anyone[:-1] * 1.0))
            state.signals["names.speaker"] = lambda rows: anyone[rows] * 1.0
            state.signals["names.first_named"] = lambda rows: first[rows] * 1.0
            state.signals["names.of_themselves"] = lambda rows: (
                anyone[rows] * layout.has(rows, Trait.FIRST_PERSON)
            )
        favour_user(state)


def find_names(view: View, text: str) -> list[Name]:
    """The speakers that a text names, in order, and then its other proper names that the namespace knows."""
    found = {name.words: name for name in _speakers(view, text)}
    taken = {word for name in found for word in name}
    for phrase in islice(proper_names(text), _MOST_NAMES):
        # "CEO of Acme" may be one name or two.
        for pieces in ([phrase], _CONNECTOR.split(phrase)[::-1]):
            wanted = [tuple(w for w in words(piece) if stem(w) and w not in taken) for piece in pieces]
            known = [name for parts in wanted if parts and len((name := look_up(view, parts)).written)]
            if known:
                found.setdefault(known[0].words, known[0])
                break
    return list(found.values())[:_MOST_NAMES]


def look_up(view: View, parts: tuple[str, ...]) -> Name:
    spoken = view.all_of(parts, Kind.SPEAKER)
    participant = len(spoken) > PARTICIPANT_SHARE * len(view.layout)
    return Name(parts, spoken, view.all_of([term for term in map(stem, parts) if term]), participant)


def name_terms(names: list[Name]) -> set[str]:
    return {stem(word) for name in names for word in name.words}


def proper_names(text: str) -> Iterator[str]:
    """Runs of capitalised words, less a word that may owe its capital to opening a sentence."""
    for match in _CAPITALISED_RUN.finditer(text):
        opens_sentence = text[max(0, match.start() - 4) : match.start()].rstrip()[-1:] in ("", ".", "!", "?")
        head, _, rest = match[0].partition(" ")
        if not head[0].isupper():
            continue
        if not opens_sentence or (rest and terms(head)):
            yield match[0]
        elif rest:
            yield from (later[0] for later in _CAPITALISED_RUN.finditer(rest))


def _speakers(view: View, text: str) -> Iterator[Name]:
    run: list[str] = []
    spoken: Rows = np.empty(0, np.intp)
    for word in [*words(text)[:_MOST_WORDS], ""]:
        eligible = len(word) > 1 and word not in _ROLES and (stem(word) or f" {word.title()}" in text)
        holders = view.postings(word, Kind.SPEAKER) if eligible else spoken[:0]
        if eligible and not run and not len(holders) and (nickname := _nickname(view, word, text)):
            yield nickname
        if run and len(shared := intersect(spoken, holders)):
            run, spoken = [*run, word], shared
            continue
        if run:
            yield look_up(view, tuple(run))
        run, spoken = [word] if len(holders) else [], holders


def _nickname(view: View, word: str, text: str) -> Name | None:
    """A main participant called by the start of their name, as Sam for Samira."""
    if len(word) < _SHORTEST_NICKNAME or f" {word.title()}" not in text:
        return None
    spoken = view.any_of((), Kind.SPEAKER, starting=word)
    if len(spoken) <= PARTICIPANT_SHARE * len(view.layout) or any(role.startswith(word) for role in _ROLES):
        return None
    return Name((word,), spoken, view.postings(stem(word)), participant=True)
