"""Calendar arithmetic on a wall clock. Times are integer microseconds since 1970."""

from datetime import date, timedelta, tzinfo
from typing import NamedTuple

from core_ledger._base.times import DAY, to_datetime, to_micros

DAWN_OF_TIME = -(2**62)
END_OF_TIME = 2**62

_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}


class Period(NamedTuple):
    """The instants from `start` up to, but not including, `end`."""

    start: int
    end: int

    def overlaps(self, other: "Period") -> bool:
        return max(self.start, other.start) < min(self.end, other.end)


def days(first: date, count: int = 1) -> Period:
    start = to_micros(first)
    return Period(start, start + count * DAY)


def months(year: int, month: int, count: int = 1) -> Period:
    """`month` may lie outside 1..12, and then rolls into another year."""

    def first_instant(index: int) -> int:
        return days(date(year + index // 12, index % 12 + 1, 1)).start

    return Period(first_instant(month - 1), first_instant(month - 1 + count))


def shifted(today: date, unit: str, steps: int) -> Period:
    """The day, week, weekend, month, quarter or year that lies `steps` from the one holding `today`."""
    if unit == "day":
        return days(today + timedelta(days=steps))
    if unit in _MONTHS_IN:
        size = _MONTHS_IN[unit]
        return months(today.year, (today.month - 1) // size * size + 1 + steps * size, size)
    monday = today + timedelta(days=7 * steps - today.weekday())
    return days(monday + timedelta(days=5), 2) if unit == "weekend" else days(monday, 7)


def to_wall_clock(instant: int, zone: tzinfo) -> int:
    """What the zone's clocks show at an instant, counted as if it were UTC."""
    try:
        return to_micros(to_datetime(instant).astimezone(zone).replace(tzinfo=None))
    except OverflowError:  # within a day of the calendar's ends
        return instant


def from_wall_clock(shown: int, zone: tzinfo) -> int:
    try:
        return to_micros(to_datetime(shown).replace(tzinfo=zone))
    except (OverflowError, ValueError):  # an open end, or the calendar's
        return shown
