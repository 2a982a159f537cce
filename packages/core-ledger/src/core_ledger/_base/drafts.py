"""Checking an event as a caller hands it in."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from core_ledger._base.claim import encode_claims
from core_ledger._base.errors import InvalidInputError
from core_ledger._base.events import (
    MAX_DERIVED_FROM,
    MAX_TEXT_CHARACTERS,
    SEQUENCE_MASK,
    Draft,
    check_count,
    check_flag,
    check_name,
    check_text,
    encode_metadata,
)
from core_ledger._base.times import UNDATED, TimeLike, to_local, to_micros

_SHARED_KEYS = frozenset(
    {"text", "speaker", "session", "source_id", "occurred_at", "recorded_at", "metadata", "claims"}
    | {"pinned", "expires_at", "searchable", "retired", "derived_from"}
)
# `version` restores what `Event.to_mapping` gave.
_KEYS = {False: _SHARED_KEYS | {"version"}, True: _SHARED_KEYS | {"if_version", "if_sha256"}}


def make_draft(event: object, *, replaces: bool) -> Draft:
    get = _check_keys(event, _KEYS[replaces]).get
    retired = _flag(get("retired"), "retired", False)
    text = get("text")
    if text is None and not retired:
        raise InvalidInputError("an event needs a 'text'")
    text, claims = check_text("" if text is None else text, "text", MAX_TEXT_CHARACTERS), get("claims")
    source_id, recorded_at, expires_at = get("source_id"), get("recorded_at"), get("expires_at")
    version, if_version = get("version"), get("if_version")
    if source_id is None and (replaces or retired or version is not None):
        raise InvalidInputError("a version of an event needs its 'source_id'")
    if retired and (text or claims):
        raise InvalidInputError("a retired version has no text or claims; leave them out")
    if version is not None and not 0 < check_count(version, "version") <= SEQUENCE_MASK:
        raise InvalidInputError(f"version must lie between 1 and {SEQUENCE_MASK:,}")
    occurred_at, offset = _said_at(get("occurred_at"), recorded_at)
    return Draft(
        None if source_id is None else check_name(source_id, "source_id"),
        _optional_label(get("speaker"), "speaker"),
        _optional_label(get("session"), "session"),
        occurred_at,
        None if recorded_at is None else to_micros(recorded_at, "recorded_at"),
        encode_metadata(get("metadata")),
        None if claims is None else encode_claims(claims, text),
        text,
        offset,
        None if version is None else int(version),
        _flag(get("pinned"), "pinned", False),
        None if expires_at is None else to_micros(expires_at, "expires_at", end_of_day=True),
        _flag(get("searchable"), "searchable", True) and not retired,
        retired,
        replaces,
        None if if_version is None else check_count(if_version, "if_version"),
        _optional_label(get("if_sha256"), "if_sha256"),
        _source_ids(get("derived_from")),
    )


def _source_ids(given: object) -> tuple[str, ...]:
    if given is None:
        return ()
    if not isinstance(given, Iterable) or isinstance(given, Mapping):
        raise InvalidInputError(f"derived_from must be a list of source ids, not {type(given).__name__}")
    listed = [given] if isinstance(given, str) else list(islice(given, MAX_DERIVED_FROM + 1))
    if len(listed) > MAX_DERIVED_FROM:
        raise InvalidInputError(f"derived_from has over {MAX_DERIVED_FROM:,} source ids; give the latest")
    return tuple(dict.fromkeys(check_name(each, "a source id in derived_from") for each in listed))


def _check_keys(event: object, keys: frozenset[str]) -> Mapping[str, Any]:
    if not isinstance(event, dict | Mapping):
        raise InvalidInputError(f"an event must be a mapping with a 'text' key, not {type(event).__name__}")
    if not keys.issuperset(event):
        unknown = ", ".join(sorted(repr(key) for key in event if key not in keys))
        raise InvalidInputError(f"unknown key {unknown[:200]}; put fields of your own under 'metadata'")
    return event


def _said_at(occurred_at: TimeLike | None, recorded_at: TimeLike | None) -> tuple[int | None, int]:
    """The instant, unless it is to be that of recording, and the offset."""
    if occurred_at is None:
        return None, 0 if recorded_at is None else to_local(recorded_at, "recorded_at")[1]
    return (None, UNDATED) if occurred_at == "undated" else to_local(occurred_at, "occurred_at")


def _optional_label(value: object, name: str) -> str | None:
    return None if value is None else check_text(value, name)


def _flag(value: object, name: str, default: bool) -> bool:
    return default if value is None else check_flag(value, name)
