"""Recent dialogue and its referents. Both are read from the journal, which alone holds their text."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from core_runtime._journal import Record, part
from core_runtime._words import names, words

RECENT_TURNS = 8
_MAX_REFERENTS = 16
_PRONOUNS = {"he", "him", "his", "she", "her", "hers", "they", "them", "their"}
"""Not "it" or "there", which often stand for nothing: "What time is it?"."""


@dataclass(frozen=True)
class Exchange:
    """One turn of the recent dialogue."""

    turn: int
    speaker: str
    text: str
    reply: str | None
    """None if the reply quoted a turn that has been forgotten."""
    stored_results: tuple[str, ...] = ()
    """The paths of the stored tool results that the turn was handed."""


class Dialogue:
    def __init__(self, records: Iterable[Record] = ()) -> None:
        self.waiting: list[Record] = []
        """The tool results that the next turn will be handed."""
        self._recent: deque[Exchange | None] = deque(maxlen=RECENT_TURNS)
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        if part(record, "result"):
            self.waiting.append(record)
        elif record["kind"] == "turn":
            heard, reply = part(record, "input"), part(record, "reply")
            paths = tuple(path for result in self.waiting if (path := result["result"]["path"]))
            said = reply["text"] if reply else None
            self._recent.append(
                Exchange(record["turn"], heard["speaker"], heard["text"], said, paths) if heard else None
            )
            self.waiting = []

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


def with_referent(text: str, referents: Sequence[str]) -> str:
    """`text`, with the likeliest referent added when it has a pronoun and names no one itself."""
    if _PRONOUNS.isdisjoint(words(text)) or names(text):
        return text
    return " ".join([text, *referents[:1]])
