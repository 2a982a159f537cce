"""Plain RAG: fixed chunks of the source stream, ranked by FTS5's own bm25()."""

import os
from collections.abc import Sequence

import apsw

from core_lanes.protocols.memory import Context, Event
from core_lanes.tokens import estimate_tokens
from core_lanes_systems.memory._chunks import Chunker, searchable
from core_lanes_systems.memory._packing import CountTokens, Excerpt, Hit, pack
from core_lanes_systems.memory._store import Ids, SourceStore
from core_lanes_systems.memory._text import search_words, spaced

_CHUNKS = """
CREATE TABLE IF NOT EXISTS chunks (
    id INTEGER PRIMARY KEY, first_event INTEGER, start INTEGER, last_event INTEGER, end INTEGER
);
"""
TEXT_INDEX = """
CREATE VIRTUAL TABLE IF NOT EXISTS chunk_text USING fts5(
    text, content = '', tokenize = 'porter unicode61 remove_diacritics 2'
);
"""
# Rounded, so that the last bit of a platform's log() cannot reorder them. The newer wins a tie.
_SEARCH = """
SELECT rowid, round(-bm25(chunk_text), 6) AS score FROM chunk_text
WHERE chunk_text MATCH ? AND rowid BETWEEN ? AND ? ORDER BY score DESC, rowid DESC LIMIT ?
"""
_NTH_MATCH = "SELECT 1 FROM chunk_text WHERE chunk_text MATCH ? AND rowid BETWEEN ? AND ? LIMIT 1 OFFSET ?"
_LARGE = 5000


def search(db: apsw.Connection, query: str, ids: Ids, limit: int) -> list[tuple[int, float]]:
    """The best rows of the text index among `ids`, with their scores."""
    match = " OR ".join(_without_common(db, [f'"{word}"' for word in search_words(query)], ids))
    return [(row, score) for row, score in db.execute(_SEARCH, (match, *ids, limit))] if match else []


def _without_common(db: apsw.Connection, phrases: list[str], ids: Ids) -> list[str]:
    """In a large index, a word in a third of the rows barely moves bm25() but has all of them scored."""
    newest = db.execute("SELECT max(id) FROM chunk_text_docsize WHERE id BETWEEN ? AND ?", ids).get
    if newest is None or (rows := newest - ids.first) < _LARGE:
        return phrases
    return [p for p in phrases if db.execute(_NTH_MATCH, (p, *ids, rows // 3)).get is None] or phrases


class Bm25Chunks:
    """Chunks hold `chunk_tokens` (as characters / 4), and repeat up to `overlap` of the one before."""

    def __init__(
        self, folder: str | os.PathLike[str] | None = None, *, chunk_tokens: int = 128, overlap: int = 0
    ) -> None:
        self._chunker = Chunker(chunk_tokens, overlap)
        self._chunk_tokens = chunk_tokens
        self._store = SourceStore(folder, "bm25-chunks.db")
        self._db = self._store.db
        self._db.execute(_CHUNKS + TEXT_INDEX)

    def add(self, namespace: str, events: Sequence[Event]) -> None:
        with self._db:
            self._store.append(namespace, events)
            self._index(self._store.ids(namespace))

    def context(
        self, namespace: str, query: str, budget: int, count_tokens: CountTokens = estimate_tokens
    ) -> Context:
        found = search(self._db, query, self._store.ids(namespace), 4 * budget // self._chunk_tokens + 4)
        return pack((Hit(self._chunk(row), {"bm25": score}) for row, score in found), budget, count_tokens)

    def original(self, namespace: str, source_id: str) -> str | None:
        return self._store.original(namespace, source_id)

    def rebuild(self) -> None:
        with self._db:
            self._db.execute(f"DROP TABLE chunks; DROP TABLE chunk_text; {_CHUNKS} {TEXT_INDEX}")
            for namespace in self._store.namespaces():
                self._index(self._store.ids(namespace))

    def close(self) -> None:
        self._store.close()

    def _index(self, ids: Ids) -> None:
        """Chunk what is new. The last chunk is cut again, so that batch sizes leave no mark."""
        chunk_id = self._db.execute("SELECT max(id) FROM chunks WHERE id BETWEEN ? AND ?", ids).get
        if chunk_id is None:
            chunk_id, first_event, start = ids.first, ids.first, 0
        else:
            tail = self._chunk(chunk_id)
            first_event, start = tail[0].sequence, tail[0].start
            self._db.execute(
                "INSERT INTO chunk_text (chunk_text, rowid, text) VALUES ('delete', ?, ?)",
                (chunk_id, spaced(searchable(tail))),
            )
        cut = self._chunker.cut(self._store.excerpts(first_event, ids.last), start)
        chunks = list(enumerate(cut, chunk_id))
        self._db.executemany(
            "INSERT OR REPLACE INTO chunks VALUES (?, ?, ?, ?, ?)",
            [(i, c[0].sequence, c[0].start, c[-1].sequence, c[-1].end) for i, c in chunks],
        )
        self._db.executemany(
            "INSERT INTO chunk_text (rowid, text) VALUES (?, ?)",
            [(i, spaced(searchable(c))) for i, c in chunks],
        )

    def _chunk(self, chunk_id: int) -> list[Excerpt]:
        first_event, start, last_event, end = self._db.execute(
            "SELECT first_event, start, last_event, end FROM chunks WHERE id = ?", (chunk_id,)
        ).get
        chunk = [event for event in self._store.excerpts(first_event, last_event) if event.text]
        chunk[-1] = chunk[-1]._replace(text=chunk[-1].text[:end])
        chunk[0] = chunk[0]._replace(start=start, text=chunk[0].text[start:])
        return chunk
