"""Which texts are the same, and which new paragraph is an edit of which that has gone."""

import re
from collections.abc import Sequence

from core_ledger._text.notes import canonical
from core_ledger._text.secrets import MASK, PRIVATE, mask_secrets

_MASK = re.compile(f"{re.escape(MASK)}|{re.escape(PRIVATE)}")
_MOST_COMPARED = 500
_CHARACTERS_COMPARED = 500
# Unrelated paragraphs of one language share up to 0.4 of their trigrams.
_LEAST_LIKENESS = 0.5
_NEARLY_CONTAINED = 0.85
_LEAST_CONTAINED = 12


def is_masked(stored: object, given: object) -> bool:
    """Whether the stored text is the given one with secrets masked, which no import may undo."""
    if not (isinstance(stored, str) and isinstance(given, str) and _MASK.search(stored)):
        return False
    first, *middle, last = map(re.escape, _MASK.split(canonical(stored)))
    pattern = first + "".join(f"(?>.+?{each})" for each in middle) + f".+{last}"
    return bool(re.fullmatch(pattern, canonical(given)))


def masked_like(stored: str, edited: str) -> str:
    """An edit brings no secret back into an event that was masked."""
    return mask_secrets(edited) if MASK in stored or PRIVATE in stored else edited


def is_same(stored: object, given: object) -> bool:
    if stored != given and isinstance(stored, str) and isinstance(given, str):
        return canonical(stored) == canonical(given) or is_masked(stored, given)
    return stored == given


def pair_edits(new: Sequence[str], old: Sequence[str]) -> list[tuple[int, int, float]]:
    """The positions of each pair and its likeness. The most alike are paired first."""
    olds = [_trigrams(text) for text in old[: _MOST_COMPARED if new else 0]]
    news = [_trigrams(text) for text in new[: _MOST_COMPARED if old else 0]]
    alike = [
        (-likeness, after, before)
        for after, one in enumerate(news)
        for before, other in enumerate(olds)
        if (likeness := _likeness(one, other)) >= _LEAST_LIKENESS
    ]
    pairs: dict[int, tuple[int, int, float]] = {}
    taken = set()
    for likeness, after, before in sorted(alike):
        if after not in pairs and before not in taken:
            pairs[after] = after, before, -likeness
            taken.add(before)
    return list(pairs.values())


def _likeness(one: set[str], other: set[str]) -> float:
    """The share of trigrams in common. A paragraph that has only grown or shrunk is alike too."""
    shared, fewer = len(one & other), min(len(one), len(other))
    is_contained = shared >= max(_LEAST_CONTAINED, _NEARLY_CONTAINED * fewer)
    return max(2 * shared / (len(one) + len(other)), _LEAST_LIKENESS * is_contained)


def _trigrams(text: str) -> set[str]:
    padded = f"  {text[:_CHARACTERS_COMPARED].casefold()} "
    return {padded[start : start + 3] for start in range(len(padded) - 2)}
