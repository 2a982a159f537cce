"""The vector cache: what a process keeps of recently used namespaces, bounded by bytes."""

import threading
from collections import OrderedDict

import apsw
import numpy as np

from core_ledger._index.vectors import blocks
from core_ledger._store import settings
from core_ledger._store.evidence import Namespace

CACHED_BYTES = 512 << 20  # For all namespaces. The last one used stays, whatever its size.
ENTRY_BYTES = 200  # About what Python adds to a small object in a dictionary.


class ReadEvents(dict[int, list[bytes]]):
    """One column of the events that were read in full: by sequence number, each passage's bytes."""

    nbytes = 0


class Snapshot:
    """A namespace's sketches at one moment, and the events that have been read."""

    def __init__(self, version: object, last_sequence: int, found: blocks.Blocks, width: int) -> None:
        from core_vault import SketchIndex

        self.version, self.last_sequence, self.blocks = version, last_sequence, found
        self.keys = np.concatenate([block.keys for block in found.values()])
        self.sketches = SketchIndex(width, [block.sketches for block in found.values()])
        self.has_words = all(block.has_words for block in found.values())
        rooms = {id(each): len(memoryview(each)) for each in (b.sketches.data.obj for b in found.values())}
        self.nbytes = sum(rooms.values()) + 2 * self.keys.nbytes + 10 * ENTRY_BYTES * len(found)
        self.read = {"passages": ReadEvents(), "words": ReadEvents()}


class VectorCache:
    def __init__(self) -> None:
        self._entries: OrderedDict[int, tuple[Snapshot, int]] = OrderedDict()
        self._lock, self.nbytes = threading.Lock(), 0

    def get(self, db: apsw.Connection, namespace: Namespace, width: int) -> Snapshot:
        # While the version is the same, events have only been appended.
        version = namespace.epoch, namespace.generation, settings.get(db, "backfills"), width
        with self._lock:
            snapshot = earlier = self._entries.get(namespace.id, (None,))[0]
        if snapshot is None or (snapshot.version, snapshot.last_sequence) != (
            version,
            namespace.last_sequence,
        ):
            found = blocks.read(db, namespace.first_id, width, earlier.blocks if earlier else {})
            snapshot = Snapshot(version, namespace.last_sequence, found, width)
            if earlier and earlier.version == version:
                snapshot.read = earlier.read
        self.keep(namespace, snapshot)
        return snapshot

    def keep(self, namespace: Namespace, snapshot: Snapshot) -> None:
        """Count the snapshot as just used, at its present size."""
        size = snapshot.nbytes + sum(each.nbytes for each in snapshot.read.values())
        with self._lock:
            self.nbytes += size - self._entries.pop(namespace.id, (None, 0))[1]
            self._entries[namespace.id] = snapshot, size
            while self.nbytes > CACHED_BYTES and len(self._entries) > 1:
                self.nbytes -= self._entries.popitem(last=False)[1][1]
