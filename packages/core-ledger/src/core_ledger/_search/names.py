"""Who the question is about."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from core_ledger._index.layout import Mask, Rows, intersect
from core_ledger._index.traits import Trait
from core_ledger._index.view import View
from core_ledger._index.writer import Kind
from core_ledger._words import stem, terms, words
from core_ledger.pipeline._state import RecallState

_MOST_NAMES = 8
_MOST_WORDS = 200
_PARTICIPANT_SHARE = 0.15
_ASSISTANTS = ("assistant", "ai", "bot", "chatbot", "model", "system", "tool")
_ROLES = frozenset({*_ASSISTANTS, "user", "human"})
_CAPITALISED_RUN = re.compile(r"\b[^\W\d_a-z][\w.'’-]*(?: (?:[a-z]{1,3} ){0,2}[^\W_a-z][\w.'’-]*)*")
_ASKS_WHAT_YOU_SAID = re.compile(
    r"\b(?:you(?:['’]ve| have| had)?(?: \w+ly| just| once)? (?:\w+ed|said|told|gave|wrote|made|sent|drew)"
    r"|did you|your|assistant|we (?:\w+ed|were|spoke)|(?:previous|earlier|last|our) (?:chat|conversation))\b",
    re.IGNORECASE,
)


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
            anyone, first = _mask(view, [n.spoken for n in speakers]), _mask(view, [speakers[0].spoken])
            state.nominated.append(state.best_rows(anyone[:-1] * 1.0))
            state.signals["names.speaker"] = lambda rows: anyone[rows] * 1.0
            state.signals["names.first_named"] = lambda rows: first[rows] * 1.0
            state.signals["names.of_themselves"] = lambda rows: (
                anyone[rows] * layout.has(rows, Trait.FIRST_PERSON)
            )
        # A participant's name in the text is nearly always someone addressing them.
        if others := [name for name in found if not name.participant]:
            rarity = np.zeros(len(layout))
            for name in others:
                rarity[name.written] += view.rarity(len(name.written)) / view.rarity(1) / len(others)
            state.signals["names.mentioned"] = rarity.__getitem__
        assistant = view.any_of(_ASSISTANTS, Kind.SPEAKER)
        if len(assistant) and not _ASKS_WHAT_YOU_SAID.search(state.request.query):
            by_assistant = _mask(view, [assistant])
            state.signals["names.user"] = lambda rows: ~by_assistant[rows] * 1.0


def _mask(view: View, groups: Sequence[Rows]) -> Mask:
    mask = np.zeros(len(view.layout) + 1, bool)
    for rows in groups:
        mask[rows] = True
    return mask


def find_names(view: View, text: str) -> list[Name]:
    """The speakers that a text names, in order, and then its other proper names that the namespace knows."""
    found = {name.words: name for name in _speakers(view, text)}
    taken = {word for name in found for word in name}
    for phrase in proper_names(text):
        parts = tuple(word for word in words(phrase) if stem(word) and word not in taken)
        if parts and len(found) < _MOST_NAMES and len(written := view.all_of(terms(" ".join(parts)))):
            found.setdefault(parts, Name(parts, written[:0], written, participant=False))
    return list(found.values())[:_MOST_NAMES]


def proper_names(text: str) -> Iterator[str]:
    """Runs of capitalised words, less a word that may owe its capital to opening a sentence."""
    for match in _CAPITALISED_RUN.finditer(text):
        opens_sentence = text[: match.start()].rstrip()[-1:] in ("", ".", "!", "?")
        head, _, rest = match[0].partition(" ")
        if not opens_sentence or (rest[:1].isupper() and terms(head)):
            yield match[0]
        elif rest:
            yield from (later[0] for later in _CAPITALISED_RUN.finditer(rest))


def _speakers(view: View, text: str) -> Iterator[Name]:
    run: list[str] = []
    spoken: Rows = np.empty(0, np.intp)
    for word in [*words(text)[:_MOST_WORDS], ""]:
        eligible = len(word) > 1 and word not in _ROLES and (stem(word) or f" {word.title()}" in text)
        holders = view.postings(word, Kind.SPEAKER) if eligible else spoken[:0]
        if run and len(shared := intersect(spoken, holders)):
            run, spoken = [*run, word], shared
            continue
        if run:
            participant = len(spoken) > _PARTICIPANT_SHARE * len(view.layout)
            yield Name(tuple(run), spoken, view.all_of(terms(" ".join(run))), participant)
        run, spoken = [word] if len(holders) else [], holders
