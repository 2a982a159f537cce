"""The errors of the runtime."""


class CoreRuntimeError(Exception):
    """Base of every error that core_runtime raises."""


class InputError(CoreRuntimeError, ValueError):
    """An argument or a call is refused. Nothing was changed."""


class StateLockedError(CoreRuntimeError):
    """Another runtime has the state folder open."""


class StateDamagedError(CoreRuntimeError):
    """Committed state is missing, or differs from its checksum."""


class StateVersionError(CoreRuntimeError):
    """The state was written by a newer release. It is left untouched."""


class StorageError(CoreRuntimeError):
    """The disk refused a read or a write. What was committed before is intact."""


class ResponderError(CoreRuntimeError):
    """The responder gave no reply. Nothing of the turn remains but the tool calls that it began."""
