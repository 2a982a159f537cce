"""What a LangGraph value says, and whether it meets a filter. Filters are LangGraph's, not the ledger's."""

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, is_dataclass
from datetime import date, time
from enum import Enum
from typing import Any
from uuid import UUID

from core_ledger import InvalidInputError
from core_ledger._base.events import MAX_METADATA_DEPTH

_Test = Callable[[Any], bool]

_ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_EQUALITIES = {"$eq": operator.eq, "$ne": operator.ne}
_EMPTY_LABELS = ("content", "text")


def plain(value: Any, depth: int = 0) -> Any:
    """A value as LangGraph's `SqliteStore` would give it back: times and UUIDs as text, and so on."""
    if depth > MAX_METADATA_DEPTH:
        raise InvalidInputError(f"it is nested more than {MAX_METADATA_DEPTH} deep; flatten it")
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    match value:
        case Mapping():
            return {key: plain(child, depth + 1) for key, child in value.items()}
        case list() | tuple():
            return [plain(child, depth + 1) for child in value]
        case Enum():
            return plain(value.value, depth + 1)
        case date() | time():
            return value.isoformat()
        case UUID():
            return str(value)
    return value


def lines(value: object, label: str = "") -> Iterator[str]:
    """A value as searchable text. Keys are kept, for `{"allergy": "peanuts"}` needs its own to be found."""
    if isinstance(value, Mapping):
        for key, child in value.items():
            yield from lines(child, label if key in _EMPTY_LABELS else f"{label}{key}: ")
    elif isinstance(value, list | tuple):
        for child in value:
            yield from lines(child, label)
    elif value is not None:
        yield f"{label}{value}"


def fields_test(wanted: Mapping[str, Any]) -> _Test:
    """A test that a value has these fields, whatever others it has. A missing one counts as None."""
    tests = {key: _test(child) for key, child in wanted.items()}
    return lambda value: (
        isinstance(value, dict) and all(test(_field(value, key)) for key, test in tests.items())
    )


def _field(value: Any, key: str) -> Any:
    """A key with periods is a path, unless the value has that very key."""
    for step in [key] if key in value else str(key).split("."):
        value = value.get(step) if isinstance(value, dict) else None
    return value


def _test(wanted: object) -> _Test:
    if isinstance(wanted, Mapping) and any(str(key).startswith("$") for key in wanted):
        tests = [_comparison(name, operand) for name, operand in wanted.items()]
        return lambda value: all(test(value) for test in tests)
    if isinstance(wanted, Mapping):
        return fields_test(wanted)
    if isinstance(wanted, list | tuple):
        tests = [_test(child) for child in wanted]
        return lambda value: (
            isinstance(value, list) and len(value) == len(tests) and all(map(operator.call, tests, value))
        )
    return _comparison("$eq", wanted)


def _comparison(name: str, operand: Any) -> _Test:
    if name in _EQUALITIES:
        return lambda value: bool(_EQUALITIES[name](value, operand))
    if name not in _ORDERS:
        known = ", ".join([*_EQUALITIES, *_ORDERS])
        raise InvalidInputError(f"unknown filter operator {name!r:.60}; use {known}")

    def in_order(value: Any) -> bool:
        try:
            return bool(_ORDERS[name](float(value), float(operand)))
        except (TypeError, ValueError, OverflowError):
            return type(value) is type(operand) in (str, int) and bool(_ORDERS[name](value, operand))

    return in_order
