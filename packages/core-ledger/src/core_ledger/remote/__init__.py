"""A ledger on a server, with the methods of one on disk. It needs no extra."""

from core_ledger._protocol.errors import AccessError, RateLimitError
from core_ledger.remote._ledger import AsyncRemoteLedger, RemoteLedger
from core_ledger.remote._opening import is_url, open_ledger

__all__ = ["AccessError", "AsyncRemoteLedger", "RateLimitError", "RemoteLedger", "is_url", "open_ledger"]
