"""The lane's settings; the defaults are its quick profile."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from core_lanes.vector_data import VectorSettings

_RISING = AfterValidator(lambda values: tuple(sorted(set(values))))
_MOST_NEEDLES = 1_000  # Each clears a little space around itself.

Size = Annotated[int, Field(ge=1, le=10_000_000)]
Percent = Annotated[int, Field(ge=0, le=100)]


class NeedleSettings(VectorSettings):
    sizes: Annotated[tuple[Size, ...], _RISING] = Field(
        (100, 1_000, 10_000, 100_000), min_length=1, description="How many entries each store holds."
    )
    depths: Annotated[tuple[Percent, ...], _RISING] = Field(
        (0, 25, 50, 75, 100),
        min_length=1,
        description="Where needles lie, in percent of the order of arrival.",
    )
    needles: int = Field(8, ge=1, description="Needles at each depth.")
    queries: int = Field(100, ge=1, le=100_000, description="Queries at each size for the top-k probe.")
    top_k: int = Field(10, ge=1, le=1_000, description="Results asked for in the top-k probe.")
    min_share: float = Field(
        1.0, gt=0, le=1, description="The share that each gate needs at each size. claim_supported needs all."
    )

    @model_validator(mode="after")
    def _needles_fit(self) -> Self:
        if (total := self.needles * len(self.depths)) > _MOST_NEEDLES:
            raise ValueError(f"needles times depths is {total:,}; keep it to {_MOST_NEEDLES:,} or fewer")
        return self
