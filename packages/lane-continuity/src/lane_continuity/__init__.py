"""Measures whether a turn loop lives one life across reboots and kills."""

from collections.abc import Callable
from typing import Any

from core_lanes import Lane, hookimpl
from lane_continuity._lane import Continuity

__all__: list[str] = []


@hookimpl
def register_lanes(register: Callable[[Lane[Any]], None]) -> None:
    register(Continuity())
