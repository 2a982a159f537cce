"""Times as people and programs write them. One that could mean two things is refused."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from dateutil import parser

from ._model import DateOrder, UnreadableError, excerpt

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)  # noqa: DTZ001 - a serial date has no zone
_SPREADSHEET_DAYS = (20_000, 80_000)
_NUMBER = re.compile(r"\d+([.,]\d+)?")
_COMPACT = re.compile(r"(19|20)\d{6}(\d{6})?")
_YEAR_LAST = re.compile(r"(\d{1,2})([/.-]) ?(\d{1,2})\2 ?(\d{4}|\d\d)(?!\d)\.?,?(.*)")
_YEAR_FIRST = re.compile(r"(\d{4})[/.年-] ?(\d{1,2})[/.月-] ?(\d{1,2})(?!\d)[日.]?,?(.*)")
_MONTH_NAME = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
_SHORT_YEAR = re.compile(r"(\d{1,2})[ -]([A-Za-z]{3,9})[ -](\d\d)(?![\d:])")
# Abbreviations with two meanings, such as CST, IST and BST, are left out.
_ZONE_HOURS = {"UTC": 0, "GMT": 0, "Z": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9}
_ZONE_HOURS |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}


class AmbiguousDatesError(UnreadableError):
    """The order of day and month is open, which holds for the whole file."""


class Dates:
    """Reads one file's times. `all_times` is called at most once, to learn the order of day and month."""

    def __init__(
        self, order: DateOrder | None, zone: tzinfo, all_times: Callable[[], Iterable[object]]
    ) -> None:
        self._order = order
        self._zone = zone
        self._all_times = all_times

    def read(self, value: object) -> datetime | None:
        if value is None:
            return None
        try:
            moment = self._parse(value)
            return (moment if moment.tzinfo else moment.replace(tzinfo=self._zone)).astimezone(UTC)
        except (ValueError, OverflowError):
            raise UnreadableError(
                f"cannot read the time {excerpt(value)}; write it like 2026-04-18T09:30:00Z"
            ) from None

    def _parse(self, value: object) -> datetime:
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            raise ValueError(value)
        text = _tidy(str(value))
        if _COMPACT.fullmatch(text):
            return datetime.fromisoformat(f"{text[:8]}T{text[8:] or '00'}")
        if _NUMBER.fullmatch(text):
            return _from_number(float(text.replace(",", ".")))
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
        if found := _YEAR_FIRST.fullmatch(text):
            return _on_day(int(found[1]), int(found[2]), int(found[3]), found[4])
        if found := _YEAR_LAST.fullmatch(text):
            first, second, last = int(found[1]), int(found[3]), int(found[4])
            order = self._order or ("dmy" if found[2] == "." else self._learn_order(text))
            if order == "ymd":
                return _on_day(_full_year(first), second, last, found[5])
            day, month = (first, second) if order == "dmy" else (second, first)
            return _on_day(_full_year(last), month, day, found[5])
        if not _MONTH_NAME.search(text):
            raise ValueError(text)
        return _in_words(_SHORT_YEAR.sub(lambda m: f"{m[1]} {m[2]} {_full_year(int(m[3]))}", text))

    def _learn_order(self, example: str) -> DateOrder:
        day_first = month_first = matters = False
        for value in self._all_times():
            if isinstance(value, str) and (found := _YEAR_LAST.fullmatch(_tidy(value))) and found[2] != ".":
                first, second = int(found[1]), int(found[3])
                day_first |= second <= 12 < first <= 31
                month_first |= first <= 12 < second <= 31
                matters |= first != second
        if day_first == month_first and matters:
            fault = (
                "some dates put the day first and some the month" if day_first else "day and month are open"
            )
            raise AmbiguousDatesError(
                f"{fault} in {excerpt(example)}, so the file was read no further; "
                "give --date-order dmy or --date-order mdy"
            )
        self._order = "mdy" if month_first else "dmy"
        return self._order


def _tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text[:100]).replace("−", "-").split())


def _from_number(number: float) -> datetime:
    if _SPREADSHEET_DAYS[0] <= number < _SPREADSHEET_DAYS[1]:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    # Between 1973 and 2286, seconds, milli-, micro- and nanoseconds cannot be mistaken for each other.
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e8 <= number / per_second < 1e10:
            return _EPOCH + timedelta(seconds=number / per_second)
    raise ValueError(number)


def _full_year(year: int) -> int:
    return year if year > 99 else year + (2000 if year < 69 else 1900)


def _on_day(year: int, month: int, day: int, clock: str) -> datetime:
    clock = re.sub(
        r"^(\d{1,2})\.(\d\d)(?:\.(\d\d))?\b",
        lambda m: ":".join(filter(None, m.groups())),
        clock.lstrip("T -"),
    )
    midnight = datetime(year, month, day)  # noqa: DTZ001 - the zone is settled by the caller
    return _in_words(f"{midnight.date()} {clock}") if clock else midnight


def _in_words(text: str) -> datetime:
    # dateutil reads GMT+1 in the POSIX sense, an hour behind; people and JavaScript mean an hour ahead.
    text = re.sub(r"(?:GMT|UTC) ?(?=[+-]\d)| \([^()]*\)$", " ", text)
    # It also fills in what is missing, which two different defaults expose.
    first, second = (
        parser.parse(text, default=datetime(year, month, month), tzinfos=_named_zone)  # noqa: DTZ001
        for year, month in ((2000, 1), (2004, 3))
    )
    if first != second:
        raise ValueError(text)
    return first


def _named_zone(name: str | None, offset: int | None) -> tzinfo | None:
    if offset is not None:
        return timezone(timedelta(seconds=offset))
    if name is not None and name not in _ZONE_HOURS:
        raise UnreadableError(
            f"the time zone {name} is unknown or has two meanings; write an offset like +01:00"
        )
    return None if name is None else timezone(timedelta(hours=_ZONE_HOURS[name]))
