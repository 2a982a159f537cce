"""What a lane concludes from its evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from core_lanes.views import View

Direction = Literal["higher", "lower", "same"]
Figure = bool | int | float | str | None

_FAULTS_SHOWN = 3


@dataclass(frozen=True)
class Gate:
    """A verdict. The scorecard names it `SYSTEM.NAME`, or `NAME` if it has no system."""

    name: str
    passed: bool
    detail: str
    system: str | None = None
    reproducible: bool = True
    """False keeps the verdict out of the digest: it rests on a clock, or on another system's model."""

    @classmethod
    def over(
        cls, name: str, *, checked: int, faults: Sequence[str], unit: str, system: str | None = None
    ) -> "Gate":
        """A gate that holds when something was checked and nothing was at fault.

        >>> Gate.over("budget", checked=0, faults=[], unit="contexts").passed
        False
        """
        if faults:
            shown = "; ".join(faults[:_FAULTS_SHOWN]) + ("; ..." if len(faults) > _FAULTS_SHOWN else "")
            return cls(name, False, f"{len(faults):,} of {checked:,} {unit} failed: {shown}", system)
        if not checked:
            return cls(name, False, f"no evidence: 0 {unit} checked", system)
        return cls(name, True, f"{checked:,} {unit} checked", system)

    @property
    def full_name(self) -> str:
        return f"{self.system}.{self.name}" if self.system else self.name


@dataclass(frozen=True)
class Metric:
    """A figure that hardware does not change. `--check` fails when it gets worse.

    Give it `scores`, so that a failed check can name the questions. With those or a `spread`, a loss has
    to exceed both the tolerance and what chance allows.
    """

    value: Figure
    """None where the figure is undefined. Floats are rounded to six decimals in the scorecard."""
    better: Direction | None = None
    """Which way is better; "same" fails on any change; None is reported and never fails."""
    tolerance: float = 0.0
    """How much worse it may get, in its own unit."""
    interval: tuple[float, float] | None = None
    clusters: Mapping[str, tuple[float, float]] | None = None
    """(total, count) per stream or conversation, so that `compare` can give a paired interval.
    They make the scorecard longer: give them for headline figures."""
    scores: Mapping[str, float] | None = None
    """By question or query id, the values whose mean this is. Two runs are compared by a paired test."""
    spread: float | None = None
    """The standard error of `value` over fresh builds of the system; 0 if they all agree. Where both runs
    have one, it takes the place of the paired test."""
    label: str = ""
    """What a report calls it, in words."""
    percent: bool = False
    """It is a share, which reports show in percent."""
    step: float | None = None
    """For a system that repeats itself: how far a harmless change, such as a new tie-break, moves one
    question's score. The paired test takes a larger fall for more than chance."""
    context: str | None = None
    """The key in `Asked.contexts` of what it was scored on, if that is not `Asked.context`."""
    mean_of: Sequence[str] = ()
    """The metrics whose mean it is. When it falls, the questions are named from those."""
    optional: bool = False
    """Not every run can measure it, so its absence is no regression."""


@dataclass(frozen=True)
class Timing:
    """A figure that depends on the machine, or a label derived from such figures."""

    value: Figure
    samples: int
    better: Literal["higher", "lower"] | None = None
    """Set it on the figures that `--check-timings` should hold."""
    interval: tuple[float, float] | None = None
    tolerance: float | None = None
    """For a figure that carries over between machines, such as a slope. Every `--check` then fails when
    it is worse by more than this, measured between the nearer ends of the two intervals."""
    label: str = ""


@dataclass(frozen=True)
class Asked:
    """One question, as one system answered it."""

    id: str
    """The same for every system and run, such as `conv-26/q7`."""
    system: str
    """What the names of its metrics begin with."""
    question: str
    type: str
    gold: Sequence[str]
    score: float
    """From 0, missed, to 1, found."""
    context: str
    trace: str = ""
    contexts: Mapping[str, str] = field(default_factory=dict)
    """Other contexts that it was given, each under a label such as "512 tokens"."""
    sessions: Sequence[str] = ()
    """Where its gold was said. `explain` groups losses by these."""


@dataclass
class Findings:
    """Name figures from the general to the particular, with dots: `vault.n1000.latency_p95_ms`."""

    gates: list[Gate] = field(default_factory=list)
    metrics: dict[str, Metric] = field(default_factory=dict)
    timings: dict[str, Timing] = field(default_factory=dict)
    not_covered: list[str] = field(default_factory=list)
    views: list[View] = field(default_factory=list)
    """Tables and plots for the terminal and the reports. They are not in the scorecard."""
    info: dict[str, object] = field(default_factory=dict)
    """JSON for the scorecard that is neither compared nor digested: the kernel that ran, citations."""
    questions: list[Asked] = field(default_factory=list)
    """Their scores go in the scorecard, and the rest in `questions.jsonl` and the report."""
