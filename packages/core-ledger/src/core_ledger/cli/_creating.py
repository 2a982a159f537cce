"""Opening a ledger to write to, so that a refused command leaves no new file behind."""

import os
from collections.abc import Iterable
from itertools import chain, islice

from core_ledger import Ledger
from core_ledger._base.records import Receipt
from core_ledger._projections import indexer
from core_ledger._store.connection import Database
from core_ledger._store.opening import MEMORY
from core_ledger.cli._options import load_embedder


class LedgerOnDemand(Ledger):
    """Where there is no file yet, it is an empty ledger in memory until it accepts an event.

    Deleting an unwanted file afterwards would be simpler, but another process may have opened it by then.
    """

    _uncreated: str | None = None

    @classmethod
    def at(cls, path: str, embedder: str | None) -> "LedgerOnDemand":
        is_new = not os.path.exists(path)  # noqa: PTH110 - unlike Path's, it never raises
        ledger = cls.open(MEMORY if is_new else path, load_embedder(embedder))
        ledger._uncreated = path if is_new else None
        return ledger

    def create(self) -> None:
        if self._uncreated is not None:
            stand_in, self._database = self._database, Database(self._uncreated, indexer())
            self._uncreated = None
            stand_in.close()

    def _ingest(
        self, namespace: str, events: Iterable[object], *, numbered: bool, replaces: bool = False
    ) -> Receipt:
        if self._uncreated is not None:
            rest = iter(events)
            first = list(islice(rest, 1))
            with Ledger.open(MEMORY) as trial:
                receipt = trial._ingest(namespace, first, numbered=numbered, replaces=replaces)
            if not first:
                return receipt
            self.create()
            events = chain(first, rest)
        return super()._ingest(namespace, events, numbered=numbered, replaces=replaces)
