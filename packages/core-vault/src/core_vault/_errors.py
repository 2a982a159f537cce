"""Every error that the vault raises."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class VaultError(Exception):
    """Base of every error that core_vault raises."""


class InvalidInputError(VaultError, ValueError):
    """An argument was refused. Nothing was stored or changed."""


class StorageError(VaultError, OSError):
    """The file system refused a read or a write. What was committed before is intact."""


class CorruptVaultError(VaultError):
    """Committed data does not match its checksum. The files were left as they were."""


class VaultLockedError(VaultError):
    """Another writer has the vault open."""


class VaultVersionError(VaultError):
    """The vault was written in a newer format. The files were left as they were."""


def damaged(path: Path, reason: str) -> CorruptVaultError:
    return CorruptVaultError(
        f"{path} is damaged: {reason}. Nothing was changed; restore the folder from a copy"
    )


@contextmanager
def reporting(verb: str, folder: Path) -> Iterator[None]:
    """Turns the file system's errors into `StorageError`."""
    try:
        yield
    except VaultError:
        raise
    except OSError as error:
        message = f"cannot {verb} the vault at {folder}: {error.strerror or error}"
        raise (StorageError(error.errno, message) if error.errno else StorageError(message)) from error
