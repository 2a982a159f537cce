"""A vault on disk. Replacing the head is the only commit point; bytes beyond it are a torn tail."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from core_vault._errors import InvalidInputError, StorageError, VaultError, VaultLockedError
from core_vault._files import FileLayer
from core_vault._format import HEAD, METADATA, VECTORS, Head, Tally, damaged, parse_metadata
from core_vault._table import Table


class Folder:
    def __init__(self, path: Path, files: FileLayer, *, read_only: bool) -> None:
        self.path = path.absolute()
        self.read_only = read_only
        self.committed = Tally()
        self._files = files
        self._unlock: Callable[[], None] = lambda: None
        self._head_in_doubt = False
        self._opener = os.getpid()

    @property
    def inherited(self) -> bool:
        """Whether this is a forked copy, which shares the lock but is not the writer."""
        return os.getpid() != self._opener

    def read_head(self) -> Head | None:
        """None if no vault is here yet."""
        with self._reporting("read"):
            if self.path.exists() and not self.path.is_dir():
                raise InvalidInputError(
                    f"{self.path} is a file, and a vault is a folder; pass a folder's path"
                )
            # The sizes come first: a writer that creates the vault meanwhile adds its head before any data.
            has_data = self._size(VECTORS) or self._size(METADATA)
            if (self.path / HEAD).exists():
                return Head.read(self.path / HEAD)
        if has_data:
            raise damaged(self.path / HEAD, "it is missing")
        if self.read_only:
            raise StorageError(f"there is no vault at {self.path}; open it without read_only to create one")
        return None

    def lock(self) -> None:
        import filelock  # Slow to import, and of no use to a vault in memory.

        with self._reporting("lock"):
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

    def unlock(self) -> None:
        if not self.inherited:
            self._unlock()

    def create(self, head: Head) -> None:
        with self._reporting("create"):
            for name in head.sizes:
                self._files.truncate(self.path / name, 0)
                self._files.sync(self.path / name)
            self._files.sync_folder(self.path)
            self._files.sync_folder(self.path.parent)
            self._write_head(head)

    def load(self, head: Head, table: Table) -> Table:
        """Fill an empty table with the committed entries, and drop any torn tail once they check out."""
        with self._reporting("read"):
            self._require_bytes_of(head)
            vectors = hashlib.sha256()
            with (self.path / VECTORS).open("rb") as file:
                while table.size < head.count:
                    size = 4 * head.dim * min(table.segment_rows, head.count - table.size)
                    if len(data := file.read(size)) < size:
                        break
                    vectors.update(data)
                    table = table.appended(np.frombuffer(data, "<f4").reshape(-1, head.dim), {})
            with (self.path / METADATA).open("rb") as file:
                lines = file.read(head.metadata_bytes)
        metadata = hashlib.sha256(lines)
        for name, found, wanted in (
            (VECTORS, vectors, head.vectors_sha256),
            (METADATA, metadata, head.metadata_sha256),
        ):
            if found.hexdigest() != wanted:
                raise damaged(self.path / name, "its committed bytes do not match their checksum")
        self.committed = Tally(head.count, head.metadata_bytes, vectors, metadata)
        if not self.read_only:
            with self._reporting("recover"):
                self._files.sync_folder(self.path)  # The last writer may have died before it did so.
                self._drop_tails(head)
        return table._replace(metadata=parse_metadata(lines))

    def commit(self, table: Table, metric: str) -> None:
        """Make the table's new entries durable. After a failure it can be called again."""
        written: dict[str, None] = {}

        def write(name: str, offset: int, data: bytes | memoryview) -> None:
            self._files.write(self.path / name, offset, data)
            written[name] = None

        with self._reporting("write"):
            if self._head_in_doubt:  # The head on disk may count bytes that are about to be overwritten.
                self._write_head(self.committed.head(table.dim, metric))
            if table.size > self.committed.count:
                # Writing past the end of a file that was cut or removed would commit a run of zeros.
                self._require_bytes_of(self.committed.head(table.dim, metric))
                tally = self.committed.advanced(table, table.size, write)
                for name in written:
                    self._files.sync(self.path / name)
                self._write_head(tally.head(table.dim, metric), tally)

    def retreat(self, tally: Tally, head: Head) -> None:
        """Commit an earlier state. The bytes after it stay until `trim`."""
        with self._reporting("write"):
            self._write_head(head, tally)

    def trim(self, head: Head) -> None:
        """Cut the files back to the committed head."""
        with self._reporting("write"):
            if self._head_in_doubt:
                self._write_head(head)
            self._drop_tails(head)

    def _write_head(self, head: Head, tally: Tally | None = None) -> None:
        draft = self.path / f"{HEAD}.new"
        self._files.truncate(draft, 0)
        self._files.write(draft, 0, head.encode())
        self._files.sync(draft)
        self._head_in_doubt = True
        self._files.replace(draft, self.path / HEAD)
        self._files.sync_folder(self.path)
        self.committed = tally or self.committed
        self._head_in_doubt = False

    def _require_bytes_of(self, head: Head) -> None:
        for name, size in head.sizes.items():
            if not (self.path / name).exists():
                raise damaged(self.path / name, "it is missing")
            if self._size(name) < size:
                raise damaged(self.path / name, f"it has {self._size(name)} of {size} committed bytes")

    def _drop_tails(self, head: Head) -> None:
        for name, size in head.sizes.items():
            if self._size(name) > size:
                self._files.truncate(self.path / name, size)
                self._files.sync(self.path / name)

    def _size(self, name: str) -> int:
        path = self.path / name
        return path.stat().st_size if path.exists() else 0

    @contextmanager
    def _reporting(self, verb: str) -> Iterator[None]:
        try:
            yield
        except VaultError:
            raise
        except OSError as error:
            message = f"cannot {verb} the vault at {self.path}: {error.strerror or error}"
            raise (StorageError(error.errno, message) if error.errno else StorageError(message)) from error
