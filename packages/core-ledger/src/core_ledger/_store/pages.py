"""Reading rows straight from the pages of a damaged file, where SQLite would stop at the first bad one.

The layout is that of https://www.sqlite.org/fileformat.html. Nothing here trusts a byte: what cannot be read
is passed over, and what can still has to be checked.
"""

import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import apsw

_INDEX_INTERIOR, _INDEX_LEAF, _TABLE_LEAF = 2, 10, 13
_PAGE_HEADER_BYTES = {_INDEX_INTERIOR: 12, _INDEX_LEAF: 8, _TABLE_LEAF: 8}
_FILE_HEADER_BYTES = 100
_OLD_PAGE_BYTES, _PAGE_BYTES = 4096, 8192
_MAGIC = b"SQLite format 3\0"
_WAL_HEADER, _FRAME_HEADER = struct.Struct(">8xI4x8s8x"), struct.Struct(">II8s8x")
_INTEGER_BYTES = (0, 1, 2, 3, 4, 6, 8)


class Pages:
    """A file's pages, as the last commit in its journal left them."""

    def __init__(self, file: Path) -> None:
        # Through SQLite, which knows not to drop this process's locks on the file when it is closed.
        self._file = apsw.VFSFile(
            "", os.fspath(file), [apsw.SQLITE_OPEN_MAIN_DB | apsw.SQLITE_OPEN_READONLY, 0]
        )
        wal = Path(f"{file}-wal")
        self._wal = wal.open("rb") if wal.exists() else None
        self._frames: dict[int, int] = {}
        header = self._file.xRead(_FILE_HEADER_BYTES, 0)
        stated = int.from_bytes(header[16:18]) if header.startswith(_MAGIC) else 0
        self._size = stated if stated >= 512 and stated.bit_count() == 1 else self._likely_size()
        self._count = -(-self._file.xFileSize() // self._size)
        self._read_journal()

    def close(self) -> None:
        self._file.xClose()
        if self._wal:
            self._wal.close()

    def _likely_size(self) -> int:
        """For a file that has lost its header: whether pages also begin halfway through the larger size."""
        places = range(_OLD_PAGE_BYTES, self._file.xFileSize() - 1, _PAGE_BYTES)[:256]
        kinds = [self._file.xRead(2, place) for place in places]
        beginnings = sum(kind[0] in _PAGE_HEADER_BYTES and kind[1] < 16 for kind in kinds)
        return _OLD_PAGE_BYTES if 8 * beginnings > len(places) else _PAGE_BYTES

    def _read_journal(self) -> None:
        if not self._wal or len(header := self._wal.read(_WAL_HEADER.size)) < _WAL_HEADER.size:
            return
        _, salt = _WAL_HEADER.unpack(header)
        pending: dict[int, int] = {}
        while len(frame := self._wal.read(_FRAME_HEADER.size + self._size)) > self._size:
            number, pages_at_commit, own_salt = _FRAME_HEADER.unpack_from(frame)
            if own_salt == salt:
                pending[number] = self._wal.tell() - self._size
                if pages_at_commit:
                    self._frames |= pending
                    pending, self._count = {}, min(pages_at_commit, self._count + len(pending))

    def page(self, number: int) -> bytes:
        if self._wal and number in self._frames:
            self._wal.seek(self._frames[number])
            return self._wal.read(self._size)
        with suppress(apsw.IOError):  # a bad sector
            return self._file.xRead(self._size, (number - 1) * self._size)
        return b""

    def format(self) -> tuple[int, int] | None:
        """The application id and the version, if the header is there."""
        first = self.page(1)
        return (
            (int.from_bytes(first[68:72]), int.from_bytes(first[60:64])) if first.startswith(_MAGIC) else None
        )

    def records(self) -> Iterator[tuple[int | None, list[Any]]]:
        """Each row of any table with its id, and each entry of any index with None. Text stays bytes."""
        for number in range(2, self._count + 1):
            page = self.page(number)
            if len(page) < 12 or page[0] not in _PAGE_HEADER_BYTES:
                continue
            start = _PAGE_HEADER_BYTES[page[0]]
            for place in range(start, min(start + 2 * int.from_bytes(page[3:5]), len(page)), 2):
                with suppress(IndexError, ValueError, struct.error):
                    yield self._cell(page, int.from_bytes(page[place : place + 2]))

    def _cell(self, page: bytes, place: int) -> tuple[int | None, list[Any]]:
        size, place = varint(page, place + 4 * (page[0] == _INDEX_INTERIOR))
        row_id, most = None, (self._size - 12) * 64 // 255 - 23
        if page[0] == _TABLE_LEAF:
            (row_id, place), most = varint(page, place), self._size - 35
        if size <= most:
            return row_id, _values(page[place : place + size])
        least = (self._size - 12) * 32 // 255 - 23
        local = least + (size - least) % (self._size - 4)
        local = local if local <= most else least
        payload, link = bytearray(page[place : place + local]), page[place + local : place + local + 4]
        seen = {0}
        while len(payload) < size:
            if (number := int.from_bytes(link)) in seen or number > self._count:
                raise ValueError("the chain of overflow pages is broken")
            seen.add(number)
            overflow = self.page(number)
            link = overflow[:4]
            payload += overflow[4:]
        return row_id, _values(bytes(payload[:size]))


def varint(data: bytes, place: int) -> tuple[int, int]:
    value = 0
    for position in range(place, place + 8):
        value = value << 7 | data[position] & 0x7F
        if data[position] < 0x80:
            return value, position + 1
    return value << 8 | data[place + 8], place + 9


def _values(record: bytes) -> list[Any]:
    header_end, place = varint(record, 0)
    values: list[Any] = []
    start = header_end
    while place < header_end:
        kind, place = varint(record, place)
        size = _INTEGER_BYTES[kind] if kind < 7 else 8 if kind == 7 else max(0, (kind - 12) // 2)
        content, start = record[start : start + size], start + size
        if kind >= 12:
            values.append(content)
        elif kind == 7:
            values.append(struct.unpack(">d", content)[0])
        else:
            values.append(
                None if kind == 0 else kind - 8 if kind > 7 else int.from_bytes(content, signed=True)
            )
    if start != len(record):
        raise ValueError("the record is not as long as its header says")
    return values
