"""Systems in any language: JSON-RPC 2.0 over HTTP, or over a command's standard input and output."""

import base64
import contextlib
import dataclasses
import http.client
import itertools
import json
import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Literal, cast
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel, Field, ValidationError

from core_lanes._base.errors import UsageError
from core_lanes._base.secrets import Secrets
from core_lanes._model.system import System
from core_lanes._setup.settings import explain

PROTOCOL = 1
SCHEMES = ("http://", "https://", "cmd:")

_MAX_REPLY_BYTES = 64 * 2**20
_NO_SUCH_METHOD = -32601
_EXIT_SECONDS = 5
_LOG_BYTES = 4000
_PARAMETERS = {
    "memory": {
        "add": ("namespace", "events"),
        "context": ("namespace", "query", "budget"),
        "original": ("namespace", "source_id"),
        "history": ("namespace", "subject", "predicate"),
        "reinforce": ("namespace", "query", "source_ids"),
        **dict.fromkeys(("maintain", "rebuild", "model_tokens", "reset", "close"), ()),
    },
    "vector-store": {"add": ("vectors",), "search": ("query", "top_k"), "reset": (), "close": ()},
}
_REQUIRED = ("add", "context", "search")


class RemoteError(Exception):
    """The other side gave an error, or no usable reply."""

    def __init__(self, message: str, stack: str = "", code: object = None) -> None:
        super().__init__(message)
        self.code = code
        if stack:
            self.add_note(stack)


class _Description(BaseModel):
    protocol: int = PROTOCOL
    name: str = Field("remote", pattern=r"^[\w.-]{1,64}$")
    kind: Literal["memory", "vector-store"] = "memory"
    methods: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ("dot",)
    reproducible: bool = False
    rewrites: bool = False
    takes_claims: bool = False


def remote_system(address: str) -> System:
    """The system gives its own name, since an address may change or hold a secret."""
    try:
        with _connected(address) as client:
            try:
                answer = client.call("describe", {"protocol": PROTOCOL})
            except RemoteError as error:
                if error.code != _NO_SUCH_METHOD:
                    raise
                answer = {}
        described = _Description.model_validate(answer or {})
    except ValidationError as error:
        raise UsageError(f"{shown(address)} described itself wrongly: {explain(error)}") from None
    except (RemoteError, ValueError) as error:
        cause = Secrets(private_parts(address)).from_error(
            "\n".join([str(error), *getattr(error, "__notes__", ())])
        )
        raise UsageError(
            f"cannot use {shown(address)}. Is it there, and does it speak JSON-RPC? {cause}"
        ) from None
    if described.protocol != PROTOCOL:
        raise UsageError(
            f"{shown(address)} speaks protocol {described.protocol}, and this release {PROTOCOL}; "
            "upgrade the older of the two"
        )
    factory = Remote(address, described)
    return System(described.name, described.kind, factory, reproducible=described.reproducible)


def shown(address: str) -> str:
    if address.startswith("cmd:"):
        return "the command of --system"
    return "the server at " + address.rpartition("@")[2].split("://")[-1].partition("/")[0].partition("?")[0]


def private_parts(address: str) -> list[str]:
    """A command's files are left, as its stack traces name them."""
    if address.startswith("cmd:"):
        return [word.strip("'\"") for word in address.split()[2:] if not os.access(word, os.F_OK)]
    return [address]


@dataclass(frozen=True)
class Remote:
    """The factory of such a system. Each case has a connection, or a process, of its own."""

    address: str = field(repr=False)
    described: _Description

    @property
    def metrics(self) -> tuple[str, ...]:
        return self.described.metrics

    def __call__(
        self, folder: Path | None = None, dim: int | None = None, metric: str | None = None, **options: object
    ) -> Iterator["_Proxy"]:
        with _connected(self.address) as client:
            if "open" in self.described.methods:
                client.call("open", {"folder": folder, "dim": dim, "metric": metric, "options": options})
            elif options:
                raise UsageError(f"system {self.described.name!r} takes no options: it has no `open` method")
            yield _Proxy(client, self.described)
            if "close" in self.described.methods:
                client.call("close", {})


class _Proxy:
    def __init__(self, client: "_Client", described: _Description) -> None:
        self._client = client
        self.rewrites, self.takes_claims = described.rewrites, described.takes_claims
        for method, names in _PARAMETERS[described.kind].items():
            if method in (*_REQUIRED, *described.methods):
                setattr(self, method, self._context if method == "context" else self._method(method, names))

    def _method(self, method: str, names: Sequence[str]) -> Callable[..., Any]:
        return lambda *args: self._client.call(method, dict(zip(names, args, strict=True)))

    def _context(
        self, namespace: str, query: str, budget: int, now: str | None, count_tokens: Callable[[str], int]
    ) -> Any:
        answer = self._client.call(
            "context", {"namespace": namespace, "query": query, "budget": budget, "now": now}
        )
        if not (isinstance(answer, dict) and "passages" in answer):
            return answer
        # The other side cannot call the tokenizer, so it may leave the packing to this one.
        lines: list[str] = []
        for passage in answer["passages"]:
            if count_tokens("\n".join([*lines, passage["text"]])) > budget:
                break
            lines.append(passage["text"])
        items = [each for each in answer["passages"][: len(lines)] if "source_id" in each]
        return {"text": "\n".join(lines), "items": items or None}


class _Client:
    def __init__(self, exchange: Callable[[bytes], bytes]) -> None:
        self._exchange = exchange
        self._ids = itertools.count(1)

    def call(self, method: str, params: dict[str, object]) -> Any:
        request = {"jsonrpc": "2.0", "id": (number := next(self._ids)), "method": method, "params": params}
        data = self._exchange(json.dumps(request, default=_plain).encode())
        if len(data) > _MAX_REPLY_BYTES:
            raise RemoteError(f"its reply is over the limit of {_MAX_REPLY_BYTES >> 20} MiB")
        if (reply := _reply(data)) is None or reply.get("id") not in (number, None):
            raise RemoteError(f'expected {{"id": {number}, "result": ...}}, and got {data[:200]!r}')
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


@contextlib.contextmanager
def _connected(address: str) -> Iterator[_Client]:
    if address.startswith("cmd:"):
        with _process(address.removeprefix("cmd:")) as exchange:
            yield _Client(exchange)
    else:
        yield _Client(lambda request: _post(address, request))


def _post(address: str, request: bytes) -> bytes:
    """Straight to the address, through no proxy or redirect."""
    url, headers = urlsplit(address), {"Content-Type": "application/json"}
    if not url.hostname:
        raise RemoteError("the address names no host")
    if url.username is not None:
        account = f"{unquote(url.username)}:{unquote(url.password or '')}"
        headers["Authorization"] = f"Basic {base64.b64encode(account.encode()).decode()}"
    kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    try:
        with contextlib.closing(kind(url.hostname, url.port)) as connection:
            connection.request("POST", (url.path or "/") + (url.query and f"?{url.query}"), request, headers)
            response = connection.getresponse()
            body = response.read(_MAX_REPLY_BYTES + 1)
    except (OSError, http.client.HTTPException) as error:
        raise RemoteError(f"no reply: {error}") from None
    if response.status >= 300 and _reply(body) is None:
        raise RemoteError(f"HTTP status {response.status}", body[:_LOG_BYTES].decode(errors="replace"))
    return body


@contextlib.contextmanager
def _process(command: str) -> Iterator[Callable[[bytes], bytes]]:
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
            log.seek(max(0, log.seek(0, os.SEEK_END) - _LOG_BYTES))
            raise RemoteError(f"its process ended with status {status}", log.read().decode(errors="replace"))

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
