"""The inverted index, in FTS5: for each term, the passages that hold it.

FTS5 only stores and intersects the lists. Its `bm25()` would share statistics between namespaces.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import apsw

from core_ledger._index.ids import Ids, parsed
from core_ledger._store.evidence import Namespace
from core_ledger._store.pages import varint

EVERY_ID = range(2**32)

# Erasing one passage in place takes as long as rewriting an index of this many bytes.
_BYTES_PER_ERASURE = 25_000
_PLACEHOLDER = [(1, "*")]  # No namespace has so low a row id.
# These, and the layout of the records, are described in https://sqlite.org/fts5.html.
_PAGE_BYTES, _SEGMENT_SHIFT, _STRUCTURE_ID = 4000, 37, 10


def phrase(term: str) -> str:
    """A term as FTS5's query language quotes it."""
    return '"' + term.replace('"', '""') + '"'


def read(
    db: apsw.Connection, namespace: Namespace, queries: Sequence[str], limit: int, span: range = EVERY_ID
) -> list[Ids]:
    """For each query, its last matches within a span of passage ids, ascending. A limit of -1 is none."""
    cursor = db.execute(
        "SELECT (SELECT group_concat(rowid - ?1) FROM (SELECT rowid FROM postings WHERE postings MATCH value "
        "AND rowid >= ?1 + ?2 AND rowid < ?1 + ?3 ORDER BY rowid DESC LIMIT ?4)) FROM json_each(?5)",
        (namespace.first_id, span.start, span.stop, limit, json.dumps(queries)),
    )
    return [parsed(listed)[::-1].copy() for (listed,) in cursor]


def add(db: apsw.Connection, passages: Iterable[tuple[int, str]]) -> None:
    """Each passage is its row id, and its terms with spaces between them."""
    db.executemany("INSERT INTO postings (rowid, terms) VALUES (?, ?)", passages)


def remove(db: apsw.Connection, passages: Sequence[tuple[int, str]], vanished: Sequence[str]) -> None:
    """Take passages out, and leave no byte of the terms that vanish with them.

    A few are erased in place. For many, it is quicker to mark them as deleted and rewrite the index.
    """
    pages = len(passages) * _BYTES_PER_ERASURE // _PAGE_BYTES
    is_large = db.execute("SELECT 1 FROM postings_data LIMIT 1 OFFSET ?", (pages,)).get
    if is_large or sum(terms.count(" ") for _, terms in passages) < _PAGE_BYTES:
        _delete(db, passages, in_place=True)
        keys = [b"0" + term.encode() for term in vanished]  # FTS5 stores each term after this byte.
        for segment, is_in_use in _segments(db):
            if is_in_use:
                _rename_pages(db, segment, keys)
            else:
                _drop_segment(db, segment)
        return
    _delete(db, passages, in_place=False)
    # 'optimize' can keep the marks, which spell their terms, when all segments are on one level. The
    # marks fill several pages, so a segment of one page then lands on a lower level, and a second run works.
    _command(db, "optimize")
    add(db, _PLACEHOLDER)
    _command(db, "optimize")
    _delete(db, _PLACEHOLDER, in_place=True)


def _delete(db: apsw.Connection, passages: Sequence[tuple[int, str]], in_place: bool) -> None:
    db.execute("INSERT INTO postings (postings, rank) VALUES ('secure-delete', ?)", (in_place,))
    db.executemany("INSERT INTO postings (postings, rowid, terms) VALUES ('delete', ?, ?)", passages)
    _command(db, "flush")


def _command(db: apsw.Connection, name: str) -> None:
    db.execute("INSERT INTO postings (postings) VALUES (?)", (name,))


def _segments(db: apsw.Connection) -> Iterator[tuple[int, bool]]:
    """Each segment's id, and whether it is still in use."""
    record, place, numbers = _page(db, _STRUCTURE_ID) or b"", 4, []
    while place < len(record):
        number, place = varint(record, place)
        numbers.append(number)
    rest = iter(numbers[3:])
    for _being_merged, size in zip(rest, rest, strict=False):
        for segment, _first_page, last_page in islice(zip(rest, rest, rest, strict=False), size):
            yield segment, last_page > 0


def _drop_segment(db: apsw.Connection, segment: int) -> None:
    """While a merge is under way, FTS5 keeps the segments that it has copied, and does not erase in them."""
    first = segment << _SEGMENT_SHIFT
    db.execute("DELETE FROM postings_data WHERE id >= ? AND id < ?", (first, first + (1 << _SEGMENT_SHIFT)))
    db.execute("DELETE FROM postings_idx WHERE segid = ?", (segment,))


def _rename_pages(db: apsw.Connection, segment: int, vanished: Sequence[bytes]) -> None:
    """FTS5 files each page under the start of its first term, and keeps that key when the term is deleted.

    Such a key is replaced by the term that now comes first.
    """
    query = "SELECT term, pgno / 2, ?2 FROM postings_idx WHERE segid = ?1 AND term <= ?2 ORDER BY term DESC"
    found = db.executemany(f"{query} LIMIT 1", [(segment, term) for term in vanished])
    where = "WHERE segid = ?1 AND term = ?2"
    for key, number in {(key, number) for key, number, term in found if key and term.startswith(key)}:
        first = _first_term(_page(db, (segment << _SEGMENT_SHIFT) + number))
        if first is None:
            db.execute(f"DELETE FROM postings_idx {where}", (segment, key))
        elif not first.startswith(key):
            db.execute(f"UPDATE postings_idx SET term = ?3 {where}", (segment, key, first))


def _page(db: apsw.Connection, id_: int) -> bytes | None:
    page: bytes | None = db.execute("SELECT block FROM postings_data WHERE id = ?", (id_,)).get
    return page


def _first_term(page: bytes | None) -> bytes | None:
    """None for a page that has been emptied, or merged into another segment."""
    footer = int.from_bytes(page[2:4]) if page else 0
    if not page or footer >= len(page):
        return None
    size, start = varint(page, varint(page, footer)[0])
    return page[start : start + size]


def clear(db: apsw.Connection) -> None:
    _command(db, "delete-all")
