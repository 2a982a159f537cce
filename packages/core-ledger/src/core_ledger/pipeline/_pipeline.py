"""A row of stages, and the ways to edit it."""

from collections.abc import Iterable
from typing import Protocol

from core_ledger._base.errors import InvalidInputError
from core_ledger.pipeline._state import RecallState


class Stage(Protocol):
    """One step of a recall. It keeps nothing between calls and never writes to the file.

    class PreferRecent:
        name = "recent"

        def __call__(self, state: RecallState) -> None:
            for candidate in state.candidates:
                candidate.adjust(self.name, candidate.row / len(state.view.layout))
    """

    @property
    def name(self) -> str: ...

    def __call__(self, state: RecallState) -> None: ...


class Pipeline:
    """Stages that run in order. Every edit returns a new pipeline."""

    def __init__(self, stages: Iterable[Stage]) -> None:
        self.stages = tuple(stages)
        if len(set(self.names)) < len(self.stages):
            raise InvalidInputError(f"stage names must differ, and these do not: {', '.join(self.names)}")

    @classmethod
    def default(cls) -> "Pipeline":
        from core_ledger.pipeline._default import default_stages

        return cls(default_stages())

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(stage.name for stage in self.stages)

    def without(self, *names: str) -> "Pipeline":
        dropped = {self._position(name) for name in names}
        return Pipeline(stage for position, stage in enumerate(self.stages) if position not in dropped)

    def replace(self, name: str, stage: Stage) -> "Pipeline":
        position = self._position(name)
        return Pipeline([*self.stages[:position], stage, *self.stages[position + 1 :]])

    def insert_before(self, name: str, stage: Stage) -> "Pipeline":
        position = self._position(name)
        return Pipeline([*self.stages[:position], stage, *self.stages[position:]])

    def insert_after(self, name: str, stage: Stage) -> "Pipeline":
        position = self._position(name) + 1
        return Pipeline([*self.stages[:position], stage, *self.stages[position:]])

    def run(self, state: RecallState) -> None:
        for stage in self.stages:
            stage(state)

    def _position(self, name: str) -> int:
        if name not in self.names:
            raise InvalidInputError(
                f"there is no stage named {name!r}; the stages are {', '.join(self.names)}"
            )
        return self.names.index(name)

    def __repr__(self) -> str:
        return f"Pipeline({' > '.join(self.names)})"
