"""Requests to one server, over kept connections, repeated until they are answered.

This uses the standard library because a hook starts a process for each prompt, and importing an HTTP
package would take longer than the request.
"""

import http.client
import json
import os
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from core_ledger._base.errors import InvalidInputError, LedgerError, StorageError
from core_ledger._protocol.errors import from_fields
from core_ledger._protocol.routes import Route

_MOST_IDLE = 32
_LONGEST_PAUSE = 1.0
_LONG_WORK_SECONDS = 3600.0
_PROXY_GAVE_UP = (502, 503, 504)
_BROKEN = (OSError, http.client.HTTPException)


class Connections:
    """Threads may share it."""

    def __init__(self, url: str, token: str, timeout: float, retry_for: float) -> None:
        try:
            parts = urlsplit(url)
            self._host, self._port = parts.hostname or "", parts.port
        except (ValueError, AttributeError):
            parts, self._host = urlsplit(""), ""
        if parts.scheme not in ("http", "https") or not self._host or " " in url:
            raise InvalidInputError("the server's address must be like http://127.0.0.1:8765 or https://HOST")
        if parts.username or parts.query or parts.fragment:
            raise InvalidInputError(
                "the server's address must hold no password, ? or #; give the token apart"
            )
        self._prefix = parts.path.rstrip("/")
        self.url = f"{parts.scheme}://{parts.netloc}{self._prefix}"
        self._kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._timeout, self._retry_for = timeout, retry_for
        self._idle: list[http.client.HTTPConnection] = []
        self._process = os.getpid()
        self._is_closed = False

    def close(self) -> None:
        self._is_closed = True
        self._drop_idle()

    def fetch(self, route: Route, path: str, body: bytes | None) -> bytes:
        """The whole answer. Every try at a write carries the same key, so the server does it once."""
        with self._answered(route, path, body, whole=True) as (_, content):
            return content

    @contextmanager
    def stream(self, route: Route, path: str, body: bytes | None) -> Iterator[http.client.HTTPResponse]:
        with self._answered(route, path, body, whole=False) as (response, _):
            yield response

    def lines(self, response: http.client.HTTPResponse) -> Iterator[bytes]:
        rest = b""
        try:
            # Unlike `readline`, `read1` reports an answer that was cut off between two chunks.
            while block := response.read1(1 << 20):
                *lines, last = block.split(b"\n")
                for line in lines:
                    yield rest + line
                    rest = b""
                rest += last
            if response.length:
                raise http.client.IncompleteRead(rest)
            response.close()
        except _BROKEN as error:
            raise StorageError(
                f"the answer from {self.url} was cut off ({_cause(error)}); ask again"
            ) from None

    @contextmanager
    def _answered(
        self, route: Route, path: str, body: bytes | None, *, whole: bool
    ) -> Iterator[tuple[http.client.HTTPResponse, bytes]]:
        headers = self._headers | {"Idempotency-Key": os.urandom(16).hex()} if route.writes else self._headers
        timeout = max(self._timeout, _LONG_WORK_SECONDS) if route.is_long else self._timeout
        deadline, pause, may_be_stored = time.monotonic() + self._retry_for, 0.02, False
        while True:
            connection = self._take()
            was_idle, wait = connection.sock is not None, pause * random.uniform(0.5, 1)
            try:
                if not was_idle:
                    connection.connect()
                connection.sock.settimeout(timeout)
                may_be_stored = route.writes
                with suppress(BrokenPipeError):  # A server may refuse a body before it has all of it.
                    connection.request(route.verb, self._prefix + path, body, headers)
                response = connection.getresponse()
                content = response.read() if whole or response.status >= 300 else b""
            except _BROKEN as error:
                connection.close()
                if was_idle and not isinstance(error, TimeoutError):
                    continue  # Servers close connections that have been idle.
                failure: LedgerError = self._unanswered(_cause(error), may_be_stored)
            else:
                if response.status < 300:
                    break
                self._keep(connection)
                failure = self._refusal(response, content, may_be_stored)
                wait += float(after) if (after := response.getheader("Retry-After", "")).isdigit() else 0
            if time.monotonic() + wait > deadline:
                raise failure
            time.sleep(wait)
            pause = min(2 * pause, _LONGEST_PAUSE)
        try:
            yield response, content
        finally:
            if whole or (response.isclosed() and not response.length):
                self._keep(connection)
            else:
                connection.close()

    def _refusal(
        self, response: http.client.HTTPResponse, content: bytes, may_be_stored: bool
    ) -> LedgerError:
        """The error to raise if no later try does better. It is raised now if none could."""
        error = None
        with suppress(ValueError):
            error = from_fields(json.loads(content))
        status = f"status {response.status} {response.reason[:60]}"
        asks_for_a_pause = response.status == 429 or response.getheader("Retry-After")
        if asks_for_a_pause or (response.status in _PROXY_GAVE_UP and not error):
            return error or self._unanswered(status, may_be_stored)
        if response.status == 413 and not error:
            raise InvalidInputError(
                f"the request is too large for the proxy at {self.url}; send less at once"
            )
        raise error or StorageError(f"{self.url} gave {status}; is that the address of a ledger's server?")

    def _unanswered(self, cause: str, may_be_stored: bool) -> StorageError:
        doubt = ". The write may have been done" if may_be_stored else ""
        return StorageError(f"no answer from {self.url} ({cause}); check that the server is running{doubt}")

    def _take(self) -> http.client.HTTPConnection:
        if self._is_closed:
            raise StorageError(f"the ledger {self.url} is closed; open it again")
        if self._process != os.getpid():  # After a fork, parent and child would read each other's answers.
            self._drop_idle()
            self._process = os.getpid()
        with suppress(IndexError):
            return self._idle.pop()
        return self._kind(self._host, self._port, timeout=self._timeout)

    def _keep(self, connection: http.client.HTTPConnection) -> None:
        if self._is_closed or len(self._idle) >= _MOST_IDLE:
            connection.close()
        else:
            self._idle.append(connection)

    def _drop_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)[:100] or type(error).__name__
