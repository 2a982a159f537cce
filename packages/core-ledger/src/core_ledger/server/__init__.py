"""A ledger over HTTP: a REST API, MCP and a page. `core_ledger.server.app` needs the `server` extra."""

from core_ledger.server._settings import Settings
from core_ledger.server._tokens import Grant, Tokens

__all__ = ["Grant", "Settings", "Tokens"]
