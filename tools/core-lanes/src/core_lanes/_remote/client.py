"""JSON-RPC 2.0 over HTTP, or over a command's standard input and output."""

import contextlib
import dataclasses
import http.client
import itertools
import json
import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, cast
from urllib.parse import urlsplit

from core_lanes._base.secrets import Secrets, in_environment
from core_lanes._remote.address import Address

_MAX_REPLY_BYTES = 64 * 2**20
_EXIT_SECONDS = 5
_LOG_BYTES = 4000
_REPLY_SHOWN = 200


class RemoteError(Exception):
    """The other side gave an error, or no usable reply."""

    def __init__(self, message: str, stack: str = "", code: object = None) -> None:
        super().__init__(message)
        self.code = code
        if stack:
            self.add_note(stack)


class Client:
    def __init__(self, exchange: Callable[[bytes], bytes], secrets: Secrets) -> None:
        self._secrets = secrets
        self._exchange = exchange
        self._ids = itertools.count(1)

    def call(self, method: str, params: dict[str, object]) -> Any:
        request = {"jsonrpc": "2.0", "id": (number := next(self._ids)), "method": method, "params": params}
        data = self._exchange(json.dumps(request, default=_plain).encode())
        if len(data) > _MAX_REPLY_BYTES:
            raise RemoteError(f"its reply is over the limit of {_MAX_REPLY_BYTES >> 20} MiB")
        if (reply := _reply(data)) is None or reply.get("id") not in (number, None):
            got = _excerpt(data, self._secrets)[:_REPLY_SHOWN]
            raise RemoteError(f'expected {{"id": {number}, "result": ...}}, and got {got!r}')
        if error := reply.get("error"):
            parts = error if isinstance(error, dict) else {"message": error}
            raise RemoteError(str(parts.get("message")), str(parts.get("data") or ""), parts.get("code"))
        return reply.get("result")


def _reply(data: bytes) -> dict[str, Any] | None:
    with contextlib.suppress(ValueError, RecursionError):
        reply = json.loads(data)
        if isinstance(reply, dict) and reply.keys() & {"jsonrpc", "id", "result"}:
            return reply
    return None


def _plain(value: Any) -> object:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    return os.fspath(value) if isinstance(value, Path) else value.tolist()


def _excerpt(data: bytes, secrets: Secrets, *, end: bool = False) -> str:
    """Secrets are hidden before the text is cut, since half of one would no longer be recognised."""
    text = secrets.from_error(data.decode(errors="replace"))
    return text[-_LOG_BYTES:] if end else text[:_LOG_BYTES]


@contextlib.contextmanager
def connected(address: Address, options: object = None) -> Iterator[Client]:
    """`options` are further values to keep out of its errors."""
    secrets = Secrets(address.secrets, options, in_environment())
    if address.is_command:
        with _process(address.text.partition(":")[2], secrets) as exchange:
            yield Client(exchange, secrets)
    else:
        yield Client(lambda request: _post(address, request, secrets), secrets)


def _post(address: Address, request: bytes, secrets: Secrets) -> bytes:
    """Straight to the address, through no proxy or redirect."""
    url, headers = urlsplit(address.text), {"Content-Type": "application/json", **address.headers}
    kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    try:
        with contextlib.closing(kind(url.hostname or "", url.port)) as connection:
            connection.request("POST", (url.path or "/") + (url.query and f"?{url.query}"), request, headers)
            response = connection.getresponse()
            body = response.read(_MAX_REPLY_BYTES + 1)
    except (OSError, UnicodeError, http.client.HTTPException) as error:
        raise RemoteError(f"no reply: {error}") from None
    if response.status >= 300 and _reply(body) is None:
        raise RemoteError(f"HTTP status {response.status}", _excerpt(body, secrets))
    return body


@contextlib.contextmanager
def _process(command: str, secrets: Secrets) -> Iterator[Callable[[bytes], bytes]]:
    if not command.strip():
        raise RemoteError("there is nothing after cmd:")
    with tempfile.TemporaryFile("a+b") as log:
        try:
            words = command if os.name == "nt" else shlex.split(command)
            process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)
        except OSError as error:
            raise RemoteError(f"it could not be started: {error.strerror}") from None
        requests, replies = cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout)

        def exchange(request: bytes) -> bytes:
            with contextlib.suppress(OSError):
                requests.write(request + b"\n")
                requests.flush()
            while line := replies.readline(_MAX_REPLY_BYTES + 1):
                if len(line) > _MAX_REPLY_BYTES or _reply(line):  # Any other line is its own chatter.
                    return line
            status = _ended(process)
            log.seek(max(0, log.seek(0, os.SEEK_END) - 10 * _LOG_BYTES))
            raise RemoteError(
                f"its process ended with status {status}", _excerpt(log.read(), secrets, end=True)
            )

        try:
            yield exchange
        finally:
            with contextlib.suppress(OSError):
                requests.close()
            _ended(process)
            replies.close()


def _ended(process: "subprocess.Popen[bytes]") -> int:
    try:
        return process.wait(_EXIT_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        return process.wait()
