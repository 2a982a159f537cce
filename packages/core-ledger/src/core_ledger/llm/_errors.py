"""How a call to a model fails."""

from core_ledger._base.errors import LedgerError


class ModelError(LedgerError):
    """The model gave no whole reply. The message never holds the API key."""


class ReplyError(ModelError):
    """The model works, but gave no whole reply to this prompt: it was cut off, filtered or empty."""


class TooLongError(ReplyError):
    """The prompt does not fit the model's window."""
