"""Finds all that must go when a turn is forgotten: the turn itself, and what later repeated it."""

import html
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from urllib.parse import unquote

from core_runtime import _excerpts
from core_runtime._bounder import name_for
from core_runtime._dialogue import RECENT_TURNS
from core_runtime._journal import Journal, Record, part
from core_runtime._memory import source_id
from core_runtime._words import FUNCTION_WORDS, content_words, sentences, words

_RUN = 3
"""A text that shares this many words in a row with the forgotten turn has quoted it."""
_SHORTEST_SENTENCE = 12
"""A shorter sentence, such as "Thanks.", turns up elsewhere by chance."""
_SHORTEST_WORD = 4
"""A shorter word or number turns up in any long output by chance."""
_SHORTEST_CODE = 6
_SEARCHED_CHARACTERS = 200
_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[nrt])")

_Run = tuple[str, ...]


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
        elif part(record, "call"):
            search.visit_call(record)
        elif part(record, "result"):
            search.visit_result(record)
    return search.erasure


def _words_in(text: str) -> list[str]:
    """Without the bounder's own lines; and again as they were before JSON, a URL, HTML or UTF-16 hid them."""
    text = "\n".join(line for line in text.splitlines() if not _excerpts.FRAME_LINE.fullmatch(line))
    plain = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else " ", text.replace("\0", ""))
    plain = html.unescape(unquote(plain))
    return words(text if plain == text else f"{text}\n{plain}")


def _all_runs(found: list[str]) -> Iterable[_Run]:
    return zip(*(found[start:] for start in range(_RUN)), strict=False)


def _runs(found: list[str]) -> set[_Run]:
    return {run for run in _all_runs(found) if not FUNCTION_WORDS.issuperset(run)}


@dataclass
class _Traces:
    """What gives away a text that repeats the forgotten turn."""

    words: set[str] = field(default_factory=set)
    runs: set[_Run] = field(default_factory=set)
    sentences: set[str] = field(default_factory=set)

    def add_sentences(self, found: Iterable[str]) -> None:
        long_enough = (sentence for sentence in found if len(sentence) >= _SHORTEST_SENTENCE)
        self.sentences |= {" ".join(words(each))[:_SEARCHED_CHARACTERS] or each for each in long_enough}

    def stand_in(self, text: str) -> bool:
        found = _words_in(text)
        if not self.words.isdisjoint(found) or (self.runs and not self.runs.isdisjoint(_all_runs(found))):
            return True
        joined = " ".join(found)
        return any(sentence in joined or sentence in text for sentence in self.sentences)


