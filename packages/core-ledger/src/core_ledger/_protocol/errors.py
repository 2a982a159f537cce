"""Errors over HTTP: `{"error": "NotFoundError", "message": "..."}`, under a status that fits the kind."""

from core_ledger._base import errors
from core_ledger._base.errors import LedgerError, StorageError


class AccessError(LedgerError):
    """The server does not know the token, or the token does not allow this. Nothing was done."""


class RateLimitError(StorageError):
    """The token has made too many requests. Nothing was done."""


_STATUSES = {
    errors.InvalidInputError: 400,
    AccessError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    RateLimitError: 429,
    StorageError: 503,
}


def status_of(error: LedgerError) -> int:
    return next((_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), 500)


def to_fields(error: LedgerError) -> dict[str, str]:
    return {"error": type(error).__name__, "message": str(error)}


def from_fields(fields: object) -> LedgerError | None:
    """None if they are not an error of a ledger's server, as when a proxy answers."""
    if not (isinstance(fields, dict) and fields.keys() == {"error", "message"}):
        return None
    known = (*vars(errors).values(), AccessError, RateLimitError)
    kinds = {kind.__name__: kind for kind in known if isinstance(kind, type)}
    error: LedgerError = kinds.get(str(fields["error"]), LedgerError)(fields["message"])
    return error
