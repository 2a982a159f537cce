"""Reading a namespace's index on demand, and keeping what was read for its next recall."""

import json
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

import apsw
import numpy as np

from core_ledger._index import blocks, postings, terms
from core_ledger._index.blocks import BLOCK, BLOCK_BITS, RECORD, TERM_ID
from core_ledger._index.ids import NO_IDS, Ids, parsed, union
from core_ledger._store.evidence import Namespace

MOST_POSTINGS = 8192
"""Of a term's passages, so many are read at a time: the latest."""

_CACHED_BYTES = 192 * 2**20
_READER_BYTES, _ENTRY_BYTES = 8000, 150
_MOST_CAUGHT_UP = 2048
_READ_WHOLE = 2048
_NOT_LOADED = 2**40
_FIELDS = RECORD.names or ()

_Value = TypeVar("_Value")


class Records:
    """The blocks that have been read, side by side. The first is empty, and answers for the id -1."""

    def __init__(self) -> None:
        self.table = np.zeros(BLOCK, RECORD)
        self.table["previous"] = self.table["following"] = -1
        self.columns = {name: self.table[name] for name in _FIELDS}
        self.source: tuple[apsw.Connection, Namespace] | None = None
        self._used = BLOCK
        self._is_whole = False
        self._shifts = np.full(1, BLOCK)
        """By block, what to add to a passage's id to get its slot in `table`. The last is that of -1."""

    def slots(self, ids: Any) -> Ids:
        if self._is_whole:
            return np.add(ids, BLOCK)  # type: ignore[no-any-return]
        slots: Ids = self._shifts[ids >> BLOCK_BITS] + ids
        if slots.size and slots.max() >= _NOT_LOADED:
            missing = union(np.asarray(ids)[slots >= _NOT_LOADED] >> BLOCK_BITS)
            self._load(missing, fresh=True)
            return self.slots(ids)
        return slots

    def extend(self, passages: int) -> None:
        """Make room for so many. A small namespace is read whole and in order, for quicker look-ups."""
        held, wanted = len(self._shifts) - 1, -(-passages // BLOCK)
        if wanted > held:
            self._shifts = np.concatenate([self._shifts[:-1], np.full(wanted - held, _NOT_LOADED), [BLOCK]])
        self._is_whole = passages <= _READ_WHOLE
        if self._is_whole and wanted > held:
            self._load(np.arange(held, wanted), fresh=True)

    def reload(self, ids: Ids) -> None:
        numbers = union(ids >> BLOCK_BITS)
        self._load(numbers[self._shifts[numbers] < _NOT_LOADED], fresh=False)

    def _load(self, numbers: Ids, fresh: bool) -> None:
        assert self.source is not None
        records = blocks.read_records(*self.source, numbers.tolist())
        if not fresh:
            self.table[((self._shifts[numbers] + numbers * BLOCK)[:, None] + np.arange(BLOCK)).ravel()] = (
                records
            )
            return
        if (used := self._used + len(records)) > len(self.table):
            held, self.table = self.table, np.empty(used * 2, RECORD)
            self.table.view(np.uint8)[: self._used * RECORD.itemsize] = held[: self._used].view(np.uint8)
            self.columns = {name: self.table[name] for name in _FIELDS}
        # Records are copied many times faster as plain bytes.
        self.table[self._used : used].view(np.uint8)[:] = records.view(np.uint8)
        self._shifts[numbers], self._used = np.arange(self._used, used, BLOCK) - numbers * BLOCK, used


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
        self.previous, self.following, self.size = map(column, ("previous", "following", "size"))
        self.kept: dict[Hashable, Any] = {}
        """What others derive from the index, and bring up to date themselves."""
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
        gained = later.next_passage - held.next_passage
        return (
            held.epoch == later.epoch
            and held.last_sequence <= later.last_sequence
            and gained <= _MOST_CAUGHT_UP
        )

    def attach(self, db: apsw.Connection, namespace: Namespace) -> None:
        """Read from this snapshot, and drop what the events that it adds have changed."""
        before, self.db, self.namespace = self.namespace, db, namespace
        self._records.source = db, namespace
        self._records.extend(namespace.next_passage)
        if before == namespace:
            return
        self._absent.clear()
        self._memos.clear()
        added = np.arange(before.next_passage, namespace.next_passage)
        self._records.reload(added)
        self._records.reload(union(self.previous[added], self.following[added]))
        changed = union(
            self.term_ids_of(added, words_only=False)[0], self.term_ids([terms.TOTAL_LENGTH, terms.SESSIONS])
        )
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
        if (highest := term_ids.max(initial=0)) >= len(self._counts):
            self._counts = np.concatenate(
                [self._counts, np.zeros(highest * 5 // 4 + 1 - len(self._counts), np.intp)]
            )
        counts = self._counts[term_ids]
        if len(unread := term_ids[(counts == 0) & (term_ids > 0)]):
            unread = union(unread)
            query = (
                "SELECT group_concat(ifnull(count, 0)) FROM json_each(?) "
                "LEFT JOIN terms t ON t.id = ? + value"
            )
            listed = self.db.execute(query, (json.dumps(unread.tolist()), self.namespace.first_id)).get
            self._counts[unread] = parsed(listed)
            return self._counts[term_ids]
        return counts

    def postings(self, wanted: Sequence[str]) -> list[Ids]:
        """For each term, its latest `MOST_POSTINGS` passages, ascending."""
        ids = self.term_ids(wanted).tolist()
        if unread := {
            id_: postings.phrase(t)
            for id_, t in zip(ids, wanted, strict=True)
            if id_ and id_ not in self._postings
        }:
            everything = range(self.namespace.next_passage)
            found = postings.read(self.db, self.namespace, list(unread.values()), everything, MOST_POSTINGS)
            self._postings.update(zip(unread, found, strict=True))
            self.other_bytes += sum(each.nbytes for each in found)
        return [self._postings.get(id_, NO_IDS) for id_ in ids]

    def term_ids_of(self, ids: Ids, *, words_only: bool = True) -> tuple[Ids, Ids]:
        """The passages' terms in order, one passage after another, and how many each has."""
        listed = ids.tolist()
        if unread := set(listed).difference(self._terms):
            self._read_terms(unread)
        held, sizes = map(self._terms.__getitem__, listed), (self.length if words_only else self.size)[ids]
        joined = b"".join(
            [each[:end] for each, end in zip(held, (sizes * TERM_ID.itemsize).tolist(), strict=True)]
        )
        return np.frombuffer(joined, TERM_ID).astype(np.intp), sizes

    def _read_terms(self, ids: set[int]) -> None:
        numbers = sorted({id_ >> BLOCK_BITS for id_ in ids})
        sizes = self.size[np.array(numbers)[:, None] * BLOCK + np.arange(BLOCK)] * TERM_ID.itemsize
        bounds = dict(zip(numbers, (list(accumulate(own, initial=0)) for own in sizes.tolist()), strict=True))
        packed = dict(zip(numbers, blocks.read_terms(self.db, self.namespace, numbers), strict=True))
        for id_ in ids:
            number, place = divmod(id_, BLOCK)
            self._terms[id_] = held = packed[number][bounds[number][place] : bounds[number][place + 1]]
            self.other_bytes += len(held)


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
            if is_committed:
                self._take(namespace.id)
                self._idle[namespace.id] = reader, reader.nbytes
                self._bytes += reader.nbytes
            while self._bytes > _CACHED_BYTES:
                self._take(next(iter(self._idle)))

    def _take(self, namespace_id: int) -> IndexReader | None:
        reader, size = self._idle.pop(namespace_id, (None, 0))
        self._bytes -= size
        return reader
