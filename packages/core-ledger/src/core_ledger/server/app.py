"""The ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI
from prometheus_client import CONTENT_TYPE_LATEST
from starlette import routing
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from core_ledger import InvalidInputError
from core_ledger._protocol.errors import AccessError, to_fields
from core_ledger._protocol.routes import EVENT_COUNT_HEADER
from core_ledger.server import _importing, _mcp, _metrics, _schema
from core_ledger.server._caller import Caller, Server
from core_ledger.server._gate import Gate
from core_ledger.server._http import answer
from core_ledger.server._operations import OPERATIONS
from core_ledger.server._settings import Settings

__all__ = ["create_app"]

_PAGE = Path(__file__).with_name("page")
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class Route(routing.Route):
    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["route"] = self  # Metrics and the log go by its name.
        await super().handle(scope, receive, send)


def create_app(settings: Settings, shared_folder: Path | None = None) -> FastAPI:
    """Workers that are given the same `shared_folder` share each token's rate."""
    server = Server(settings, shared_folder)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        server.close()

    app = FastAPI(
        lifespan=lifespan,
        openapi_url=None,
        redirect_slashes=False,
        exception_handlers={HTTPException: _no_route},
        # Traces would carry paths and exceptions, and so names and text, to wherever they are sent.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.openapi = _describe  # type: ignore[method-assign]
    app.router.routes += [
        *(
            Route(each.route.path, each.__call__, methods=[each.route.verb], name=each.route.name)
            for each in OPERATIONS
        ),
        Route(_importing.OPERATION.route.path, _importing.upload, methods=["POST"], name="import"),
        Route("/mcp", _mcp.Mcp(), methods=["POST"], name="mcp"),
        Route("/metrics", _serve_metrics, name="metrics"),
        Route("/health", _health, name="health"),
        Route("/openapi.json", lambda request: answer(_describe()), name="schema"),
        Route("/", _page_file, name="page"),
        Route("/page/{name}", _page_file, name="page"),
    ]
    app.add_middleware(Gate, server=server)
    if settings.allowed_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.allowed_origins,
            allow_methods=["*"],
            allow_headers=[
                "Authorization",
                "Idempotency-Key",
                "MCP-Protocol-Version",
                "Mcp-Method",
                "Mcp-Name",
            ],
            expose_headers=["Retry-After", EVENT_COUNT_HEADER],
        )
    return app


@cache
def _describe() -> dict[str, object]:
    return _schema.describe([*OPERATIONS, _importing.OPERATION, _mcp.OPERATION], version("core-lanes-ledger"))


async def _health(request: Request) -> Response:
    return answer({"status": "ok"})


def _serve_metrics(request: Request) -> Response:
    caller: Caller = request.scope["caller"]
    if not caller.grant.metrics:
        raise AccessError("metrics count everyone's requests; they need `core-ledger token add --metrics`")
    return Response(_metrics.exposition(), media_type=CONTENT_TYPE_LATEST)


def _page_file(request: Request) -> Response:
    name = request.path_params.get("name", "index.html")
    for file in _PAGE.iterdir():
        if file.name == name:
            return Response(file.read_bytes(), media_type=_MEDIA_TYPES.get(file.suffix))
    raise HTTPException(404)


async def _no_route(request: Request, error: HTTPException) -> Response:
    """Not a `NotFoundError`, which a client would take to mean that an event is missing."""
    refused = InvalidInputError(f"there is no {request.method} at this path; /openapi.json lists the routes")
    return answer(to_fields(refused), error.status_code, error.headers)
