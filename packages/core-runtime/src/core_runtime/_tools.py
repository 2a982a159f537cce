"""A turn's use of tools: each result is bounded, and each call is journalled around its run."""

import inspect
import json
import os
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from core_runtime import _files
from core_runtime._bounder import MAX_TOOL_NAME, Bounder, ToolResult, stored_name
from core_runtime._checks import require_text
from core_runtime._errors import InputError, StateDamagedError, StorageError
from core_runtime._journal import Record
from core_runtime._outputs import Output, as_output
from core_runtime._waiting import Waiter, outcome


class Invocation(NamedTuple):
    tool: str
    arguments: str
    run: Callable[[], object]


class Toolbox:
    """A responder's way to use tools.

    What `call` runs is committed at once, and outlives a turn that fails. What passes through `result`,
    `read` and `search` is committed with the turn, or not at all.
    """

    def __init__(
        self, bounder: Bounder, turn: int, commit: Callable[["Toolbox", Record], None], waiter: Waiter
    ) -> None:
        self._bounder = bounder
        self._turn = turn
        self._commit = commit
        self._waiter = waiter
        self._records: list[Record] = []
        self._over = False
        self._previewed: dict[str, ToolResult] = {}
        """Results that are whole in the journal, by the name that their preview gave them."""
        self._copies: set[Path] = set()
        """Those of them that were written out to be read. They last for this turn."""

    def call(self, tool: str, function: Callable[..., object], /, **arguments: object) -> ToolResult:
        """Journal the call, run `function(**arguments)`, sync or async, and journal its result or error."""
        shown = json.dumps(arguments, ensure_ascii=False, default=str)
        return self._run_together([Invocation(tool, shown, partial(function, **arguments))])[0]

    def result(self, tool: str, output: Output, *, arguments: str = "") -> ToolResult:
        """Bound a tool's output and record it, with the arguments that the tool was called with."""
        self._require_open()
        return self._record(self._bounder.bound(tool, output), str(arguments))

    def read(self, path: str | os.PathLike[str], offset: int = 0, length: int | None = None) -> ToolResult:
        """A range of a stored result; see `Bounder.read`."""
        text = self._bounder.read(self._on_disk(path), offset, length)
        return self._record(ToolResult("read_result", text, len(text)), stored_name(Path(path)))

    def search(self, path: str | os.PathLike[str], query: str, offset: int = 0) -> ToolResult:
        """Matches in a stored result; see `Bounder.search`."""
        text = self._bounder.search(self._on_disk(path), query, offset)
        return self._record(
            ToolResult("search_result", text, len(text)), f"{stored_name(Path(path))} {query}"
        )

    def preview(self, result: ToolResult) -> str:
        """Any result in at most `tool_limit` characters, with a path that `read` and `search` take."""
        text, name = self._bounder._shorten(result)
        if name:
            self._previewed[name] = result
        return text

    def _run_together(self, calls: Iterable[Invocation]) -> list[ToolResult]:
        """Plain functions run on this thread, one after another; async ones overlap."""
        results: dict[int, ToolResult] = {}
        running: dict[Future[object], tuple[int, Record]] = {}
        for place, call in enumerate(calls):
            record = self._announce(call)
            try:
                value = call.run()
                if inspect.isawaitable(value):
                    running[self._waiter.start(value)] = place, record
                    continue
            except Exception as error:
                value = _failure(error)
            results[place] = self._conclude(record, value)
        for future in self._waiter.as_completed(running):
            place, record = running[future]
            try:
                value = outcome(future)
            except Exception as error:
                value = _failure(error)
            results[place] = self._conclude(record, value)
        return [results[place] for place in sorted(results)]

    def _announce(self, call: Invocation) -> Record:
        self._require_open()
        self._waiter.check()
        # The name is not sealed, so a turn can still be told of a call whose arguments were forgotten.
        record = {
            "kind": "call",
            "turn": self._turn,
            "tool": require_text("the tool's name", call.tool, MAX_TOOL_NAME),
            "call": {"arguments": _encodable(call.arguments)},
        }
        self._commit(self, record)
        return record

    def _conclude(self, call: Record, value: object) -> ToolResult:
        try:
            result = self._bounder.bound(call["tool"], as_output(value, self._waiter))
        except Exception as error:  # A generator fails only now.
            result = self._bounder.bound(call["tool"], _failure(error))
        self._commit(self, self._record_of(result, "") | {"of": call["trace"]})
        return result

    def _on_disk(self, path: str | os.PathLike[str]) -> str | os.PathLike[str]:
        self._require_open()
        if isinstance(path, str) and (result := self._previewed.pop(path, None)):
            self._copies.add(self._bounder._write_out(result))
        return path

    def _end(self, kept: Iterable[str]) -> None:
        """`kept` names the stored results that are committed."""
        self._over = True
        if self._copies:
            named = {*kept, *(record["result"]["path"] for record in self._records)}
            with suppress(OSError):  # Opening and forgetting sweep again.
                _files.remove(path for path in self._copies if stored_name(path) not in named)

    def _require_open(self) -> None:
        if self._over:
            raise InputError(f"turn {self._turn} is over; use the tools of the current prompt")

    def _record(self, result: ToolResult, arguments: str) -> ToolResult:
        self._require_open()
        self._records.append(self._record_of(result, arguments))
        return result

    def _record_of(self, result: ToolResult, arguments: str) -> Record:
        stored = {
            "tool": result.tool,
            "arguments": _encodable(arguments),
            "text": result.text,
            "characters": result.characters,
            "path": result.path and stored_name(result.path),
            "bytes": result.path and result.path.stat().st_size,
        }
        return {"kind": "tool", "turn": self._turn, "result": stored}


def _failure(error: Exception) -> str:
    """A call that goes wrong is answered with its error, so that the model can try another."""
    if isinstance(error, StorageError | StateDamagedError):
        raise error
    return f"{type(error).__name__}: {error}"


def _encodable(text: str) -> str:
    """A lone surrogate would fail every later request that shows it."""
    return text.encode(errors="backslashreplace").decode()
