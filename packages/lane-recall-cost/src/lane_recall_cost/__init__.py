"""Measures how the cost of one recall grows with the size of a vector store."""

from collections.abc import Callable
from typing import Any

from core_lanes import Lane, hookimpl
from lane_recall_cost._lane import RecallCostLane
from lane_recall_cost._settings import RecallCostSettings

__all__ = ["RecallCostLane", "RecallCostSettings"]


@hookimpl
def register_lanes(register: Callable[[Lane[Any]], None]) -> None:
    register(RecallCostLane())
