"""Measures what a large tool result costs the context."""

from collections.abc import Callable
from typing import Any

from core_lanes import Lane, hookimpl
from lane_context_bound._lane import ContextBound

__all__: list[str] = []


@hookimpl
def register_lanes(register: Callable[[Lane[Any]], None]) -> None:
    register(ContextBound())
