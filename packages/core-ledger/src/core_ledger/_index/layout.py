"""A namespace's passages as arrays, and the cache that keeps them between recalls."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeAlias

import apsw
import numpy as np
from numpy.typing import NDArray

from core_ledger._base.times import SECOND
from core_ledger._index import records
from core_ledger._index.records import Records
from core_ledger._index.turns import Turns
from core_ledger._store.evidence import Namespace

Rows: TypeAlias = NDArray[np.intp]
Scores: TypeAlias = NDArray[np.floating[Any]]
Mask: TypeAlias = NDArray[np.bool_]

PARTICIPANT_SHARE = 0.15

_SAMPLED_SPEAKERS = 2000
_LONG_SILENCE = 3 * 3600 * SECOND
_CACHED_PASSAGES = 2_000_000
_CACHED_NAMESPACES = 256
_CACHED_LISTS = 1024
_CACHED_POSTINGS_PER_PASSAGE = 16


def intersect(rows: Rows, others: Rows) -> Rows:
    """The rows that are also in `others`. Both are ascending."""
    if not len(others):
        return others
    shared: Rows = rows[others[others.searchsorted(rows).clip(max=len(others) - 1)] == rows]
    return shared


class _PostingCache:
    """Recent posting lists, each with the passage number that it reaches. Appends only extend them."""

    def __init__(self) -> None:
        self._lists: OrderedDict[str, tuple[int, Rows]] = OrderedDict()
        self._rows = 0
        self._lock = threading.Lock()

    def get(self, expression: str) -> tuple[int, Rows]:
        return self._lists.get(expression) or (0, np.empty(0, np.intp))

    def put(self, expression: str, reach: int, rows: Rows) -> None:
        rows.flags.writeable = False
        with self._lock:
            self._rows += len(rows) - len(self._lists.pop(expression, (0, ()))[1])
            self._lists[expression] = (reach, rows)
            while len(self._lists) > _CACHED_LISTS or self._rows > _CACHED_POSTINGS_PER_PASSAGE * reach:
                self._rows -= len(self._lists.popitem(last=False)[1][1])


class Layout:
    """The passages of one namespace at one moment, in order of arrival. A passage's position is its *row*.

    Each attribute is an array with one value per row. None may be written to.
    """

    def __init__(self, namespace: Namespace, columns: dict[str, Rows], postings: _PostingCache) -> None:
        self._postings = postings
        self.namespace = namespace
        self._columns = columns
        self.number = columns["number"]
        self.sequence = columns["sequence"]
        self.start = columns["start"]
        self.end = columns["end"]
        self.session_key = columns["session"]
        self.speaker_key = columns["speaker"]
        self.occurred_at = columns["occurred_at"]
        self.recorded_at = columns["recorded_at"]
        self.terms = columns["terms"]
        self.traits = columns["traits"]

    @classmethod
    def of(cls, namespace: Namespace, held: Records, before: "Layout | None" = None) -> "Layout":
        columns = {name: held[name].astype(np.int64) for name in records.RECORD.names or ()}
        if before is not None:
            columns = {name: np.concatenate([before._columns[name], new]) for name, new in columns.items()}
        return cls(namespace, columns, _PostingCache() if before is None else before._postings)

    def __len__(self) -> int:
        return len(self.number)

    def rows_of_numbers(self, numbers: Rows) -> Rows:
        """The index knows passages by number; rows and numbers agree until forgetting leaves gaps."""
        return numbers if len(self) == self.namespace.next_passage else self.number.searchsorted(numbers)

    def postings(self, expression: str, fetch: Callable[[str, int], Rows]) -> Rows:
        """The rows that match an index query. `fetch` is asked only for passage numbers not yet seen."""
        seen, rows = self._postings.get(expression)
        if seen < self.namespace.next_passage:
            rows = np.concatenate([rows, self.rows_of_numbers(fetch(expression, seen))])
            self._postings.put(expression, self.namespace.next_passage, rows)
        elif seen > self.namespace.next_passage:  # a reader with a later snapshot got there first
            rows = rows[: np.searchsorted(rows, len(self))]
        return rows

    def has(self, rows: Rows, trait: int) -> Scores:
        """1 for each row with a trait, and 0 for the others and for -1."""
        found: Scores = ((self.traits[rows] & trait != 0) & (rows >= 0)) * 1.0
        return found

    @cached_property
    def session_passages(self) -> Rows:
        return np.bincount(self.session)

    @cached_property
    def has_main_speaker(self) -> bool:
        """Whether one speaker has a large share of the latest passages, as in a chat between a few."""
        keys = self.speaker_key[-_SAMPLED_SPEAKERS:]
        counts = np.unique(keys[keys != 0], return_counts=True)[1]
        return bool(counts.max(initial=0) > PARTICIPANT_SHARE * len(keys))

    @cached_property
    def mean_terms(self) -> float:
        return max(1.0, int(self.terms.sum()) / max(1, len(self)))

    @cached_property
    def session(self) -> Rows:
        """Each row's session as a small number. Where none was given, a long silence starts a new one."""
        keys = self.session_key
        if not keys.all():
            keys, unnamed = keys.copy(), np.flatnonzero(keys == 0)
            times = self.occurred_at[unnamed]
            keys[unnamed] = np.cumsum(np.abs(np.diff(times, prepend=times[0])) > _LONG_SILENCE)
        heads = np.flatnonzero(np.diff(keys, prepend=~keys[:1]))
        numbers = np.unique(keys[heads], return_inverse=True)[1]
        return np.repeat(numbers, np.diff(heads, append=len(self)))

    @cached_property
    def session_terms(self) -> Scores:
        """The number of terms in each session."""
        return np.bincount(self.session, weights=self.terms).astype(np.float64)

    @cached_property
    def _links(self) -> tuple[Rows, Rows]:
        order = np.argsort(self.session, kind="stable")
        # Events with neither a session nor a speaker are separate notes, not turns of one conversation.
        spoken = (self.session_key | self.speaker_key)[order] != 0
        joined = (np.diff(self.session[order]) == 0) & (spoken[1:] | (np.diff(self.sequence[order]) == 0))
        previous, following = np.full((2, len(self) + 1), -1, np.intp)
        previous[order[1:][joined]] = order[:-1][joined]
        following[order[:-1][joined]] = order[1:][joined]
        return previous, following

    @property
    def previous(self) -> Rows:
        """The row before each row in its session, or -1. One entry longer, so that -1 leads to -1."""
        return self._links[0]

    @property
    def following(self) -> Rows:
        return self._links[1]

    @cached_property
    def turns(self) -> Turns:
        return Turns(self.previous, self.following, self.speaker_key, self.end - self.start)


