"""Exact search among one namespace's vectors, with the same bits on every machine."""

from collections.abc import Sequence
from typing import TypeAlias

import apsw
import numpy as np
from numpy.typing import NDArray

from core_ledger._index.vectors import stored
from core_ledger._index.vectors.cache import ENTRY_BYTES, ReadEvents, VectorCache
from core_ledger._index.vectors.stored import POSITION_BITS, Keys, Matrix
from core_ledger._store.evidence import Namespace

Scores: TypeAlias = NDArray[np.float64]

_READ_BYTES = 16 << 20  # Kept of each column for one namespace: 10,000 passages of the default model.


class VectorIndex:
    """A namespace's vectors at one moment. `has_words` is whether all of them come with word vectors."""

    def __init__(self, db: apsw.Connection, namespace: Namespace, width: int, cache: VectorCache) -> None:
        self._db, self._namespace, self._width, self._cache = db, namespace, width, cache
        self._snapshot = cache.get(db, namespace, width)
        self._keys, self.has_words = self._snapshot.keys, self._snapshot.has_words

    def nearest(
        self, query: Matrix, count: int, *, only: Keys | None = None, without: Keys | None = None
    ) -> tuple[Keys, Scores]:
        """The passages most like the query and their cosines, best first and then in order of key.
        The query has unit length. `only` and `without` are ascending sequence numbers of events."""
        ids = None if only is None and (without is None or not len(without)) else self._among(only, without)
        keys, search = self._keys, self._snapshot.sketches.nearest
        best, cosines = search(query, max(count, 0), lambda places: self.vectors(keys[places]), ids=ids)
        return keys[best], cosines

    def cosines(self, query: Matrix, keys: Keys) -> Scores:
        from core_vault import inner_products

        return inner_products(self.vectors(keys), query)

    def vectors(self, keys: Keys) -> Matrix:
        """A row for each key; zeros if it has no vector."""
        return stored.matrix_of(self._read("passages", keys, bytes(4 * self._width)), self._width)

    def embedded(self, keys: Keys) -> NDArray[np.bool_]:
        """For each key, whether it has a vector."""
        return np.asarray(self._keys.searchsorted(keys) < self._keys.searchsorted(keys, "right"))

    def closest_words(self, asked: NDArray[np.uint8], keys: Keys) -> Scores:
        """For each word asked and each key, the likeness of the passage's closest word; 0 if it has none."""
        return closest_words(asked, self._read("words", keys, b""), self._width)

    def _among(self, only: Keys | None, without: Keys | None) -> NDArray[np.intp]:
        """The places in `_keys` of those events' passages. It looks only at the span of `only`."""
        low, high = 0, self._namespace.last_sequence + 1
        if only is not None:
            low, high = (int(only[0]), int(only[-1]) + 1) if len(only) else (0, 0)
        wanted = np.full(high - low, only is None)
        for events, value in ((only, True), (without, False)):
            if events is not None and len(events):
                wanted[events[slice(*events.searchsorted((low, high)))] - low] = value
        start, stop = self._keys.searchsorted((low << POSITION_BITS, high << POSITION_BITS))
        return np.flatnonzero(wanted[(self._keys[start:stop] >> POSITION_BITS) - low]) + int(start)

    def _read(self, column: str, keys: Keys, missing: bytes) -> list[bytes]:
        """Each passage's part of a column of `vectors`, from the cache or else the file."""
        held = self._snapshot.read[column]
        if held.nbytes > _READ_BYTES:
            held = self._snapshot.read[column] = ReadEvents()
        events, places = np.divmod(np.where(self.embedded(keys), keys, -1), 1 << POSITION_BITS)
        if unread := {event for event in events.tolist() if event >= 0 and event not in held}:
            self._load(column, sorted(unread), held)
        pairs = zip(events.tolist(), places.tolist(), strict=True)
        return [missing if event < 0 else held[event][place] for event, place in pairs]

    def _load(self, column: str, sequences: list[int], held: ReadEvents) -> None:
        split = stored.split_words if column == "words" else stored.split_passages
        rows: list[tuple[int, bytes, int]] = self._db.execute(
            f"SELECT value, {column}, {stored.passage_count(self._width)} FROM json_each(?) "
            "CROSS JOIN vectors ON vectors.id = ? + value",
            (str(sequences), self._namespace.first_id),
        ).fetchall()  # type: ignore[assignment]
        stored.require(len(rows) == len(sequences))
        held.update({sequence: split(blob, count, self._width) for sequence, blob, count in rows})
        held.nbytes += sum(len(blob or b"") + ENTRY_BYTES * count for _, blob, count in rows)
        self._cache.keep(self._namespace, self._snapshot)


def closest_words(asked: NDArray[np.uint8], passages: Sequence[bytes], dimensions: int) -> Scores:
    """For each word asked and each passage, the cosine of signs with its closest word, and no less than 0.

    A passage is the bytes of its `EmbeddedText.signs`.
    """
    from core_vault import least_hamming

    return np.maximum(1 - 2 * least_hamming(asked, passages) / dimensions, 0)
