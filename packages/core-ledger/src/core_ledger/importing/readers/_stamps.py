"""The date and time before a WhatsApp message, which follow the phone's locale."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import cache, lru_cache
from importlib.resources import files
from itertools import pairwise

from .._model import DateOrder, UnreadableError, excerpt
from ._times import AmbiguousDatesError, in_order

MARKS = "\u200e\u200f\u061c\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
_M = f"[{MARKS}]*"
STAMP = re.compile(
    rf"""{_M}(?P<open>\[?){_M}
    (?P<day>\d{{1,4}}{_M}(?P<mark>[/.年-])\ ?{_M}\d\d?{_M}[/.月-]\ ?{_M}\d{{1,4}})
    (?P<before>[^\d\]\n]{{1,24}})
    (?P<hour>\d\d?)(?:[:.]|\sh\s)(?P<minute>\d\d)(?:(?:[:.]|\smin\s)(?P<second>\d\d)(?:\ss\b)?)?
    (?P<after>[^\d\]\n:]{{0,24}}?)(?P<close>\]\s|\s{_M}[-–]\s|:\s)""",
    re.VERBOSE,
)
_FIRST_YEAR = 2009
_O_CLOCK = ("", "h", "hs", "uhr", "ч", "น")


def learn_order(days: Iterable[str]) -> DateOrder:
    """The order in which all of a chat's days exist and run forwards."""
    written = list(days)
    readings: dict[DateOrder, list[date]] = {}
    faults: dict[DateOrder, tuple[int, int]] = {}
    orders: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
    for order in orders:
        readings[order] = read = list(filter(None, (_day(text, order) for text in written)))
        faults[order] = len(written) - len(read), sum(a > b for a, b in pairwise(read))
    best = [order for order in orders if faults[order] == min(faults.values())]
    years = {order: len({day.year for day in readings[order]}) for order in best}
    # Few locales put a short year first. Read any other way, such a chat changes its year every day.
    if best == ["ymd"] or years.get("ymd", len(written)) < years[best[0]]:
        return "ymd"
    if best[:2] == ["dmy", "mdy"] and readings["dmy"] != readings["mdy"] and "/" in written[0]:
        raise AmbiguousDatesError(written[0])
    return best[0]


def moment(stamp: re.Match[str], order: DateOrder) -> datetime:
    day, hour = _day(stamp["day"], order), int(stamp["hour"])
    start = _half_day(stamp["before"], stamp["after"])
    if start is not None and hour <= 12:
        hour = (start + (hour - start) % 12) % 24
    with suppress(ValueError):
        if day:
            return datetime.combine(day, time(hour, int(stamp["minute"]), int(stamp["second"] or 0)))
    raise UnreadableError(f"cannot read the time {excerpt(stamp[0])}; correct it, or give --date-order")


@lru_cache(maxsize=256)
def _day(text: str, order: DateOrder) -> date | None:
    first, second, third = map(int, re.findall(r"\d+", text))
    year, month, day = in_order("ymd" if first > 99 else order, first, second, third)
    if 1380 < year < 1500:
        return _from_persian(year, month, day)
    # Thai phones count Buddhist years, in full or as 69 for 2569.
    year += 1957 if 52 <= year < 100 else 2000 if year < 100 else -543 if year > 2500 else 0
    with suppress(ValueError):
        return date(year, month, day) if year >= _FIRST_YEAR else None
    return None


def _from_persian(year: int, month: int, day: int) -> date | None:
    if not (1 <= month <= 12 and 1 <= day <= 31):
        return None
    years = sum(365 + ((25 * earlier + 11) % 33 < 8) for earlier in range(1380, year))
    return date(2001, 3, 21) + timedelta(years + 30 * (month - 1) + min(month - 1, 6) + day - 1)


@lru_cache(maxsize=256)
def _half_day(before: str, after: str) -> int | None:
    """The first of the twelve hours that a marker such as PM or 晚上 can stand for."""
    for words in (after.split(), before.split()):
        for start in range(len(words)):
            if (marker := period_key("".join(words[start:]))) in _day_periods():
                return _day_periods()[marker]
    if period_key(after) not in _O_CLOCK:
        raise UnreadableError(
            f"the part of the day {excerpt(after.strip())} is unknown; export again with a 24-hour clock"
        )
    return None


def period_key(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text).casefold()
    return "".join(letter for letter in folded if unicodedata.category(letter)[0] in "LM")


@cache
def _day_periods() -> dict[str, int]:
    table = json.loads(files(__package__).joinpath("day_periods.json").read_text(encoding="utf-8"))
    return {marker: int(start) for start, markers in table["starts"].items() for marker in markers.split()}
