"""Finds English time phrases in text and resolves them against a reference day."""

import re
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from functools import cache, lru_cache
from typing import NamedTuple

from core_ledger._base.times import DAY, to_datetime
from core_ledger._text.calendar import Period, days, months, shifted

MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTHS = tuple(name[:3] for name in MONTH_NAMES)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
# Northern meteorological seasons, by their first month.
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_NUMBERS = (
    *("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"),
    *("thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen", "twenty"),
)
_COUNTS = {"a": 1, "an": 1} | {word: number for number, word in enumerate(_NUMBERS, 1)}
_VAGUE_COUNTS = {"couple": (2, 3), "few": (2, 5), "several": (3, 7)}
_DAYS_IN = {"day": 1, "week": 7, "weekend": 7, "month": 31, "quarter": 92, "year": 366}
_NAMED_DAYS = {"the day before yesterday": -2, "yesterday": -1, "last night": -1, "tomorrow": 1}
_STEPS = {"last": -1, "past": -1, "previous": -1, "this past": -1, "this": 0, "next": 1, "this coming": 1}

_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_OF_YEAR = rf"(?:\.?(?:,\s*|\s+)(?:of\s+)?(?:{_YEAR}|(?P<year_step>last|this|next)\s+year))"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?"
_TO_DAY = r"(?:\.?\s*(?:[-–/]|to|through|and)\s*(?P<last_day>[0-3]?\d)(?:st|nd|rd|th)?(?![-/]\d))?"
_UNIT = r"(?P<unit>day|weekend|week|month|quarter|year)"
_COUNT = rf"(?:a\s+)?(?P<count>\d{{1,3}}|{'|'.join([*_COUNTS, *_VAGUE_COUNTS])})(?:\s+of)?"
_STEP = r"(?P<step>this past|this coming|last|previous|this|next)"
_WEEKDAY = rf"(?P<weekday>{'|'.join(WEEKDAYS)})"
_TODAY = "today|tonight|this (?:morning|afternoon|evening)"
_SEASON = rf"(?P<season>{'|'.join(_SEASONS)})"
# A bare "May", "march" or "2019" is a time only after a word that leads into one.
_LEAD_IN = re.compile(
    r"\b(?:in|during|since|before|after|until|till|by|of|from|to|between|and|around|through|throughout"
    r"|early|mid|late|on)[\s-]+(?:the\s+)?$",
    re.IGNORECASE,
)
_PART = re.compile(
    r"\b(?:(?P<edge>early|mid|late)[\s-]+(?:in\s+)?|(?:the\s+)?(?P<end>start|beginning|middle|end)\s+of\s+"
    r"|(?:the\s+)?(?P<nth>first|second|third|fourth|last)\s+(?P<piece>week|weekend|half)\s+of\s+)$",
    re.IGNORECASE,
)
_THIRDS = {"early": 0, "start": 0, "beginning": 0, "mid": 1, "middle": 1, "late": 2, "end": 2}
# A rule runs only on text that has a word of its kind. Looking for cues is far quicker than the rules.
_CUE = re.compile(
    "|".join([
        _YEAR, _MONTH, _SEASON, _WEEKDAY, rf"{_UNIT}s?", "(?P<quarter>q)",
        "(?P<name>yesterday|today|tomorrow|tonight|night|morning|afternoon|evening)",
    ])
)  # fmt: skip
_LETTERS_OR_DIGITS = re.compile(r"[a-z]+|\d+")
_LOOK_BEHIND = 32

_Groups = dict[str, str]


class Phrase(NamedTuple):
    span: tuple[int, int]
    period: Period


def _year(found: _Groups, today: date) -> int | None:
    if "year" in found:
        return int(found["year"])
    return today.year + _STEPS[found["year_step"]] if "year_step" in found else None


def _yearly(found: _Groups, today: date, in_year: Callable[[int], Period]) -> Period:
    """Something that comes once a year: in the year given, or else its latest occurrence."""
    if (year := _year(found, today)) is not None:
        return in_year(year)
    now, step = days(today).start, _STEPS.get(found.get("step", ""))
    if step == 0:
        running = in_year(today.year - 1)
        return running if running.end > now else in_year(today.year)
    options = []
    for year in range(today.year - 4, today.year + 5):
        try:
            options.append(in_year(year))
        except ValueError:  # 29 February
            continue
    if step == 1:
        return min(period for period in options if period.start > now)
    return max(period for period in options if (period.end if step else period.start) <= now)


