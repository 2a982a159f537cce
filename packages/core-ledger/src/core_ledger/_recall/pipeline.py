"""A row of stages, checked when it is built, and the ways to edit it."""

from collections.abc import Iterable, Sequence
from typing import Protocol, Self, cast

from core_ledger._base.errors import InvalidInputError
from core_ledger._recall.state import Product, RecallState


class Stage(Protocol):
    """One step of a recall. It keeps nothing between calls and never writes to the file.

    It may list `Product`s as `needs`, as `uses` (taken if some stage gives them) and as `gives`.

    class PreferRecent:
        name = "recent"
        needs = {Product.CANDIDATES}

        def __call__(self, state: RecallState) -> None:
            for candidate in state.candidates:
                candidate.adjust(self.name, candidate.row / state.view.namespace.next_passage)
    """

    @property
    def name(self) -> str: ...

    def __call__(self, state: RecallState) -> None: ...


class CuttingStage(Stage, Protocol):
    """A stage that gives `Product.CUT_OFF`."""

    def cuts_off(self, state: RecallState) -> bool:
        """Whether it will discard all that the text stages find. They are then spared the work."""


def declared(stage: Stage, role: str) -> frozenset[Product]:
    return frozenset(getattr(stage, role, ()))


class Pipeline:
    """Stages that run in order. Every edit returns a new pipeline."""

    def __init__(self, stages: Iterable[Stage]) -> None:
        self.stages = tuple(stages)
        if len(set(self.names)) < len(self.stages):
            raise InvalidInputError(f"stage names must differ, and these do not: {', '.join(self.names)}")
        for position, stage in enumerate(self.stages):
            _check_place(stage, self.stages[:position], self.stages[position + 1 :])
        if not any(Product.TEXT in declared(stage, "gives") for stage in self.stages):
            raise InvalidInputError("no stage gives 'text', so every capsule would be empty; add Packing()")

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(stage.name for stage in self.stages)

    def without(self, *names: str) -> Self:
        dropped = {self._position(name) for name in names}
        return type(self)(stage for position, stage in enumerate(self.stages) if position not in dropped)

    def replace(self, name: str, stage: Stage) -> Self:
        position = self._position(name)
        return type(self)([*self.stages[:position], stage, *self.stages[position + 1 :]])

    def insert_before(self, name: str, stage: Stage) -> Self:
        position = self._position(name)
        return type(self)([*self.stages[:position], stage, *self.stages[position:]])

    def insert_after(self, name: str, stage: Stage) -> Self:
        position = self._position(name) + 1
        return type(self)([*self.stages[:position], stage, *self.stages[position:]])

    def _position(self, name: str) -> int:
        if name not in self.names:
            raise InvalidInputError(
                f"there is no stage named {name!r}; the stages are {', '.join(self.names)}"
            )
        return self.names.index(name)

    def __repr__(self) -> str:
        return f"Pipeline({' > '.join(self.names)})"


def _check_place(stage: Stage, earlier: Sequence[Stage], later: Sequence[Stage]) -> None:
    needs, gives = declared(stage, "needs"), declared(stage, "gives")
    # Stages that each add to what they read may stand in any order, once the first has given it.
    reads = (needs | declared(stage, "uses")) - gives
    for other in later:
        for product in sorted(reads & declared(other, "gives")):
            raise InvalidInputError(
                f"stage {stage.name!r} reads {product.value!r}, which {other.name!r} gives only after it; "
                f"put {stage.name!r} after {other.name!r}"
            )
    for product in sorted(needs.difference(*(declared(other, "gives") for other in earlier))):
        raise InvalidInputError(
            f"stage {stage.name!r} needs {product.value!r}, and no stage before it gives that; "
            f"add one that does, or leave {stage.name!r} out"
        )


def run(stages: Sequence[Stage], states: Sequence[RecallState]) -> None:
    """Each namespace is ranked by itself, and the first takes in the others to write the text."""
    cutting = [cast(CuttingStage, stage) for stage in stages if Product.CUT_OFF in declared(stage, "gives")]
    for stage in stages if states else ():
        gives = declared(stage, "gives")
        if Product.TEXT in gives:
            states[0].others = list(states[1:])
            stage(states[0])
            continue
        only_scores = Product.SCORES in gives and Product.PATHS not in gives
        for state in states:
            if only_scores and any(each.cuts_off(state) for each in cutting):
                continue
            stage(state)
            if len(states) > 1 and Product.CANDIDATES in gives - declared(stage, "needs"):
                state.put_on_a_common_scale()
