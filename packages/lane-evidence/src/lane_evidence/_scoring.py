"""Scores one context against one question's gold spans."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

from core_lanes.coverage import sentences
from core_lanes.protocols.memory import Context
from lane_evidence._reading import Reading, folded
from lane_evidence._stream import NAMESPACE, Question, Span, Stream

Basis = Literal["text", "cited_ids", "not_comparable"]

# Room for "Nothing is known about that.", and too little to hide evidence in.
_NOTICE_CHARACTERS = 100


class Answer(NamedTuple):
    """What one context was worth, in whole numbers, so that it can be digested."""

    workload: str
    kind: str
    gold: int
    ranks: Sequence[int]
    """Of each gold span that was found, in rising order, from 1."""
    tokens: int
    abstained: bool
    characters: int = 0
    source_characters: int = 0
    gold_characters: int = 0
    repeated_characters: int = 0
    had_obsolete: bool = False
    stale: bool = False
    """An obsolete statement stood with no mark that it is former."""
    successor: bool = False
    """The statement that replaced the obsolete ones stood."""
    called_former: bool = False
    """A gold statement stood only with such a mark."""
    dated: bool = False
    """Every gold statement stood, under its date."""
    placeable: bool = False
    """No value from another time stood, or every value that stood was dated."""
    cited: int = 0
    stated: bool | None = None
    """Of a system that rewrites: the value of every gold statement stood, in whatever words."""

    @property
    def supported(self) -> bool:
        return len(self.ranks) == self.gold > 0

    @property
    def right(self) -> bool:
        """All the gold was given or, where there is none, nothing was."""
        return self.supported if self.gold else self.abstained


class Scorer:
    """Knows every sentence of one stream."""

    def __init__(self, stream: Stream, count_tokens: Callable[[str], int], former_mark: str) -> None:
        self._count_tokens = count_tokens
        self._former = re.compile(former_mark)
        self._known: set[str] = set()
        self._foreign_sentences: set[str] = set()
        self._foreign_ids: set[str] = set()
        for namespace, event in stream.events():
            if namespace == NAMESPACE:
                self._known.update(sentences(folded(event.text)))
            else:
                self._foreign_sentences.update(sentences(folded(event.text)))
                self._foreign_ids.add(event.source_id)
        self._foreign_sentences -= self._known

    def basis(self, contexts: Iterable[Context], *, rewrites: bool) -> Basis:
        """How a system can be scored. One that never quotes a source is taken to rewrite them."""
        given = [context for context in contexts if self._offers_evidence(context)]
        if not rewrites and (not given or any(map(self.quotes, given))):
            return "text"
        return "cited_ids" if given and all(context.items for context in given) else "not_comparable"

    def score(self, question: Question, context: Context, basis: Basis) -> Answer:
        tokens = self._count_tokens(context.text)
        cited = {source: rank for rank, source in enumerate(_cited(context), 1)}
        abstained = not self._offers_evidence(context)
        plain = Answer(question.workload, question.kind, len(question.gold), [], tokens, abstained)
        if basis != "text":
            ranks = [cited[span.source_id] for span in question.gold if span.source_id in cited]
            return plain._replace(ranks=sorted(ranks), cited=len(cited), stated=_stated(question, context))
        reading = Reading(context.text, self._known)
        found = [span for span in question.gold if reading.holds(span.text, span.speaker)]
        rivals = [span for span in question.rivals if reading.holds(span.text)]
        standing = Counter(each.text for each in reading.standing)
        return plain._replace(
            ranks=_distinct(cited.get(span.source_id) or reading.position(span.text) for span in found),
            characters=len(context.text),
            source_characters=sum(len(text) * times for text, times in standing.items()),
            gold_characters=sum(len(span.text) for span in found),
            repeated_characters=sum(len(text) * (times - 1) for text, times in standing.items()),
            had_obsolete=bool(question.obsolete),
            stale=any(not all(reading.marks(span.text, self._former)) for span in question.obsolete),
            successor=bool(question.obsolete) and question.gold[0] in found,
            called_former=any(all(reading.marks(span.text, self._former)) for span in found),
            dated=len(found) == len(question.gold) and _dated(reading, found),
            placeable=not rivals or _dated(reading, [*found, *rivals]),
        )

    def leak(self, question: Question, context: Context) -> str | None:
        """What the context gives away of the other namespace: a sentence, an id or the answer."""
        if foreign := Reading(context.text, self._foreign_sentences).standing:
            return foreign[0].text
        if question.forbidden and re.search(rf"\b{re.escape(question.forbidden)}\b", context.text, re.I):
            return question.forbidden
        return next((source for source in _cited(context) if source in self._foreign_ids), None)

    def quotes(self, context: Context) -> bool:
        return bool(Reading(context.text, self._known).standing)

    def _offers_evidence(self, context: Context) -> bool:
        return bool(context.items) or len(context.text.strip()) > _NOTICE_CHARACTERS or self.quotes(context)


def _cited(context: Context) -> list[str]:
    return list(dict.fromkeys(item.source_id for item in context.items or ()))


def _stated(question: Question, context: Context) -> bool | None:
    values = [span.value for span in question.gold if span.value and span.value.lower() in span.text.lower()]
    found = (re.search(rf"(?<!\w){re.escape(value)}(?!\w)", context.text, re.IGNORECASE) for value in values)
    return all(found) if values else None


def _dated(reading: Reading, spans: Iterable[Span]) -> bool:
    return all(reading.dated(span.text, span.day) for span in spans)


def _distinct(ranks: Iterable[int]) -> list[int]:
    """Two spans on one line cannot both come first."""
    spread: list[int] = []
    for rank in sorted(ranks):
        spread.append(max(rank, spread[-1] + 1) if spread else rank)
    return spread
