"""Instants. Inside the ledger every time is a whole number of microseconds since 1970, in UTC."""

import re
import time
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from typing import Literal, TypeAlias

from core_ledger._base.errors import InvalidInputError

TimeLike: TypeAlias = datetime | date | str

SECOND = 1_000_000
DAY = 86_400 * SECOND
END_OF_TIME = 2**62

# An event's `offset` is its zone's seconds east of UTC, or one of these, which no zone can have.
WHOLE_DAY = 100_000
"""It was given a date with no time, and so is on that day in any zone. Its instant is midnight in UTC."""
UNDATED = 100_001
"""Nobody knows when it was said. Its instant, which serves only to order it, is when it was recorded."""

Precision: TypeAlias = Literal["instant", "day", "undated"]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_EARLIEST = (datetime.min.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND
_LATEST = (datetime.max.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND
_DATE_ONLY = re.compile(r"\d{4}-?\d\d-?\d\d|\d{4}-?W\d\d-?\d")


def to_micros(value: TimeLike, name: str = "time", *, end_of_day: bool = False) -> int:
    """Read a time; one without a zone is UTC. With `end_of_day`, a bare date gives its last instant."""
    moment = parse_time(value, name) if isinstance(value, str) else value
    if isinstance(moment, datetime):
        if moment.utcoffset() is None:
            moment = moment.replace(tzinfo=UTC)
        micros = (moment - _EPOCH) // _MICROSECOND
    elif isinstance(moment, date):
        micros = (moment - _EPOCH.date()).days * DAY + (DAY - 1 if end_of_day else 0)
    else:
        raise InvalidInputError(f"{name} must be a datetime or ISO 8601 text, not {type(value).__name__}")
    if not _EARLIEST <= micros <= _LATEST:
        raise InvalidInputError(f"{name} must lie in the years 1 to 9999, in UTC")
    return micros


def to_local(value: TimeLike, name: str) -> tuple[int, int]:
    """Read a time as its instant and its offset."""
    moment = parse_time(value, name) if isinstance(value, str) else value
    micros = to_micros(moment, name)
    if not isinstance(moment, datetime):
        return micros, WHOLE_DAY
    return micros, int((moment.utcoffset() or timedelta()).total_seconds())


def to_zone(given: str | tzinfo) -> tzinfo:
    if isinstance(given, tzinfo):
        return given
    if given == "UTC":
        return UTC
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        return ZoneInfo(given)
    except (ZoneInfoNotFoundError, ValueError, TypeError, OSError):
        raise InvalidInputError(
            f"timezone {given!r:.60} is not known; give a name such as 'Europe/Lisbon'"
        ) from None


def parse_time(text: str, name: str) -> date:
    cleaned = text.strip().upper()
    try:
        if _DATE_ONLY.fullmatch(cleaned):
            return date.fromisoformat(cleaned)
        return datetime.fromisoformat(cleaned)
    except ValueError:
        raise InvalidInputError(
            f"{name} {text[:60]!r} is not an ISO 8601 time; write it like 2026-04-18 or 2026-04-18T09:30:00Z"
        ) from None


def to_datetime(micros: int, offset: int = 0) -> datetime:
    if offset == 0 or offset >= WHOLE_DAY:
        return _EPOCH + timedelta(microseconds=micros)
    local = _EPOCH + timedelta(microseconds=micros + offset * SECOND)
    return local.replace(tzinfo=timezone(timedelta(seconds=offset)))


def to_iso(micros: int) -> str:
    return iso(to_datetime(micros))


def iso(moment: datetime) -> str:
    return moment.isoformat() if moment.utcoffset() else moment.isoformat().replace("+00:00", "Z")


def clock() -> int:
    return time.time_ns() // 1000


def now_or(given: TimeLike | None) -> int:
    return clock() if given is None else to_micros(given, "now")
