"""Checks on what callers pass in."""

from datetime import UTC, datetime

from core_runtime._errors import InputError


def require_int(name: str, value: object, least: int) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r:.80}")
    return value


def require_text(name: str, value: object, most: int) -> str:
    if not isinstance(value, str):
        raise InputError(f"{name} must be text, not {type(value).__name__}")
    if not value.strip():
        raise InputError(f"{name} is empty")
    if len(value) > most:
        raise InputError(f"{name} has {len(value):,} characters; the limit is {most:,}")
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"{name} has a lone surrogate at character {error.start}; decode it with the right encoding"
        ) from None
    return value


def moment(at: datetime | str | None) -> str:
    """`at` as ISO 8601 in UTC, so that one instant has one spelling. None reads the clock."""
    if at is None:
        at = datetime.now(UTC)
    try:
        time = at if isinstance(at, datetime) else datetime.fromisoformat(at.strip().upper())
        time = time.replace(tzinfo=UTC) if time.utcoffset() is None else time.astimezone(UTC)
    except (ValueError, AttributeError, TypeError, OverflowError):
        raise InputError(
            f"{at!r:.80} is not a time; give a datetime or ISO 8601 text such as 2026-05-01T10:00:00Z"
        ) from None
    return time.isoformat().replace("+00:00", "Z")
