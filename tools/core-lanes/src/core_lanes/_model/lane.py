"""A lane: settings -> independent cases -> evidence per case -> metrics and gates."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from core_lanes._base.canonical import file_digest
from core_lanes._base.secrets import Secrets, in_environment, recordable
from core_lanes._model.findings import Findings
from core_lanes._model.system import Kind, System

PROFILES = ("quick", "full")


class Local:
    """Marks a setting that cannot change a gate or a metric: `Annotated[Path, Local]`.

    Such a setting stays out of the scorecard, the digest and `--check`.
    """


class LaneSettings(BaseModel):
    """Subclass this with a lane's settings; the defaults are its `quick` profile."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    systems: tuple[str, ...] = Field(default=(), description="The systems to measure; --system adds to them.")
    options: dict[str, dict[str, JsonValue]] = Field(
        default_factory=dict, description="Keywords for a system's factory: options.SYSTEM.KEY=VALUE."
    )
    public_options: Annotated[tuple[str, ...], Local] = Field(
        default=(), description="Options that are no secret, as SYSTEM.KEY. They are recorded and compared."
    )

    def secrets(self) -> list[str]:
        """The values among a lane's own settings that no output may show."""
        return []

    def comparable(self) -> dict[str, Any]:
        """The settings as JSON, less those marked `Local` and any option that could be a secret."""
        local = {name for name, spec in type(self).model_fields.items() if Local in spec.metadata}
        options = {
            system: recordable(own, [key for key in own if f"{system}.{key}" in self.public_options])
            for system, own in self.options.items()
        }
        return self.model_dump(mode="json", exclude=local) | {"options": options}


S = TypeVar("S", bound=LaneSettings)


@dataclass(frozen=True)
class Plan(Generic[S]):
    """What one run of one lane is asked to do."""

    settings: S
    systems: tuple[System, ...] = ()
    seed: int = 0
    profile: str = "quick"
    data: tuple[Path, ...] = ()

    def secrets(self) -> Secrets:
        private = [system.private_values() for system in self.systems]
        return Secrets(private, self.settings.secrets(), in_environment())


@dataclass(frozen=True)
class Case:
    """A piece of work that needs nothing from any other, and may run on another machine."""

    id: str
    """Unique in the lane and the same on every machine, such as `vault/n1000`."""
    system: System | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    """Small JSON; `judge` sees it again."""
    payload: Any = None
    """Bulky picklable input, dropped once the case has run. It must follow from the settings, the
    seed and `Lane.inputs`, since it is not hashed itself."""
    timed: bool = False
    """A timed case runs while no other case does."""


@dataclass(frozen=True)
class Bench(Generic[S]):
    """What a running case may use."""

    settings: S
    seed: int
    folder: Path
    """Empty, the case's own, and removed afterwards."""


@dataclass(frozen=True)
class Evidence:
    """What a case saw, as JSON. It passes through JSON, so tuples come back as lists."""

    facts: dict[str, Any] = field(default_factory=dict)
    """What hardware cannot change: ids, counts, hashes. Digested, so floats are refused."""
    measures: dict[str, Any] = field(default_factory=dict)
    """All the rest: times, sizes, raw floats, text for the report. Never digested."""


@dataclass(frozen=True)
class CaseResult:
    id: str
    system: str | None
    params: Mapping[str, Any]
    facts: dict[str, Any]
    measures: dict[str, Any]


class Lane(ABC, Generic[S]):
    """Subclass this, and pass an instance to `register` in the `register_lanes` hook."""

    name: ClassVar[str]
    summary: ClassVar[str]
    version: ClassVar[str] = "0"
    method: ClassVar[int] = 1
    """Raise it when the lane's figures stop being comparable with those that it gave before."""
    kind: ClassVar[Kind | None] = None
    """The protocol of the systems that it measures."""
    takes_data: ClassVar[bool] = False
    profiles: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """The settings that each profile changes from the defaults."""
    settings_model: type[S]

    def inputs(self, plan: Plan[S]) -> list[str]:
        """Hashes of all the input that the settings and the seed do not fix.

        It runs before any case, so it is the place to raise `UsageError` for unusable data.
        """
        return sorted(file_digest(path) for path in plan.data)

    @abstractmethod
    def cases(self, plan: Plan[S]) -> Iterable[Case]:
        """The cases. A list gives the progress bar its total; a generator is consumed as they run."""

    @abstractmethod
    def run_case(self, case: Case, bench: Bench[S]) -> Evidence:
        """Run one case, in a worker process. Reach the system through a driver from `protocols`."""

    @abstractmethod
    def judge(self, plan: Plan[S], results: Sequence[CaseResult]) -> Findings:
        """A pure function from evidence, in order of case id, to gates and figures.

        The aggregator adds a `no_exception` gate for each system. One that raised, hung or returned
        nonsense, or on which no case could run, is left out of `plan.systems` and `results`. A case
        that raised `NotCoveredError` is left out of `results` and listed in `not_covered`; a system
        with no other cases fails a `has_evidence` gate.
        """
