"""Measures whether a vector store finds one planted vector among many."""

from collections.abc import Callable
from typing import Any

from core_lanes import Lane, hookimpl
from lane_needle._lane import NeedleLane
from lane_needle._settings import NeedleSettings

__all__ = ["NeedleLane", "NeedleSettings"]


@hookimpl
def register_lanes(register: Callable[[Lane[Any]], None]) -> None:
    register(NeedleLane())