class LayoutCache:
    """Layouts of recently used namespaces, each checked against the file before use."""

    def __init__(self) -> None:
        self._layouts: OrderedDict[int, Layout] = OrderedDict()
        self._passages = 0
        self._lock = threading.Lock()

    def get(self, db: apsw.Connection, namespace: Namespace) -> Layout:
        if db.txn_state() == apsw.SQLITE_TXN_WRITE:  # what is not committed may yet be undone
            return Layout.of(namespace, records.load(db, namespace))
        with self._lock:
            layout = self._layouts.get(namespace.id)
        if layout is None or not only_appended(layout.namespace, namespace):
            layout = Layout.of(namespace, records.load(db, namespace))
        elif layout.namespace != namespace:
            layout = Layout.of(namespace, records.load(db, namespace, layout.namespace.next_passage), layout)
        self._keep(layout)
        return layout

    def _keep(self, layout: Layout) -> None:
        with self._lock:
            self._passages += len(layout) - len(self._layouts.pop(layout.namespace.id, ()))
            self._layouts[layout.namespace.id] = layout
            while len(self._layouts) > 1 and (
                self._passages > _CACHED_PASSAGES or len(self._layouts) > _CACHED_NAMESPACES
            ):
                self._passages -= len(self._layouts.popitem(last=False)[1])


def only_appended(earlier: Namespace, later: Namespace) -> bool:
    """Whether all that was true of a namespace at `earlier` still is at `later`."""
    return (earlier.id, earlier.epoch) == (
        later.id,
        later.epoch,
    ) and earlier.last_sequence <= later.last_sequence
