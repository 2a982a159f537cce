"""Which model a ledger uses: the one that it was given, the one that its file records, or none."""

import threading
from contextlib import nullcontext
from typing import TYPE_CHECKING, Literal, TypeAlias

import apsw

from core_ledger._index.vectors import Dense
from core_ledger._store import settings
from core_ledger._store.connection import Database

if TYPE_CHECKING:
    from core_ledger.embedding import Embedder

EmbedderChoice: TypeAlias = "Embedder | Literal['stored', 'default', 'default-float', 'multilingual'] | None"

_Made: TypeAlias = tuple[str | None, str | None]
"""The identity of a file's model, and the record of its settings."""


class Model:
    """`core_ledger.embedding` is slow to import, so that waits until there is a model."""

    def __init__(self, choice: EmbedderChoice) -> None:
        """Refuses what is no embedder, before any file is made."""
        self.follows_the_file = isinstance(choice, str) and choice == "stored"
        self._given = _embedder(choice)
        self._dense: Dense | None = None
        self._made: _Made = (None, None)
        self._lock = threading.Lock()

    def attach(self, database: Database) -> None:
        """Load a model that was given, and refuse it if the file's vectors are another's."""
        if self._given is not None:
            self._dense = self.for_embedding(database, self._given, replace=False)
            with database.read() as db:
                self._dense.require_same_model(db)

    def dense(self, database: Database, db: apsw.Connection | None = None) -> Dense | None:
        """The file's own model is loaded here, at its first use. `db` is a read that is under way."""
        if not self.follows_the_file:
            return self._dense
        identity, record = made = _made(database, db)
        with self._lock:
            if self.follows_the_file and made != self._made:
                from core_ledger.embedding._recorded import from_record_or_warn

                embedder = from_record_or_warn(identity, record) if identity else None
                self._dense, self._made = None if embedder is None else Dense(embedder), made
            return self._dense

    def for_embedding(self, database: Database, choice: EmbedderChoice, replace: bool) -> Dense:
        """The model that is chosen here, or else the one in use."""
        from core_ledger.embedding._recorded import as_made, from_record

        if (embedder := _embedder(choice)) is not None:
            return Dense(as_made(embedder, *((None, None) if replace else _made(database))))
        return (
            self._dense if self._dense and not self.follows_the_file else Dense(from_record(*_made(database)))
        )

    def use(self, dense: Dense) -> None:
        with self._lock:
            self._dense, self.follows_the_file = dense, False


def _made(database: Database, db: apsw.Connection | None = None) -> _Made:
    with nullcontext(db) if db else database.read() as db:
        identity = settings.get(db, "embedder")
        return identity, identity and settings.get(db, "embedder settings")


def _embedder(choice: EmbedderChoice) -> "Embedder | None":
    if choice is None or (isinstance(choice, str) and choice == "stored"):
        return None
    from core_ledger.embedding._recorded import checked

    return checked(choice)
