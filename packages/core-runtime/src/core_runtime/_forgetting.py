"""Finds what in the journal goes with a forgotten turn. The ledger's `Traces` says what repeats it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from core_ledger.pipeline import Traces
from core_runtime import _excerpts
from core_runtime._bounder import name_for
from core_runtime._checkpoints import Document
from core_runtime._dialogue import RECENT_TURNS
from core_runtime._journal import SEALED, Journal, Record, part
from core_runtime._memory import source_id

_SHORTEST_CODE = 6


@dataclass
class Erasure:
    parts: dict[str, list[str]] = field(default_factory=dict)
    """The sealed parts to redact, by the trace hash of their record."""
    source_ids: list[str] = field(default_factory=list)
    """The ledger's copies of them."""
    later_replies: list[int] = field(default_factory=list)
    tool_results: int = 0


def plan_erasure(journal: Journal, turn: int) -> Erasure:
    search = _Search(journal, turn)
    for record in journal.records():
        search.visit(record)
    return search.erasure


def _unframed(text: str) -> str:
    """Without the bounder's own lines."""
    return "\n".join(line for line in text.splitlines() if not _excerpts.FRAME_LINE.fullmatch(line))


def _traces_of_input(heard: Document) -> Traces:
    return Traces.of(
        "\n".join([heard["text"], heard["speaker"], *(str(c["value"]) for c in heard["claims"])])
    )


class _Search:
    """One pass over the journal. Each record is judged by what came before it, and by its turn's input."""

    def __init__(self, journal: Journal, turn: int) -> None:
        self.erasure = Erasure()
        self._folder = journal.path.parent
        self._turn = turn
        # Tool calls and results that no turn accounts for yet follow from the last turn.
        self._own_turns = {turn, turn + 1} if turn == journal.turn_count else {turn}
        self._kept = Traces()
        self._in_view = Traces()
        """Of all that goes: enough for a reply or a call that was written with removed text in view."""
        self._in_tools = Traces()
        """A tool may keep what it was given and return it at any later time, so no view is needed."""
        self._paths: set[str] = set()
        """Stored results that are going, so that what was read from them goes too."""
        self._removed: set[str] = set()
        """The source ids that go now or went before, for what reached a reply through those may go now."""
        self._last_removed = turn
        self._shared_paths: set[str] = set()
        self._turns: dict[int, Record] = {}
        for record in journal.records():
            if record["turn"] not in self._own_turns and (result := part(record, "result")):
                self._shared_paths.add(result["path"])
            if record["kind"] == "turn":
                self._turns[record["turn"]] = {"shown": record["shown"], "input": record["input"]}
        self._heard = 0

    def visit(self, record: Record) -> None:
        if record["kind"] == "forget":
            return
        number = record["turn"]
        if number > self._heard:  # A turn's input is journalled after its tool calls, but came before them.
            self._heard = number
            self._hear(number, part(self._turns.get(number, {}), "input"))
        if record["kind"] == "turn":
            self._visit_turn(record)
        elif number >= self._turn and part(record, "call"):
            self._visit_call(record)
        elif number >= self._turn and part(record, "result"):
            self._visit_result(record)
        going = self.erasure.parts.get(record["trace"], ())
        for name in SEALED:
            if name in going or isinstance(record.get(name), str):
                self._last_removed = number
                self._removed.update([source_id(number, name)] if record["kind"] == "turn" else ())

    def _hear(self, number: int, heard: Document | None) -> None:
        if heard and number == self._turn:
            self._in_view, self._in_tools = _traces_of_input(heard), _traces_of_input(heard)
        elif heard:
            self._kept.add(_traces_of_input(heard))

    def _visit_turn(self, record: Record) -> None:
        number, reply = record["turn"], part(record, "reply")
        traces = Traces.of(reply["text"], reply=True) if reply and reply["quotes"] is None else Traces()
        if number == self._turn:
            self._learn_from_model(traces)
            self._erase_sides(record, [name for name in ("input", "reply") if part(record, name)])
        elif reply and number > self._turn and self._reply_repeats(number, reply["text"], reply["quotes"]):
            self._in_view.add(traces)
            self._erase_sides(record, ["reply"])
            self.erasure.later_replies.append(number)
        else:
            self._kept.add(traces)

    def _visit_call(self, record: Record) -> None:
        arguments = record["call"]["arguments"]
        if record["turn"] in self._own_turns:
            self._learn_from_model(Traces.of(arguments, reply=True))
        elif not self._arguments_repeat(record["turn"], arguments):
            return
        self.erasure.parts[record["trace"]] = ["call"]

    def _visit_result(self, record: Record) -> None:
        result = record["result"]
        if record["turn"] in self._own_turns:
            self._learn_from_model(Traces.of(result["arguments"], reply=True))
            self._in_view.add(Traces.of(_unframed(result["text"])))
        elif any(path in result["arguments"] for path in self._paths):
            self._in_view.add(Traces.of(_unframed(result["text"])))
        elif not (
            record.get("of") in self.erasure.parts
            or self._arguments_repeat(record["turn"], result["arguments"])
            or self._output_repeats(result["text"], result["path"])
        ):
            return
        if not (record["turn"] in self._own_turns and result["path"] in self._shared_paths - {None}):
            self._paths.add(result["path"] or name_for(result["text"]))
        self.erasure.parts[record["trace"]] = ["result"]
        self.erasure.tool_results += 1

    def _learn_from_model(self, traces: Traces) -> None:
        """Of a model's many words, only a long one with a digit is unlikely to be in an output by chance."""
        self._in_view.add(traces)
        words = (mark for mark in traces.marks if mark.isalnum() and not mark.isalpha())
        self._in_tools.marks.update(word for word in words if len(word) >= _SHORTEST_CODE)

    def _erase_sides(self, record: Record, names: list[str]) -> None:
        if names:
            self.erasure.parts[record["trace"]] = names
        self.erasure.source_ids += [source_id(record["turn"], name) for name in names]

    def _reply_repeats(self, turn: int, text: str, quotes: Iterable[str] | None) -> bool:
        if quotes is not None:
            return not set(quotes).isdisjoint(self.erasure.source_ids)
        traces = self._in_view if self._was_exposed(turn) else Traces(quotes=self._in_tools.quotes)
        return traces.stand_in(Traces.marks_in(text), self._kept)

    def _arguments_repeat(self, turn: int, text: str) -> bool:
        traces = self._in_view if self._was_exposed(turn) else self._in_tools
        return traces.stand_in(Traces.marks_in(text), self._kept)

    def _output_repeats(self, text: str, path: str | None) -> bool:
        pieces = _excerpts.passages(self._folder / path) if path else [_unframed(text)]
        return any(self._in_tools.stand_in(Traces.marks_in(piece), self._kept) for piece in pieces)

    def _was_exposed(self, turn: int) -> bool:
        """Whether the responder of `turn` was handed anything that is removed."""
        shown = self._turns.get(turn, {}).get("shown", ())
        return turn - self._last_removed <= RECENT_TURNS or not self._removed.isdisjoint(shown)
