"""Respells the dates of other languages in English, by dateparser's vocabulary for each.

Its own search takes everyday words for dates ("so" is a German Sunday) and gives instants where a question
names periods, so only its words are used, and `dates` reads the result.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from core_ledger._text.dates import MONTH_NAMES, WEEKDAYS

_RELATIVE = re.compile(r"(?:(\\1|\d+) (day|week|month|year) ago|in (\\1|\d+) (day|week|month|year))")
_STEPS = {-1: "last", 0: "this", 1: "next"}
_DAYS = {-1: "yesterday", 0: "today", 1: "tomorrow"}
# Shorter spellings are also everyday words.
_SHORTEST_ALONE = 5
_UNSPACED = frozenset({"zh", "ja", "ko", "th"})

_Rule = tuple[re.Pattern[str], str]


def _in_english(relative: str) -> str | None:
    """dateparser's "1 week ago" stands for "last week". Hours and less name no period."""
    match = _RELATIVE.fullmatch(relative)
    if match is None:
        return None
    count, unit = match[1] or match[3], match[2] or match[4]
    steps = None if count == "\\1" else int(count) * (-1 if match[1] else 1)
    if steps in _STEPS:
        return _DAYS[steps] if unit == "day" else f"{_STEPS[steps]} {unit}"
    return f"{count} {unit}s ago" if match[1] else None


def _spellings(words: dict[str, Any], unspaced: bool) -> Iterator[tuple[str, str]]:
    """Patterns, each with its English."""
    for relative, patterns in words.get("relative-type-regex", {}).items():
        if english := _in_english(relative):
            yield from ((pattern, english) for pattern in patterns)
    named = [(_in_english(key), spelt) for key, spelt in words.get("relative-type", {}).items()]
    named += [
        (f"on {day}", [s for s in words[day] if unspaced or len(s) >= _SHORTEST_ALONE]) for day in WEEKDAYS
    ]
    for english, spelt in named:
        yield from ((re.escape(spelling), english) for spelling in spelt if english)
    for month in MONTH_NAMES:
        for spelling in words[month]:
            if unspaced:
                yield re.escape(spelling), f"in {month}"
                continue
            # A day goes first, with whatever short ending or word joins it: "1er mai", "7 de marzo".
            day = r"(\d\d?)(?:\.|[^\W\d]{1,2})?\s*(?:[^\W\d]{2}\s+)?"
            yield rf"{day}{re.escape(spelling)}(?:\s+[^\W\d]{{2,3}}(?=\s+\d{{4}}))?", rf"\1 {month}"
            yield rf"{re.escape(spelling)}(?:\s+[^\W\d]{{2,3}})?(?=\s+\d{{4}})", month
            if len(spelling) > 3:
                yield rf"{re.escape(spelling)}\w?", f"in {month}"


@cache
def _rules(language: str) -> list[_Rule]:
    from dateparser.languages.loader import default_loader  # Slow to import, and English has no need of it.

    try:
        words = default_loader.get_locale({"no": "nb", "sr": "sr-Latn"}.get(language, language)).info
    except ValueError:
        return []
    unspaced = language in _UNSPACED
    edges = (r"(?<!\d)", "") if unspaced else (r"(?<!\w)", r"(?!\w)")
    longest_first = sorted(_spellings(words, unspaced), key=lambda spelling: -len(spelling[0]))
    rules = [
        (re.compile(spelt.join(edges), re.IGNORECASE), f" {english} ") for spelt, english in longest_first
    ]
    if unspaced:  # From the year down, each number with its unit.
        year, day = (f"(?:{'|'.join(map(re.escape, words[unit]))})" for unit in ("year", "day"))
        month = rf"\s+in ({'|'.join(MONTH_NAMES)})\s+"
        rules += [
            (re.compile(rf"(\d{{4}})\s*{year}{month}(\d\d?)\s*(?:{day}|号)"), r" \3 \2 \1 "),
            (re.compile(rf"(\d{{4}})\s*{year}{month}"), r" \2 \1 "),
            (re.compile(rf"{month}(\d\d?)\s*(?:{day}|号)"), r" \2 \1 "),
            (re.compile(rf"(\d{{4}})\s*{year}"), r" in \1 "),
        ]
    return rules


def with_english_dates(text: str, languages: Iterable[str]) -> str:
    for language in languages:
        for pattern, english in _rules(language):
            text = pattern.sub(english, text)
    return text
