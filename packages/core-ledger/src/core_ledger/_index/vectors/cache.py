"""The vector cache: what a process keeps of recently used namespaces, bounded by bytes."""

import threading
from collections import OrderedDict
from dataclasses import dataclass, field

import apsw
import numpy as np

from core_ledger._index.vectors import blocks
from core_ledger._store import settings
from core_ledger._store.evidence import Namespace

CACHED_BYTES = 512 << 20
"""For all namespaces. The last one used stays, whatever its size."""
ENTRY_BYTES = 200
"""About what Python adds to a small object in a dictionary."""


@dataclass(slots=True)
class ReadEvents:
    """One column of the events that were read in full: by sequence number, each passage's bytes."""

    passages: dict[int, list[bytes]] = field(default_factory=dict)
    nbytes: int = 0


class Snapshot:
    """A namespace's sketches at one moment. It takes from an earlier snapshot all that is unchanged."""

    def __init__(
        self, db: apsw.Connection, namespace: Namespace, width: int, earlier: "Snapshot | None"
    ) -> None:
        from core_vault import SketchIndex

        self.version, self.last_sequence = _version(db, namespace, width), namespace.last_sequence
        self.blocks: dict[tuple[int, int], blocks.Block] = dict(
            blocks.read(db, namespace.first_id, width, earlier.blocks if earlier else {})
        )
        self.keys = np.concatenate([block.keys for block in self.blocks.values()])
        self.sketches = SketchIndex(width, [block.sketches for block in self.blocks.values()])
        self.has_words = all(block.has_words for block in self.blocks.values())
        self.read: dict[str, ReadEvents] = earlier.read if earlier and earlier.version == self.version else {}
        sizes = (block.sketches.data.nbytes + 10 * ENTRY_BYTES for block in self.blocks.values())
        self.nbytes = sum(sizes) + 2 * self.keys.nbytes


def _version(db: apsw.Connection, namespace: Namespace, width: int) -> object:
    """While it is the same, events have only been appended."""
    return namespace.epoch, namespace.generation, settings.get(db, "backfills"), width


class VectorCache:
    def __init__(self) -> None:
        self._entries: OrderedDict[int, tuple[Snapshot, int]] = OrderedDict()
        self._lock = threading.Lock()
        self.nbytes = 0

    def get(self, db: apsw.Connection, namespace: Namespace, width: int) -> Snapshot:
        held = self._entries.get(namespace.id, (None,))[0]
        wanted = _version(db, namespace, width), namespace.last_sequence
        if held is None or (held.version, held.last_sequence) != wanted:
            held = Snapshot(db, namespace, width, None if _is_writing(db) else held)
        self.keep(db, namespace, held)
        return held

    def keep(self, db: apsw.Connection, namespace: Namespace, snapshot: Snapshot) -> None:
        """Count the snapshot as just used, at its present size."""
        if _is_writing(db):  # What is not committed may yet be undone.
            return
        size = snapshot.nbytes + sum(each.nbytes for each in list(snapshot.read.values()))
        with self._lock:
            self.nbytes += size - self._entries.get(namespace.id, (None, 0))[1]
            self._entries[namespace.id] = snapshot, size
            self._entries.move_to_end(namespace.id)
            while self.nbytes > CACHED_BYTES and len(self._entries) > 1:
                self.nbytes -= self._entries.popitem(last=False)[1][1]


def _is_writing(db: apsw.Connection) -> bool:
    return db.txn_state() == apsw.SQLITE_TXN_WRITE
