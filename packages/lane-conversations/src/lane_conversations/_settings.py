"""The lane's settings."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, HttpUrl, JsonValue, model_validator

from core_lanes import LaneSettings, Local, private_parts
from core_lanes.tokens import ESTIMATE, token_counter
from lane_conversations._model import Format

NO_MEMORY, FULL_HISTORY, ORACLE = CONTROLS = ("no-memory", "full-history", "oracle")

Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]
Budgets = Annotated[
    tuple[Count, ...], Field(min_length=1), AfterValidator(lambda budgets: tuple(sorted(set(budgets))))
]


def context_label(budget: int) -> str:
    return f"{budget:,} tokens"


class Endpoint(BaseModel):
    """An OpenAI-compatible chat endpoint."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    url: HttpUrl
    """The part before /chat/completions."""
    model: str
    body: dict[str, JsonValue] = {}
    """Laid over each request's body; null removes a key."""
    timeout: float = Field(120, gt=0)


class Reader(Endpoint):
    questions: Count | None = None
    """A seeded sample of each conversation's questions, the same for every system."""
    repeats: Count = 1
    movies: Path | None = None
    """MemoryAgentBench's entity2id.json, which names the films in its recommendation task."""


class Judge(Endpoint):
    sample: Count = 60
    """How many answers to set aside for people to review."""
    labels: Path | None = None
    """A review file with their labels."""


class Settings(LaneSettings):
    systems: tuple[str, ...] = Field(
        ("ledger", "bm25-chunks", NO_MEMORY, FULL_HISTORY),
        description="The systems to measure; --system adds to them.",
    )
    baselines: tuple[str, ...] = Field(
        ("hybrid-rag", "bm25-chunks"), description="Leads are given over those of these that run."
    )
    oracle: bool = Field(True, description="Also run the control that is handed the gold turns.")
    ablations: bool = Field(False, description="Also run each system's no-* and with-* variants.")
    budgets: Budgets = Field((512, 1000, 2000, 4000, 8000), description="Context sizes, in tokens.")
    headline_budget: Count = Field(
        1000, description="Gates, latency, ablations and the reader use the budget nearest to this."
    )
    answer_budgets: Budgets = Field((256,), description="Context sizes for MemoryAgentBench.")
    tokenizer: str = Field(ESTIMATE, description="chars/4, gpt2, smollm2, or the path of a tokenizer.json.")
    min_recall: Share | None = Field(
        None, description="Fail below this recall (0 to 1) at the headline budget."
    )
    recall_targets: tuple[Share, ...] = Field(
        (0.7, 0.8, 0.9), description="Report the tokens needed to reach each of these."
    )
    max_conversations: Count | None = Field(None, description="Read only the first so many of each file.")
    max_questions: Count | None = Field(None, description="Ask a seeded sample in each conversation.")
    timed: Annotated[bool, Local] = Field(False, description="Run cases one at a time, even under --jobs.")
    reader: Annotated[Reader | None, Local] = Field(
        None, description="Answer from each context with a model: reader.url, reader.model."
    )
    judge: Annotated[Judge | None, Local] = Field(
        None, description="Grade the reader's answers with a model: judge.url, judge.model."
    )

    @model_validator(mode="after")
    def _judge_has_answers(self) -> Self:
        if self.judge and not self.reader:
            raise ValueError("a judge grades a reader's answers; set reader.url and reader.model too")
        return self

    def secrets(self) -> list[str]:
        return [part for each in (self.reader, self.judge) if each for part in private_parts(str(each.url))]

    def comparable(self) -> dict[str, Any]:
        settings = super().comparable()
        if Path(self.tokenizer).expanduser().is_file():  # Its content matters, and its place does not.
            settings["tokenizer"] = token_counter(self.tokenizer).fingerprint
        return settings

    def budgets_for(self, data_format: Format) -> tuple[int, ...]:
        return self.answer_budgets if data_format == "memoryagentbench" else self.budgets

    def headline_for(self, data_format: Format) -> int:
        if data_format == "memoryagentbench":
            return self.answer_budgets[0]
        return min(self.budgets, key=lambda budget: abs(budget - self.headline_budget))
