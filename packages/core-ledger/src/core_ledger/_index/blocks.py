"""What is stored of each passage: a record of fixed size and the ids of its terms, in compressed blocks."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any

import apsw
import numpy as np
from numpy.typing import NDArray

from core_ledger._base.errors import DamageError
from core_ledger._store.evidence import Namespace

BLOCK_BITS = 5
BLOCK = 1 << BLOCK_BITS
TERM_ID = np.dtype("<u4")


@dataclass(slots=True)
class Passage:
    sequence: int = 0
    """Its event's sequence number, or 0 in the gap that a forgotten passage leaves."""
    position: int = 0
    """Its place among its event's passages."""
    start: int = 0
    end: int = 0
    occurred_at: int = 0
    offset: int = 0
    traits: int = 0
    length: int = 0
    """How many of its terms are words. Those come first."""
    wording: int = 0
    """A 16-bit hash of those words, so that copies can be noticed without reading them."""
    speaker: int = 0
    """The term id of a label, as are the next two."""
    session: int = 0
    thread: int = 0
    """Neighbours come from one thread: a named session, or all talk without one. A note has 0."""
    turn: int = 0
    """The sequence number that gives its place in the conversation: that of its source's first version."""
    previous: int = -1
    following: int = -1
    packed_terms: bytes = b""

    @property
    def terms(self) -> list[int]:
        ids: list[int] = np.frombuffer(self.packed_terms, TERM_ID).tolist()
        return ids

    @property
    def fields_from_event(self) -> tuple[int, ...]:
        """The fields that do not depend on other events."""
        fixed: tuple[int, ...] = _fixed_fields(self)
        return fixed[: _FIXED.index("speaker")]


_FIXED = [field.name for field in fields(Passage)][:-1]
RECORD = np.dtype([(name, "<i8" if name == "occurred_at" else "<i4") for name in [*_FIXED, "size"]])
_fixed_fields = attrgetter(*_FIXED)


def _packed(values: NDArray[Any]) -> bytes:
    """Every value's first byte, then every second byte, and so on: that compresses far better."""
    packer = zlib.compressobj(1, wbits=12, memLevel=4)  # The default tables take longer to clear than to use.
    return packer.compress(values.view(np.uint8).reshape(-1, values.itemsize).T.tobytes()) + packer.flush()


def _inflated(db: apsw.Connection, namespace: Namespace, column: str, blocks: Sequence[int]) -> list[bytes]:
    query = f"SELECT {column} FROM json_each(?) LEFT JOIN passage_blocks b ON b.id = ? + value"
    try:
        cursor = db.execute(query, (json.dumps(blocks), namespace.first_id))
        return [b"" if packed is None else zlib.decompress(packed) for (packed,) in cursor]
    except zlib.error:
        raise damaged() from None


def damaged() -> DamageError:
    return DamageError("the index of passages is damaged; rebuild() makes it again")


def read_records(db: apsw.Connection, namespace: Namespace, blocks: Sequence[int]) -> NDArray[np.void]:
    """The records of some blocks, one after another."""
    empty = bytes(RECORD.itemsize * BLOCK)
    joined = b"".join(each or empty for each in _inflated(db, namespace, "records", blocks))
    planes = np.frombuffer(joined, np.uint8).reshape(-1, RECORD.itemsize, BLOCK)
    return np.frombuffer(planes.transpose(0, 2, 1).tobytes(), RECORD)


def read_terms(db: apsw.Connection, namespace: Namespace, blocks: Sequence[int]) -> bytes:
    """The term ids of the passages of some blocks, one after another."""
    planes = (np.frombuffer(each, np.uint8) for each in _inflated(db, namespace, "terms", blocks))
    return b"".join(each.reshape(TERM_ID.itemsize, -1).T.tobytes() for each in planes)


class Editor:
    """Passages by id, to change and then save. A block is read when it is first needed."""

    def __init__(self, db: apsw.Connection, namespace: Namespace) -> None:
        self._db, self._namespace = db, namespace
        self._blocks: dict[int, list[Passage]] = {}

    def __getitem__(self, id_: int) -> Passage:
        return self._block(id_ >> BLOCK_BITS)[id_ % BLOCK]

    def __setitem__(self, id_: int, passage: Passage) -> None:
        self._block(id_ >> BLOCK_BITS)[id_ % BLOCK] = passage

    def _block(self, number: int) -> list[Passage]:
        if number not in self._blocks:
            self._blocks[number] = block = [Passage()] * BLOCK
            if number * BLOCK < self._namespace.next_passage:
                packed = read_terms(self._db, self._namespace, [number])
                records, start = read_records(self._db, self._namespace, [number]), 0
                for place, (*fixed, size) in enumerate(records.tolist()):
                    block[place] = Passage(*fixed)
                    block[place].packed_terms = packed[start : (start := start + size * TERM_ID.itemsize)]
        return self._blocks[number]

    def save(self) -> None:
        for number, block in self._blocks.items():
            id_ = self._namespace.first_id + number
            if terms := b"".join(passage.packed_terms for passage in block):
                records = [(*_fixed_fields(p), len(p.packed_terms) // TERM_ID.itemsize) for p in block]
                row = (id_, _packed(np.array(records, RECORD)), _packed(np.frombuffer(terms, TERM_ID)))
                self._db.execute("INSERT OR REPLACE INTO passage_blocks VALUES (?, ?, ?)", row)
            else:
                self._db.execute("DELETE FROM passage_blocks WHERE id = ?", (id_,))
