"""The runtime behind the turn-loop protocol, with every optional capability."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from core_runtime import CUT_POINTS, TOOL_CUT_POINTS, Prompt, Runtime


def _use_tool(tool: Callable[[str], str], prompt: Prompt) -> str:
    """Stands for a model that heeds what it is told, and knows nothing else of an earlier attempt."""
    for call in prompt.interrupted_calls:
        return call.result.text if call.result else "It may have been done already."
    return prompt.tools.call("tool", partial(tool, prompt.text)).text


class RuntimeLoop:
    def __init__(
        self,
        folder: Path,
        reproject_interval: int | None = None,
        on_cut_point: Callable[[str], object] | None = None,
        budget: int = 1000,
        tool: Callable[[str], str] | None = None,
    ) -> None:
        self._runtime = Runtime.open(
            folder,
            responder=partial(_use_tool, tool) if tool else None,
            budget=budget,
            reproject_interval=reproject_interval,
            on_cut_point=on_cut_point,
        )
        self.cut_points = {name: name == "swapped" for name in CUT_POINTS}
        begun = TOOL_CUT_POINTS.index("call_swapped")
        self.tool_cut_points = {
            **dict.fromkeys(TOOL_CUT_POINTS[:begun], "nothing"),
            **dict.fromkeys(TOOL_CUT_POINTS[begun:], "begun"),
            "result_swapped": "finished",
        }

    def turn(self, text: str, at: str | None = None) -> str:
        return self._runtime.turn(text, at=at).reply

    tool_turn = turn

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
