"""Adapters for agent frameworks. Each module needs the extra of its name."""

from core_ledger.integrations._background import finish_consolidating

__all__ = ["finish_consolidating"]
