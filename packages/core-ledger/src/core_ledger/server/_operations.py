"""What each route does. Most are one of `Ledger`'s methods, and take their arguments from its signature."""

from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from core_ledger import Claim, Consolidation, Event, InvalidInputError, Ledger, NotFoundError, Stats
from core_ledger._base.events import check_count, check_text, encode_metadata
from core_ledger._base.facts import MAX_CALLS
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
    """Give it as `start` for the next page, even after changing or forgetting these. Null on the last."""


def list_events(caller: Caller, namespace: str, limit: int | None = None, **filters: Any) -> EventPage:
    """A page of events, in order of arrival or its reverse: 100 by default, and 1,000 at most."""
    size = _PAGE if limit is None else check_count(limit, "limit")
    if size > _LONGEST_PAGE:
        raise InvalidInputError(f"limit must be {_LONGEST_PAGE:,} at most; go on from `next`")
    found = list(caller.ledger.events(namespace, limit=size + 1, **filters))
    return EventPage(found[:size], found[size].source_id if found[size:] else None)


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
        return int(forgotten)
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
    sums["file_bytes"] = 0
    return replace(parts[0], **sums)


def consolidate(caller: Caller, namespace: str, max_calls: int = MAX_CALLS, **options: Any) -> Consolidation:
    """Have the server's model add claims to the events that none has read, within its daily bound."""
    model = caller.server.model
    if options.get("dry_run") is not True:
        if model is None:
            raise InvalidInputError("this server has no model; start it with --llm and --model")
        if not (left := model.calls_left()):
            raise InvalidInputError("the day's calls to the model are used up; raise --daily-calls")
        max_calls = min(check_count(max_calls, "max_calls"), left)
    return caller.ledger.consolidate(namespace, model, max_calls, progress=caller.may_go_on, **options)


@dataclass(frozen=True, slots=True)
class Access(Grant):
    has_model: bool
    """Whether the server can consolidate."""


def token(caller: Caller) -> Access:
    """What this token allows."""
    return Access(**asdict(caller.grant), has_model=caller.server.model is not None)


def _of_method(route: Route) -> Operation:
    method = getattr(Ledger, route.name)
    if route.name == "consolidate":
        return Operation(route, consolidate, method)
    if route.name in ("namespaces", "stats"):  # They would tell of other namespaces.
        return Operation(route, stats if route.name == "stats" else Caller.namespaces)
    return Operation(route, lambda caller, **arguments: method(caller.ledger, **arguments), method)


OPERATIONS = [
    *map(_of_method, routes.ROUTES),
    Operation(Route("list_events", "GET", NAMESPACE + "/events"), list_events, Ledger.events),
    Operation(routes.EVENTS, _streams.stream_events, Ledger.events),
    Operation(Route("edit", "PATCH", EVENT, "version", writes=True), edit),
    Operation(Route("delete", "DELETE", EVENT, "forgotten", writes=True), delete),
    Operation(routes.EXPORT, _streams.export),
    Operation(routes.EXPORT_ALL, _streams.export),
    Operation(Route("token", "GET", "/v1/token"), token),
]
