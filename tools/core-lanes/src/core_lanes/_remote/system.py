"""A server or a command as a system."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from core_lanes._base.errors import UsageError
from core_lanes._base.secrets import Secrets, in_environment
from core_lanes._model.system import KeepsSecrets, System
from core_lanes._remote.address import Address
from core_lanes._remote.client import Client, RemoteError, connected
from core_lanes._setup.settings import explain

PROTOCOL = 1

_NO_SUCH_METHOD = -32601
_PARAMETERS = {
    "memory": {
        "add": ("namespace", "events"),
        "context": ("namespace", "query", "budget"),
        "original": ("namespace", "source_id"),
        "history": ("namespace", "subject", "predicate"),
        "forget": ("namespace", "source_ids"),
        "reinforce": ("namespace", "query", "source_ids"),
        **dict.fromkeys(("maintain", "rebuild", "model_tokens", "reset", "close"), ()),
    },
    "vector-store": {"add": ("vectors",), "search": ("query", "top_k"), "reset": (), "close": ()},
}
_REQUIRED = ("add", "context", "search")


class _Description(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    protocol: int = PROTOCOL
    name: str = Field("remote", pattern=r"^[\w.-]{1,64}$")
    kind: Literal["memory", "vector-store"] = "memory"
    methods: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ("dot",)
    reproducible: bool = False
    rewrites: bool = False
    takes_claims: bool = False
    version: str | None = None
    public_options: tuple[str, ...] = ()
    fitted_on: tuple[str, ...] | None = None


def remote_system(address: Address) -> System:
    """The system gives its own name, since an address may change or hold a secret."""
    hide = Secrets(address.secrets, in_environment()).from_error
    try:
        with connected(address) as client:
            try:
                answer = client.call("describe", {"protocol": PROTOCOL})
            except RemoteError as error:
                if error.code != _NO_SUCH_METHOD:
                    raise
                answer = {}
        described = _Description.model_validate(answer or {})
    except ValidationError as error:
        raise UsageError(f"{address.shown} described itself wrongly: {hide(explain(error))}") from None
    except (RemoteError, ValueError) as error:
        cause = hide("\n".join([str(error), *getattr(error, "__notes__", ())]))
        raise UsageError(
            f"cannot use {address.shown}. Is it there, and does it speak JSON-RPC? {cause}"
        ) from None
    if described.protocol != PROTOCOL:
        raise UsageError(
            f"{address.shown} speaks protocol {described.protocol}, and this release {PROTOCOL}; "
            "upgrade the older of the two"
        )
    # A server may take its name from the path that it was asked at.
    is_secret = Secrets(address.secrets).from_data(described.name) != described.name
    return System(
        "remote" if is_secret else described.name,
        described.kind,
        Remote(address, described),
        reproducible=described.reproducible,
        public_options=described.public_options,
    )


@dataclass(frozen=True)
class Remote(KeepsSecrets):
    """The factory of such a system. Each case has a connection, or a process, of its own."""

    address: Address
    described: _Description

    @property
    def secrets(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.address.secrets

    @property
    def metrics(self) -> tuple[str, ...]:
        return self.described.metrics

    def __call__(
        self, folder: Path | None = None, dim: int | None = None, metric: str | None = None, **options: object
    ) -> Iterator["_Proxy"]:
        with connected(self.address, options) as client:
            if "open" in self.described.methods:
                client.call("open", {"folder": folder, "dim": dim, "metric": metric, "options": options})
            elif options:
                raise UsageError(f"system {self.described.name!r} takes no options: it has no `open` method")
            yield _Proxy(client, self.described)
            if "close" in self.described.methods:
                client.call("close", {})


class _Proxy:
    def __init__(self, client: Client, described: _Description) -> None:
        self._client = client
        self.rewrites, self.takes_claims = described.rewrites, described.takes_claims
        self.version, self.fitted_on = described.version, described.fitted_on
        for method, names in _PARAMETERS[described.kind].items():
            if method in (*_REQUIRED, *described.methods):
                setattr(self, method, self._context if method == "context" else self._method(method, names))

    def _method(self, method: str, names: Sequence[str]) -> Callable[..., Any]:
        return lambda *args: self._client.call(method, dict(zip(names, args, strict=True)))

    def _context(self, namespace: str, query: str, budget: int, now: str | None) -> Any:
        return self._client.call(
            "context", {"namespace": namespace, "query": query, "budget": budget, "now": now}
        )
