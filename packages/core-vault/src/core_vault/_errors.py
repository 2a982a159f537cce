"""Every error that the vault raises."""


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
