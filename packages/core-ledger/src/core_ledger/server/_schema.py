"""The OpenAPI schema, made from the signatures and records that the routes really use."""

import inspect
import operator
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from datetime import date, datetime, timedelta, tzinfo
from functools import cache, reduce
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from fastapi import APIRouter, Body, Header, Path, Query, Security
from fastapi.openapi.utils import get_openapi
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict, create_model
from starlette.responses import Response

from core_ledger import Claim, Event, Ledger
from core_ledger.server._endpoint import Operation, members
from core_ledger.server._gate import INVITATION
from core_ledger.server._http import JSON_LINES

_DESCRIPTION = """\
Long-term memory for agents. Routes and arguments are named as the methods of `Ledger` are.

Every route needs `Authorization: Bearer TOKEN`. Percent-encode a name in a path, its slashes too. Times are
ISO 8601. A write that is sent again within a day under the same `Idempotency-Key` is done once.
`GET /health`, this schema and the page's files need no token.
"""
_BEARER = Security(HTTPBearer(scheme_name="token", description="From `core-ledger token add`."))


@dataclass
class Error:
    """`error` is the kind: InvalidInputError, AccessError, NotFoundError, ConflictError and so on."""

    error: str
    message: str


@dataclass
class NewToken:
    token: str


def describe(operations: Iterable[Operation], version: str) -> dict[str, Any]:
    failure = {"model": Error, "description": "Refused or failed"}
    router = APIRouter(dependencies=[_BEARER], responses={"4XX": failure, "5XX": failure})
    taken: set[str] = set()
    for operation in operations:
        route = operation.route
        suffix = "_across" if "{namespace}" not in route.path else f"_{route.verb.lower()}"
        name = route.name + suffix * (route.name in taken)
        taken.add(name)
        _add(router, operation, name)
    router.get("/metrics", operation_id="metrics", summary="Prometheus metrics", response_class=Response)(
        lambda: None
    )
    summary = "Exchange the invitation in a link, sent as the token, for a real one. It works once."
    router.post(INVITATION, operation_id="accept_invitation", summary=summary, response_model=NewToken)(
        lambda: None
    )
    return get_openapi(title="core-ledger", version=version, description=_DESCRIPTION, routes=router.routes)


def _add(router: APIRouter, operation: Operation, name: str) -> None:
    route, title = operation.route, name.title().replace("_", "")
    given: dict[str, tuple[Any, Any]] = {
        each: (Annotated[str, Path()], ...) for each in re.findall(r"{(\w+)}", route.path)
    }
    arguments = _arguments(operation.parameters.values())
    extra: dict[str, Any] = {}
    if route.name in ("import", "mcp"):
        is_file = route.name == "import"
        body = {"type": "string", "format": "binary"} if is_file else {"type": "object"}
        content = {"application/octet-stream" if is_file else "application/json": {"schema": body}}
        extra["requestBody"] = {"required": True, "content": content}
    if operation.has_body and not extra:
        if route.name in ("remember_many", "replace_many"):
            arguments["events"] = (list[_batch_item(route.name.removesuffix("_many"))], ...)  # type: ignore[misc]
        is_needed = any(default is ... for _, default in arguments.values())
        given["body"] = (Annotated[_model(f"{title}Request", arguments), Body()], ... if is_needed else None)
    else:
        given |= {key: (_in_query(kind), default) for key, (kind, default) in arguments.items()}
    if route.writes and route.name != "import":
        given["idempotency_key"] = (Annotated[str | None, Header(alias="Idempotency-Key")], None)

    def endpoint() -> None: ...

    endpoint.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, annotation=kind)
            if default is ...
            else inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, annotation=kind, default=default)
            for key, (kind, default) in given.items()
        ]
    )
    summary, _, rest = (inspect.getdoc(operation.documented) or "").partition("\n\n")
    router.add_api_route(
        route.path,
        endpoint,
        methods=[route.verb],
        operation_id=name,
        summary=summary,
        description=rest,
        status_code=operation.status,
        openapi_extra=extra,
        **_answer(operation),
    )


class _Lines(Response):
    media_type = JSON_LINES


def _answer(operation: Operation) -> dict[str, Any]:
    route = operation.route
    returns = inspect.signature(operation.documented).return_annotation
    if route.name == "forget":
        returns = int | list[str]  # With `dry_run`, the source ids.
    if returns is Response:
        return {"response_class": _Lines, "response_model": Event if route.name == "events" else None}
    if returns is None or route.name == "mcp":
        return {"response_model": dict[str, Any]}
    if route.key:
        return {"response_model": _wrapper(route.name, route.key, returns)}
    return {"response_model": returns}


@cache
def _wrapper(name: str, key: str, returns: Any) -> type[BaseModel]:
    return _model(f"{name.title().replace('_', '')}Answer", {key: (returns, ...)}, extra="ignore")


@cache
def _batch_item(method: str) -> type[BaseModel]:
    arguments = _arguments(list(inspect.signature(getattr(Ledger, method)).parameters.values())[2:])
    if method == "remember":
        return _model("NewEvent", arguments | {"version": (int | None, None), "retired": (bool, False)})
    more = {"text": (str | None, None), "retired": (bool, False), "if_sha256": (str | None, None)}
    return _model("NewVersion", arguments | more)


def _model(
    name: str, arguments: Mapping[str, Any], extra: Literal["forbid", "ignore"] = "forbid"
) -> type[BaseModel]:
    return create_model(name, __config__=ConfigDict(extra=extra), **arguments)


def _arguments(parameters: Iterable[inspect.Parameter]) -> dict[str, tuple[Any, Any]]:
    def default(value: object) -> object:
        return value.total_seconds() if isinstance(value, timedelta) else value

    return {
        each.name: (_as_sent(each.annotation), ... if each.default is each.empty else default(each.default))
        for each in parameters
    }


def _as_sent(annotation: Any) -> Any:
    """The type that a Python argument has in JSON."""
    options = members(annotation)
    if len(options) > 1:
        has_record = any(map(is_dataclass, options))
        kept = [_as_sent(each) for each in options if not (has_record and get_origin(each) is Mapping)]
        return reduce(operator.or_, dict.fromkeys(kept))
    origin = get_origin(annotation)
    if origin in (Mapping, dict):
        return dict[str, Any]
    if origin is not None and origin is not tuple and origin is not Literal:
        return list[_as_sent(get_args(annotation)[0])]  # type: ignore[misc]
    if annotation is Claim:
        return _new_claim()
    return {datetime: str, date: str, tzinfo: str, timedelta: float}.get(annotation, annotation)


@cache
def _new_claim() -> type[BaseModel]:
    hints = get_type_hints(Claim)
    parameters = inspect.signature(Claim).parameters
    return _model(
        "NewClaim", _arguments(parameters[f.name].replace(annotation=hints[f.name]) for f in fields(Claim))
    )


def _in_query(kind: Any) -> Any:
    """A query repeats a name for a list, and holds a mapping as JSON text."""
    options = [each for each in members(kind) if each is not NoneType]
    if dict[str, Any] in options:
        return Annotated[str | None, Query(description="A JSON object")]
    return Annotated[list[str] | None if list[str] in options else kind, Query()]