def _month_number(found: _Groups) -> int:
    return int(found["month"]) if found["month"].isdigit() else _MONTHS.index(found["month"][:3]) + 1


def _day(found: _Groups, today: date) -> Period:
    first = int(found["day"])
    count = max(1, int(found.get("last_day", first)) - first + 1)
    return _yearly(found, today, lambda year: days(date(year, _month_number(found), first), count))


def _month(found: _Groups, today: date) -> Period:
    return _yearly(found, today, lambda year: months(year, _month_number(found)))


def _season(found: _Groups, today: date) -> Period:
    return _yearly(found, today, lambda year: months(year, _SEASONS[found["season"]], 3))


def _quarter(found: _Groups, today: date) -> Period:
    return _yearly(found, today, lambda year: months(year, 3 * int(found["quarter"]) - 2, 3))


def _whole_year(found: _Groups, today: date) -> Period:
    return months(int(found["year"]), 1, 12)


def _count_range(found: _Groups) -> tuple[int, int]:
    if found["count"] in _VAGUE_COUNTS:
        return _VAGUE_COUNTS[found["count"]]
    count = _COUNTS.get(found["count"]) or int(found["count"])
    return count, count


def _ago(found: _Groups, today: date) -> Period:
    least, most = _count_range(found)
    if found["unit"] == "week":  # people mean about that many days, not a calendar week
        return days(today - timedelta(days=7 * most + 3), 7 * (most - least + 1))
    return Period(shifted(today, found["unit"], -most).start, shifted(today, found["unit"], -least).end)


def _recent(found: _Groups, today: date) -> Period:
    length = (_count_range(found)[1] if "count" in found else 1) * _DAYS_IN[found["unit"]]
    return days(today - timedelta(days=length), length + 1)


def _stepped(found: _Groups, today: date) -> Period:
    return shifted(today, found["unit"], _STEPS[found["step"]])


def _before_last(found: _Groups, today: date) -> Period:
    return shifted(today, found["unit"], -2)


def _weekday(found: _Groups, today: date) -> Period:
    ahead = WEEKDAYS.index(found["weekday"]) - today.weekday()
    step = _STEPS.get(found.get("step", ""))
    offset = {0: ahead, 1: ahead % 7 or 7, -1: -(-ahead % 7 or 7), None: -(-ahead % 7)}[step]
    return shifted(today, "day", offset)


def _named_day(found: _Groups, today: date) -> Period:
    return shifted(today, "day", _NAMED_DAYS.get(found["name"], 0))


class _Rule(NamedTuple):
    cue: str
    pattern: re.Pattern[str]
    resolve: Callable[[_Groups, date], Period]
    needs_lead_in: bool


