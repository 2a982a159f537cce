"""Reading a namespace's index on demand, and keeping what was read for its next recall."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import apsw
import numpy as np
from numpy.typing import NDArray

from core_ledger._index import blocks, postings, terms
from core_ledger._index.blocks import BLOCK, BLOCK_BITS, RECORD, TERM_ID
from core_ledger._index.ids import NO_IDS, Ids, union
from core_ledger._store.evidence import Namespace

MOST_POSTINGS = 8192
"""Only a term's latest passages, up to this many, are read and kept."""

_CACHED_BYTES = 192 * 2**20
_READER_BYTES, _ENTRY_BYTES = 8000, 150
# In passages: how far a kept reader may lag, the largest namespace that is read whole, and a batch.
_MOST_CAUGHT_UP, _READ_WHOLE, _BATCH = 2048, 2048, 4096
_NOT_LOADED = 2**40
_FIELDS = RECORD.names or ()

_Value = TypeVar("_Value")


class Records:
    """The blocks that have been read, in one array. The first is empty, and stands for the passage id -1."""

    source: tuple[apsw.Connection, Namespace]

    def __init__(self) -> None:
        self.table = np.zeros(BLOCK, RECORD)
        self.table["previous"] = self.table["following"] = -1
        self.columns = {name: self.table[name] for name in _FIELDS}
        self._used, self._is_whole = BLOCK, False
        self._shifts = np.full(1, BLOCK)
        """By block, what to add to a passage's id to get its slot in `table`. The last is that of -1."""

    def slots(self, ids: Any) -> Ids:
        slots: Ids = np.add(ids, BLOCK if self._is_whole else self._shifts[ids >> BLOCK_BITS])
        if self._is_whole or slots.max(initial=0) < _NOT_LOADED:
            return slots
        self.load(np.asarray(ids)[slots >= _NOT_LOADED])
        return self.slots(ids)

    def extend(self, passages: int) -> None:
        """Make room for so many. A small namespace is read whole and in order, for quicker look-ups."""
        held, wanted = len(self._shifts) - 1, -(-passages // BLOCK)
        self._is_whole = passages <= _READ_WHOLE
        if wanted > held:
            self._shifts = np.insert(self._shifts, -1, np.full(wanted - held, _NOT_LOADED))
            if self._is_whole:
                self.load(np.arange(held, wanted) * BLOCK)

    def load(self, ids: Ids) -> None:
        """Read the blocks of these passages from the file, even if they have been read before."""
        numbers = union(ids >> BLOCK_BITS)
        new = numbers[self._shifts[numbers] >= _NOT_LOADED]
        if (used := self._used + len(new) * BLOCK) > len(self.table):
            held, self.table = self.table[: self._used], np.empty(used * 2, RECORD)
            _by_block(self.table)[: self._used // BLOCK] = _by_block(held)
            self.columns = {name: self.table[name] for name in _FIELDS}
        self._shifts[new], self._used = np.arange(self._used, used, BLOCK) - new * BLOCK, used
        records = blocks.read_records(*self.source, numbers.tolist())
        _by_block(self.table)[numbers + self._shifts[numbers] // BLOCK] = _by_block(records)


def _by_block(records: NDArray[np.void]) -> NDArray[np.uint8]:
    """Each block as a row of plain bytes, which numpy copies many times faster than records."""
    return records.view(np.uint8).reshape(-1, BLOCK * RECORD.itemsize)


class Column:
    """One field of `blocks.Passage`. Index it with a passage id or an array of them."""

    def __init__(self, records: Records, name: str) -> None:
        self._records, self._name = records, name

    def __getitem__(self, ids: Ids | int) -> Ids:
        slots = self._records.slots(ids)
        return self._records.columns[self._name][slots].astype(np.intp)


class IndexReader:
    """One namespace's index as stored, with its earlier versions and expired events. One thread at a time."""

    db: apsw.Connection

    def __init__(self, namespace: Namespace) -> None:
        self.namespace = namespace
        self._records = records = Records()
        column = partial(Column, records)
        self.sequence, self.position, self.turn = map(column, ("sequence", "position", "turn"))
        self.start, self.end, self.length = map(column, ("start", "end", "length"))
        self.speaker, self.session, self.traits = map(column, ("speaker", "session", "traits"))
        self.occurred_at, self.offset, self.wording = map(column, ("occurred_at", "offset", "wording"))
        self.previous, self.following, self._size = map(column, ("previous", "following", "size"))
        self.kept: dict[Hashable, Any] = {}
        """A cache for `hiding`, which keeps it up to date and adds its size to `other_bytes`."""
        self._term_ids: dict[str, int] = {}
        self._absent: set[str] = set()
        self._counts: Ids = np.zeros(1, np.intp)
        """By term id, its count; 0 until that is read."""
        self._postings: dict[int, Ids] = {}
        self._terms: dict[int, bytes] = {}
        self._memos: dict[Hashable, Any] = {}
        self.other_bytes = 0

    @property
    def nbytes(self) -> int:
        entries = sum(map(len, (self._term_ids, self._absent, self._postings, self._terms, self._memos)))
        arrays = self._records.table.nbytes + self._counts.nbytes + self.other_bytes
        return _READER_BYTES + _ENTRY_BYTES * entries + arrays

    def can_reach(self, later: Namespace) -> bool:
        """Whether the namespace has only gained a few events since this reader last saw it."""
        held = self.namespace
        has_only_grown = held.epoch == later.epoch and held.last_sequence <= later.last_sequence
        return has_only_grown and later.next_passage - held.next_passage <= _MOST_CAUGHT_UP

    def attach(self, db: apsw.Connection, namespace: Namespace) -> None:
        """Read from this snapshot from now on, and drop whatever its new events have made stale."""
        before, self.db, self.namespace = self.namespace, db, namespace
        self._records.source = db, namespace
        self._records.extend(namespace.next_passage)
        if before == namespace:
            return
        self._absent.clear()
        self._memos.clear()
        added = np.arange(before.next_passage, namespace.next_passage)
        self._records.load(added)
        self._records.load(union(self.previous[added], self.following[added]))
        changed = union(*self.all_term_ids(added), self.term_ids([terms.TOTAL_LENGTH, terms.SESSIONS]))
        self._counts[changed[changed < len(self._counts)]] = 0
        for term_id in changed.tolist():
            self.other_bytes -= self._postings.pop(term_id, NO_IDS).nbytes

    def memo(self, key: Hashable, compute: Callable[[], _Value]) -> _Value:
        """A small result, kept until the namespace changes."""
        if key not in self._memos:
            self._memos[key] = compute()
        value: _Value = self._memos[key]
        return value

    def term_ids(self, wanted: Sequence[str]) -> Ids:
        """0 for a term that no passage holds."""
        if unknown := set(wanted).difference(self._term_ids, self._absent):
            found = terms.find(self.db, self.namespace, unknown)
            self._term_ids |= found
            self._absent |= unknown.difference(found)
        known = self._term_ids
        return np.array([known.get(term, 0) for term in wanted], np.intp)

    def counts(self, term_ids: Ids) -> Ids:
        """For each term, how many stored passages hold it."""
        if (highest := term_ids.max(initial=0)) >= len(self._counts):
            self._counts = np.pad(self._counts, (0, highest * 5 // 4 + 1 - len(self._counts)))
        if len(unread := term_ids[(self._counts[term_ids] == 0) & (term_ids > 0)]):
            unread = union(unread)
            self._counts[unread] = terms.counts(self.db, self.namespace, unread)
        return self._counts[term_ids]

    def postings(self, wanted: Sequence[str]) -> list[Ids]:
        """For each term, its latest `MOST_POSTINGS` passages, ascending."""
        ids = self.term_ids(wanted).tolist()
        pairs = zip(ids, wanted, strict=True)
        if unread := {id_: postings.phrase(term) for id_, term in pairs if id_ and id_ not in self._postings}:
            found = postings.read(self.db, self.namespace, list(unread.values()), MOST_POSTINGS)
            self._postings.update(zip(unread, found, strict=True))
            self.other_bytes += sum(each.nbytes for each in found)
        return [self._postings.get(id_, NO_IDS) for id_ in ids]

    def term_ids_of(self, ids: Ids) -> tuple[Ids, Ids]:
        """The ids of the passages' words, one passage after another, and how many each has."""
        listed = ids.tolist()
        if unread := list(set(listed).difference(self._terms)):
            words = self._read_terms(np.array(unread), self.length)
            self._terms.update(zip(unread, words, strict=True))
            self.other_bytes += sum(map(len, words))
        return _unpacked(map(self._terms.__getitem__, listed)), self.length[ids]

    def all_term_ids(self, ids: Ids) -> Iterator[Ids]:
        """The ids of the passages' words and other terms. They come in batches, and are not kept."""
        for start in range(0, len(ids), _BATCH):
            yield _unpacked(self._read_terms(ids[start : start + _BATCH], self._size))

    def _read_terms(self, ids: Ids, how_many: Column) -> list[bytes]:
        numbers = union(ids >> BLOCK_BITS)
        sizes = self._size[numbers[:, None] * BLOCK + np.arange(BLOCK)].ravel()
        places = numbers.searchsorted(ids >> BLOCK_BITS) * BLOCK + ids % BLOCK
        starts = (sizes.cumsum() - sizes)[places] * TERM_ID.itemsize
        ends = starts + how_many[ids] * TERM_ID.itemsize
        packed = blocks.read_terms(self.db, self.namespace, numbers.tolist())
        return [packed[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]


def _unpacked(terms: Iterable[bytes]) -> Ids:
    return np.frombuffer(b"".join(terms), TERM_ID).astype(np.intp)


class Readers:
    """The readers of recently used namespaces, up to a number of bytes. A recall has its reader to itself."""

    def __init__(self) -> None:
        self._idle: OrderedDict[int, tuple[IndexReader, int]] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    @contextmanager
    def lend(self, db: apsw.Connection, namespace: Namespace) -> Iterator[IndexReader]:
        is_committed = db.txn_state() != apsw.SQLITE_TXN_WRITE
        with self._lock:
            reader = self._take(namespace.id) if is_committed else None
        if reader is None or not reader.can_reach(namespace):
            reader = IndexReader(namespace)
        reader.attach(db, namespace)
        yield reader
        with self._lock:
            if is_committed and reader.nbytes <= _CACHED_BYTES:
                self._take(namespace.id)
                self._idle[namespace.id] = reader, reader.nbytes
                self._bytes += reader.nbytes
            while self._bytes > _CACHED_BYTES:
                self._take(next(iter(self._idle)))

    def _take(self, namespace_id: int) -> IndexReader | None:
        reader, size = self._idle.pop(namespace_id, (None, 0))
        self._bytes -= size
        return reader
