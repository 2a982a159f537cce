"""Half of the ledger with half of the baseline, to tell what is stored apart from how it is searched."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from core_lanes.protocols.memory import Context, ContextItem, Event
from core_lanes.tokens import estimate_tokens
from core_lanes_systems.memory._bm25_chunks import TEXT_INDEX, search
from core_lanes_systems.memory._chunks import Chunker, searchable
from core_lanes_systems.memory._ledger import LedgerMemory
from core_lanes_systems.memory._packing import CountTokens, Excerpt, Hit, excerpt_of, pack
from core_lanes_systems.memory._store import SourceStore
from core_lanes_systems.memory._text import spaced
from core_ledger.pipeline import passages

Folder = str | os.PathLike[str] | None

_TOKENS_PER_PASSAGE = 8


def ledger_or_crossover(folder: Folder = None, *, crossover: str = "", **options: Any) -> object:
    kinds = {"": LedgerMemory, "ledger-store": LedgerStoreWithBm25, "chunks": ChunksWithLedgerSearch}
    return kinds[crossover](folder, **options)


class LedgerStoreWithBm25:
    """The ledger's passages, each with its event's claims, under the baseline's retriever and composer."""

    takes_claims = True

    def __init__(self, folder: Folder = None) -> None:
        self._memory = LedgerMemory(folder)
        self._index = SourceStore(folder, "index.db")
        self._index.db.execute(TEXT_INDEX)
        self._passages: dict[str, list[Excerpt]] = {}
        self.original, self.history = self._memory.original, self._memory.history

    def add(self, namespace: str, events: Sequence[Event]) -> None:
        self._memory.add(namespace, events)
        held = self._passages.setdefault(namespace, [])
        with self._index.db as db:
            first = self._index.append(namespace, ())
            for event in events:
                whole = excerpt_of(len(held), event)
                claims = " ".join(f"{c.subject} {c.predicate} {c.value}" for c in event.claims)
                for start, end in passages(event.text):
                    passage = whole._replace(start=start, text=event.text[start:end])
                    row = (first + len(held), spaced(f"{searchable([passage])}\n{claims}"))
                    db.execute("INSERT INTO chunk_text (rowid, text) VALUES (?, ?)", row)
                    held.append(passage)

    def context(
        self, namespace: str, query: str, budget: int, count_tokens: CountTokens = estimate_tokens
    ) -> Context:
        ids = self._index.ids(namespace)
        found = search(self._index.db, query, ids, budget // _TOKENS_PER_PASSAGE)
        hits = (Hit([self._passages[namespace][row - ids.first]], {"bm25": score}) for row, score in found)
        return pack(hits, budget, count_tokens)

    def close(self) -> None:
        self._memory.close()
        self._index.close()


class ChunksWithLedgerSearch:
    """The baseline's chunks, each stored as one event with no claims, under the ledger's pipeline."""

    fitted_on = LedgerMemory.fitted_on

    def __init__(self, folder: Folder = None, *, chunk_tokens: int = 128) -> None:
        self._chunker = Chunker(chunk_tokens, 0)
        self._memory = LedgerMemory(folder)
        self._chunks: list[list[Excerpt]] = []

    def add(self, namespace: str, events: Sequence[Event]) -> None:
        chunks = []
        for chunk in self._chunker.cut(excerpt_of(*numbered) for numbered in enumerate(events)):
            text = "\n".join(_lead(chunk, excerpt) + excerpt.text for excerpt in chunk)
            time = events[chunk[-1].sequence].occurred_at
            chunks.append(Event(str(len(self._chunks)), text, occurred_at=time))
            self._chunks.append(chunk)
        self._memory.add(namespace, chunks)

    def context(
        self,
        namespace: str,
        query: str,
        budget: int,
        now: str | None = None,
        count_tokens: CountTokens = estimate_tokens,
    ) -> Context:
        found = self._memory.context(namespace, query, budget, now, count_tokens)
        return Context(found.text, [source for item in found.items or () for source in self._sources(item)])

    def close(self) -> None:
        self._memory.close()

    def _sources(self, item: ContextItem) -> Iterator[ContextItem]:
        """The spans of the original events that lie in a span of a chunk."""
        assert item.span is not None
        chunk, offset = self._chunks[int(item.source_id)], 0
        for excerpt in chunk:
            offset += len(_lead(chunk, excerpt))
            start, end = max(item.span[0] - offset, 0), min(item.span[1] - offset, len(excerpt.text))
            if start < end:
                yield ContextItem(excerpt.source_id, (excerpt.start + start, excerpt.start + end), item.trace)
            offset += len(excerpt.text) + 1


def _lead(chunk: Sequence[Excerpt], excerpt: Excerpt) -> str:
    """The ledger dates a chunk by its last line, so a line from another day gives its own date."""
    return excerpt.label if excerpt.day == chunk[-1].day else f"{excerpt.day} {excerpt.label}"
