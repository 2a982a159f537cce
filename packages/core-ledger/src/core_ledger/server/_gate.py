"""What every request passes before any route sees it: Host, Origin, token, rate and size."""

import asyncio
import ipaddress
import math
import time
from contextlib import suppress
from itertools import cycle
from urllib.parse import quote, unquote, urlsplit

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from core_ledger import InvalidInputError, LedgerError, StorageError
from core_ledger._protocol.errors import AccessError, RateLimitError
from core_ledger.server import _metrics
from core_ledger.server._caller import Caller, Server
from core_ledger.server._http import Refused, answer, refusal
from core_ledger.server._logs import log
from core_ledger.server._settings import MEGABYTE

INVITATION = "/v1/invitation"
_OPEN_PATHS = frozenset({"/", "/health", "/openapi.json"})
"""With the page's files, the same on every server. They tell nothing of what is stored."""
_LOOPBACK = frozenset({"localhost", "127.0.0.1", "::1"})
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
    "trusted-types 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cache-control", b"no-store"),
]
# One worker can accept all of a client's connections. Closing one now and then lets an idler worker take it.
_CLOSE_EVERY = 8


class Gate:
    def __init__(self, app: ASGIApp, server: Server) -> None:
        self._app, self._server, self._settings = app, server, server.settings
        named = (self._settings.host, *self._settings.allowed_hosts)
        self._hosts = _LOOPBACK | {_host_name(host) or host for host in named}
        closing = [*_HEADERS, (b"connection", b"close")] if server.is_one_of_several else _HEADERS
        self._headers = cycle([*[_HEADERS] * (_CLOSE_EVERY - 1), closing])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, status, token_id = time.perf_counter(), 0, "-"

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), *next(self._headers)]
            await send(message)

        # Routes match the path as it was sent, where a slash inside a name is still %2F.
        path = scope["path"] = _as_sent(scope)
        try:
            headers = Headers(scope=scope)
            self._check_place(headers, path)
            if not (path in _OPEN_PATHS or path.startswith("/page/")):
                token = _bearer(headers)
                if (scope["method"], path) == ("POST", INVITATION):
                    return await answer({"token": self._accept(token)})(scope, receive, send_with_headers)
                scope["caller"] = caller = self._admit(token)
                token_id = caller.grant.id
            await self._app(scope, self._limited(receive, headers, path), send_with_headers)
        except ClientDisconnect:
            status = 499
        except asyncio.CancelledError:  # The server is stopping, and the request's time is up.
            if not status:
                cut_off = StorageError(
                    "the server stopped, perhaps with this done in part or whole; repeat it"
                )
                await refusal(Refused(503, cut_off, {"Retry-After": "1"}))(scope, receive, send_with_headers)
        except Exception as error:
            if status:  # Too late for a status: dropping the connection tells the client.
                raise
            if not isinstance(error, LedgerError):
                log.exception("a request failed")
                error = LedgerError("the server failed; its log says where")
            await refusal(error)(scope, receive, send_with_headers)
        finally:
            self._record(scope, status, token_id, time.perf_counter() - began)

    def _check_place(self, headers: Headers, path: str) -> None:
        """Keeps out other sites' pages, also those that have pointed their own name at this machine."""
        host = headers.get("host", "")
        name = _host_name(host)
        if name not in self._hosts and not _is_address(name) and path != "/health":
            message = f"this server does not answer to the name {name[:100]!r}; start it with --allow-host"
            raise Refused(421, AccessError(message))
        origin = headers.get("origin")
        if origin and origin.partition("://")[2] != host and origin not in self._settings.allowed_origins:
            raise AccessError(
                f"pages of {origin[:100]!r} may not use this server; start it with --allow-origin"
            )

    def _accept(self, invitation: str) -> str:
        tenant = self._server.tenants.of(invitation)
        if tenant and (token := tenant.tokens.accept(invitation)):
            return token
        raise _unknown("this link has been used or is too old; `core-ledger token add --link` makes another")

    def _admit(self, token: str) -> Caller:
        tenant = self._server.tenants.of(token)
        grant = tenant and tenant.tokens.find(token)
        if not (tenant and grant):
            raise _unknown("this token is not known, or was revoked; `core-ledger token add` makes one")
        rate = grant.rate or self._settings.rate
        if wait := self._server.rates.wait(grant.id, rate):
            error = RateLimitError(
                f"this token may make {rate:g} requests a second; slow down, or raise --rate"
            )
            raise Refused(429, error, {"Retry-After": str(math.ceil(wait))})
        return Caller(self._server, tenant, token, grant)

    def _limited(self, receive: Receive, headers: Headers, path: str) -> Receive:
        is_upload = path.endswith("/import") and path.count("/") == 4
        limit = self._settings.max_upload if is_upload else self._settings.max_body
        received = 0

        def check(size: int) -> None:
            if size > limit:
                option = "--max-upload" if is_upload else "--max-body"
                message = (
                    f"the request is over the limit of {limit / MEGABYTE:g} MB; split it, or raise {option}"
                )
                raise Refused(413, InvalidInputError(message))

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            check(received)
            return message

        check(int(headers.get("content-length", 0)))
        return counted

    def _record(self, scope: Scope, status: int, token_id: str, seconds: float) -> None:
        """By the route's name, since a path holds the names of a namespace and an event."""
        route = getattr(scope.get("route"), "name", "none")
        _metrics.REQUESTS.labels(route, status).inc()
        _metrics.SECONDS.labels(route).observe(seconds)
        if self._settings.access_log:
            log.info("%s %d %.0f ms token=%s", route, status, 1000 * seconds, token_id)


def _as_sent(scope: Scope) -> str:
    raw = scope.get("raw_path")
    return raw.decode("utf-8", "replace") if raw else quote(scope["path"])


def path_names(scope: Scope) -> dict[str, str]:
    """The route's parameters, decoded."""
    try:
        return {name: unquote(value, errors="strict") for name, value in scope["path_params"].items()}
    except UnicodeDecodeError:
        raise InvalidInputError("a name in the path is not percent-encoded UTF-8") from None


def _bearer(headers: Headers) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        raise _unknown("send the header `Authorization: Bearer TOKEN`; `core-ledger token add` makes a token")
    return token.strip()


def _unknown(message: str) -> Refused:
    return Refused(401, AccessError(message), {"WWW-Authenticate": "Bearer"})


def _host_name(host: str) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{host}").hostname or ""
    return ""


def _is_address(name: str) -> bool:
    """A page can take over a name, but not a number."""
    with suppress(ValueError):
        return bool(ipaddress.ip_address(name).version)
    return False
