"""Measures evidence per token, on memory that streams in and changes."""

from collections.abc import Callable
from typing import Any

from core_lanes import Lane, hookimpl
from lane_evidence._lane import EvidenceLane
from lane_evidence._settings import EvidenceSettings

__all__ = ["EvidenceLane", "EvidenceSettings"]


@hookimpl
def register_lanes(register: Callable[[Lane[Any]], None]) -> None:
    register(EvidenceLane())
