"""Events: what a caller may hand in, and what the ledger keeps of it."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from datetime import date
from numbers import Integral
from typing import Any, NamedTuple

from core_ledger._base.errors import DamageError, InvalidInputError
from core_ledger._base.times import UNDATED, to_datetime

MAX_TEXT_CHARACTERS = 50_000_000
MAX_LABEL_CHARACTERS = 1_000_000
MAX_METADATA_CHARACTERS = 10_000_000
MAX_METADATA_DEPTH = 100
MAX_DERIVED_FROM = 100_000

_SINGLE_VALUED = re.compile(r',\{"many":false\}|,"many":false|"many":false,')

SEQUENCE_BITS = 32
SEQUENCE_MASK = (1 << SEQUENCE_BITS) - 1

_JSON = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))
_SORTED_JSON = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), sort_keys=True)


class EventRow(NamedTuple):
    """A row of the `events` table. Times are microseconds; `metadata` and `claims` are JSON text."""

    id: int
    source_id: str
    speaker: str | None
    session: str | None
    occurred_at: int
    recorded_at: int
    metadata: str | None
    claims: str | None
    offset: int
    """Of `occurred_at`: seconds east of UTC, `WHOLE_DAY` or `UNDATED`."""
    version: int
    pinned: int
    expires_at: int | None
    searchable: int
    retired: int
    """This version says only that the source is gone."""
    sha256: bytes
    text: str

    @property
    def day(self) -> date | None:
        """The calendar day where it was said; None if it is undated."""
        return None if self.offset == UNDATED else to_datetime(self.occurred_at, self.offset).date()

    def is_expired(self, now: int) -> bool:
        return self.expires_at is not None and self.expires_at <= now

    def is_live(self, now: int) -> bool:
        return not (self.retired or self.is_expired(now))


class Draft(NamedTuple):
    """A checked event that is not stored yet."""

    source_id: str | None
    speaker: str | None
    session: str | None
    occurred_at: int | None
    recorded_at: int | None
    metadata: str | None
    claims: str | None
    text: str
    offset: int = 0
    version: int | None = None
    pinned: bool = False
    expires_at: int | None = None
    searchable: bool = True
    retired: bool = False
    replaces: bool = False
    if_version: int | None = None
    if_sha256: str | None = None
    derived_from: tuple[str, ...] = ()

    def differs_from(self, row: EventRow) -> str | None:
        """The first field in which a stored event has other content. A time or claims left out match."""
        for field in ("text", "speaker", "session", "pinned", "expires_at", "searchable", "retired"):
            if getattr(self, field) != getattr(row, field):
                return field
        if self.occurred_at not in (None, row.occurred_at):
            return "occurred_at"
        if not _same_json(self.metadata, row.metadata):
            return "metadata"
        # Until format 6, `many=False` was the default, and so was stored as nothing.
        unsaid = self.claims and _SINGLE_VALUED.sub("", self.claims)
        return None if self.claims is None or row.claims in (self.claims, unsaid) else "claims"


# What an event from an older format has for offset, version, pinned, expires_at, searchable and retired.
PLAIN = (0, 1, 0, None, 1, 0)


def digest(fields: Sequence[str | int | None], text: str) -> bytes:
    """SHA-256 over a row's fields, from `source_id` to `retired`, and its text.

    Each is led by its length, so that no two events share an encoding.
    """
    covered = (*fields[:7], text) if fields[7:] == PLAIN else (*fields[:7], text, *fields[7:])
    framed = [f"{len(f)}:{f}" if isinstance(f, str) else "-" if f is None else f"{f};" for f in covered]
    return hashlib.sha256("".join(framed).encode()).digest()


def is_intact(row: EventRow) -> bool:
    return isinstance(row.text, str) and digest(row[1:-2], row.text) == row.sha256


def checked(row: EventRow, namespace: str) -> EventRow:
    if not is_intact(row):
        raise DamageError(
            f"event {row.source_id!r} in namespace {namespace!r} does not match its digest; "
            "restore a backup, or forget that event"
        )
    return row


def check_text(value: object, name: str, limit: int = MAX_LABEL_CHARACTERS) -> str:
    """`value`, if it is a string within the limit that UTF-8 can hold."""
    if not isinstance(value, str):
        raise InvalidInputError(f"{name} must be a string, not {type(value).__name__}")
    if len(value) > limit:
        raise InvalidInputError(f"{name} has {len(value):,} characters and the limit is {limit:,}; split it")
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError as error:
            raise InvalidInputError(
                f"{name} holds half of a surrogate pair at character {error.start}, as when an emoji is cut "
                "in two; remove it, for example with text.encode(errors='replace').decode()"
            ) from None
    return value


def check_name(value: object, name: str) -> str:
    if value == "":
        raise InvalidInputError(f"{name} must not be empty")
    return check_text(value, name)


def check_count(value: object, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 0:
        raise InvalidInputError(f"{name} must be a whole number, zero or more, not {value!r:.60}")
    return int(value)


def check_flag(value: object, name: str) -> bool:
    if not isinstance(value, bool):
        raise InvalidInputError(f"{name} must be True or False, not {value!r:.60}")
    return value


def encode_metadata(metadata: object) -> str | None:
    if metadata is None:
        return None
    if not isinstance(metadata, dict | Mapping):
        raise InvalidInputError(f"metadata must be a mapping, not {type(metadata).__name__}")
    plain = dict(metadata)
    _check_structure(plain, 1)
    try:
        encoded = _JSON.encode(plain)
    except (TypeError, ValueError) as error:
        raise InvalidInputError(f"metadata must hold only JSON values: {error}") from None
    return check_text(encoded, "metadata", MAX_METADATA_CHARACTERS) if plain else None


def _check_structure(value: dict[Any, Any] | list[Any] | tuple[Any, ...], depth: int) -> None:
    if depth > MAX_METADATA_DEPTH:
        raise InvalidInputError(f"metadata is nested more than {MAX_METADATA_DEPTH} deep; flatten it")
    if isinstance(value, dict) and not all(isinstance(key, str) for key in value):
        raise InvalidInputError("metadata keys must be strings")
    for child in value.values() if isinstance(value, dict) else value:
        if isinstance(child, dict | list | tuple):
            _check_structure(child, depth + 1)


def canonical_json(value: object) -> str:
    """The same text for equal JSON values, whatever the order of keys, and for 1 as for 1.0."""
    return _SORTED_JSON.encode(_whole(value))


def _whole(value: object) -> object:
    if isinstance(value, dict):
        return {key: _whole(child) for key, child in value.items()}
    if isinstance(value, list):
        return [_whole(child) for child in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _same_json(first: str | None, second: str | None) -> bool:
    if first == second or first is None or second is None:
        return first == second
    return canonical_json(json.loads(first)) == canonical_json(json.loads(second))
