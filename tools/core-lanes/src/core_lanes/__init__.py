"""Finds evaluation lanes, runs them, and merges their scorecards."""

from core_lanes._base.canonical import digest, file_digest
from core_lanes._base.errors import LanesError, NotCoveredError, PluginError, SystemFaultError, UsageError
from core_lanes._base.secrets import private_parts
from core_lanes._model.findings import Asked, Findings, Gate, Metric, Timing
from core_lanes._model.lane import Bench, Case, CaseResult, Evidence, Lane, LaneSettings, Local, Plan
from core_lanes._model.system import System
from core_lanes._setup.hooks import hookimpl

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
    "private_parts",
]