class _Search:
    """One pass over the journal from the forgotten turn, following its words from record to record."""

    def __init__(self, journal: Journal, turn: int) -> None:
        self.erasure = Erasure()
        self._folder = journal.path.parent
        self._turn = turn
        # Tool calls and results that no turn accounts for yet follow from the last turn.
        self._own_turns = {turn, turn + 1} if turn == journal.turn_count else {turn}
        self._in_any_reply = _Traces()
        self._in_view = _Traces()
        """Enough for a reply or a call that was written with removed text in view."""
        self._in_tools = _Traces()
        """A tool may keep what it was given and return it at any later time, so no view is needed."""
        self._paths: set[str] = set()
        """Stored results that are going, so that what was read from them goes too."""
        self._shared_paths: set[str] = set()
        self._last_tainted = turn
        self._said_elsewhere: set[str] = set()
        """Words of other inputs and of earlier replies, which a later text need not owe to this turn."""
        self._shown: dict[int, list[str]] = {}
        self._survey(journal)

    def _survey(self, journal: Journal) -> None:
        own = next(record for record in journal.records(self._turn) if record["kind"] == "turn")
        heard = part(own, "input") or {"text": "", "claims": []}
        stated = "\n".join([heard["text"], *(str(claim["value"]) for claim in heard["claims"])])
        own_words = {word for word in content_words(stated) if len(word) >= _SHORTEST_WORD}
        own_runs = _runs(words(stated))
        for record in journal.records():
            if record["turn"] not in self._own_turns and (result := part(record, "result")):
                self._shared_paths.add(result["path"])
            if record["kind"] == "turn" and record["turn"] > self._turn:
                self._shown[record["turn"]] = record["shown"]
            if record["turn"] != self._turn and (other := part(record, "input")):
                self._said_elsewhere |= content_words(other["text"]) | content_words(other["speaker"])
                own_runs -= _runs(words(other["text"]))
            if record["turn"] < self._turn and (reply := part(record, "reply")):
                self._said_elsewhere |= content_words(reply["text"])
        self._in_tools = _Traces(own_words - self._said_elsewhere, own_runs)
        for traces in (self._in_any_reply, self._in_tools):
            traces.add_sentences(sentences(heard["text"]))

    def visit_turn(self, record: Record) -> None:
        number, heard, reply = record["turn"], part(record, "input"), part(record, "reply")
        if number == self._turn:
            if heard:
                self._learn(heard["text"], heard["speaker"], *(str(c["value"]) for c in heard["claims"]))
            if reply and reply["quotes"] is None:
                # A sentence with no new word is a stock phrase, or a repeat of what another turn said.
                new = [
                    each for each in sentences(reply["text"]) if content_words(each) - self._said_elsewhere
                ]
                self._learn(*new)
                self._learn_codes(reply["text"])
                self._in_tools.add_sentences(new)
            self._erase_sides(record, [name for name in ("input", "reply") if part(record, name)])
        elif reply and self._reply_repeats(number, reply["text"], reply["quotes"]):
            self._erase_sides(record, ["reply"])
            self.erasure.later_replies.append(number)

    def visit_call(self, record: Record) -> None:
        arguments = record["call"]["arguments"]
        if record["turn"] in self._own_turns:
            self._learn(arguments)
            self._learn_codes(arguments)
        elif not self._arguments_repeat(record["turn"], arguments):
            return
        self._erase(record, ["call"])

    def visit_result(self, record: Record) -> None:
        result = record["result"]
        if record["turn"] in self._own_turns:
            self._learn(result["arguments"], result["text"])
            self._learn_codes(result["arguments"])
        elif any(path in result["arguments"] for path in self._paths):
            self._learn(result["text"])
        elif not (
            record.get("of") in self.erasure.parts
            or self._arguments_repeat(record["turn"], result["arguments"])
            or self._output_repeats(result["text"], result["path"])
        ):
            return
        if not (record["turn"] in self._own_turns and result["path"] in self._shared_paths - {None}):
            self._paths.add(result["path"] or name_for(result["text"]))
        self._erase(record, ["result"])
        self.erasure.tool_results += 1

    def _learn(self, *texts: str) -> None:
        for found in map(_words_in, texts):
            self._in_view.runs |= _runs(found)
            self._in_view.words |= set(found) - FUNCTION_WORDS - self._said_elsewhere

    def _learn_codes(self, text: str) -> None:
        """Of a model's many words, only a long one with a digit is unlikely to be in an output by chance."""
        codes = {word for word in _words_in(text) if len(word) >= _SHORTEST_CODE and re.search(r"\d", word)}
        self._in_tools.words |= codes - self._said_elsewhere

    def _erase(self, record: Record, names: list[str]) -> None:
        if names:
            self.erasure.parts[record["trace"]] = names
        self._last_tainted = record["turn"]

    def _erase_sides(self, record: Record, names: list[str]) -> None:
        self._erase(record, names)
        self.erasure.source_ids += [source_id(record["turn"], name) for name in names]

    def _reply_repeats(self, turn: int, text: str, quotes: Iterable[str] | None) -> bool:
        if quotes is not None:
            return not set(quotes).isdisjoint(self.erasure.source_ids)
        return self._in_any_reply.stand_in(text) or (self._was_exposed(turn) and self._in_view.stand_in(text))

    def _arguments_repeat(self, turn: int, text: str) -> bool:
        return self._in_tools.stand_in(text) or (self._was_exposed(turn) and self._in_view.stand_in(text))

    def _output_repeats(self, text: str, path: str | None) -> bool:
        return any(map(self._in_tools.stand_in, _excerpts.passages(self._folder / path) if path else [text]))

    def _was_exposed(self, turn: int) -> bool:
        """Whether the responder of `turn` was handed anything that is being erased."""
        shown = set(self._shown.get(turn, ()))
        return turn - self._last_tainted <= RECENT_TURNS or not shown.isdisjoint(self.erasure.source_ids)
