"""The tool calls of one commit, bounded and made ready for the journal."""

import os
from pathlib import Path

from core_runtime._bounder import Bounder, Output, ToolResult, stored_name
from core_runtime._errors import InputError
from core_runtime._journal import Record


class Toolbox:
    """A responder's way to use tools. What passes through it is committed with the turn, or not at all."""

    def __init__(self, bounder: Bounder, turn: int, records: list[Record]) -> None:
        self._bounder = bounder
        self._turn = turn
        self._records: list[Record] | None = records

    def result(self, tool: str, output: Output, *, arguments: str = "") -> ToolResult:
        """Bound a tool's output and record it, with the arguments that the tool was called with."""
        self._open_records()
        return self._record(self._bounder.bound(tool, output), str(arguments))

    def read(self, path: str | os.PathLike[str], offset: int = 0, length: int | None = None) -> ToolResult:
        """A range of a stored result; see `Bounder.read`."""
        text = self._bounder.read(path, offset, length)
        return self._record(ToolResult("read_result", text, len(text)), stored_name(Path(path)))

    def search(self, path: str | os.PathLike[str], query: str, offset: int = 0) -> ToolResult:
        """Matches in a stored result; see `Bounder.search`."""
        text = self._bounder.search(path, query, offset)
        return self._record(
            ToolResult("search_result", text, len(text)), f"{stored_name(Path(path))} {query}"
        )

    def _end(self) -> None:
        self._records = None

    def _open_records(self) -> list[Record]:
        if self._records is None:
            raise InputError(f"turn {self._turn} is over; use the tools of the current prompt")
        return self._records

    def _record(self, result: ToolResult, arguments: str) -> ToolResult:
        stored = {
            "tool": result.tool,
            "arguments": arguments,
            "text": result.text,
            "characters": result.characters,
            "path": result.path and stored_name(result.path),
            "bytes": result.path and result.path.stat().st_size,
        }
        self._open_records().append({"kind": "tool", "turn": self._turn, "result": stored})
        return result


def result_of(record: Record, folder: Path) -> ToolResult:
    stored = record["result"]
    path = folder / stored["path"] if stored["path"] else None
    return ToolResult(stored["tool"], stored["text"], stored["characters"], path)
