"""What a process keeps of a namespace's vectors between recalls, mended at the cost of a change."""

import threading
from collections import OrderedDict
from typing import Any, NamedTuple

import apsw
import numpy as np
from numpy.typing import NDArray

from core_ledger._index.layout import Layout, Mask, Rows
from core_ledger._index.vectors import sketches
from core_ledger._index.vectors.stored import EventVectors, on_the_grid, read
from core_ledger._index.view import View
from core_ledger._store import settings
from core_ledger._store.evidence import Namespace

# A namespace with more components than this, 22,000 passages of the default model, is held as sketches.
HELD_WHOLE = 2**23

_ROWS_AT_ONCE = 1024
_CACHED_COMPONENTS = 2**27
_CACHED_NAMESPACES = 64


class Snapshot(NamedTuple):
    """What is held, as one layout sees it."""

    held: "Held"
    entries: NDArray[Any]
    """By slot, a vector or a sketch."""
    slots: Rows | None
    """The slot of each row, where the two differ."""
    embedded: Mask
    has_words: bool


class Held:
    """Passages lie in slots, in order of arrival. A forgotten one keeps its slot, but no row leads to it."""

    def __init__(self, dimensions: int, version: object, *, whole: bool) -> None:
        self.dimensions, self.version, self.whole = dimensions, version, whole
        self.words: list[bytes] = []
        """By slot, if `whole`."""
        self.long_events: dict[int, EventVectors] = {}
        """Those that are too long to read at each recall, if not `whole`."""
        self._entries: NDArray[Any] = (
            np.empty((0, dimensions), np.float32) if whole else np.empty(0, sketches.record_type(dimensions))
        )
        self._numbers: Rows = np.empty(0, np.intp)
        self._embedded: Mask = np.empty(0, bool)
        self._lacks_words: Mask = np.empty(0, bool)
        self._latest: tuple[Namespace, NDArray[Any], Rows | None, Mask, bool] | None = None
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._numbers)

    def at(self, view: View) -> Snapshot | None:
        """None for a reader from before a `forget`, who sees passages that were never loaded."""
        with self._lock:
            if self._latest is None or self._latest[0] != view.namespace:
                numbers = view.layout.number
                known = int(numbers.searchsorted(self._numbers[-1], "right")) if len(self) else 0
                if known < len(numbers):
                    self._extend(view, known)
                same = np.array_equal(numbers, self._numbers)
                slots = slice(None) if same else self._numbers.searchsorted(numbers)
                if not np.array_equal(numbers, self._numbers[slots]):
                    return None
                self._latest = (
                    view.namespace,
                    self._entries[: len(self)],
                    None if isinstance(slots, slice) else slots,
                    self._embedded[slots],
                    not self._lacks_words[slots].any(),
                )
            return Snapshot(self, *self._latest[1:])

    def _extend(self, view: View, first_row: int) -> None:
        """Writes only beyond the slots in use, so an error or a reader meanwhile meets nothing half done."""
        used, added = len(self), len(view.layout) - first_row
        if used + added > len(self._entries):
            room = np.empty(((used + added) * 5 // 4 + 16, *self._entries.shape[1:]), self._entries.dtype)
            room[:used] = self._entries[:used]
            self._entries = room
        entries = self._entries[used : used + added]
        words: list[bytes | None] = []
        for start, stop in _runs(view.layout, first_row):
            part = entries[start - first_row : stop - first_row]
            if self.whole:
                words += _load_whole(view, start, part)
            else:
                _load_sketches(view, start, part, self.dimensions)
            if added > _ROWS_AT_ONCE:
                view.db.release_memory()  # or SQLite would fill its cache with pages that are read only once
        embedded = entries.any(axis=1) if self.whole else entries["scale"] > 0
        wordless = np.array([each is None for each in words]) if self.whole else entries["has_words"] == 0
        self.words[used:] = [each or b"" for each in words]
        self._embedded = np.concatenate([self._embedded[:used], embedded])
        self._lacks_words = np.concatenate([self._lacks_words[:used], embedded & wordless])
        self._numbers = np.concatenate([self._numbers, view.layout.number[first_row:]])


def _runs(layout: Layout, start: int) -> list[tuple[int, int]]:
    """The rows from `start` on, cut between events."""
    lasts = layout.sequence[start + _ROWS_AT_ONCE :: _ROWS_AT_ONCE]
    stops = sorted({*layout.sequence.searchsorted(lasts, "right").tolist(), len(layout)})
    return list(zip([start, *stops], stops, strict=False))


def _load_whole(view: View, start: int, matrix: NDArray[Any]) -> list[bytes | None]:
    matrix[:] = 0
    words: list[bytes | None] = [None] * len(matrix)
    for _, row, each in read(view, np.arange(start, start + len(matrix)), matrix.shape[1]):
        place = slice(row - start, row - start + len(each.passages))
        matrix[place] = each.passages
        if each.words is not None:
            words[place] = each.words
    matrix[:] = on_the_grid(matrix)
    return words


def _load_sketches(view: View, start: int, held: sketches.Sketches, dimensions: int) -> None:
    sequences = view.layout.sequence[start : start + len(held)]
    found = sketches.read(view.db, view.event_id(start), view.event_id(start + len(held) - 1), dimensions)
    # Records are copied many times faster as plain bytes.
    plain = held.view(f"V{held.itemsize}")
    if np.array_equal(found["sequence"], sequences):
        plain[:] = found.view(plain.dtype)
        return
    held.view(np.uint8)[:] = 0
    _place(held, sequences, found)
    lacking = start + np.flatnonzero(held["check"] == 0)
    events = [(event_id, each) for event_id, _, each in read(view, lacking, dimensions)]
    _place(held, sequences, sketches.make(events, dimensions))


def _place(held: sketches.Sketches, sequences: Rows, found: sketches.Sketches) -> None:
    rows = np.minimum(sequences.searchsorted(found["sequence"]) + found["position"], len(held) - 1)
    fits = sequences[rows] == found["sequence"]
    held[rows[fits]] = found[fits]


class HeldCache:
    """The vectors of recently used namespaces, each checked against the file before use."""

    def __init__(self) -> None:
        self._held: OrderedDict[int, Held] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, view: View, dimensions: int) -> Snapshot:
        version = view.namespace.generation, settings.get(view.db, "backfills"), dimensions
        whole = len(view.layout) * dimensions <= HELD_WHOLE
        found = None
        if view.db.txn_state() != apsw.SQLITE_TXN_WRITE:  # what is not committed may yet be undone
            found = self._kept(view, dimensions, version, whole).at(view)
        found = found or Held(dimensions, version, whole=whole).at(view)
        assert found is not None
        return found

    def _kept(self, view: View, dimensions: int, version: object, whole: bool) -> Held:
        with self._lock:
            held = self._held.pop(view.namespace.id, None)
            outgrown = held and held.whole and len(view.layout) * dimensions > 2 * HELD_WHOLE
            if held is None or held.version != version or outgrown or len(held) > 2 * len(view.layout):
                held = Held(dimensions, version, whole=whole)
            self._held[view.namespace.id] = held
            while len(self._held) > 1 and (
                len(self._held) > _CACHED_NAMESPACES
                or sum(map(len, self._held.values())) * dimensions > _CACHED_COMPONENTS
            ):
                self._held.popitem(last=False)
            return held
