"""Finds evaluation lanes, runs them, and merges their scorecards."""

from core_lanes._canonical import digest, file_digest
from core_lanes._errors import LanesError, NotCoveredError, PluginError, SystemFaultError, UsageError
from core_lanes._findings import Asked, Findings, Gate, Metric, Timing
from core_lanes._hooks import hookimpl
from core_lanes._lane import Bench, Case, CaseResult, Evidence, Lane, LaneSettings, Local, Plan
from core_lanes._system import System

__all__ = [
    "Asked",
    "Bench",
    "Case",
    "CaseResult",
    "Evidence",
    "Findings",
    "Gate",
    "Lane",
    "LaneSettings",
    "LanesError",
    "Local",
    "Metric",
    "NotCoveredError",
    "Plan",
    "PluginError",
    "System",
    "SystemFaultError",
    "Timing",
    "UsageError",
    "digest",
    "file_digest",
    "hookimpl",
]
