"""Finds all that must go when a turn is forgotten: the turn itself, and what later repeated it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from core_runtime import _excerpts
from core_runtime._checkpoints import Document
from core_runtime._dialogue import RECENT_TURNS
from core_runtime._journal import Journal, Record, part
from core_runtime._memory import source_id
from core_runtime._words import FUNCTION_WORDS, content_words, sentences, words

_RUN = 3
"""A reply that shares this many words in a row with the forgotten turn has quoted it."""
_SHORTEST_SENTENCE = 12
"""A shorter sentence, such as "Thanks.", turns up elsewhere by chance."""
_SHORTEST_WORD = 4
"""A shorter word or number turns up in any long output by chance."""
_SEARCHED_CHARACTERS = 200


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
    for record in journal.records(turn):
        if record["kind"] == "turn":
            search.visit_turn(record)
        elif part(record, "result"):
            search.visit_result(record)
    return search.erasure


def _runs(text: str) -> set[tuple[str, ...]]:
    found = words(text)
    runs = (tuple(found[start : start + _RUN]) for start in range(len(found) - _RUN + 1))
    return {run for run in runs if not FUNCTION_WORDS.issuperset(run)}


class _Search:
    """One pass over the journal from the forgotten turn, following its words from record to record."""

    def __init__(self, journal: Journal, turn: int) -> None:
        self.erasure = Erasure()
        self._folder = journal.path.parent
        self._turn = turn
        # Tool results that no turn has been handed yet follow from the last turn.
        self._own_turns = {turn, turn + 1} if turn == journal.turn_count else {turn}
        self._sentences: set[str] = set()
        self._runs: set[tuple[str, ...]] = set()
        self._telling_words: set[str] = set()
        self._input_words: set[str] = set()
        """The telling words of the input itself."""
        self._paths: set[str] = set()
        """Stored results that are going, so that what was read from them goes too."""
        self._shared_paths: set[str] = set()
        self._last_tainted = turn
        self._exposed: set[int] = set()
        self._said_elsewhere: set[str] = set()
        """Words of other inputs and of earlier replies, which a later reply need not owe to this turn."""
        self._shown: dict[int, list[str]] = {}
        for record in journal.records():
            if record["turn"] not in self._own_turns and (result := part(record, "result")):
                self._shared_paths.add(result["path"])
            if record["kind"] == "turn" and record["turn"] > turn:
                self._shown[record["turn"]] = record["shown"]
            if record["turn"] != turn and (heard := part(record, "input")):
                self._said_elsewhere |= content_words(heard["text"]) | content_words(heard["speaker"])
            if record["turn"] < turn and (reply := part(record, "reply")):
                self._said_elsewhere |= content_words(reply["text"])

    def visit_turn(self, record: Record) -> None:
        number, heard, reply = record["turn"], part(record, "input"), part(record, "reply")
        if number == self._turn:
            if heard:
                self._learn(heard["text"], heard["speaker"])
                own_words = content_words(heard["text"]) - self._said_elsewhere
                self._input_words = {word for word in own_words if len(word) >= _SHORTEST_WORD}
                self._learn(*(str(claim["value"]) for claim in heard["claims"]))
                self._sentences |= {
                    sentence[:_SEARCHED_CHARACTERS]
                    for sentence in sentences(heard["text"].lower())
                    if len(sentence) >= _SHORTEST_SENTENCE
                }
            if reply and reply["quotes"] is None:
                # A sentence with no new word is a stock phrase, or a repeat of what another turn said.
                self._learn(*(s for s in sentences(reply["text"]) if content_words(s) - self._said_elsewhere))
            self._erase(record, [name for name in ("input", "reply") if part(record, name)])
        elif reply and self._reply_repeats(number, reply["text"], reply["quotes"]):
            self._erase(record, ["reply"])
            self.erasure.later_replies.append(number)

    def visit_result(self, record: Record) -> None:
        result = record["result"]
        text = f"{result['arguments']}\n{result['text']}"
        if record["turn"] in self._own_turns:
            self._learn(result["arguments"], _without_frame(result["text"]))
        elif any(path in result["arguments"] for path in self._paths):
            self._learn(_without_frame(result["text"]))
        elif not (
            self._holds_sentence(text)
            or (self._was_exposed(record["turn"]) and self._shares_words(result["arguments"]))
            or (result["path"] and self._file_holds_sentence(self._folder / result["path"]))
            or (record["turn"] == self._turn + 1 and self._holds_input_word(result))
        ):
            return
        if result["path"] and not (
            record["turn"] in self._own_turns and result["path"] in self._shared_paths
        ):
            self._paths.add(result["path"])
        self._exposed.add(record["turn"])
        self.erasure.parts[record["trace"]] = ["result"]
        self.erasure.tool_results += 1

    def _learn(self, *texts: str) -> None:
        for text in texts:
            self._runs |= _runs(text)
            self._telling_words |= content_words(text) - self._said_elsewhere

    def _erase(self, record: Record, names: list[str]) -> None:
        if names:
            self.erasure.parts[record["trace"]] = names
            self.erasure.source_ids += [source_id(record["turn"], name) for name in names]
        self._last_tainted = record["turn"]

    def _reply_repeats(self, turn: int, text: str, quotes: Iterable[str] | None) -> bool:
        if quotes is not None:
            return not set(quotes).isdisjoint(self.erasure.source_ids)
        return self._holds_sentence(text) or (self._was_exposed(turn) and self._shares_words(text))

    def _was_exposed(self, turn: int) -> bool:
        """Whether the responder of `turn` was handed anything that is being erased."""
        return (
            turn - self._last_tainted <= RECENT_TURNS
            or turn in self._exposed
            or not set(self._shown.get(turn, ())).isdisjoint(self.erasure.source_ids)
        )

    def _shares_words(self, text: str) -> bool:
        return not (self._telling_words.isdisjoint(words(text)) and self._runs.isdisjoint(_runs(text)))

    def _holds_sentence(self, text: str) -> bool:
        lowered = text.lower()
        return any(sentence in lowered for sentence in self._sentences)

    def _holds_input_word(self, result: Document) -> bool:
        """A loop that runs its tools between turns gives no arguments, so only the output shows the link."""
        texts = _excerpts.passages(self._folder / result["path"]) if result["path"] else [result["text"]]
        return bool(self._input_words) and any(
            not self._input_words.isdisjoint(words(_without_frame(text))) for text in texts
        )

    def _file_holds_sentence(self, path: Path) -> bool:
        return any(any(_excerpts.matches(path, sentence)) for sentence in self._sentences)


def _without_frame(text: str) -> str:
    """Drop the lines that the bounder itself writes: their words tell nothing."""
    return "\n".join(line for line in text.splitlines() if not _excerpts.FRAME_LINE.fullmatch(line))
