"""Which model a ledger uses: the one that it was given, the one that its file records, or none."""

import threading
from typing import TYPE_CHECKING, Literal, TypeAlias

import apsw

from core_ledger._base.errors import EmbedderError
from core_ledger._index.vectors.dense import Dense
from core_ledger._store import settings
from core_ledger._store.connection import Database

if TYPE_CHECKING:
    from core_ledger.embedding import Embedder

EmbedderChoice: TypeAlias = "Embedder | Literal['stored', 'default', 'default-float', 'multilingual'] | None"

_Made: TypeAlias = tuple[str | None, str | None]
"""The identity of a file's model, and the record of its settings."""


class Model:
    def __init__(self, choice: EmbedderChoice) -> None:
        """Refuses what is no embedder, before any file is made."""
        self._follows_the_file = isinstance(choice, str) and choice == "stored"
        self._given = None if choice is None or self._follows_the_file else _checked(choice)
        self._dense: Dense | None = None
        self._made: _Made = (None, None)
        self._lock = threading.Lock()

    def attach(self, database: Database) -> None:
        """Load a model that was given, and refuse it if the file's vectors are another's."""
        if self._given is not None:
            self._dense = _bind(self._given, _made(database))
            with database.read() as db:
                self._dense.require_same_model(db)

    def dense(self, database: Database, db: apsw.Connection | None = None) -> Dense | None:
        """The file's own model is loaded here, at its first use. `db` is a read that is under way."""
        if not self._follows_the_file:
            return self._dense
        made = _made(database, db)
        with self._lock:
            if self._follows_the_file and made != self._made:
                self._dense, self._made = _stored_or_none(made), made
            return self._dense

    def for_embedding(self, database: Database, choice: EmbedderChoice, replace: bool) -> Dense:
        """The model that is chosen here, or else the one in use."""
        if choice is not None and not (isinstance(choice, str) and choice == "stored"):
            return _bind(_checked(choice), (None, None) if replace else _made(database))
        return self._dense if self._dense and not self._follows_the_file else _stored(_made(database))

    def use(self, dense: Dense) -> None:
        with self._lock:
            self._dense, self._follows_the_file = dense, False


def _made(database: Database, db: apsw.Connection | None = None) -> _Made:
    if db is None:
        with database.read() as db:
            return _made(database, db)
    identity = settings.get(db, "embedder")
    return identity, identity and settings.get(db, "embedder settings")


def _checked(choice: "Embedder | str") -> "Embedder":
    from core_ledger.embedding._recorded import checked

    return checked(choice)


def _bind(embedder: "Embedder", made: _Made) -> Dense:
    from core_ledger.embedding._recorded import as_made

    return Dense(as_made(embedder, *made))


def _stored(made: _Made) -> Dense:
    from core_ledger.embedding._recorded import from_record

    identity, record = made
    if identity is None:
        raise EmbedderError("this ledger has no embedder; call embed('default'), or pass your own")
    try:
        return Dense(from_record(identity, record))
    except EmbedderError as error:
        raise type(error)(f"this ledger's vectors were made by {identity!r}, but {error}") from error


def _stored_or_none(made: _Made) -> Dense | None:
    """A caller who asked for no model in particular is not stopped by the lack of one."""
    try:
        return _stored(made) if made[0] else None
    except EmbedderError as error:
        import logging

        logging.getLogger("core_ledger").warning(
            "%s. Until then, recall goes by words alone, and new events wait for embed() "
            "(from a shell: core-ledger embed DB) to get their vectors.",
            "".join(character if character.isprintable() else " " for character in str(error)),
        )
        return None
