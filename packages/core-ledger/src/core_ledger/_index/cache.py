"""Keeping layouts between recalls, and bringing them up to date with the file at the cost of the change."""

import threading
import weakref
from collections import OrderedDict

import apsw
import numpy as np

from core_ledger._index import records
from core_ledger._index.columns import Columns
from core_ledger._index.layout import Layout, Scans, rows_of_events
from core_ledger._store import evidence
from core_ledger._store.evidence import Namespace

_CACHED_PASSAGES = 2_000_000
_CACHED_NAMESPACES = 256


class _Held:
    """One namespace, as the latest snapshot that was asked for has it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.columns, self._scans = Columns(), Scans()
        self._layout: Layout | None = None

    def at(self, db: apsw.Connection, namespace: Namespace) -> Layout:
        if self._layout is None or self._layout.namespace.generation != namespace.generation:
            self._layout = None
            return self._start_again(db, namespace)
        held = self._layout.namespace
        if held == namespace:
            return self._layout
        if held.epoch == namespace.epoch and held.last_sequence > namespace.last_sequence:
            return self._earlier(db, namespace)
        # Until the new layout stands there is none, so an error halfway leaves nothing half changed in use.
        reader, self._layout = weakref.ref(self._layout), None
        removed = evidence.removed_since(db, held, namespace)
        if removed is None:
            return self._start_again(db, namespace)
        if len(rows := rows_of_events(self.columns["sequence"], sorted(removed))):
            self.columns = self.columns.without(rows)
        elif reader() is not None:
            self.columns.unshare()
        return self._catch_up(db, namespace, held.last_sequence)

    def _start_again(self, db: apsw.Connection, namespace: Namespace) -> Layout:
        self.columns, self._scans = Columns(), Scans()
        return self._catch_up(db, namespace, 0)

    def _catch_up(self, db: apsw.Connection, namespace: Namespace, after: int) -> Layout:
        if after < namespace.last_sequence:
            self.columns.extend(records.load(db, namespace, after))
            _mark_replaced(db, namespace, self.columns, after)
        self._layout = Layout(namespace, self.columns, self._scans)
        return self._layout

    def _earlier(self, db: apsw.Connection, namespace: Namespace) -> Layout:
        """For a reader that another, with a later snapshot, has overtaken."""
        columns = self.columns.without(np.flatnonzero(self.columns["sequence"] > namespace.last_sequence))
        columns["replaced"][:] = False
        _mark_replaced(db, namespace, columns, 0)
        return Layout(namespace, columns, self._scans)


def _mark_replaced(db: apsw.Connection, namespace: Namespace, columns: Columns, after: int) -> None:
    if replaced := evidence.replaced_since(db, namespace, after):
        columns.mark_replaced(rows_of_events(columns["sequence"], replaced))


class LayoutCache:
    """Layouts of recently used namespaces, each checked against the file before use."""

    def __init__(self) -> None:
        self._held: OrderedDict[int, tuple[_Held, int]] = OrderedDict()
        self._passages = 0
        self._lock = threading.Lock()

    def get(self, db: apsw.Connection, namespace: Namespace) -> Layout:
        if db.txn_state() == apsw.SQLITE_TXN_WRITE:  # what is not committed may yet be undone
            return _Held().at(db, namespace)
        with self._lock:
            if namespace.id not in self._held:
                self._held[namespace.id] = (_Held(), 0)
            held, _ = self._held[namespace.id]
        with held.lock:
            layout = held.at(db, namespace)
        with self._lock:
            self._passages += len(layout) - self._held.pop(namespace.id, (held, 0))[1]
            self._held[namespace.id] = (held, len(layout))
            while len(self._held) > 1 and (
                self._passages > _CACHED_PASSAGES or len(self._held) > _CACHED_NAMESPACES
            ):
                self._passages -= self._held.popitem(last=False)[1][1]
        return layout
