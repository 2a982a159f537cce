"""Prometheus metrics. No label names a tenant, a namespace or a token."""

import os

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, multiprocess

_REGISTRY = CollectorRegistry()
_BUCKETS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)

REQUESTS = Counter("core_ledger_requests", "Requests answered", ["route", "status"], registry=_REGISTRY)
SECONDS = Histogram(
    "core_ledger_request_seconds", "Time to answer", ["route"], buckets=_BUCKETS, registry=_REGISTRY
)
MODEL_CALLS = Counter("core_ledger_model_calls", "Calls to the language model", registry=_REGISTRY)
ERASED = Counter("core_ledger_expired_erased", "Expired events erased", registry=_REGISTRY)
UPKEEP_FAILURES = Counter("core_ledger_upkeep_failures", "Background jobs that failed", registry=_REGISTRY)


def exposition() -> bytes:
    """With several workers, the sum of them all."""
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return generate_latest(_REGISTRY)
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)
