"""MCP over streamable HTTP. It keeps no sessions, so any worker can answer any request."""

from functools import lru_cache, partial

from mcp.server.mcpserver import MCPServer
from mcp.server.transport_security import TransportSecuritySettings
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from core_ledger import InvalidInputError
from core_ledger._protocol.routes import Route
from core_ledger.mcp_server import create_server
from core_ledger.server._caller import Caller
from core_ledger.server._endpoint import Operation, once

_SERVERS_KEPT = 64
_CHECKED_BY_THE_GATE = TransportSecuritySettings(enable_dns_rebinding_protection=False)
_cached_server = lru_cache(_SERVERS_KEPT, typed=True)(create_server)


def _server(
    caller: Caller, namespace: str | None = None, max_tokens: int = 4000, timezone: str | None = None
) -> tuple[str, MCPServer]:
    """MCP over streamable HTTP, for one namespace: the token's only one, unless the query names it.

    A token that may only read is offered no tool that writes.
    """
    grant = caller.grant
    if namespace is None:
        namespace = grant.namespaces[0] if len(grant.namespaces) == 1 else "default"
        if not grant.reaches(namespace):
            raise InvalidInputError("this token has no single namespace; add ?namespace=NAME to the address")
    if not (isinstance(namespace, str) and isinstance(max_tokens, int) and isinstance(timezone, str | None)):
        raise InvalidInputError("give one namespace, one timezone and a whole number of max_tokens")
    options = {"max_tokens": max_tokens, "read_only": not grant.write, "timezone": timezone}
    return namespace, _cached_server(caller.ledger, namespace, **options)


OPERATION = Operation(Route("mcp", "POST", "/mcp"), _server)


class Mcp:
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, caller = Request(scope, receive), scope["caller"]
        namespace, server = await caller.server.read(
            partial(_server, caller, **OPERATION.arguments(request, b""))
        )
        body = await request.body()
        caller.recheck()
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def again() -> Message:
            return unread.pop() if unread else await receive()

        # A session manager runs once, and this is the SDK's way to make one.
        server.streamable_http_app(
            json_response=True,
            stateless_http=True,
            transport_security=_CHECKED_BY_THE_GATE,
            max_request_body_size=caller.server.settings.max_body,
        )
        manager = server.session_manager
        with once(caller, request, namespace, body):
            async with manager.run():
                await manager.handle_request(scope, again, send)
