"""How a server is set up, and where its files lie."""

import os
import re
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from core_ledger import InvalidInputError

TENANT = re.compile(r"[a-z0-9][a-z0-9-]{0,62}")
MEGABYTE = 1 << 20


@dataclass(frozen=True)
class Settings:
    """The options of `core-ledger serve`, which describes them."""

    path: str | os.PathLike[str]
    _: KW_ONLY
    host: str = "127.0.0.1"
    allowed_hosts: tuple[str, ...] = ()
    allowed_origins: tuple[str, ...] = ()
    max_body: int = 32 * MEGABYTE
    max_upload: int = 2048 * MEGABYTE
    rate: float = 200.0
    embedder: str | None = None
    llm: str | None = None
    model: str | None = None
    daily_calls: int = 200
    erase_expired: bool = False
    upkeep_seconds: float = 60.0
    access_log: bool = False


class Files:
    """One ledger, or a folder with one for each tenant. A ledger's tokens lie beside it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        given = os.fspath(path)
        if given in ("", ":memory:") or "://" in given:
            raise InvalidInputError("name a ledger's file, or a folder of them, on the server's machine")
        self.path = Path(os.path.realpath(given))
        self.is_folder = self.path.is_dir() or given.endswith(("/", os.sep))

    def ledger(self, tenant: str | None) -> Path:
        return self.path / f"{tenant}.db" if self.is_folder else self.path

    def tokens(self, tenant: str | None) -> Path:
        """In a folder, those of no tenant are the server's own."""
        if self.is_folder and tenant is None:
            return self.path / "server.tokens"
        return Path(f"{self.ledger(tenant)}.tokens")

    def tenants(self) -> list[str | None]:
        if not self.is_folder:
            return [None]
        names = (file.name.removesuffix(".db.tokens") for file in self.path.glob("*.db.tokens"))
        return [*sorted(filter(TENANT.fullmatch, names))]
