"""Conditions on metadata, such as `{"app": "chat", "tags": {"$contains": "ops"}}`."""

import json
import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from core_ledger._base.errors import InvalidInputError
from core_ledger._base.events import canonical_json, encode_metadata


def _equal(value: object, wanted: object) -> bool:
    # Python alone would take True for 1.
    return value == wanted and (isinstance(value, str) or canonical_json(value) == canonical_json(wanted))


def _contains(value: object, wanted: object) -> bool:
    if isinstance(value, str):
        return isinstance(wanted, str) and wanted in value
    return isinstance(value, list) and any(_equal(item, wanted) for item in value)


def _order_of(value: object) -> type | None:
    return {int: float, float: float, str: str}.get(type(value))


def _ordered(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    return lambda value, bound: _order_of(value) is _order_of(bound) and compare(value, bound)


_COMPARISONS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "$eq": _equal,
    "$ne": lambda value, unwanted: not _equal(value, unwanted),
    "$in": lambda value, choices: any(_equal(value, choice) for choice in choices),
    "$contains": _contains,
    **{name: _ordered(compare) for name, compare in _COMPARISONS.items()},
}


class Condition(NamedTuple):
    key: str
    operator: str
    operand: Any

    @property
    def choices(self) -> list[Any] | None:
        """The values that meet it, if they can be listed."""
        return {"$eq": [self.operand], "$in": self.operand}.get(self.operator)

    def holds(self, metadata: dict[str, Any]) -> bool:
        if self.key not in metadata:
            return self.operator == "$ne" or (self.operator == "$in" and None in self.operand)
        return _OPERATORS[self.operator](metadata[self.key], self.operand)


def parse(metadata: Mapping[str, Any] | None) -> tuple[Condition, ...]:
    conditions: list[Condition] = []
    for key, given in json.loads(encode_metadata(metadata) or "{}").items():
        if isinstance(given, dict) and any(name.startswith("$") for name in given):
            conditions += (_checked(Condition(key, *pair)) for pair in given.items())
        elif key.startswith("$"):
            raise InvalidInputError(
                f"{key!r:.60} is no metadata operator here: one goes under its key, as in "
                "{'size': {'$gt': 3}}. If it is a key of yours, give its value as {'$eq': value}"
            )
        else:
            conditions.append(Condition(key, "$eq", given))
    return tuple(conditions)


def _checked(condition: Condition) -> Condition:
    key, name, operand = condition
    if name not in _OPERATORS:
        raise InvalidInputError(
            f"unknown metadata operator {name!r:.60} under {key!r:.60}; use {', '.join(_OPERATORS)}. "
            "To match a mapping that has such a key, put it under '$eq'"
        )
    if name == "$in" and not isinstance(operand, list):
        raise InvalidInputError(f"$in under {key!r:.60} takes a list of values, not {operand!r:.60}")
    if name in _COMPARISONS and _order_of(operand) is None:
        raise InvalidInputError(f"{name} under {key!r:.60} takes a number or a string, not {operand!r:.60}")
    return condition


def all_hold(conditions: tuple[Condition, ...], stored: str | None) -> bool:
    """Whether an event's metadata, as stored, meets every condition."""
    metadata = json.loads(stored) if conditions and stored else {}
    return all(condition.holds(metadata) for condition in conditions)
