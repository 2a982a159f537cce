"""Names, as their capitals show them."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from core_ledger._text.english import STOP_WORDS
from core_ledger._text.words import tokens

_CLAUSE_END = re.compile(r"[.!?:\n]\s")
_CAPITALISED_STOP_WORDS = frozenset(
    form for word in STOP_WORDS if len(word) > 1 for form in (word.title(), word.upper())
)


def stop_word_names(written: Sequence[str]) -> list[str]:
    """The stop words that are written as names may be: Will, IT."""
    return sorted(token.lower() for token in _CAPITALISED_STOP_WORDS.intersection(written))


def capitalised_runs(written: Sequence[str]) -> Iterator[range]:
    """The positions of each run of capitalised words that are not stop words."""
    position = 0
    for is_name, run in groupby(token[0].isupper() and token.lower() not in STOP_WORDS for token in written):
        start, position = position, position + len(list(run))
        if is_name:
            yield range(start, position)


def proper_names(text: str) -> Iterator[str]:
    """The text's names, less a lone word that may owe its capital to opening a clause."""
    for clause in map(tokens, _CLAUSE_END.split(text)):
        yield from (
            " ".join(clause[run.start : run.stop]) for run in capitalised_runs(clause) if run.stop > 1
        )
