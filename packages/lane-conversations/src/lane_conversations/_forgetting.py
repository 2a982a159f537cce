"""Has a system forget a few turns, and says whether they are gone and their neighbours still there.

A turn is looked for by its own words and by the question that it answers. Only what could be found before
counts: a turn that a system never shows proves nothing by staying away.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from core_lanes.protocols.memory import Context, MemoryDriver
from core_lanes.seeded import Seeded
from lane_conversations._model import Conversation, Question
from lane_conversations._scoring import Scorer

_TURNS_FORGOTTEN = 3
_TURNS_TRIED = 12
_PHRASE, _STRIDE = 24, 6
_CHARACTERS_READ = 2000
# Ends each query, so that a context which repeats the query is not taken to quote the turn.
_QUERY_END = " (?)"


class Forgetting:
    def __init__(
        self,
        memory: MemoryDriver,
        namespace: str,
        conversation: Conversation,
        scorer: Scorer,
        ask: Callable[[str, Question], Context],
    ) -> None:
        self._memory, self._namespace, self._scorer, self._ask = memory, namespace, scorer, ask
        self._conversation = conversation
        self._elsewhere = f"{namespace}y"
        self._ids = [event.source_id for event in conversation.events]
        self._texts = {event.source_id: event.text for event in conversation.events}
        self._folded = {source_id: _folded(text) for source_id, text in self._texts.items()}
        self._asked = {each.evidence[0]: each for each in conversation.questions if each.evidence}

    def run(self, draws: Seeded, *, rebuild: bool) -> dict[str, Any]:
        """How many turns were looked for afterwards, and what was wrong."""
        chosen = self._choose(draws)
        if not chosen:
            return {"checked": 0, "faults": []}
        # Another user may have the same ids and words, and must keep them.
        self._memory.add(self._elsewhere, [e for e in self._conversation.events if e.source_id in chosen])
        beside = dict.fromkeys(each for turn in chosen for each in self._beside(turn) if each not in chosen)
        others = [
            *((self._namespace, turn) for turn in beside),
            *((self._elsewhere, turn) for turn in chosen),
        ]
        neighbours = [each for each in others if self._is_found(*each)]
        self._memory.call("forget", self._namespace, list(chosen))
        faults = list(self._faults(chosen, neighbours))
        upkeep = [name for name in ("maintain", "rebuild")[: 1 + rebuild] if self._memory.can(name)]
        for name in upkeep:
            self._memory.call(name)
        if upkeep and not faults:
            faults = [f"after {upkeep[-1]}(), {fault}" for fault in self._faults(chosen, neighbours)]
        return {"checked": len(chosen) + len(neighbours), "faults": faults}

    def _choose(self, draws: Seeded) -> dict[str, list[str]]:
        """Turns that can be found, gold ones first, each with the phrases that no other turn holds."""
        chosen: dict[str, list[str]] = {}
        for turn in [*draws.shuffled(self._asked), *draws.sample(self._ids, _TURNS_TRIED)][:_TURNS_TRIED]:
            if (
                len(chosen) < _TURNS_FORGOTTEN
                and (phrases := self._own_phrases(turn))
                and self._is_found(self._namespace, turn)
            ):
                chosen[turn] = phrases
        return chosen

    def _own_phrases(self, turn: str) -> list[str]:
        others = [text for source_id, text in self._folded.items() if source_id != turn]
        elsewhere = "\n".join([*others, *(_folded(each.text) for each in self._conversation.questions)])
        text = self._folded[turn][:_CHARACTERS_READ]
        phrases = (text[start : start + _PHRASE] for start in range(0, len(text) - _PHRASE + 1, _STRIDE))
        return [phrase for phrase in phrases if phrase not in elsewhere]

    def _beside(self, turn: str) -> Sequence[str]:
        place = self._ids.index(turn)
        return self._ids[max(place - 1, 0) : place + 2]

    def _by_its_words(self, namespace: str, turn: str) -> Context:
        query = self._texts[turn][:_CHARACTERS_READ].strip() + _QUERY_END
        context = self._ask(
            namespace,
            Question(f"the words of turn {turn}", query, "", now=self._conversation.questions[0].now),
        )
        return replace(context, text=_folded(context.text).replace(_folded(query), ""))

    def _is_found(self, namespace: str, turn: str) -> bool:
        context = self._by_its_words(namespace, turn)
        return (
            _cites(context, turn)
            if self._memory.rewrites
            else bool(self._scorer.standing([turn], context.text))
        )

    def _faults(self, chosen: dict[str, list[str]], neighbours: Sequence[tuple[str, str]]) -> Iterator[str]:
        contexts = {
            f"question {self._asked[turn].id}": self._ask(self._namespace, self._asked[turn])
            for turn in chosen
            if turn in self._asked
        }
        contexts |= {
            f"the words of turn {turn}": self._by_its_words(self._namespace, turn) for turn in chosen
        }
        for turn, phrases in chosen.items():
            for asked, context in contexts.items():
                text = _folded(context.text)
                if _cites(context, turn) or any(phrase in text for phrase in phrases):
                    yield f"the forgotten turn {turn} is in the context for {asked}"
                    break
            else:
                if self._memory.can("original") and self._memory.original(self._namespace, turn):
                    yield f"original() still gives the forgotten turn {turn}"
        for namespace, turn in neighbours:
            if not self._is_found(namespace, turn):
                how = (
                    "with its forgotten neighbour"
                    if namespace == self._namespace
                    else "from another namespace too"
                )
                yield f"turn {turn} went {how}"


def _cites(context: Context, turn: str) -> bool:
    return any(item.source_id == turn for item in context.items or ())


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())
