"""The lane's settings. The defaults are the `quick` profile."""

import re
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from core_lanes import LaneSettings
from core_lanes.tokens import ESTIMATE
from lane_evidence._wording import Split

# The best chunk size on the development split, whose turns are short: 128 tokens does far worse.
BASELINE = "bm25-chunks/24"

_EVENTS_PER_QUESTION = 50

Scale = Annotated[int, Field(ge=200, le=2_000_000)]


class EvidenceSettings(LaneSettings):
    systems: tuple[str, ...] = Field(default=("ledger", BASELINE), description="The memories to measure.")
    baseline: str = Field(default=BASELINE, description="The system that the others are compared with.")
    split: Split = Field(default="development", description="Tune on a `development` one; report `test`.")
    scales: tuple[Scale, ...] = Field(default=(1000,), min_length=1, description="Events in a stream.")
    streams: int = Field(default=2, ge=1, le=1000, description="Independent streams at each scale.")
    questions: int = Field(default=20, ge=4, le=40, description="Questions per workload in each stream.")
    budget: int = Field(default=512, ge=1, description="Tokens allowed for each context.")
    tokenizer: str = Field(
        default=ESTIMATE, description="chars/4, gpt2, smollm2 or the path of a tokenizer.json."
    )
    claims: tuple[bool, ...] = Field(
        default=(True, False),
        min_length=1,
        description="Runs of a system that takes claims: with them, without.",
    )
    ablations: tuple[Scale, ...] = Field(
        default=(), description="Scales at which ablations and crossovers run."
    )
    ablation_streams: int = Field(default=4, ge=1, description="How many of the streams they run on.")
    rebuilds: int = Field(default=1, ge=0, description="Streams at each scale that are rebuilt and verified.")
    reads_per_write: tuple[Annotated[float, Field(gt=0)], ...] = Field(
        default=(0.01, 0.1, 1, 10), description="The ratios at which lifecycle cost is given."
    )
    every_measure: bool = Field(
        default=False, description="Give every measure for each workload, not only its leading one."
    )
    former_mark: str = Field(
        default=r"(?i)\b(?:former(?:ly)?|superseded|outdated|obsolete)\b",
        description="A pattern which, on a statement's line, tells a reader that it no longer holds.",
    )

    @field_validator("scales", "claims", "ablations", "reads_per_write")
    @classmethod
    def _each_once(cls, values: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(dict.fromkeys(values))

    @field_validator("former_mark")
    @classmethod
    def _is_a_mark(cls, pattern: str) -> str:
        try:
            matches_anything = re.search(pattern, "")
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from None
        if matches_anything:
            raise ValueError("it matches an empty line, so every statement would count as former")
        return pattern

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if min(self.scales) < (needed := _EVENTS_PER_QUESTION * self.questions):
            raise ValueError(
                f"{self.questions} questions per workload need streams of {needed:,} events or more; "
                "raise `scales` or lower `questions`"
            )
        return self
