"""Recent dialogue, its tool calls and its referents, read from the journal, which alone holds their text."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from core_runtime._bounder import ToolResult, stored_name
from core_runtime._journal import Record, part
from core_runtime._words import names, words

RECENT_TURNS = 8
_FORGOTTEN = "[forgotten]"
_MAX_REFERENTS = 16
_PRONOUNS = {"he", "him", "his", "she", "her", "hers", "they", "them", "their"}
"""Not "it" or "there", which often stand for nothing: "What time is it?"."""


@dataclass(frozen=True)
class ToolCall:
    """One use of a tool. Arguments or a result that `forget` removed read "[forgotten]"."""

    tool: str
    arguments: str
    result: ToolResult | None
    """None if the call began and its end was never seen: it may have run."""


@dataclass(frozen=True)
class Exchange:
    """One turn of the recent dialogue."""

    turn: int
    speaker: str
    text: str
    reply: str | None
    """None if the reply quoted a turn that has been forgotten."""
    tool_calls: tuple[ToolCall, ...] = ()
    """Those that the turn made, or was handed or told of."""

    @property
    def stored_results(self) -> tuple[str, ...]:
        """The paths of their results that are stored."""
        results = (call.result for call in self.tool_calls)
        return tuple(stored_name(result.path) for result in results if result and result.path)


class Dialogue:
    def __init__(self, folder: Path, records: Iterable[Record] = ()) -> None:
        self._folder = folder
        self._recent: deque[Exchange | None] = deque(maxlen=RECENT_TURNS)
        self._calls: dict[str, ToolCall] = {}
        """Since the last turn, by the trace hash of their record."""
        self._journalled: list[str] = []
        """Those of them that were journalled before they ran."""
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        if record["kind"] == "call":
            arguments = call["arguments"] if (call := part(record, "call")) else _FORGOTTEN
            self._calls[record["trace"]] = ToolCall(record["tool"], arguments, None)
            self._journalled.append(record["trace"])
        elif record["kind"] == "tool":
            self._add_result(record)
        elif record["kind"] == "turn":
            heard, reply = part(record, "input"), part(record, "reply")
            said, calls = reply["text"] if reply else None, tuple(self._calls.values())
            self._recent.append(
                Exchange(record["turn"], heard["speaker"], heard["text"], said, calls) if heard else None
            )
            self._calls, self._journalled = {}, []

    def _add_result(self, record: Record) -> None:
        result = result_of(record, self._folder) if part(record, "result") else None
        if call := self._calls.get(record.get("of", "")):
            result = result or ToolResult(call.tool, _FORGOTTEN, len(_FORGOTTEN))
            self._calls[record["of"]] = replace(call, result=result)
        elif result:
            self._calls[record["trace"]] = ToolCall(result.tool, record["result"]["arguments"], result)

    @property
    def interrupted(self) -> tuple[ToolCall, ...]:
        """The calls that no committed turn accounts for."""
        return tuple(self._calls[trace] for trace in self._journalled)

    @property
    def handed(self) -> tuple[ToolResult, ...]:
        """The results that were given to the runtime for the next turn."""
        journalled = set(self._journalled)
        calls = (call for trace, call in self._calls.items() if trace not in journalled)
        return tuple(call.result for call in calls if call.result)

    @property
    def exchanges(self) -> tuple[Exchange, ...]:
        return tuple(exchange for exchange in self._recent if exchange)

    @property
    def referents(self) -> tuple[str, ...]:
        """The names in recent inputs, the latest input's first."""
        found = (name for exchange in reversed(self.exchanges) for name in names(exchange.text))
        return tuple(dict.fromkeys(found))[:_MAX_REFERENTS]

    def query_for(self, text: str) -> str:
        return with_referent(text, self.referents)


def result_of(record: Record, folder: Path) -> ToolResult:
    stored = record["result"]
    path = folder / stored["path"] if stored["path"] else None
    return ToolResult(stored["tool"], stored["text"], stored["characters"], path)


def with_referent(text: str, referents: Sequence[str]) -> str:
    """`text`, with the likeliest referent added when it has a pronoun and names no one itself."""
    if _PRONOUNS.isdisjoint(words(text)) or names(text):
        return text
    return " ".join([text, *referents[:1]])
