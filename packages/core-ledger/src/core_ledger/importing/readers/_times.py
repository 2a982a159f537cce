"""Times as people and programs write them. One that could mean two things is refused."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from .._model import DateOrder, ImportOptions, StopReadingError, UnreadableError, excerpt

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)  # noqa: DTZ001 - a serial date has no zone
_SPREADSHEET_DAYS = (20_000, 80_000)
_NUMBER = re.compile(r"\d+([.,]\d+)?")
_COMPACT = re.compile(r"(19|20)\d{6}(\d{6})?")
_NUMERIC_DAY = re.compile(r"(\d{1,4})([/._-]) ?(\d\d?)\2 ?(\d{4}|\d\d?)(?![\d:])\.?")
_CLOCK = re.compile(r"(?<![\d+:.])(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?")
_DOTTED_CLOCK = re.compile(r"^([\s,T-]*\d\d?)\.(\d\d)(?:\.(\d\d))?\b")
_TWO_MEANINGS = re.compile(r"\b(ACT|AMT|AST|BST|CDT|CST|ECT|GST|IST|SST)\b(?!\))")
# Words that are no date are tried in each of these, and dateparser's 200 take seconds to load.
_LANGUAGES = """en ar bg bn ca cs da de el es et fa fi fr he hi hr hu id it ja ko lt lv nb nl pl pt ro ru sk
sl sr sv th tr uk vi zh"""
_YEAR = r"(?:19|20)\d\d"
_WORD = r"[^\s\d,;:()\[\]_/-]+"
# What may be a whole date inside a title. Whether it is one is for the parser to say.
_DAY_IN_TITLE = re.compile(
    rf"""(?<![\d.])(?:
        {_YEAR}([/._-])\ ?\d\d?\1\ ?\d\d? | \d\d?([/._-])\ ?\d\d?\2\ ?{_YEAR} | ^\d\d[./]\d\d[./]\d\d$
      | {_YEAR}\ ?[年년]\ ?\d\d?\ ?[月월]\ ?\d\d?\ ?[日일] | ^{_YEAR}[01]\d[0-3]\d
      | \d\d?(?:{_WORD})?[ -](?:{_WORD}[ -]){{0,2}}(?:{_WORD}|\d\d?(?=,)),?[ -]{_YEAR}
      | (?<!\S){_WORD}\ \d\d?(?:st|nd|rd|th)?,?\ {_YEAR} | {_YEAR}\.\ {_WORD}\ \d\d?
    )(?!\d)""",
    re.VERBOSE,
)


class AmbiguousDatesError(StopReadingError):
    """The order of day and month is open, which holds for the whole file."""

    def __init__(self, example: str) -> None:
        super().__init__(
            f"the file's dates do not settle the order of day and month in {excerpt(example)}, so it was "
            "read no further; give --date-order dmy or --date-order mdy"
        )


class DayAndClock(NamedTuple):
    """A time that a table keeps in two columns."""

    day: object
    clock: object


def zone_of(options: ImportOptions) -> tzinfo:
    return ZoneInfo(options.timezone) if options.timezone else UTC


class Times:
    """Reads one file's times. `all_times` is called at most once, to learn the order of day and month."""

    def __init__(self, options: ImportOptions, all_times: Callable[[], Iterable[object]]) -> None:
        self._order = options.date_order
        self._zone = zone_of(options)
        self._evidence = cache(lambda: _orders_shown(all_times()))

    def read(self, value: object) -> date | None:
        """A datetime in the offset where it was said, or a date where the file gives no time of day."""
        if value is None:
            return None
        try:
            moment = self._joined(*value) if isinstance(value, DayAndClock) else self._parse(value)
            if not isinstance(moment, datetime):
                return moment
            if moment.tzinfo is None:
                return moment.replace(tzinfo=self._zone)
            # Programs write UTC wherever their user is.
            return moment if moment.utcoffset() else moment.astimezone(self._zone)
        except (ValueError, OverflowError):
            shown = " ".join(map(str, value)) if isinstance(value, DayAndClock) else value
            raise UnreadableError(
                f"cannot read the time {excerpt(shown)}; write it like 2026-04-18T09:30:00Z"
            ) from None

    def _joined(self, day: object, clock: object) -> date:
        first, text = self._parse(day), _tidy(clock)
        if isinstance(first, datetime) and first.time() != time():
            return first
        midnight = datetime.combine(first, time())
        if not _NUMBER.fullmatch(text) or re.fullmatch(r"(?!0[.,])\d\d?\.[0-5]\d", text):
            return self._parse(f"{midnight.date()} {text.removeprefix('1899-12-30').lstrip('T ')}")
        days = float(text.replace(",", "."))
        return midnight + timedelta(seconds=round(days * 86_400)) if days < 1 else _from_number(days)

    def _parse(self, value: object) -> date:
        if isinstance(value, date):
            return value
        text = _tidy(value)
        if _NUMBER.fullmatch(text):
            if not _COMPACT.fullmatch(text):
                return _from_number(float(text.replace(",", ".")))
            text = f"{text[:8]}T{text[8:]}".rstrip("T")
        try:
            return date.fromisoformat(text) if len(text) <= 10 else datetime.fromisoformat(text)
        except ValueError:
            pass
        if found := _NUMERIC_DAY.match(text):
            rest = _DOTTED_CLOCK.sub(lambda m: ":".join(filter(None, m.groups())), text[found.end() :])
            return _on_day(self._day(found), rest.lstrip(" ,T-"))
        return _on_day(None, text)

    def _day(self, found: re.Match[str]) -> date:
        order = "ymd" if len(found[1]) > 2 else self._order or ("dmy" if found[2] == "." else None)
        if order is None:
            shown, matters = self._evidence()
            if len(shown) != 1 and matters:
                raise AmbiguousDatesError(found.string)
            order = "mdy" if "mdy" in shown else "dmy"
        year, month, day = in_order(order, int(found[1]), int(found[3]), int(found[4]))
        return date(year if year > 99 else year + (2000 if year < 69 else 1900), month, day)


