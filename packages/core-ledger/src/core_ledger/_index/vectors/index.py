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

# Of one namespace's vectors, and again of its word signs: 20,000 passages of the default model.
_READ_BYTES = 32 << 20


class VectorIndex:
    """A namespace's vectors at one moment. A query has unit length, as `Dense.query` gives it."""

    def __init__(self, db: apsw.Connection, namespace: Namespace, width: int, cache: VectorCache) -> None:
        self._db, self._namespace, self._width, self._cache = db, namespace, width, cache
        self._snapshot = cache.get(db, namespace, width)
        self._keys = self._snapshot.keys
        self.has_words = self._snapshot.has_words
        """Whether every passage that has a vector has word vectors too."""

    def nearest(
        self, query: Matrix, count: int, *, only: Keys | None = None, without: Keys | None = None
    ) -> tuple[Keys, Scores]:
        """The passages most like the query and their cosines, best first and then in order of key.

        `only` and `without` are ascending sequence numbers of events.
        """
        ids = None if only is None and (without is None or not len(without)) else self._among(only, without)
        rows, cosines = self._snapshot.sketches.nearest(query, max(count, 0), self._vectors_at, ids=ids)
        return self._keys[rows], cosines

    def cosines(self, query: Matrix, keys: Keys) -> Scores:
        from core_vault import inner_products

        return inner_products(self.vectors(keys), query)

    def vectors(self, keys: Keys) -> Matrix:
        """A row for each key; zeros if it has no vector."""
        return stored.matrix_of(self._read_or("passages", keys, bytes(4 * self._width)), self._width)

    def embedded(self, keys: Keys) -> NDArray[np.bool_]:
        """For each key, whether it has a vector."""
        found: NDArray[np.bool_] = self._keys.searchsorted(keys) < self._keys.searchsorted(keys, "right")
        return found

    def closest_words(self, asked: NDArray[np.uint8], keys: Keys) -> Scores:
        """For each word asked and each key, the likeness of the passage's closest word; 0 if it has none."""
        return closest_words(asked, self._read_or("words", keys, b""), self._width)

    def _among(self, only: Keys | None, without: Keys | None) -> NDArray[np.intp]:
        """The places in `_keys` of those events' passages. It looks only at the span of `only`."""
        if only is not None and not len(only):
            return np.empty(0, np.intp)
        low, high = (
            (0, self._namespace.last_sequence + 1) if only is None else (int(only[0]), int(only[-1]) + 1)
        )
        wanted = np.full(high - low, only is None)
        if only is not None:
            wanted[only - low] = True
        if without is not None:
            wanted[without[slice(*without.searchsorted((low, high)))] - low] = False
        start, stop = self._keys.searchsorted((low << POSITION_BITS, high << POSITION_BITS)).tolist()
        return start + np.flatnonzero(wanted[(self._keys[start:stop] >> POSITION_BITS) - low])

    def _vectors_at(self, places: NDArray[np.intp]) -> Matrix:
        return stored.matrix_of(self._read("passages", self._keys[places]), self._width)

    def _read_or(self, column: str, keys: Keys, missing: bytes) -> list[bytes]:
        embedded = self.embedded(keys)
        found = iter(self._read(column, np.asarray(keys, np.int64)[embedded]))
        return [next(found) if each else missing for each in embedded.tolist()]

    def _read(self, column: str, keys: Keys) -> list[bytes]:
        """Each passage's part of a column of `vectors`, from the cache or else the file."""
        held = self._snapshot.read.get(column) or ReadEvents()
        sequences, positions = (each.tolist() for each in np.divmod(keys, 1 << POSITION_BITS))
        if set(sequences).difference(held.passages):
            held = self._snapshot.read[column] = held if held.nbytes < _READ_BYTES else ReadEvents()
            self._load(column, sorted(set(sequences).difference(held.passages)), held)
            self._cache.keep(self._db, self._namespace, self._snapshot)
        return [held.passages[sequence][place] for sequence, place in zip(sequences, positions, strict=True)]

    def _load(self, column: str, sequences: list[int], held: ReadEvents) -> None:
        split = stored.split_words if column == "words" else stored.split_passages
        rows: list[tuple[int, bytes, int]] = self._db.execute(
            f"SELECT value, {column}, {stored.passage_count(self._width)} FROM json_each(?) "
            "CROSS JOIN vectors ON vectors.id = ? + value",
            (str(sequences), self._namespace.first_id),
        ).fetchall()  # type: ignore[assignment]
        stored.require(len(rows) == len(sequences))
        held.passages.update({sequence: split(blob, count, self._width) for sequence, blob, count in rows})
        held.nbytes += sum(len(blob or b"") + ENTRY_BYTES * count for _, blob, count in rows)


def closest_words(asked: NDArray[np.uint8], passages: Sequence[bytes], dimensions: int) -> Scores:
    """For each word asked and each passage, the cosine of signs with its closest word, and no less than 0.

    A passage is the bytes of its `EmbeddedText.signs`.
    """
    from core_vault import least_hamming

    return np.maximum(1 - 2 * least_hamming(asked, passages) / dimensions, 0)
