"""The ledger's exceptions. All of them derive from `LedgerError`."""


class LedgerError(Exception):
    """Base of every error that the ledger raises on purpose."""


class InvalidInputError(LedgerError, ValueError):
    """An argument cannot be used. Nothing was stored."""


class ConflictError(LedgerError):
    """A source id is in use for other content, or is not at the version expected. Nothing was stored."""


class NotFoundError(LedgerError, LookupError):
    """The ledger file or the event does not exist."""


class FormatError(LedgerError):
    """The file is not a ledger that this release can read. It was left untouched."""


class VersionError(FormatError):
    """A newer release wrote the file."""


class DamageError(LedgerError):
    """Stored data does not match its digest, or an index does not match the evidence."""


class StorageError(LedgerError):
    """The file cannot be read or written now: it is locked, read-only or closed, or the disk is full."""


class EmbedderError(LedgerError):
    """The embedder is unavailable, misbehaves, or is not the one that made the stored vectors."""
