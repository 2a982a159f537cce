"""The hooks that plugins implement, under the entry-point group `core_lanes`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    import click

    from core_lanes._model.lane import Lane
    from core_lanes._model.system import System

GROUP = "core_lanes"

hookspec = pluggy.HookspecMarker(GROUP)
hookimpl = pluggy.HookimplMarker(GROUP)


@hookspec
def register_lanes(register: Callable[["Lane[Any]"], None]) -> None:
    """Call `register(lane)` for each lane of the plugin."""


@hookspec
def register_systems(register: Callable[["System"], None]) -> None:
    """Call `register(system)` for each system of the plugin."""


@hookspec
def register_commands(register: Callable[["click.Command"], None]) -> None:
    """Call `register(command)` for each click command or group to add to `core-lanes`."""
