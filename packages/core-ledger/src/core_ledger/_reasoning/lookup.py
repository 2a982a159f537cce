"""Finds the passages that name someone, without reading whole posting lists."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from core_ledger._claims.keys import name_words
from core_ledger._index.layout import Rows
from core_ledger._index.writer import Kind
from core_ledger._reasoning.lexicon import lexicon
from core_ledger._reasoning.tokens import has_digit, is_common
from core_ledger._text.words import stem
from core_ledger.pipeline._state import RecallState

_SAMPLED_PASSAGES = 6
_CHANCE_MEETINGS = 40
_CAPITALISED_PAIR = re.compile(r"(?=\b([^\W\d_a-z]\w+ [^\W\d_a-z]\w+))")


def rows_naming(state: RecallState, names: Iterable[Sequence[str]]) -> Rows:
    """The allowed passages that hold all the words of a name, or that someone of that name spoke."""
    view = state.view
    ways = [
        way
        for name in names
        for way in (view.all_of(list(filter(None, map(stem, name)))), view.all_of(name, Kind.SPEAKER))
    ]
    rows = np.flatnonzero(view.mask(*ways))
    return rows if state.allowed is None else rows[state.allowed[rows]]


def _speaker_and_text(state: RecallState, row: int) -> tuple[str, str]:
    view = state.view
    return view.event(view.event_id(row)).speaker or "", view.text(row)


def is_stranger(state: RecallState, name: list[str], *, is_subject: bool) -> bool:
    """Whether the namespace has never heard of a name. `is_subject` if it stands in a subject's place."""
    rows = rows_naming(state, [name])
    if len(rows) > (_CHANCE_MEETINGS if len(name) > 1 else 0):
        return False
    # The two halves of a name may meet in a passage as halves of two other names.
    whole = f" {' '.join(name)} "
    if any(
        whole in f" {' '.join(name_words(text))} " for row in rows for text in _speaker_and_text(state, row)
    ):
        return False
    if len(name) > 1 and has_digit(name[-1]) and not has_digit(name[0]):
        # "Server 99" is not "server 12"; but where no server is numbered, the number may just be new.
        numbered = re.compile(rf"\b{re.escape(name[-2])} \S*\d")
        rows = rows_naming(state, [name[:-1]])[-_CHANCE_MEETINGS:]
        if any(numbered.search(" ".join(name_words(state.view.text(row)))) for row in rows):
            return True
    # "Ana Silva" may be the Ana of these pages, unless each Ana here has another surname.
    parts = [word for word in name if not is_common(stem(word))]
    if is_subject and not any(c.is_person for word in name for c in lexicon().concepts(stem(word))):
        parts = parts or name  # "Rose" is a name here, while "Mum" may be "my mother" elsewhere
    return bool(parts) and all(_only_in_other_names(state, word, len(name) > 1) for word in parts)


def _only_in_other_names(state: RecallState, word: str, is_half_of_a_name: bool) -> bool:
    rows = rows_naming(state, [[word]])
    for row in rows[:: max(1, len(rows) // _SAMPLED_PASSAGES)]:
        speaker, text = _speaker_and_text(state, row)
        if is_half_of_a_name and _is_only_a_common_word(word, speaker, text):
            continue
        pairs = map(name_words, [speaker, *_CAPITALISED_PAIR.findall(text)])
        if not any(word in pair and len(pair) > 1 and all(map(stem, pair)) for pair in pairs):
            return False
    return True


def _is_only_a_common_word(word: str, speaker: str, text: str) -> bool:
    """Whether a text that gives names their capitals has the word without one: a cook is not Ivy Cook."""
    capitalised = " ".join(piece for piece in text.split() if not piece.islower())
    return text[:1].isupper() and word not in name_words(f"{speaker} {capitalised}")
