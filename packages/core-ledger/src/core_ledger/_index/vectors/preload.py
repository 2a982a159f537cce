"""Reading a namespace's vectors into memory ahead of its first recall."""

from contextlib import suppress

from core_ledger._base.errors import LedgerError
from core_ledger._index.cache import LayoutCache
from core_ledger._index.vectors.binding import Dense
from core_ledger._index.view import View
from core_ledger._store import evidence, settings
from core_ledger._store.connection import Database

_BULK_EVENTS = 100


def preload(dense: Dense, database: Database, layouts: LayoutCache, namespace: str, stored: int) -> None:
    """After a write that embedded most of a namespace, beside which this costs little."""
    if stored < _BULK_EVENTS:
        return
    # The events are stored, so whatever is wrong now is for the next recall to report.
    with suppress(LedgerError), database.read() as db:
        found, width = evidence.find_namespace(db, namespace), settings.get(db, "dimensions")
        if found and width and found.events <= 2 * stored and (layout := layouts.get(db, found)):
            dense.index(View(db, layout), int(width))
