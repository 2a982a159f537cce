"""`RemoteLedger` and its async twin."""

import inspect
import json
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial, wraps
from typing import Any, Concatenate, NoReturn, ParamSpec, TextIO, TypeAlias, TypeVar

from core_ledger import AsyncLedger, Capsule, Event, InvalidInputError, Ledger, StorageError
from core_ledger._protocol import routes
from core_ledger._protocol.errors import AccessError, from_fields
from core_ledger._protocol.records import reader
from core_ledger._recall.request import checked_counter
from core_ledger._store.files import replacing
from core_ledger.remote._calls import request_for

_P = ParamSpec("_P")
_T = TypeVar("_T")
_Method: TypeAlias = Callable[Concatenate[Ledger, _P], _T]

TOKEN_VARIABLE = "CORE_LEDGER_TOKEN"
_MOST_RAISES = 2


def _sent(method: _Method[_P, _T]) -> _Method[_P, _T]:
    """The method with its own signature, run by the server. Only the arguments that were given are sent."""
    signature = inspect.signature(method)

    @wraps(method)
    def call(self: Any, /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        arguments = signature.bind(self, *args, **kwargs).arguments
        del arguments["self"]
        result: _T = self._call(method.__name__, signature, arguments)
        return result

    return call


def _local_only(method: Callable[..., object]) -> Any:
    @wraps(method)
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise InvalidInputError(f"{method.__name__} needs the file itself; run it on the server's machine")

    return refuse


class RemoteLedger(Ledger):
    """The ledger that `core-ledger serve` offers at `url`. `token` defaults to $CORE_LEDGER_TOKEN.

    A request waits `timeout` seconds for its answer. While the server is away or asks for a pause, the
    request is repeated for up to `retry_for` seconds; a repeated write is stored once. Threads may share it.
    """

    def __init__(
        self, url: str, token: str | None = None, *, timeout: float = 60.0, retry_for: float = 10.0
    ) -> None:
        from core_ledger.remote._connection import Connections  # A ledger on disk does not need it.

        token = (token or os.environ.get(TOKEN_VARIABLE, "")).strip()
        if not (token and token.isascii() and token.isprintable()):
            raise AccessError(
                f"a server needs a token; set {TOKEN_VARIABLE} to one from `core-ledger token add`"
            )
        self._server = Connections(url, token, timeout, retry_for)
        self.url = self._server.url

    def __repr__(self) -> str:
        return f"RemoteLedger({self.url!r})"

    def close(self) -> None:
        self._server.close()

    def is_own_file(self, path: str | os.PathLike[str]) -> bool:
        return False

    remember = _sent(Ledger.remember)
    remember_many = _sent(Ledger.remember_many)
    replace = _sent(Ledger.replace)
    replace_many = _sent(Ledger.replace_many)
    retire = _sent(Ledger.retire)
    recall = _sent(Ledger.recall)
    brief = _sent(Ledger.brief)
    search = _sent(Ledger.search)
    expand = _sent(Ledger.expand)
    history = _sent(Ledger.history)
    events = _sent(Ledger.events)
    conversations = _sent(Ledger.conversations)
    projects = _sent(Ledger.projects)
    profile = _sent(Ledger.profile)
    correct = _sent(Ledger.correct)
    consolidate = _sent(Ledger.consolidate)
    add_claims = _sent(Ledger.add_claims)
    drop_claims = _sent(Ledger.drop_claims)
    restore_claims = _sent(Ledger.restore_claims)
    contains = _sent(Ledger.contains)
    namespaces = _sent(Ledger.namespaces)
    stats = _sent(Ledger.stats)
    claims = _sent(Ledger.claims)
    entities = _sent(Ledger.entities)
    episodes = _sent(Ledger.episodes)
    reinforce = _sent(Ledger.reinforce)
    associations = _sent(Ledger.associations)
    restore_associations = _sent(Ledger.restore_associations)
    forget = _sent(Ledger.forget)
    forgotten = _sent(Ledger.forgotten)
    has_forgotten = _sent(Ledger.has_forgotten)
    clear_forgotten = _sent(Ledger.clear_forgotten)
    imported = _sent(Ledger.imported)
    record_import = _sent(Ledger.record_import)
    restore_hashes = _sent(Ledger.restore_hashes)

    def restore_settings(self, recorded: Mapping[str, str]) -> bool:
        """A server keeps its own."""
        return False

    open = staticmethod(_local_only(Ledger.open))
    salvage = staticmethod(_local_only(Ledger.salvage))
    once = _local_only(Ledger.once)
    mark = _local_only(Ledger.mark)
    rollback = _local_only(Ledger.rollback)
    extract = _local_only(Ledger.extract)
    embed = _local_only(Ledger.embed)
    backup = _local_only(Ledger.backup)
    verify = _local_only(Ledger.verify)
    rebuild = _local_only(Ledger.rebuild)
    mask_secrets = _local_only(Ledger.mask_secrets)

    def export(
        self,
        destination: str | os.PathLike[str] | TextIO,
        namespace: str | None = None,
        *,
        overwrite: bool = False,
    ) -> int:
        """Write one namespace, or all that the token reaches, as JSON Lines on this machine."""
        if isinstance(destination, str | os.PathLike):
            with (
                replacing(None, destination, overwrite) as draft,
                draft.open("w", encoding="utf-8") as stream,
            ):
                return self.export(stream, namespace)
        route = routes.EXPORT_ALL if namespace is None else routes.EXPORT
        with self._server.stream(*request_for(route, {"namespace": namespace})) as response:
            for line in self._server.lines(response):
                destination.write(line.decode() + "\n")
            return int(response.getheader(routes.EVENT_COUNT_HEADER, 0))

    @property
    def _writes_are_slow(self) -> bool:
        return True

    @property
    def _database(self) -> NoReturn:  # type: ignore[override]
        raise InvalidInputError("a model cannot be sent to a server; pass None to use the server's own")

    def _call(self, name: str, signature: inspect.Signature, arguments: dict[str, Any]) -> Any:
        if name == "events":
            listing = self._listed(arguments)
            next(listing)  # Bad arguments are refused now, as they are on disk.
            return listing
        send = partial(self._send, name, signature.return_annotation)
        if count_tokens := arguments.pop("count_tokens", None):
            return _fitted(send, {"budget": signature.parameters["budget"].default} | arguments, count_tokens)
        return send(arguments)

    def _send(self, name: str, returns: object, arguments: dict[str, Any]) -> Any:
        choices = [route for route in routes.ROUTES if route.name == name]
        wide = [route for route in choices if "{namespace}" not in route.path]
        route = (wide if wide and not isinstance(arguments.get("namespace"), str) else choices)[0]
        content = self._server.fetch(*request_for(route, arguments))
        try:
            answer = json.loads(content)
            return None if returns is None else reader(returns)(answer[route.key] if route.key else answer)
        except (ValueError, LookupError, TypeError):
            raise StorageError(f"the answer from {self.url} is not a ledger's; check the address") from None

    def _listed(self, arguments: dict[str, Any]) -> Iterator[Event | None]:
        """None once the server has accepted the request, and then the events."""
        with self._server.stream(*request_for(routes.EVENTS, arguments)) as response:
            lines = self._server.lines(response)
            # A short list has a length. It is read now, which frees the connection however few are taken.
            ready = lines if response.length is None else list(lines)
            yield None
            for fields in map(json.loads, ready):
                if error := from_fields(fields):
                    raise error
                yield reader(Event)(fields)


def _fitted(
    send: Callable[[dict[str, Any]], Capsule], arguments: dict[str, Any], count_tokens: Callable[[str], int]
) -> Capsule:
    """The server counts characters / 4, so its budget is scaled until the caller's count is just met."""
    checked_counter(count_tokens)
    limit = budget = arguments["budget"]
    best, raises_left = None, _MOST_RAISES
    while True:
        capsule = send(arguments | {"budget": budget})
        tokens = count_tokens(capsule.text) if capsule.text else 0
        scaled = int(capsule.tokens * limit / tokens) if tokens else 0
        if tokens > limit:
            if best and not raises_left:
                return best
            budget = max(0, min(budget - 1, scaled))
        else:
            if not best or tokens > best.tokens:
                best = replace(capsule, tokens=tokens)
            elif tokens == best.tokens:  # There is no more to be had.
                return best
            if scaled <= budget or not raises_left:
                return best
            budget, raises_left = scaled, raises_left - 1


class AsyncRemoteLedger(AsyncLedger):
    """The methods of `RemoteLedger`, awaited. Making one sends nothing, so it need not be awaited itself."""

    def __init__(
        self, url: str, token: str | None = None, *, timeout: float = 60.0, retry_for: float = 10.0
    ) -> None:
        super().__init__(RemoteLedger(url, token, timeout=timeout, retry_for=retry_for))
