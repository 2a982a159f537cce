"""The runtime behind the bounder protocol. It reports what a responder is handed, not what a call returns."""

import re
from pathlib import Path

from core_runtime import Prompt, Runtime

_PATH = re.compile(r"tool-results/[0-9a-f]+\.\w+")
_AT = "2026-01-01T00:00:00Z"


class RuntimeBounder:
    def __init__(self, folder: Path, threshold: int = 50_000, limit: int = 2000) -> None:
        self._folder = folder
        self._handed = ""
        self._runtime = Runtime.open(
            folder, responder=self._listen, tool_threshold=threshold, tool_limit=limit
        )

    def bound(self, tool: str, output: str) -> str:
        self._runtime.tool_result(tool, output)
        return self._next_turn()

    def search(self, shown: str, query: str) -> str:
        if not (path := _PATH.search(shown)):
            return ""
        self._runtime.search_result(path[0], query)
        return self._next_turn()

    def restore(self, shown: str) -> bytes:
        path = _PATH.search(shown)
        return (self._folder / path[0]).read_bytes() if path else shown.encode()

    def close(self) -> None:
        self._runtime.close()

    def _next_turn(self) -> str:
        self._runtime.turn("What does the output say?", at=_AT)
        return self._handed

    def _listen(self, prompt: Prompt) -> str:
        self._handed = "".join(result.text for result in prompt.tool_results)
        return "Read."
