"""Records as JSON and back, by their fields' types, so that a new field needs no code here."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, is_dataclass
from datetime import date, datetime, timedelta, timezone, tzinfo
from functools import cache
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from core_ledger._base.errors import InvalidInputError
from core_ledger._base.times import iso


def to_json(value: object) -> bytes:
    try:
        return _ENCODER.encode(value).encode()
    except InvalidInputError:
        raise
    except (ValueError, RecursionError):
        raise InvalidInputError("a value is too large or too deeply nested to be sent; simplify it") from None


def _plain(value: Any) -> object:
    if is_dataclass(value):
        return {name: getattr(value, name) for name in _field_names(value.__class__)}
    if isinstance(value, date):
        return iso(value) if isinstance(value, datetime) and value.tzinfo else value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, tzinfo):
        return getattr(value, "key", None) or datetime.now(value).strftime("%z")
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Iterable) and not isinstance(value, bytes | bytearray):
        return list(value)
    raise InvalidInputError(f"a value of type {type(value).__name__} cannot be sent to a server")


_ENCODER = json.JSONEncoder(separators=(",", ":"), default=_plain)


@cache
def _field_names(record: Any) -> list[str]:
    return [field.name for field in fields(record)]


@cache
def reader(annotation: Any) -> Callable[[Any], Any]:
    """A function that turns parsed JSON into this type. What has another shape is left as it is."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return _union_reader([each for each in arguments if each is not NoneType])
    if origin in (list, set, frozenset, tuple):
        item = reader(arguments[0])
        return lambda value: origin(map(item, value)) if isinstance(value, list) else value
    if is_dataclass(annotation):
        return _record_reader(annotation)
    if annotation is datetime:
        return lambda value: datetime.fromisoformat(value) if isinstance(value, str) else value
    if annotation is timedelta:
        return lambda value: timedelta(seconds=value) if isinstance(value, int | float) else value
    return _same


def _same(value: object) -> object:
    return value


def _union_reader(options: list[Any]) -> Callable[[Any], Any]:
    if tzinfo in options:
        return _zone
    if any(get_origin(each) is Mapping for each in options):
        return _same  # The ledger takes the fields in place of the record.
    # The ledger reads times from text itself. Other unions have one member that JSON lacks, or none.
    special = [reader(each) for each in options if each is not datetime or str not in options]
    return next((read for read in special if read is not _same), _same)


def _zone(name: object) -> object:
    is_offset = isinstance(name, str) and name.startswith(("+", "-"))
    return timezone(datetime.strptime(str(name), "%z").utcoffset() or timedelta()) if is_offset else name


def _record_reader(record: Any) -> Callable[[Any], Any]:
    hints = get_type_hints(record)

    def read(value: object) -> object:
        if not isinstance(value, dict):
            return value
        # A newer server may send fields that this release lacks.
        return record(**{name: reader(hints[name])(value[name]) for name in value if name in hints})

    return read
