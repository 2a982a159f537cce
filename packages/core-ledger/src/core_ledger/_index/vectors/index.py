"""Exact search among one namespace's vectors, with the same bits on every machine."""

import threading
from collections import OrderedDict
from collections.abc import Sequence

import apsw
import numpy as np
from numpy.typing import NDArray

from core_ledger._index.ids import NO_IDS, Ids, Mask, Scores, among, spanned, union
from core_ledger._index.vectors import blocks, stored
from core_ledger._index.vectors.stored import POSITION_BITS, Matrix
from core_ledger._store import settings
from core_ledger._store.evidence import Namespace

_CACHED_BYTES = 512 << 20  # For all namespaces. The last one used stays, whatever its size.
_READ_BYTES = 16 << 20  # Of each column, for one namespace: 10,000 passages of the default model.
_ENTRY_BYTES = 200  # About what Python adds to a small object in a dictionary.


class _Read(dict[int, bytes]):
    """The bytes that have been read from one column of `vectors`, by passage key."""

    nbytes = 0


class _Snapshot:
    """A namespace's sketches at one moment, and the vectors that searches have read in full."""

    def __init__(self, version: object, last_sequence: int, found: blocks.Blocks, width: int) -> None:
        from core_vault import SketchIndex

        self.version, self.last_sequence, self.blocks = version, last_sequence, found
        self.keys = np.concatenate([block.keys for block in found.values()])
        self.sketches = SketchIndex(width, [block.sketches for block in found.values()])
        self.has_words = all(block.has_words for block in found.values())
        buffers = {id(each): len(memoryview(each)) for each in (b.sketches.data.obj for b in found.values())}
        self.nbytes = sum(buffers.values()) + 2 * self.keys.nbytes + 10 * _ENTRY_BYTES * len(found)
        self.read = {"passages": _Read(), "words": _Read()}


class VectorCache:
    """The snapshots of recently used namespaces, up to a number of bytes. Threads share them."""

    def __init__(self) -> None:
        self._entries: OrderedDict[int, tuple[_Snapshot, int]] = OrderedDict()
        self._lock, self.nbytes = threading.Lock(), 0

    def get(self, db: apsw.Connection, namespace: Namespace, width: int) -> _Snapshot:
        # While the version is the same, events have only been appended.
        version = namespace.epoch, namespace.generation, settings.get(db, "backfills"), width
        with self._lock:
            snapshot = earlier = self._entries.get(namespace.id, (None,))[0]
        if not snapshot or snapshot.version != version or snapshot.last_sequence != namespace.last_sequence:
            found = blocks.read(db, namespace.first_id, width, earlier.blocks if earlier else {})
            snapshot = _Snapshot(version, namespace.last_sequence, found, width)
            if earlier and earlier.version == version:
                snapshot.read = earlier.read
        self.keep(namespace, snapshot)
        return snapshot

    def keep(self, namespace: Namespace, snapshot: _Snapshot) -> None:
        """Count the snapshot as just used, at its present size."""
        size = snapshot.nbytes + sum(each.nbytes for each in snapshot.read.values())
        with self._lock:
            self.nbytes += size - self._entries.pop(namespace.id, (None, 0))[1]
            self._entries[namespace.id] = snapshot, size
            while self.nbytes > _CACHED_BYTES and len(self._entries) > 1:
                self.nbytes -= self._entries.popitem(last=False)[1][1]


class VectorIndex:
    """A namespace's vectors at one moment. `has_words` is whether all of them come with word vectors."""

    def __init__(self, db: apsw.Connection, namespace: Namespace, width: int, cache: VectorCache) -> None:
        self._db, self._namespace, self._width, self._cache = db, namespace, width, cache
        self._snapshot = cache.get(db, namespace, width)
        self._keys, self.has_words = self._snapshot.keys, self._snapshot.has_words

    def nearest(self, query: Matrix, count: int, *, without: Ids = NO_IDS) -> tuple[Ids, Scores]:
        """The keys of the passages most like a unit vector, best first, and their cosines.
        `without` holds the sequence numbers of events to leave out."""
        keys, search, ids = self._keys, self._snapshot.sketches.nearest, None
        if len(without):
            starts, stops = keys.searchsorted(np.stack([without, without + 1]) << POSITION_BITS)
            ids = np.delete(np.arange(len(keys)), spanned(starts, stops - starts))
        best, cosines = search(query, max(count, 0), lambda places: self._matrix(keys[places]), ids=ids)
        return keys[best], cosines

    def embedded(self, keys: Ids) -> Mask:
        return among(keys, self._keys)

    def vectors(self, keys: Ids) -> Matrix:
        """A row for each passage; zeros if it has no vector."""
        return self._matrix(np.where(self.embedded(keys), keys, -1))

    def cosines(self, query: Matrix, keys: Ids) -> Scores:
        """0 for a passage with no vector."""
        from core_vault import inner_products

        return inner_products(self.vectors(keys), query)

    def closest_words(self, asked: NDArray[np.uint8], keys: Ids) -> Scores:
        """For each word asked and each key, the likeness of the passage's closest word; 0 if it has none."""
        signs = self._read("words", np.where(self.embedded(keys), keys, -1), b"")
        return closest_words(asked, signs, self._width)

    def _matrix(self, keys: Ids) -> Matrix:
        return stored.matrix_of(self._read("passages", keys, bytes(4 * self._width)), self._width)

    def _read(self, column: str, keys: Ids, missing: bytes) -> list[bytes]:
        """Each passage's part of a column, from the cache or else the file. The key -1 gives `missing`."""
        held, listed = self._snapshot.read[column], keys.tolist()
        if held.nbytes > _READ_BYTES:
            held = self._snapshot.read[column] = _Read()
        if unread := [key for key in listed if key not in held and key >= 0]:
            sequences = union(np.array(unread) >> POSITION_BITS).tolist()
            found = stored.read(self._db, self._namespace.first_id, sequences, column, self._width)
            stored.require(all(map(found.__contains__, unread)))
            held.update(found)
            held.nbytes += sum(map(len, found.values())) + _ENTRY_BYTES * len(found)
            self._cache.keep(self._namespace, self._snapshot)
        return [held.get(key, missing) for key in listed]


def closest_words(asked: NDArray[np.uint8], passages: Sequence[bytes], dimensions: int) -> Scores:
    """For each word asked and each passage, the cosine of signs with its closest word, and no less than 0.

    A passage is the bytes of its `EmbeddedText.signs`.
    """
    from core_vault import least_hamming

    return np.maximum(1 - 2 * least_hamming(asked, passages) / dimensions, 0)
