"""The turn-loop protocol."""

import operator
from collections.abc import Mapping, Sequence
from typing import Protocol

from core_lanes.protocols._driver import Driver

__all__ = ["TurnLoop", "TurnLoopDriver"]

_BLADES = 32
_TOLD = ("nothing", "begun", "finished")


class TurnLoop(Protocol):
    """An agent's loop. Its factory names `folder`, and opens or resumes the life kept there.

    >>> class Diary:
    ...     def __init__(self, folder):
    ...         self.folder = folder
    ...     def turn(self, text):
    ...         (self.folder / f"{self.count()}.txt").write_text(text)
    ...         return f"You said: {text}"
    ...     def count(self):
    ...         return len(list(self.folder.glob("*.txt")))

    Optional. A gate that needs one which the system lacks is listed as not covered.

    - `trace() -> str | None`: a hash of the life so far; None before the first turn.
    - `field()` and `anchor()`: Cl(4,1) versors as 32 floats, blades by grade and then by name.
    - `entries() -> int`: how many entries its vector store holds.
    - `recall(query, top_k) -> list[str]`: the stored texts that best answer `query`. It may name `at`.
    - `recall_by_field(field, top_k) -> list[int]`: the turns, from 1, whose field was most like it.
    - `reprojections() -> int`: the reprojection cycles so far. The factory may name `reproject_interval`.
    - `cut_points`: a dict from each moment of a commit to whether the turn is committed by then. The
      factory names `on_cut_point`, and the loop calls it with each moment's name as it gets there.
    - `tool_turn(text) -> str`: a turn that calls `tool(text)`, which the factory names, and replies with
      its result. If an attempt at this turn was killed after that call ran, or may have, it does not call
      again, and replies with the result if it has one. It may name `at`.
    - `tool_cut_points`: a dict from each moment around that call to what the next turn would be told after a
      kill there: "nothing", "begun" or "finished". They too are passed to `on_cut_point`.
    - `close()`.
    """

    def turn(self, text: str, /) -> str:
        """Take a turn and return the reply. It may also name the keyword `at`, an ISO 8601 time."""

    def count(self) -> int:
        """How many turns are committed."""


class TurnLoopDriver(Driver):
    required = ("turn", "count")

    def turn(self, text: str, at: str, method: str = "turn") -> str:
        """The answer of `turn` or `tool_turn`."""
        answer = self.call(method, text, at=at)
        if not isinstance(answer, str):
            raise self.nonsense(method, answer, "the reply, as text")
        return answer

    def count(self) -> int:
        return self.number("count")

    def number(self, method: str) -> int:
        """The answer of `count`, `entries` or `reprojections`."""
        answer = self.call(method)
        try:
            return operator.index(answer)
        except TypeError:
            raise self.nonsense(method, answer, "a whole number") from None

    def trace(self) -> str | None:
        answer = self.call("trace")
        if answer is not None and not isinstance(answer, str):
            raise self.nonsense("trace", answer, "a hash, as text")
        return answer

    def versor(self, method: str) -> list[float]:
        """The answer of `field` or `anchor`."""
        answer = self.call(method)
        try:
            components = [float(component) for component in answer]
        except (TypeError, ValueError):
            components = []
        if len(components) != _BLADES:
            raise self.nonsense(method, answer, f"{_BLADES} floats")
        return components

    def recall(self, query: str, top_k: int, at: str) -> list[str]:
        answer = self.call("recall", query, top_k, at=at)
        if not isinstance(answer, list | tuple) or not all(isinstance(text, str) for text in answer):
            raise self.nonsense("recall", answer, "a list of texts")
        return list(answer[:top_k])

    def recall_by_field(self, field: Sequence[float], top_k: int) -> list[int]:
        answer = self.call("recall_by_field", field, top_k)
        try:
            return [operator.index(turn) for turn in answer][:top_k]
        except TypeError:
            raise self.nonsense("recall_by_field", answer, "a list of turn numbers") from None

    def cut_points(self) -> dict[str, bool]:
        """Empty if the system has none."""
        answer = self.attribute("cut_points") or {}
        if not isinstance(answer, Mapping) or not all(
            isinstance(name, str) and isinstance(committed, bool) for name, committed in answer.items()
        ):
            raise self.nonsense("cut_points", answer, "a dict from names to True or False")
        return dict(answer)

    def tool_cut_points(self) -> dict[str, str]:
        """Empty if the system has none."""
        answer = self.attribute("tool_cut_points") or {}
        if not isinstance(answer, Mapping) or not all(
            isinstance(name, str) and told in _TOLD for name, told in answer.items()
        ):
            raise self.nonsense("tool_cut_points", answer, f"a dict from names to one of {', '.join(_TOLD)}")
        return dict(answer)