def in_order(order: DateOrder, first: int, second: int, third: int) -> tuple[int, int, int]:
    """The year, month and day."""
    if order == "ymd":
        return first, second, third
    return (third, second, first) if order == "dmy" else (third, first, second)


def find_day(title: str) -> str | None:
    """The whole date in a heading or a file's name, as it is written."""
    found = _DAY_IN_TITLE.search(unicodedata.normalize("NFKC", title[:300]).strip())
    return found[0] if found else None


def _orders_shown(values: Iterable[object]) -> tuple[set[str], bool]:
    """The orders that some date allows alone, and whether the order makes any difference."""
    shown, matters = set(), False
    for value in filter(None, values):
        found = _NUMERIC_DAY.match(_tidy(value.day if isinstance(value, DayAndClock) else value))
        if found and found[2] != "." and len(found[1]) <= 2:
            first, second = int(found[1]), int(found[3])
            if min(first, second) <= 12 < max(first, second) <= 31:
                shown.add("dmy" if first > 12 else "mdy")
            matters |= first != second
    return shown, matters


def _tidy(value: object) -> str:
    if isinstance(value, str) and value.isascii() and " " not in value:
        return value[:100].strip()
    return " ".join(unicodedata.normalize("NFKC", str(value)[:100]).replace("−", "-").split())


def _from_number(number: float) -> date:
    if _SPREADSHEET_DAYS[0] <= number < _SPREADSHEET_DAYS[1]:
        moment = _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
        return moment.date() if number.is_integer() else moment
    # Between 1973 and 2286, seconds, milli-, micro- and nanoseconds cannot be mistaken for each other.
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e8 <= number / per_second < 1e10:
            return _EPOCH + timedelta(seconds=number / per_second)
    raise ValueError(number)


def _on_day(day: date | None, text: str) -> date:
    """dateparser takes a millisecond a call, so it gets the words with stand-ins for what varies by row."""
    if day and not text:
        return day
    clock = _CLOCK.search(text)
    hour, minute, second = (
        (float(part.replace(",", ".")) for part in clock.groups("0")) if clock else (0, 0, 0)
    )
    if hour > 23 or minute > 59 or second > 60:
        raise ValueError(text)
    stand_in = 1 if 0 < hour < 12 else 13 if hour > 12 else int(hour)
    if day and clock and clock[0] == text:
        moment: date = datetime.combine(day, time(stand_in))
    else:
        words = text.replace(clock[0], f"{stand_in}:00", 1) if clock else text
        moment = _in_words(f"2000-01-01 {words}" if day else words) or _refuse(text)
    if not isinstance(moment, datetime):
        return day or moment
    moment = datetime.combine(day or moment, moment.timetz())
    return moment + timedelta(hours=hour - stand_in, minutes=minute, seconds=second)


def _refuse(text: str) -> date:
    raise ValueError(text)


@lru_cache(maxsize=2**14)
def _in_words(text: str) -> date | None:
    if zone := _TWO_MEANINGS.search(text):
        raise UnreadableError(f"the time zone {zone[0]} has two meanings; write an offset like +01:00")
    found = _parser().get_date_data(text) if re.search(r"\d", text) else None
    if not found or not found.date_obj:
        return None
    moment: datetime = found.date_obj
    offset = moment.utcoffset()
    return (
        moment.replace(tzinfo=None if offset is None else timezone(offset))
        if found.period == "time"
        else moment.date()
    )


@cache
def _parser() -> Any:
    from dateparser.date import DateDataParser  # Slow to load, and most files have no use for it.

    return DateDataParser(
        languages=_LANGUAGES.split(),
        settings={"PARSERS": ["absolute-time"], "STRICT_PARSING": True, "RETURN_TIME_AS_PERIOD": True},
    )
