"""Running the server: its socket, its workers and its background work."""

import logging.config
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from core_ledger import StorageError
from core_ledger.server import _logs
from core_ledger.server._settings import Settings
from core_ledger.server._tenants import Tenants
from core_ledger.server._tokens import INVITATION_MINUTES, Tokens

_GRACE_SECONDS = 20
_IDLE_SECONDS = 75  # Longer than proxies keep a connection, so that they are the ones to close it.


def serve(settings: Settings, port: int, workers: int, say: Callable[[str], None]) -> None:
    """Serve until SIGTERM or SIGINT, and then finish the requests under way."""
    logging.config.dictConfig(_logs.CONFIGURATION)
    with ExitStack() as cleanup:
        listener = cleanup.enter_context(_listen(settings.host, port))
        shared = None
        if workers > 1:
            shared = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="core-ledger-")))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(shared)  # It is read when the library is imported.
        from core_ledger.server._upkeep import Upkeep

        upkeep = Upkeep(settings)
        invitation = _prepare(settings)
        config = uvicorn.Config(
            partial(_app, settings, shared),
            factory=True,
            workers=workers,
            ws="none",
            lifespan="on",
            log_config=_logs.CONFIGURATION,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
            timeout_worker_healthcheck=60,
        )
        # uvicorn raises the signal again once it has stopped. This handler makes that a clean exit.
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, lambda *_: sys.exit(0))
        say(_greeting(settings, listener, invitation))
        cleanup.enter_context(upkeep)
        if workers > 1:
            Multiprocess(config, [listener]).run()
        else:
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        raise StorageError(
            f"cannot listen on {host}:{port} ({cause}); try another --port or --host"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _prepare(settings: Settings) -> str | None:
    """Refuse a bad file now, and upgrade an old one. Returns an invitation if no one has a token yet."""
    tenants = Tenants(settings)
    if not tenants.files.is_folder:
        tenants.open_ledger(None).close()
    for name in tenants.files.tenants():
        with Tokens(settings.path, name) as tokens:
            if tokens.all(invitations=False):
                return None
    with Tokens(settings.path, "default" if tenants.files.is_folder else None) as tokens:
        return tokens.add(prefixes="", note="the page", invitation=True)


def _greeting(settings: Settings, listener: socket.socket, invitation: str | None) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    if invitation:
        page = f"Open the page with this link, which works once, within {INVITATION_MINUTES} minutes:"
        return f"Serving {settings.path} at {url}\n{page}\n  {url}/#invitation={invitation}"
    return f"Serving {settings.path} at {url}\nThe page is at {url}/ and asks for a token."


def _app(settings: Settings, shared: Path | None) -> ASGIApp:
    from core_ledger.server.app import create_app

    if parent := multiprocessing.parent_process():
        threading.Thread(target=_stop_after, args=(parent.join,), daemon=True).start()
    return create_app(settings, shared)


def _stop_after(wait: Callable[[], None]) -> None:
    """A worker whose parent was killed would otherwise keep the port from the next server."""
    wait()
    signal.raise_signal(signal.SIGTERM)
