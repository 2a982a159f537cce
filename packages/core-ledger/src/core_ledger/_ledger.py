"""The `Ledger` class: the public face of the store."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Self, TextIO

from core_ledger import _backup, _export, _projections, _salvage, _verify
from core_ledger._base.events import check_name, check_text
from core_ledger._base.records import Progress, Receipt, Salvage, Stats
from core_ledger._base.times import clock
from core_ledger._claim_methods import ClaimMethods
from core_ledger._claims import Extractor
from core_ledger._event_methods import EventMethods
from core_ledger._index.cache import LayoutCache
from core_ledger._index.vectors import Dense, EmbedderChoice, Model, preload
from core_ledger._ingest import Ingestion
from core_ledger._recall_methods import RecallMethods
from core_ledger._store import evidence, settings
from core_ledger._store.connection import Database
from core_ledger.pipeline import Pipeline, Rerank

if TYPE_CHECKING:
    from core_ledger.embedding import Reranker


class Ledger(EventMethods, RecallMethods, ClaimMethods):
    """Long-term memory in one SQLite file, which threads and processes may share. See `Ledger.open`."""

    def __init__(
        self, database: Database, model: Model, extractor: Extractor | None, pipeline: Pipeline
    ) -> None:
        self.pipeline = pipeline
        self._database = database
        self._model = model
        self._extractor = extractor
        self._layouts = LayoutCache()

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        embedder: EmbedderChoice = "stored",
        *,
        reranker: "Reranker | None" = None,
        extractor: Extractor | None = None,
        pipeline: Pipeline | None = None,
        create: bool = True,
        timeout: float = 30.0,
    ) -> Self:
        """Open a ledger, or ":memory:". A write waits up to `timeout` seconds for another writer.

        Left out, `embedder` is the model that the file records, loaded when first needed. None uses no model.
        """
        model = Model(embedder)
        pipeline = pipeline or Pipeline.default()
        if reranker is not None:
            pipeline = pipeline.insert_after("fusion", Rerank(reranker))
        database = Database(path, _projections.indexer(), create=create, timeout=timeout)
        try:
            model.attach(database)
        except BaseException:
            database.close()
            raise
        return cls(database, model, extractor, pipeline)

    @property
    def _dense(self) -> Dense | None:
        return self._model.dense(self._database)

    def is_own_file(self, path: str | os.PathLike[str]) -> bool:
        """Whether `path` is the ledger or its journal, which this process must not open a second way."""
        return self._database.is_own_file(Path(path))

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _ingest(
        self, namespace: str, events: Iterable[object], *, numbered: bool, replaces: bool = False
    ) -> Receipt:
        dense = self._dense
        ingestion = Ingestion(self._database, dense, self._extractor)
        receipt = ingestion.run(
            check_name(namespace, "namespace"), events, numbered=numbered, replaces=replaces
        )
        if dense:
            preload(dense, self._database, self._layouts, namespace, receipt.stored)
        return receipt

    def namespaces(self, prefix: str = "") -> list[str]:
        """The names of the namespaces that hold events, sorted."""
        with self._database.read() as db:
            return evidence.names(db, check_text(prefix, "prefix"))

    def stats(self, namespace: str | None = None) -> Stats:
        with self._database.read() as db:
            name = None if namespace is None else check_name(namespace, "namespace")
            namespaces, events, sessions, text_bytes, embedded, hidden = evidence.count(db, name, clock())
            size = db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").get
            return Stats(
                namespaces, events, sessions, text_bytes, embedded, settings.get(db, "embedder"), size, hidden
            )

    def embed(
        self,
        embedder: EmbedderChoice = None,
        *,
        replace: bool = False,
        progress: Progress | None = None,
    ) -> int:
        """Embed the events that lack vectors, or with `replace` all of them, and return how many.

        An embedder given here is used from now on. After an interruption, resume without `replace`.
        """
        return self._model.embed(self._database, embedder, replace, progress)

    def backup(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a verified copy of the file, while others go on using it."""
        _backup.backup(self._database, path, overwrite)

    def export(
        self,
        destination: str | os.PathLike[str] | TextIO,
        namespace: str | None = None,
        *,
        overwrite: bool = False,
    ) -> int:
        """Write one namespace, or all, as JSON Lines that import again with nothing lost."""
        return _export.export(self._database, destination, namespace, overwrite)

    @staticmethod
    def salvage(
        path: str | os.PathLike[str], destination: str | os.PathLike[str], *, overwrite: bool = False
    ) -> Salvage:
        """Copy every intact event of a damaged file, which need not open, to a new ledger; name the rest."""
        return _salvage.salvage(path, destination, overwrite)

    def verify(self, *, progress: Progress | None = None) -> int:
        """Check all evidence and indexes, and return the number of events. Raises `DamageError`."""
        with self._database.read() as db:
            return _verify.verify(db, progress)

    def rebuild(self, *, progress: Progress | None = None) -> None:
        """Make the indexes again from the evidence, in one transaction. Damaged evidence is refused."""
        with self._database.write() as db:
            _verify.verify_evidence(db)
            db.execute("REINDEX")
            _projections.rebuild(db, progress)
