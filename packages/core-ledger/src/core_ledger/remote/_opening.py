"""Opening a ledger that a user has named, by a path or by a server's address."""

import os

from core_ledger import InvalidInputError, Ledger
from core_ledger._operations.model import EmbedderChoice
from core_ledger.remote._ledger import RemoteLedger

_RETRY_SECONDS = 2.0


def is_url(location: str | os.PathLike[str]) -> bool:
    return isinstance(location, str) and location.lower().startswith(("http://", "https://"))


def open_ledger(
    location: str | os.PathLike[str],
    embedder: EmbedderChoice = "stored",
    *,
    create: bool = True,
    timeout: float = 30.0,
    token: str | None = None,
) -> Ledger:
    """`Ledger.open` for a path, and a `RemoteLedger` for a URL. `token` defaults to $CORE_LEDGER_TOKEN."""
    if not is_url(location):
        return Ledger.open(location, embedder, create=create, timeout=timeout)
    if embedder not in ("stored", None):
        raise InvalidInputError("a server uses its own embedder; name it to `core-ledger serve`, not here")
    return RemoteLedger(os.fspath(location), token, timeout=timeout, retry_for=min(timeout, _RETRY_SECONDS))


def embedder_named(name: str | None) -> EmbedderChoice:
    """The choice that `--embedder` stands for."""
    if not name:
        return "stored"
    if name == "none":
        return None
    from core_ledger.embedding import OnnxEmbedder

    return OnnxEmbedder(name)
