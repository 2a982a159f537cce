"""The lane's settings."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from core_lanes import LaneSettings, Local
from lane_continuity._corpus import CYCLE


class Settings(LaneSettings):
    systems: tuple[str, ...] = Field(("runtime",), description="The turn loops to measure.")
    turns: int = Field(60, gt=len(CYCLE), le=1_000_000, description="The length of a life: over one cycle.")
    reboot_turn: int | None = Field(
        None, ge=1, description="The turn after which to reboot; by default, half way."
    )
    kills: int = Field(2, ge=1, le=100_000, description="SIGKILLs at random moments of one life.")
    probes: int = Field(8, ge=1, le=1000, description="Unique inputs, spread over the life, to recall later.")
    top_k: int = Field(5, ge=1, description="A probe must be among this many results.")
    reproject_interval: int = Field(20, ge=1, description="Offered to the system's factory.")
    min_anchor_distance: float = Field(
        0.13, gt=0, description="Floor on a cycle's median distance to the anchor."
    )
    min_movement: float = Field(0.017, gt=0, description="Floor on a cycle's median movement of the field.")

    preload: Annotated[bool, Local] = Field(
        True, description="Import the system once and fork each life. Turn it off if forking breaks it."
    )

    @model_validator(mode="after")
    def _reboot_inside_the_life(self) -> Self:
        if self.reboot >= self.turns:
            raise ValueError(f"reboot_turn must be under turns ({self.turns}), so that some turns follow it")
        return self

    @property
    def reboot(self) -> int:
        return self.reboot_turn or self.turns // 2
