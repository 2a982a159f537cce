"""Turning a call of one of `Ledger`'s methods into a request."""

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote, urlencode

from core_ledger._base.errors import InvalidInputError
from core_ledger._base.events import check_name, encode_metadata
from core_ledger._protocol.records import to_json
from core_ledger._protocol.routes import LOCAL_ARGUMENTS, Route

LONGEST_PATH = 8000


def request_for(route: Route, arguments: Mapping[str, Any]) -> tuple[Route, str, bytes | None]:
    """The route, with the path and the body."""
    rest, path = dict(arguments), route.path
    for name in ("namespace", "source_id"):
        if f"{{{name}}}" in path:
            # A proxy would drop a segment of dots alone.
            segment = quote(check_name(rest.pop(name), name), safe="").replace(".", "%2E")
            path = path.replace(f"{{{name}}}", segment)
    rest.pop("progress", None)
    for name in LOCAL_ARGUMENTS:
        if rest.pop(name, None) is not None:
            raise InvalidInputError(f"{name} is code, which cannot be sent; give None to use the server's")
    # JSON would quietly turn a date or a numbered key into text, where the ledger refuses it.
    encode_metadata(rest.get("metadata"))
    if isinstance(events := rest.get("events"), Iterable) and not isinstance(events, str | Mapping):
        rest["events"] = [_checked(event, position) for position, event in enumerate(events)]
    body = None if route.verb == "GET" else to_json(rest)
    if body is None and (query := {name: _as_text(rest[name]) for name in rest if rest[name] is not None}):
        path += "?" + urlencode(query, errors="replace")
    if len(path) > LONGEST_PATH:
        raise InvalidInputError(
            f"these names take over {LONGEST_PATH:,} bytes in a URL; use a shorter namespace or source id"
        )
    return route, path, body


def _checked(event: object, position: int) -> object:
    try:
        encode_metadata(event.get("metadata") if isinstance(event, Mapping) else None)
    except InvalidInputError as error:
        raise InvalidInputError(f"events[{position}]: {error}") from None
    return event


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else to_json(value).decode().strip('"')