@cache
def _rules() -> tuple[_Rule, ...]:
    """The most specific first: a phrase belongs to the first rule that matches it."""
    table: list[tuple[str, str, Callable[[_Groups, date], Period], bool]] = [
        ("year", rf"{_YEAR}[-/](?P<month>[01]?\d)[-/]{_DAY}(?:T[\d:.]+Z?|{_TO_DAY})", _day, False),
        ("year", rf"(?P<day>[0-3]?\d)\.(?P<month>[01]?\d)\.{_YEAR}", _day, False),
        # With slashes, only a day above 12 tells the order.
        ("year", rf"(?P<day>1[3-9]|[23]\d)/(?P<month>[01]?\d)/{_YEAR}", _day, False),
        ("year", rf"(?P<month>[01]?\d)/(?P<day>1[3-9]|[23]\d)/{_YEAR}", _day, False),
        ("year", rf"{_YEAR}-(?P<month>0[1-9]|1[0-2])(?![-/]\d)", _month, False),
        ("month", rf"(?:the\s+)?{_DAY}{_TO_DAY}\.?\s+(?:of\s+)?{_MONTH}{_OF_YEAR}?", _day, False),
        ("month", rf"{_MONTH}\.?\s+(?:the\s+)?{_DAY}{_TO_DAY}{_OF_YEAR}?", _day, False),
        ("month", rf"{_MONTH}{_OF_YEAR}", _month, False),
        ("season", rf"{_SEASON}{_OF_YEAR}", _season, False),
        ("quarter", rf"q(?P<quarter>[1-4]){_OF_YEAR}", _quarter, False),
        ("unit", rf"the\s+{_UNIT}\s+before\s+last", _before_last, False),
        ("unit", rf"(?<!half )(?<!twenty.){_COUNT}\s+{_UNIT}s?\s+(?:ago|back)", _ago, False),
        ("unit", rf"(?:the\s+)?(?:past|last)\s+{_COUNT}\s+{_UNIT}s", _recent, False),
        ("unit", rf"the\s+(?:past|last)\s+(?!weekend){_UNIT}(?!\s+(?:of|before))", _recent, False),
        ("unit", rf"{_STEP}\s+(?!day){_UNIT}(?!\s+of\b)", _stepped, False),
        ("weekday", rf"{_STEP}\s+{_WEEKDAY}", _weekday, False),
        ("season", rf"{_STEP}\s+{_SEASON}", _season, False),
        ("month", rf"(?!this\s+may){_STEP}\s+{_MONTH}", _month, False),
        ("name", rf"(?P<name>{'|'.join(_NAMED_DAYS)}|{_TODAY})", _named_day, False),
        ("month", rf"{_MONTH}(?!['’]s| (?-i:[A-Z][a-z]))", _month, True),
        ("weekday", _WEEKDAY, _weekday, True),
        ("season", r"(?P<season>spring|summer|autumn|winter|(?<=the )fall(?! of))", _season, True),
        ("quarter", r"q(?P<quarter>[1-4])", _quarter, True),
        ("year", rf"{_YEAR}(?![-/.,]\d)", _whole_year, True),
    ]  # fmt: skip
    return tuple(
        _Rule(cue, re.compile(rf"\b{text}\b", re.IGNORECASE), how, led) for cue, text, how, led in table
    )


def _part_of(period: Period, part: re.Match[str]) -> Period:
    """Narrows a period by words such as "late" or "the first week of"."""
    length = (period.end - period.start) // DAY
    if part["nth"] is None:
        third = _THIRDS[(part["edge"] or part["end"]).lower()]
        first, last = length * third // 3, -(-length * (third + 1) // 3)
    else:
        size = -(-length // 2) if part["piece"].lower() == "half" else 7
        nth = ("first", "second", "third", "fourth", "last").index(part["nth"].lower())
        first = max(0, min(length - size, length if nth == 4 else nth * size))
        last = min(length, first + size)
    return Period(period.start + first * DAY, period.start + last * DAY)


@lru_cache(maxsize=16_384)
def _kind_of_cue(word: str) -> str | None:
    match = _CUE.fullmatch(word)
    return match.lastgroup if match else None


def _matches(text: str) -> Iterator[tuple[_Rule, re.Match[str]]]:
    taken, kinds = bytearray(len(text)), set(map(_kind_of_cue, _LETTERS_OR_DIGITS.findall(text.lower())))
    for rule in _rules() if any(kinds) else ():
        for match in rule.pattern.finditer(text) if rule.cue in kinds else ():
            start, end = match.span()
            if any(taken[start:end]):
                continue
            if rule.needs_lead_in and not _LEAD_IN.search(text, max(0, start - _LOOK_BEHIND), start):
                continue
            taken[start:end] = b"\1" * (end - start)
            yield rule, match


def find_phrases(text: str, now: int) -> list[Phrase]:
    """The time phrases of `text`, in order. A date that does not exist is not a phrase."""
    today, phrases = to_datetime(now).date(), []
    for rule, match in _matches(text):
        found = {name: value.casefold() for name, value in match.groupdict().items() if value}
        start, end = match.span()
        try:
            period = rule.resolve(found, today)
            if part := _PART.search(text, max(0, start - _LOOK_BEHIND), start):
                start, period = part.start(), _part_of(period, part)
        except (ValueError, OverflowError, KeyError):  # KeyError: a letter that only matches as ASCII
            continue
        phrases.append(Phrase((start, end), period))
    return sorted(phrases)


def mentioned_periods(text: str, occurred_at: int) -> list[Period]:
    """The periods that a turn speaks of: "last Friday" is the Friday before the turn."""
    return [phrase.period for phrase in find_phrases(text, occurred_at)]
