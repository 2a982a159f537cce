"""What the caller asked for, checked."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, timedelta, timezone, tzinfo
from numbers import Real

from core_ledger._base.capsule import estimate_tokens
from core_ledger._base.errors import InvalidInputError
from core_ledger._base.events import check_count
from core_ledger._base.times import WHOLE_DAY, TimeLike, clock, to_local, to_micros, to_zone
from core_ledger._text.calendar import from_wall_clock

MAX_QUERY_CHARACTERS = 20_000


@dataclass(frozen=True, slots=True)
class Request:
    """Times are microseconds since 1970, in UTC."""

    query: str
    budget: int
    count_tokens: Callable[[str], int]
    now: int
    as_of: int | None = None
    known_at: int | None = None
    zone: tzinfo = UTC
    """Where the question's days begin and end."""
    hits: int = 0
    """For a search, how many events are wanted."""

    @property
    def depth(self) -> int:
        """How many passages it may take to fill the budget, or the page of a search."""
        return max(self.budget // 4, 8 * self.hits)

    @classmethod
    def checked(
        cls,
        query: object,
        budget: int,
        count_tokens: Callable[[str], int] | None,
        now: TimeLike | None,
        as_of: TimeLike | None = None,
        known_at: TimeLike | None = None,
        zone: str | tzinfo | None = None,
        hits: int = 0,
    ) -> "Request":
        instant, offset = (clock(), 0) if now is None else to_local(now, "now")
        days = _zone(zone, offset)
        if offset == WHOLE_DAY:  # That day in the zone, and not the one that holds its midnight in UTC.
            instant = from_wall_clock(instant, days)
        return cls(
            _clean_query(query),
            check_count(budget, "budget"),
            checked_counter(count_tokens or estimate_tokens),
            instant,
            None if as_of is None else to_micros(as_of, "as_of", end_of_day=True),
            None if known_at is None else to_micros(known_at, "known_at", end_of_day=True),
            days,
            hits,
        )


def _zone(given: str | tzinfo | None, offset: int) -> tzinfo:
    if given is None:
        return UTC if offset in (0, WHOLE_DAY) else timezone(timedelta(seconds=offset))
    return to_zone(given)


def _clean_query(query: object) -> str:
    if not isinstance(query, str):
        raise InvalidInputError(f"query must be a string, not {type(query).__name__}")
    if len(query) > MAX_QUERY_CHARACTERS:
        half = MAX_QUERY_CHARACTERS // 2
        query = f"{query[:half]} {query[-half:]}"
    return query.encode(errors="replace").decode()


def checked_counter(count_tokens: Callable[[str], int]) -> Callable[[str], int]:
    if not callable(count_tokens) or not isinstance(count_tokens(""), Real):
        raise InvalidInputError(
            "count_tokens must be a function that returns a number, such as lambda text: len(encode(text))"
        )
    return count_tokens
