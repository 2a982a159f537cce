"""The errors of the aggregator. Each kind decides an exit status."""


class LanesError(Exception):
    """Base of every error that core-lanes raises."""


class UsageError(LanesError):
    """Bad usage or input: a flag, a setting, a data file, a missing extra. Exit status 2."""


class PluginError(LanesError):
    """A plugin or a lane is at fault. Exit status 3."""


class SystemFaultError(LanesError):
    """The system under test raised, hung or returned nonsense. Its `no_exception` gate fails."""


class NotCoveredError(LanesError):
    """A case cannot run on this system. The message is listed in `not_covered`."""
