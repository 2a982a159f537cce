"""What each route does. Most are one of `Ledger`'s methods, and take their arguments from its signature."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from itertools import islice
from typing import Any

from core_ledger import Claim, Event, InvalidInputError, Ledger, NotFoundError, Stats
from core_ledger._base.events import check_count, check_text, encode_metadata
from core_ledger._base.local_time import LocalTime
from core_ledger._protocol import routes
from core_ledger._protocol.routes import EVENT, NAMESPACE, Route
from core_ledger._revising import revise
from core_ledger.server import _streams
from core_ledger.server._caller import Caller
from core_ledger.server._endpoint import Operation
from core_ledger.server._tokens import Grant

_PAGE = 100
_LONGEST_PAGE = 1000


@dataclass(frozen=True, slots=True)
class EventPage:
    events: list[Event]
    next: str | None
    """Give it as `after` for the next page. Null on the last."""


def list_events(caller: Caller, namespace: str, limit: int | None = None, **filters: Any) -> EventPage:
    """A page of events, in order of arrival or its reverse: 100 by default, and 1,000 at most."""
    size = _PAGE if limit is None else check_count(limit, "limit")
    if size > _LONGEST_PAGE:
        raise InvalidInputError(f"limit must be {_LONGEST_PAGE:,} at most; go on from `next`")
    found = caller.ledger.events(namespace, limit=size + 1, **filters)
    events = list(islice(found, size))
    return EventPage(events, events[-1].source_id if events and any(found) else None)


def edit(
    caller: Caller,
    namespace: str,
    source_id: str,
    *,
    text: str | None = None,
    if_version: int | None = None,
    speaker: str | None = None,
    session: str | None = None,
    occurred_at: str | None = None,
    metadata: dict[str, Any] | None = None,
    claims: list[Claim] | None = None,
    pinned: bool | None = None,
    expires_at: str | None = None,
) -> int:
    """Store an event's next version, in which what is left out stays as it was.

    A new text has its own time and claims. Metadata is merged, and null removes a key. `expires_at` may be
    "never".
    """
    for name, value in (("text", text), ("occurred_at", occurred_at), ("expires_at", expires_at)):
        check_text("" if value is None else value, name, caller.server.settings.max_body)
    encode_metadata(metadata)
    caller.ledger.expand(namespace, source_id)  # Otherwise a mistyped id would store a new event.
    return revise(
        caller.ledger, namespace, source_id, LocalTime("UTC"), text=text, if_version=if_version,
        speaker=speaker, session=session, occurred_at=occurred_at, metadata=metadata, claims=claims,
        pinned=pinned, expires_at=expires_at,
    )  # fmt: skip


def delete(caller: Caller, namespace: str, source_id: str) -> int:
    """Forget one event, with its versions and what was derived from it."""
    if forgotten := caller.ledger.forget(namespace, source_id=source_id):
        return forgotten
    raise NotFoundError(f"namespace {namespace[:100]!r} has no event {source_id[:100]!r}")


def stats(caller: Caller, namespace: str | None = None) -> Stats:
    """The size of a namespace, or of all that the token reaches. `file_bytes` is 0 unless that is all."""
    if caller.grant.reaches_all:
        return caller.ledger.stats(namespace)
    names = caller.namespaces() if namespace is None else [namespace]
    own = next(filter(None, (*caller.grant.namespaces, *caller.grant.prefixes)), "")
    parts = [caller.ledger.stats(name) for name in names or [own]]
    counts = [field.name for field in fields(Stats) if isinstance(getattr(parts[0], field.name), int)]
    sums: dict[str, Any] = {name: sum(getattr(part, name) for part in parts) for name in counts}
    return replace(parts[0], **sums | {"file_bytes": 0})


def token(caller: Caller) -> Grant:
    """What this token allows."""
    return caller.grant


_OWN: dict[str, Callable[..., object]] = {"namespaces": Caller.namespaces, "stats": stats}


def _on_ledger(route: Route) -> Operation:
    method = getattr(Ledger, route.name)

    def run(caller: Caller, **arguments: Any) -> object:
        return method(caller.ledger, **arguments)

    return Operation(route, run, method)


OPERATIONS = [
    *(
        Operation(route, _OWN[route.name]) if route.name in _OWN else _on_ledger(route)
        for route in routes.ROUTES
    ),
    Operation(Route("list_events", "GET", NAMESPACE + "/events"), list_events, Ledger.events),
    Operation(routes.EVENTS, _streams.stream_events, Ledger.events),
    Operation(Route("edit", "PATCH", EVENT, "version", writes=True), edit),
    Operation(Route("delete", "DELETE", EVENT, "forgotten", writes=True), delete),
    Operation(routes.EXPORT, _streams.export, is_long=True),
    Operation(routes.EXPORT_ALL, _streams.export, is_long=True),
    Operation(Route("token", "GET", "/v1/token"), token),
]
