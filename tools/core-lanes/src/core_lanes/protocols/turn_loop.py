"""The turn-loop protocol."""

from typing import Protocol

from core_lanes.protocols._driver import Driver

__all__ = ["TurnLoop", "TurnLoopDriver"]


class TurnLoop(Protocol):
    """Its factory names `folder`, and opens or resumes the life kept there."""

    def turn(self, text: str, /) -> str:
        """Take a turn and return the reply."""

    def count(self) -> int:
        """How many turns are committed."""


class TurnLoopDriver(Driver):
    required = ("turn", "count")
