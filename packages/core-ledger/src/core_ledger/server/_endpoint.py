"""Answering a route: read its arguments, check them against the token, and run it in a thread.

Values go to the ledger as they came, unchecked here, so that its errors keep their words.
"""

import inspect
import json
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from types import UnionType
from typing import Any, Union, get_args, get_origin

from starlette.requests import Request
from starlette.responses import Response

from core_ledger import DamageError, InvalidInputError
from core_ledger._protocol.records import reader
from core_ledger._protocol.routes import LOCAL_ARGUMENTS, Route
from core_ledger.server._caller import Caller
from core_ledger.server._gate import path_names
from core_ledger.server._http import answer

_CREATED = ("remember",)


class Operation:
    """`run` takes the caller and the arguments. Those are its own, or else those of `signature_of`."""

    def __init__(
        self,
        route: Route,
        run: Callable[..., object],
        signature_of: Callable[..., object] | None = None,
    ) -> None:
        self.route, self.run = route, run
        self.documented = run if run.__doc__ or not signature_of else signature_of
        self.status = 201 if route.name in _CREATED else 200
        self.has_body = route.verb in ("POST", "PUT", "PATCH")
        self.parameters = {
            name: parameter
            for name, parameter in list(inspect.signature(signature_of or run).parameters.items())[1:]
            if name not in LOCAL_ARGUMENTS and f"{{{name}}}" not in route.path
        }
        """Those that the body or the query may give."""

    async def __call__(self, request: Request) -> Response:
        caller: Caller = request.scope["caller"]
        named = self.admit(request)
        body = await request.body()
        work = partial(self._answer, caller, request, named, body)
        if self.route.writes and not self.route.is_long:
            # Writes queue here, and not in threads, which one locked ledger would use up.
            async with caller.tenant.turn_to_write:
                return await caller.server.wait_for(work)
        return await (caller.server.wait_for if self.route.is_long else caller.server.read)(work)

    def admit(self, request: Request) -> dict[str, str]:
        """The names in the path, if the token allows this. It comes before the body is read."""
        named = path_names(request.scope)
        request.scope["caller"].require(named.get("namespace", []), writes=self.route.writes)
        return named

    def arguments(self, request: Request, body: bytes) -> dict[str, Any]:
        given = self._from_query(request) | _from_body(body)
        if "namespace" in self.parameters and given.get("namespace") is not None:
            request.scope["caller"].require(given["namespace"])
        if unknown := [name for name in given if name not in self.parameters]:
            takes = ", ".join(self.parameters) or "no argument"
            raise InvalidInputError(f"{self.route.name} takes {takes}; not {unknown[0][:60]!r}")
        arguments = {}
        for name, parameter in self.parameters.items():
            if name in given:
                arguments[name] = _read(parameter, given[name])
            elif parameter.default is parameter.empty:
                raise InvalidInputError(f"{self.route.name} needs {name!r}")
        return arguments

    def _answer(self, caller: Caller, request: Request, named: dict[str, str], body: bytes) -> Response:
        caller.recheck()
        arguments = self.arguments(request, body) | named
        try:
            with once(caller, request, named["namespace"], body) if self.route.writes else nullcontext():
                result = self.run(caller, **arguments)
        except DamageError as error:
            raise discreet(error, caller, named.get("namespace")) from None
        if isinstance(result, Response):
            return result
        value = sorted(result) if isinstance(result, set) else result
        return answer({self.route.key: value} if self.route.key else value or {}, self.status)

    def _from_query(self, request: Request) -> dict[str, Any]:
        """Text stays text, a list repeats its name, and anything else is JSON."""
        given: dict[str, Any] = {}
        for name in request.query_params if request.scope["query_string"] else ():
            values = request.query_params.getlist(name)
            is_text = name in self.parameters and str in members(self.parameters[name].annotation)
            parsed = values if is_text else [_json_or_text(value) for value in values]
            given[name] = parsed if len(parsed) > 1 else parsed[0]
        return given


def once(caller: Caller, request: Request, namespace: str, body: bytes) -> AbstractContextManager[None]:
    """Keys are a namespace's own, so one user's cannot meet another's."""
    if not (key := request.headers.get("idempotency-key")):
        return nullcontext()
    line = f"{request.method} {request.scope['path']} ".encode() + request.scope["query_string"]
    return caller.ledger.once(json.dumps([namespace, key]), b"%s\n%s" % (line, body))


def discreet(error: DamageError, caller: Caller, namespace: str | None) -> DamageError:
    """Checking the whole file can come upon another's event."""
    if caller.grant.reaches_all or (namespace and f"namespace {namespace!r}" in str(error)):
        return error
    return DamageError("the ledger is damaged; its owner should run `core-ledger verify`")


def members(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def _read(parameter: inspect.Parameter, value: object) -> object:
    if get_origin(parameter.annotation) is Iterable and not isinstance(value, Iterable):
        raise InvalidInputError(f"{parameter.name} must be a list, not {type(value).__name__}")
    try:
        return reader(parameter.annotation)(value)
    except (ValueError, TypeError, OverflowError):
        raise InvalidInputError(f"{parameter.name} has the wrong form; /openapi.json gives it") from None


def _json_or_text(value: str) -> object:
    try:
        return json.loads(value.lower() if value in ("True", "False") else value)
    except (ValueError, RecursionError):
        return value


def _from_body(body: bytes) -> dict[str, Any]:
    try:
        given = json.loads(body or b"{}")
    except RecursionError:
        raise InvalidInputError("the body is nested too deeply; flatten it") from None
    except ValueError as error:
        raise InvalidInputError(f"the body is not JSON: {error}") from None
    if not isinstance(given, dict):
        raise InvalidInputError("the body must be a JSON object, with a field for each argument")
    return given
