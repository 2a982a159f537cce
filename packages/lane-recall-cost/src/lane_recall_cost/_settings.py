"""The lane's settings; the defaults are its quick profile."""

from typing import Annotated

from pydantic import AfterValidator, Field

from core_lanes import Local
from core_lanes.vector_data import VectorSettings

Size = Annotated[int, Field(ge=1, le=100_000_000)]


class RecallCostSettings(VectorSettings):
    sizes: Annotated[tuple[Size, ...], AfterValidator(lambda sizes: tuple(sorted(set(sizes))))] = Field(
        (1_000, 10_000, 100_000, 1_000_000), min_length=1, description="How many entries each store holds."
    )
    queries: int = Field(20, ge=1, le=10_000, description="Timed queries in each run.")
    repeats: int = Field(
        5, ge=1, le=100, description="Runs at each size, each with a fresh store and queries."
    )
    top_k: int = Field(5, ge=1, le=1_000, description="Results asked for.")
    blas_threads: int = Field(1, ge=1, le=1024, description="Threads that BLAS may use in a search.")
    latency_budget_ms: Annotated[float, Local] = Field(
        50.0,
        gt=0,
        description="The p95 at the largest size up to which a scan is acceptable. It never gates.",
    )
