"""A vault on disk. Replacing the head is the only commit point; bytes beyond it are a torn tail.

A deletion commits a list of its entries, then overwrites them where they lie, and then commits that
the list is done. Whoever finds a list that is not done does it again.
"""

import os
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from core_vault._entries import describe, mark_deleted, read_entries, require_bytes
from core_vault._errors import (
    CorruptVaultError,
    InvalidInputError,
    StorageError,
    VaultLockedError,
    damaged,
    reporting,
)
from core_vault._files import FileLayer
from core_vault._format import ENTRIES, ENTRY, ERASING, HEAD, METADATA, VECTORS, FirstHead, Head, read_head
from core_vault._inputs import Indices
from core_vault._scan import Kernel
from core_vault._shelf import Shelf
from core_vault._sketch_file import SketchFile
from core_vault._table import Table, with_room

_Result = TypeVar("_Result")

_NONE: Indices = np.empty(0, np.intp)
_BLANK_BYTES = 4 << 20


class Folder:
    committed: Head
    _shelf: Shelf
    _kernel: Kernel

    def __init__(self, path: Path, files: FileLayer, *, read_only: bool) -> None:
        self.path = path.absolute()
        self.read_only = read_only
        self._files = files
        self._sketches = SketchFile(self.path, files)
        self._erasing = _NONE
        self._committed_epoch = -1
        self._unlock: Callable[[], object] = lambda: None
        self._close_files: Callable[[], object] = lambda: None
        self._head_in_doubt = False
        self._opener = os.getpid()

    @property
    def inherited(self) -> bool:
        """Whether this is a forked copy, which shares the lock but is not the writer."""
        return os.getpid() != self._opener

    def read_head(self) -> Head | FirstHead | None:
        """None if no vault is here yet."""
        with reporting("read", self.path):
            if self.path.exists() and not self.path.is_dir():
                raise InvalidInputError(
                    f"{self.path} is a file, and a vault is a folder; pass a folder's path"
                )
            # The sizes come first: a writer that creates the vault meanwhile adds its head before any data.
            has_data = self._size(VECTORS) or self._size(METADATA)
            if (self.path / HEAD).exists():
                return read_head(self.path / HEAD)
        if has_data:
            raise damaged(self.path / HEAD, "it is missing")
        if self.read_only:
            raise StorageError(f"there is no vault at {self.path}; open it without read_only to create one")
        return None

    def lock(self) -> None:
        import filelock  # Slow to import, and of no use to a vault in memory.

        with reporting("lock", self.path):
            for folder in reversed([self.path, *self.path.parents]):
                if not folder.exists():
                    self._files.make_folder(folder)
                    self._files.sync_folder(folder.parent)
            lock = filelock.FileLock(self.path / "lock", timeout=0, thread_local=False)
            try:
                lock.acquire()
            except filelock.Timeout:
                raise VaultLockedError(
                    f"{self.path} is open in another writer; close that one, or pass read_only=True"
                ) from None
        self._unlock = lock.release

    def close(self) -> None:
        self._close_files()
        if not self.inherited:
            self._unlock()

    def create(self, dim: int, metric: str) -> None:
        with reporting("create", self.path):
            for name in (VECTORS, METADATA, ENTRIES):
                self._files.truncate(self.path / name, 0)
                self._files.sync(self.path / name)
            self._files.sync_folder(self.path)
            self._files.sync_folder(self.path.parent)
            self._write_head(Head(dim, metric))

    def load(self, kernel: Kernel) -> Table:
        """The committed entries. Once they check out, a writer finishes what the last one left undone."""
        self._kernel = kernel
        with reporting("read", self.path):
            head, table = self._read_table()
            self._close_files = self._shelf.close
            if saved := self._sketches.read(table):
                kernel.restore(table, saved)
        self._committed_epoch = table.epoch
        if not self.read_only:
            with reporting("recover", self.path):
                self._files.sync_folder(self.path)  # The last writer may have died before syncing.
                self.committed = head if isinstance(head, Head) else self._migrate(head)
                self._tidy(table)
        return table

    def commit(self, table: Table) -> None:
        """Make the table's new entries and deletions durable. After a failure it can be called again."""
        with reporting("write", self.path):
            if self._head_in_doubt or self.committed.erasing:
                self._tidy(table)
            old = self.committed
            deleted = _NONE
            if table.epoch != self._committed_epoch:
                was_live = self._shelf.entries["check"][: old.count] != 0
                deleted = np.flatnonzero(was_live & (table.checks[: old.count] == 0))
            if table.size > old.count or len(deleted):
                # Writing past the end of a file that was cut or removed would commit a run of zeros.
                require_bytes(self.path, old)
                self._advance(table, deleted)
            self._committed_epoch = table.epoch
            self._tidy(table)

    def retreat(self, count: int) -> None:
        """Commit an earlier count. The bytes after it stay until `trim`."""
        crc32 = zlib.crc32(self._shelf.entries[:count].data)
        lines = self._shelf.metadata_offset(count)
        with reporting("write", self.path):
            self._write_head(replace(self.committed, count=count, metadata_bytes=lines, entries_crc32=crc32))
        self._erasing = self._erasing[self._erasing < count]

    def trim(self, table: Table) -> None:
        """Cut the files back to the committed head."""
        with reporting("write", self.path):
            self._tidy(table, dropped=table.size)

    def withdrawn(self, table: Table) -> Indices:
        """The table's live entries that another writer has deleted or rolled back since it was read."""
        with reporting("read", self.path):
            now = self._at_rest(lambda head: read_entries(self.path, head)[0])
        checks = table.checks[: table.size if self.read_only else self.committed.count]
        shared = min(len(now), len(checks))
        changed = np.ones(len(checks), np.bool_)
        changed[:shared] = now[:shared] != self._shelf.entries[:shared]
        return np.flatnonzero(changed & (checks != 0))

    def _at_rest(self, read: Callable[[Head | FirstHead], _Result]) -> _Result:
        """Retries a read that found damage if the head has changed, since a writer may be the cause."""
        head = read_head(self.path / HEAD)
        while True:
            try:
                return read(head)
            except CorruptVaultError:
                if head == (head := read_head(self.path / HEAD)):
                    raise

    def _read_table(self) -> tuple[Head | FirstHead, Table]:
        def read(head: Head | FirstHead) -> tuple[Head | FirstHead, Table]:
            entries, self._erasing = read_entries(self.path, head)
            self._shelf = Shelf(self.path, head.dim, entries)
            return head, Table.shelved(head.dim, self._shelf, entries)

        return self._at_rest(read)

    def _migrate(self, first: FirstHead) -> Head:
        entries = self._shelf.entries
        self._files.truncate(self.path / ENTRIES, 0)
        self._files.write(self.path / ENTRIES, 0, entries.tobytes())
        self._files.sync(self.path / ENTRIES)
        self._files.sync_folder(self.path)
        head = Head(first.dim, first.metric, first.count, first.metadata_bytes, zlib.crc32(entries.data))
        self._write_head(head)
        return head

    def _advance(self, table: Table, deleted: Indices) -> None:
        old, written = self.committed, dict[str, None]()

        def write(name: str, offset: int, data: bytes | memoryview) -> int:
            self._files.write(self.path / name, offset, data)
            written[name] = None
            return offset + len(data)

        entries, crc32 = with_room(self._shelf.entries, old.count, table.size), old.entries_crc32
        if len(deleted):
            entries = entries.copy()
            mark_deleted(entries, deleted)
            crc32 = zlib.crc32(entries[: old.count].data)
            write(ERASING, 0, deleted.astype("<u8").tobytes())
        offset, added = old.metadata_bytes, entries[old.count : table.size]
        if len(added):
            for start, stop in table.spans(old.count, table.size):
                write(
                    VECTORS,
                    4 * table.dim * start,
                    _bytes_of(table.rows(start, stop).astype("<f4", copy=False)),
                )
            for lines in describe(table, old.count, offset, added):
                offset = write(METADATA, offset, lines)
            write(ENTRIES, ENTRY.itemsize * old.count, _bytes_of(added))
        for name in written:
            self._files.sync(self.path / name)
        if len(deleted):
            self._files.sync_folder(self.path)  # The list may be a new file.
        self._write_head(
            Head(old.dim, old.metric, table.size, offset, zlib.crc32(added.data, crc32), len(deleted))
        )
        self._shelf.entries, self._erasing = entries, deleted

    def _tidy(self, table: Table, dropped: int | None = None) -> None:
        """Leaves in the files only what the head counts. A rollback gives the first index that it dropped."""
        if self._head_in_doubt:  # The head on disk may count bytes that are about to go.
            self._write_head(self.committed)
        head, erasing = self.committed, self._erasing
        gone = erasing if dropped is None else np.append(erasing, dropped)
        try:
            saved = self._kernel.saved(table, head.count // table.segment_rows)
        except CorruptVaultError:  # A damaged row must not stop an erasure. A recall will report it.
            saved = self._kernel.saved(table, 0)
        self._sketches.write(table, saved, gone)
        if head.erasing:
            self._erase(erasing)
            self._write_head(replace(head, erasing=0))
            self._erasing = _NONE
        for name, size in self.committed.sizes.items():
            if self._size(name) > size:
                self._files.truncate(self.path / name, size)
                self._files.sync(self.path / name)

    def _erase(self, indices: Indices) -> None:
        row_bytes, shelf = 4 * self.committed.dim, self._shelf
        for run in np.split(indices, np.flatnonzero(np.diff(indices) > 1) + 1) if len(indices) else ():
            start, stop = int(run[0]), int(run[-1]) + 1
            self._blank(VECTORS, row_bytes * start, row_bytes * stop, b"\0")
            self._blank(METADATA, shelf.metadata_offset(start), shelf.metadata_offset(stop), b"\n")
            self._files.write(
                self.path / ENTRIES, ENTRY.itemsize * start, _bytes_of(shelf.entries[start:stop])
            )
        for name in (VECTORS, METADATA, ENTRIES):
            self._files.sync(self.path / name)

    def _blank(self, name: str, start: int, stop: int, byte: bytes) -> None:
        for offset in range(start, stop, _BLANK_BYTES):
            self._files.write(self.path / name, offset, byte * min(_BLANK_BYTES, stop - offset))

    def _write_head(self, head: Head) -> None:
        draft = self.path / f"{HEAD}.new"
        self._files.truncate(draft, 0)
        self._files.write(draft, 0, head.encode())
        self._files.sync(draft)
        self._head_in_doubt = True
        self._files.replace(draft, self.path / HEAD)
        self._files.sync_folder(self.path)
        self.committed = head
        self._head_in_doubt = False

    def _size(self, name: str) -> int:
        path = self.path / name
        return path.stat().st_size if path.exists() else 0


def _bytes_of(array: NDArray[Any]) -> memoryview:
    return array.reshape(-1).view(np.uint8).data
