"""The runtime behind the turn-loop protocol, with every optional capability."""

from collections.abc import Callable, Sequence
from pathlib import Path

from core_runtime import CUT_POINTS, Runtime


class RuntimeLoop:
    def __init__(
        self,
        folder: Path,
        reproject_interval: int | None = None,
        on_cut_point: Callable[[str], object] | None = None,
        budget: int = 1000,
    ) -> None:
        self._runtime = Runtime.open(
            folder, budget=budget, reproject_interval=reproject_interval, on_cut_point=on_cut_point
        )
        self.cut_points = {name: name == "swapped" for name in CUT_POINTS}

    def turn(self, text: str, at: str | None = None) -> str:
        return self._runtime.turn(text, at=at).reply

    def count(self) -> int:
        return self._runtime.turn_count

    def trace(self) -> str | None:
        return self._runtime.trace_hash

    def field(self) -> Sequence[float]:
        return list(self._runtime.field)

    def anchor(self) -> Sequence[float]:
        return list(self._runtime.anchor)

    def entries(self) -> int:
        return self._runtime.vault_entries

    def reprojections(self) -> int:
        return self._runtime.reprojection_cycles

    def recall(self, query: str, top_k: int, at: str | None = None) -> list[str]:
        return [item.text for item in self._runtime.recall(query, at=at).items[:top_k]]

    def recall_by_field(self, field: Sequence[float], top_k: int) -> list[int]:
        return self._runtime.recall_by_field(field, top_k)

    def close(self) -> None:
        self._runtime.close()
