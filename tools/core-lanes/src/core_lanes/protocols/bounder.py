"""The tool-output-bounder protocol."""

from typing import Protocol

from core_lanes.protocols._driver import Driver

__all__ = ["Bounder", "BounderDriver"]


class Bounder(Protocol):
    """Its factory may name `folder`."""

    def bound(self, tool: str, output: str, /) -> str:
        """The text that enters the context in place of `output`."""


class BounderDriver(Driver):
    required = ("bound",)
