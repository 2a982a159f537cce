"""The `core-ledger` command: a thin layer over `Ledger`, `import_files` and the MCP server."""

from core_ledger.cli._main import main

__all__ = ["main"]
