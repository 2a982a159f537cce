"""The lane's settings."""

from typing import Annotated

from pydantic import Field, field_validator

from core_lanes import LaneSettings


class Settings(LaneSettings):
    systems: tuple[str, ...] = Field(("runtime-bounder",), description="The bounders to measure.")
    corpus_tokens: tuple[Annotated[int, Field(ge=1000, le=50_000_000)], ...] = Field(
        (50_000, 130_000, 260_000), description="The size of each corpus, in estimated tokens."
    )
    window_tokens: int = Field(
        200_000, ge=1, description="The context window that the unbounded form is held to."
    )
    max_characters: int = Field(2000, ge=500, description="The bound on a preview and on a search's answer.")

    @field_validator("corpus_tokens")
    @classmethod
    def _two_sizes(cls, sizes: tuple[int, ...]) -> tuple[int, ...]:
        if len(set(sizes)) < 2:
            raise ValueError("give at least two sizes, since the lane compares the largest with the smallest")
        return tuple(sorted(set(sizes)))
