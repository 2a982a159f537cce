"""The dates that a context shows.

>>> [(found.start, *found.days) for found in dates_in("On 5 March 2024, then mar 7th, 2024")]
[(3, '2024-03-05'), (22, '2024-03-07')]
"""

import re
from typing import NamedTuple

__all__ = ["Written", "dates_in"]

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>[0-9]{4})"
_EITHER_WAY = rf"{_DAY}[-/.](?P<month>[0-9]{{1,2}})[-/.]{_YEAR}"
_FORMS = {
    form: re.compile(rf"(?<![0-9]){form}(?![0-9])", re.IGNORECASE | re.ASCII)
    for form in (
        rf"{_YEAR}[-/.年](?P<month>[0-9]{{1,2}})[-/.月]{_DAY}",
        rf"{_DAY} {_MONTH},? {_YEAR}",
        rf"{_MONTH} {_DAY},? {_YEAR}",
        _EITHER_WAY,
    )
}


class Written(NamedTuple):
    start: int
    end: int
    days: tuple[str, ...]
    """In ISO 8601; two where the day and the month could be either way round."""


def dates_in(text: str) -> list[Written]:
    """Each date that has a year, a month and a day, in order."""
    found = []
    for form, pattern in _FORMS.items():
        for match in pattern.finditer(text):
            day, name = int(match["day"]), match["month"].lower()
            month = int(name) if name.isdigit() else _MONTHS.index(name) + 1
            readings = [(month, day), (day, month)] if form == _EITHER_WAY else [(month, day)]
            days = tuple(f"{match['year']}-{first:02}-{second:02}" for first, second in readings)
            found.append(Written(*match.span(), days))
    return sorted(found)
