"""Field types that the formats share."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated

from dateutil import parser
from pydantic import BeforeValidator

from core_lanes.protocols.memory import Event

_SURROGATE = re.compile("[\ud800-\udfff]")
_YEAR_LAST = re.compile(r"\b(\d\d?)[/.-](\d\d?)[/.-]\d\d(\d\d)?\b")
_YEAR_FIRST = re.compile(r"\d{4}[/.-]")
_WEEKDAY = re.compile(r" ?\([A-Za-z]+\)")
_UNIX_TIME = re.compile(r"\d{9,13}(\.\d+)?")
_MILLISECONDS_FROM = 1e11
# Two defaults that differ in every part of the date show whether the text gave them all.
_DEFAULTS = (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 2, tzinfo=UTC))


def _text(value: object) -> object:
    if isinstance(value, str):
        # Half an emoji, left by a cut, cannot be stored as UTF-8.
        return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    if isinstance(value, float) and value.is_integer():  # Data frames turn 3 into 3.0.
        return str(int(value))
    return str(value) if isinstance(value, int | float) else value


def _as_list(value: object) -> object:
    if value is None or value == "":
        return []
    return value if isinstance(value, list) else [value]


def _time(value: object) -> str | None:
    """ISO 8601 with a zone, which is UTC if none was given."""
    if value is None or not (text := str(value).strip()):
        return None
    try:
        return _parse_time(text).isoformat()
    except (ValueError, OverflowError, OSError) as error:
        raise ValueError(
            f"{text[:60]!r} is not one certain time ({error}); write it like 2026-04-18T09:30:00Z"
        ) from error


def _parse_time(text: str) -> datetime:
    if _UNIX_TIME.fullmatch(text):
        count = float(text)
        return datetime.fromtimestamp(count / 1000 if count >= _MILLISECONDS_FROM else count, UTC)
    try:
        # LongMemEval-M has a quarter of a million dates in that near-ISO form, and dateutil is slow.
        moment = datetime.fromisoformat(_WEEKDAY.sub("", text).replace("/", "-"))
    except ValueError:
        moment = _parse_written_time(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _parse_written_time(text: str) -> datetime:
    if not _YEAR_FIRST.match(text) and (date := _YEAR_LAST.search(text)):
        first, second = int(date[1]), int(date[2])
        if first != second and max(first, second) <= 12:
            raise ValueError("day and month could be either way round")
    plain = _WEEKDAY.sub("", text)
    one, other = (parser.parse(plain, default=default, tzinfos=_zone) for default in _DEFAULTS)
    if one != other:
        raise ValueError("it lacks a year, month or day")
    return one


def _zone(name: str | None, offset: int | None) -> int:
    """Left to itself, dateutil reads a zone's name by the machine's own zone."""
    if name and offset is None:
        raise ValueError(f"the zone {name} needs its offset")
    return offset or 0


Text = Annotated[str, BeforeValidator(_text)]
Texts = Annotated[list[Text], BeforeValidator(_as_list)]
Time = Annotated[str | None, BeforeValidator(_time)]


def latest(events: Iterable[Event]) -> str | None:
    """The time of the last dated event."""
    times = {event.occurred_at for event in events if event.occurred_at}
    return max(sorted(times), key=datetime.fromisoformat, default=None)
