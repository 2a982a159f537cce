"""What a word that the namespace lacks may be a slip for."""

from collections.abc import Iterator

from core_ledger._text.words import stem

_SHORTEST, _LONGEST = 5, 20
_SHORTEST_PART = 4


def near_spellings(term: str) -> set[str]:
    """The terms one letter away: with one left out, added, changed, or swapped with the next."""
    if not (_SHORTEST <= len(term) <= _LONGEST and term.isalpha()):
        return set()
    letters = {*term, *"abcdefghijklmnopqrstuvwxyz"}
    # A slip seldom falls on the first letter, and another word often differs in it alone.
    splits = [(term[:place], term[place:]) for place in range(1, len(term) + 1)]
    found = {head + tail[1:] for head, tail in splits} | {
        head + tail[1::-1] + tail[2:] for head, tail in splits
    }
    return found | {
        head + letter + rest for head, tail in splits for rest in (tail, tail[1:]) for letter in letters
    }


def parts(term: str) -> Iterator[str]:
    """The beginnings and endings that may be words: "roadtrip" is also written "road trip"."""
    if len(term) <= _LONGEST and term.isalpha():
        for length in range(_SHORTEST_PART, len(term) - 1):
            yield from (stem(term[:length]), stem(term[-length:]))
