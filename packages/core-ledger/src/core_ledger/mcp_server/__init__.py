"""A ledger's namespace as MCP tools. Needs the `mcp` extra."""

from core_ledger.mcp_server._server import create_server

__all__ = ["create_server"]
