"""A lane's settings, from its profile, the user's pyproject.toml and `--set`, in that order."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError

from core_lanes._base.errors import UsageError
from core_lanes._base.secrets import quotable
from core_lanes._model.lane import PROFILES, Lane, S
from core_lanes._setup.plugins import Catalog, unknown


def resolve(lane: Lane[S], profile: str, *layers: Mapping[str, Any]) -> S:
    if profile not in PROFILES:
        raise UsageError(unknown("profile", profile, PROFILES))
    values: dict[str, Any] = {}
    for layer in (lane.profiles.get(profile, {}), *layers):
        values = merged(values, layer)
    for key in values:
        _check_key(lane, key)
    try:
        return lane.settings_model.model_validate(values)
    except ValidationError as error:
        raise UsageError(f"bad setting: {explain(error, lane.name)}") from None


def explain(error: ValidationError, *prefix: str) -> str:
    """pydantic's first few complaints, each on the dotted name that the user wrote."""
    lines = []
    for problem in error.errors()[:3]:
        place = ".".join(map(_named, (*prefix, *problem["loc"])))
        shown = not {"options", "systems"} & set(problem["loc"]) and not isinstance(
            problem["input"], dict | list
        )
        got = f" (got {quotable(problem['input']):.60})" if shown else ""
        lines.append(f"{place}: {problem['msg']}{got}" if place else problem["msg"])
    return "; ".join(lines)


def _named(key: object) -> str:
    return str(key) if quotable(key) == repr(key) else quotable(key)


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if both_tables else value
    return result


def parse_assignments(assignments: Iterable[str], catalog: Catalog) -> dict[str, dict[str, Any]]:
    """Turn `LANE.KEY=VALUE` texts into a table of settings per lane."""
    tables: dict[str, dict[str, Any]] = {}
    for assignment in assignments:
        target, equals, text = assignment.partition("=")
        lane_name, _, path = target.strip().partition(".")
        if not equals or not path:
            raise UsageError(f"--set {quotable(target)} is not of the form LANE.KEY=VALUE")
        lane = catalog.lane(lane_name)
        key, _, inner = path.partition(".")
        _check_key(lane, key)
        value = _json_or_text(text) if inner else _read_as(lane, key, text)
        # A system's name may hold dots, as in options.my.module:factory.KEY.
        steps = inner.rsplit(".", 1) if key == "options" else inner.split(".")
        for step in reversed(steps if inner else []):
            value = {step: value}
        tables = merged(tables, {lane_name: {key: value}})
    return tables


def _check_key(lane: Lane[Any], key: str) -> None:
    if key not in lane.settings_model.model_fields:
        known = (f"{lane.name}.{name}" for name in lane.settings_model.model_fields)
        raise UsageError(unknown("setting", f"{lane.name}.{key}", known))


def _read_as(lane: Lane[Any], key: str, text: str) -> Any:
    """The first reading of `text` that fits the setting's type: JSON, plain text, a comma list."""
    adapter: TypeAdapter[Any] = TypeAdapter(lane.settings_model.model_fields[key].annotation)
    parts = [part.strip() for part in text.strip("[]").split(",") if part.strip()]
    readings = (_json_or_text(text), text, [_json_or_text(part) for part in parts], parts)
    for reading in readings:
        try:
            adapter.validate_python(reading)
        except ValidationError:
            continue
        return reading
    return readings[2] if len(parts) > 1 else readings[0]


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text
