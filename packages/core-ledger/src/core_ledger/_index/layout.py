"""A namespace's passages at one moment, as arrays."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from core_ledger._index.columns import Columns, gathered
from core_ledger._index.records import Keys
from core_ledger._store.evidence import Namespace

Rows: TypeAlias = NDArray[np.intp]
Scores: TypeAlias = NDArray[np.floating[Any]]
Mask: TypeAlias = NDArray[np.bool_]

_REMEMBERED_SCANS = 32


def intersect(rows: Rows, others: Rows) -> Rows:
    """The rows that are also in `others`. Both are ascending."""
    if not len(others):
        return others
    shared: Rows = rows[others.take(others.searchsorted(rows), mode="clip") == rows]
    return shared


def rows_of_events(sequences: Rows, wanted: Sequence[int] | Rows) -> Rows:
    """The rows of some events, given the `sequence` column and theirs."""
    starts = sequences.searchsorted(wanted)
    counts = sequences.searchsorted(wanted, "right") - starts
    rows: Rows = np.arange(counts.sum()) + np.repeat(starts - (counts.cumsum() - counts), counts)
    return rows


class Scans:
    """What recent scans of a namespace found, by passage number, each with the last event that it saw."""

    def __init__(self) -> None:
        self._found: OrderedDict[str, tuple[int, Rows]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, name: str) -> tuple[int, Rows]:
        return self._found.get(name) or (0, np.empty(0, np.intp))

    def put(self, name: str, reach: int, numbers: Rows) -> None:
        with self._lock:
            self._found.pop(name, None)
            self._found[name] = (reach, numbers)
            if len(self._found) > _REMEMBERED_SCANS:
                self._found.popitem(last=False)


class Layout:
    """The passages of one namespace at one moment, in order of arrival. A passage's position is its *row*.

    Earlier versions and expired events have rows, which `filters.visible` hides; forgotten and unsearchable
    ones have none. No array may be written to, or used once the layout itself has been let go.
    """

    def __init__(self, namespace: Namespace, columns: Columns, scans: Scans) -> None:
        self.namespace = namespace
        self.number: Rows = columns["number"]
        """Ascending. A passage keeps it, and no other gets it, while `namespace.generation` lasts."""
        self.sequence: Rows = columns["sequence"]
        self.start: Rows = columns["start"]
        self.end: Rows = columns["end"]
        self.session_key: Rows = columns["session"]
        self.speaker_key: Rows = columns["speaker"]
        self.occurred_at: Rows = columns["occurred_at"]
        self.offset: Rows = columns["offset"]
        """Seconds east of UTC, or `times.WHOLE_DAY` or `times.UNDATED`."""
        self.recorded_at: Rows = columns["recorded_at"]
        self.expires_at: Rows = columns["expires_at"]
        self.replaced: Mask = columns["replaced"]
        self.terms: Rows = columns["terms"]
        self.traits: Rows = columns["traits"]

        self.session: Rows = columns.sessions.of_row.values
        """Each row's session as a small number. Where none was given, a long silence starts a new one."""
        self.previous: Rows = columns.sessions.previous.values
        """The row before each row in its session, or -1. One entry longer, so that -1 leads to -1."""
        self.following: Rows = columns.sessions.following.values
        self.session_passages: Rows = columns.sessions.passages.values
        self.session_terms: Scores = columns.sessions.terms.values

        self.mean_terms = max(1.0, columns.total_terms / max(1, len(self)))
        self.earliest_expiry = columns.earliest_expiry
        self.any_replaced = columns.any_replaced
        self._first_key: Rows = columns["first_key"]
        self._keys: Keys = columns.keys.values
        self._segments = columns.segments
        self._scans = scans

    def __len__(self) -> int:
        return len(self.number)

    def rows_of_numbers(self, numbers: Rows) -> Rows:
        """The row of each passage number, or -1 for a passage that is not here, as after `forget`."""
        if not len(self) or self.number[-1] == len(self) - 1:
            return np.where(numbers < len(self), numbers, -1)
        rows = np.minimum(self.number.searchsorted(numbers), len(self) - 1)
        return np.where(self.number[rows] == numbers, rows, -1)

    def _still_here(self, numbers: Rows) -> Rows:
        rows = self.rows_of_numbers(numbers)
        return rows[rows >= 0]

    def postings(self, key: int) -> Rows:
        """The rows that hold a key, ascending."""
        lists = [segment.holders(key) for segment in self._segments]
        return self._still_here(np.concatenate(lists, dtype=np.intp) if lists else np.empty(0, np.intp))

    def holders(self, keys: Keys | Sequence[int]) -> tuple[Rows, Rows]:
        """Every pair of a key's position and a row that holds it."""
        wanted = np.asarray(keys, np.uint32)
        found = [segment.all_holders(wanted) for segment in self._segments]
        which, numbers = (np.concatenate(side, dtype=np.intp) for side in zip(*found, strict=True))
        rows = self.rows_of_numbers(numbers)
        return (which, rows) if rows.min(initial=0) >= 0 else (which[rows >= 0], rows[rows >= 0])

    def term_keys(self, rows: Rows) -> tuple[Keys, Rows]:
        """The keys of each row's terms, in order and one row after another, and how many each row has."""
        counts = self.terms[rows]
        return gathered(self._keys, self._first_key[rows], counts), counts

    def document_frequency(self, keys: Keys | Sequence[int]) -> Rows:
        """For each key, the number of rows that hold it as a term or a form."""
        wanted = np.asarray(keys, np.uint32)
        return reduce(np.add, [segment.frequency(wanted) for segment in self._segments])

    def scanned(self, name: str, scan: Callable[[int], Rows]) -> Rows:
        """The rows that a slow search finds. `scan` is asked only for those after some sequence number."""
        reach, numbers = self._scans.get(name)
        if reach < self.namespace.last_sequence:
            numbers = np.concatenate([numbers, self.number[scan(reach)]])
            self._scans.put(name, self.namespace.last_sequence, numbers)
        return self._still_here(numbers)
