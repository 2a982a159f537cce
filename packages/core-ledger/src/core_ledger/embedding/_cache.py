"""A cache of vectors by model and content, which several processes can share."""

import copy
import hashlib
import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Self, TypeVar

import apsw
import numpy as np

from core_ledger.embedding._errors import ModelError
from core_ledger.embedding._protocols import EmbeddedText, Embedder, Vectors, WordEmbedder, word_embedder

# The format's version is in the name, so that releases with different formats can share a folder.
_FILE = "embeddings-1.db"
_COMMIT_EVERY = 256
_WAIT_SECONDS = 60
_TABLES = """
CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS words (key BLOB PRIMARY KEY, signs BLOB NOT NULL);
"""

_CREATING = threading.Lock()

_Cached = TypeVar("_Cached")


def default_cache_folder() -> Path:
    """`$CORE_LANES_CACHE`, or else `core-lanes` in the user's cache folder."""
    if chosen := os.environ.get("CORE_LANES_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "core-lanes"


class CachedEmbedder:
    """Embeds each distinct passage once. Queries always reach the model, so their latency is real.

    It is for benchmarks and experiments: `Ledger.forget` does not reach the vectors kept here.
    """

    def __init__(self, embedder: Embedder, folder: str | os.PathLike[str] | None = None) -> None:
        self._embedder = embedder
        self._path = (default_cache_folder() if folder is None else Path(folder)) / _FILE
        self.hits = 0
        self.misses = 0

    @property
    def identity(self) -> str:
        return self._embedder.identity

    def embed_query(self, text: str, /) -> Vectors:
        return self._embedder.embed_query(text)

    def embed(self, texts: Sequence[str], /) -> Vectors:
        if isinstance(texts, str) or not texts:
            return self._embedder.embed(texts)
        vectors = _in_parts(texts, self._embed_part)
        return np.array([np.frombuffer(vector, dtype="<f4") for vector in vectors], dtype=np.float32)

    @property
    def gives_words(self) -> bool:
        return word_embedder(self._embedder) is not None

    def embed_query_words(self, text: str, /) -> EmbeddedText:
        return self._word_embedder().embed_query_words(text)

    def embed_words(self, texts: Sequence[str], /) -> list[EmbeddedText]:
        if isinstance(texts, str):
            return self._word_embedder().embed_words(texts)
        return _in_parts(texts, self._embed_words_part)

    def _around(self, embedder: Embedder) -> Self:
        """The same cache, for another model."""
        if embedder is self._embedder:
            return self
        other = copy.copy(self)
        other._embedder = embedder
        return other

    def _word_embedder(self) -> WordEmbedder:
        if (embedder := word_embedder(self._embedder)) is None:
            raise ModelError(f"{self.identity} gives no word vectors; use embed and embed_query")
        return embedder

    def _embed_part(self, texts: Sequence[str]) -> dict[str, bytes]:
        keys = {text: self._key(text) for text in texts}
        with self._connect() as db:
            stored = {
                t: db.execute("SELECT vector FROM vectors WHERE key = ?", (k,)).get for t, k in keys.items()
            }
        missing = [text for text in texts if stored[text] is None]
        if missing:
            fresh = self._checked(self._embedder.embed(missing), len(missing))
            stored.update(zip(missing, (row.tobytes() for row in fresh), strict=True))
            with self._connect() as db, db:
                rows = [(keys[text], stored[text]) for text in missing]
                db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
        self.hits += len(texts) - len(missing)
        self.misses += len(missing)
        return stored

    def _embed_words_part(self, texts: Sequence[str]) -> dict[str, EmbeddedText]:
        keys = {text: self._key(text) for text in texts}
        with self._connect() as db:
            stored = {text: _stored_words(db, key) for text, key in keys.items()}
        found = {text: embedded for text, embedded in stored.items() if embedded}
        if missing := [text for text in texts if text not in found]:
            fresh = self._word_embedder().embed_words(missing)
            vectors = self._checked([embedded.vector for embedded in fresh], len(missing))
            with self._connect() as db, db:
                for text, vector, embedded in zip(missing, vectors, fresh, strict=True):
                    db.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?)", (keys[text], vector.tobytes()))
                    signs = embedded.signs.tobytes()
                    db.execute("INSERT OR IGNORE INTO words VALUES (?, ?)", (keys[text], signs))
                    # If another process stored this text first, use its vector, so that all runs agree.
                    found[text] = _stored_words(db, keys[text]) or embedded
        self.hits += len(texts) - len(missing)
        self.misses += len(missing)
        return found

    def _checked(self, output: object, count: int) -> Vectors:
        fresh = np.asarray(output, dtype="<f4")
        if fresh.ndim != 2 or len(fresh) != count or not np.isfinite(fresh).all():
            raise ModelError(
                f"{self.identity} must give one finite vector per text, "
                f"but gave an array of shape {fresh.shape} for {count} texts"
            )
        return fresh

    def _key(self, text: str) -> bytes:
        return hashlib.sha256(f"{self.identity}\0{text}".encode(errors="surrogatepass")).digest()

    @contextmanager
    def _connect(self) -> Iterator[apsw.Connection]:
        """A connection for one step, so that threads and forked processes never share one."""
        try:
            _create_private(self._path)
            with closing(apsw.Connection(str(self._path))) as db:
                db.set_busy_timeout(_WAIT_SECONDS * 1000)
                _prepare(db)
                yield db
        except (OSError, apsw.Error) as error:
            raise ModelError(
                f"cannot use the embedding cache {self._path}: {error}. Delete it, or name another "
                "folder in CORE_LANES_CACHE"
            ) from error


def _in_parts(texts: Sequence[str], embed: Callable[[Sequence[str]], dict[str, _Cached]]) -> list[_Cached]:
    """Commits in small batches, so that an interrupted run keeps its work and other runs can use it."""
    distinct = sorted(dict.fromkeys(texts), key=len)
    found: dict[str, _Cached] = {}
    for start in range(0, len(distinct), _COMMIT_EVERY):
        found |= embed(distinct[start : start + _COMMIT_EVERY])
    return [found[text] for text in texts]


def _stored_words(db: apsw.Connection, key: bytes) -> EmbeddedText | None:
    row = db.execute("SELECT vector, signs FROM words JOIN vectors USING (key) WHERE key = ?", (key,)).get
    if row is None:
        return None
    vector = np.frombuffer(row[0], "<f4")
    return EmbeddedText(vector, np.frombuffer(row[1], np.uint8).reshape(-1, math.ceil(len(vector) / 8)))


def _create_private(path: Path) -> None:
    """Only the owner may read the file and its journal, since a vector reveals much of its text."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    # Closing a file drops the locks that this process holds on it, so no thread may connect meanwhile.
    with _CREATING, suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)


def _prepare(db: apsw.Connection) -> None:
    deadline = time.monotonic() + _WAIT_SECONDS
    while True:
        try:
            db.pragma("journal_mode", "wal")
            break
        except apsw.BusyError:  # The switch to WAL ignores the busy time-out.
            if time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    db.pragma("synchronous", "normal")
    db.execute(_TABLES)
