"""Instants. Inside the ledger every time is a whole number of microseconds since 1970, in UTC."""

import re
import time
from datetime import UTC, date, datetime, timedelta
from typing import TypeAlias

from core_ledger._base.errors import InvalidInputError

TimeLike: TypeAlias = datetime | date | str

SECOND = 1_000_000
DAY = 86_400 * SECOND

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_EARLIEST = (datetime.min.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND
_LATEST = (datetime.max.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND
_DATE_ONLY = re.compile(r"\d{4}-?\d\d-?\d\d|\d{4}-?W\d\d-?\d")


def to_micros(value: TimeLike, name: str = "time", *, end_of_day: bool = False) -> int:
    """Read a time; one without a zone is UTC. With `end_of_day`, a bare date gives its last instant."""
    moment = _parse(value, name) if isinstance(value, str) else value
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


def _parse(text: str, name: str) -> date:
    cleaned = text.strip().upper()
    try:
        if _DATE_ONLY.fullmatch(cleaned):
            return date.fromisoformat(cleaned)
        return datetime.fromisoformat(cleaned)
    except ValueError:
        raise InvalidInputError(
            f"{name} {text[:60]!r} is not an ISO 8601 time; write it like 2026-04-18 or 2026-04-18T09:30:00Z"
        ) from None


def to_datetime(micros: int) -> datetime:
    return _EPOCH + timedelta(microseconds=micros)


def to_iso(micros: int) -> str:
    return to_datetime(micros).isoformat().replace("+00:00", "Z")


def clock() -> int:
    return time.time_ns() // 1000
