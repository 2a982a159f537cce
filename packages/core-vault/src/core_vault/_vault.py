"""The store: exact recall over float32 vectors, in memory or on disk."""

import json
import os
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from core_vault import _inputs
from core_vault._algebra import Multivector
from core_vault._errors import CorruptVaultError, InvalidInputError, VaultError, VaultLockedError
from core_vault._files import FileLayer
from core_vault._folder import Folder
from core_vault._format import FirstHead, Head
from core_vault._inputs import Indices, Rows, whole_number
from core_vault._kernel import choose_kernel
from core_vault._projection import Projection
from core_vault._scan import Request
from core_vault._table import Table
from core_vault._tally import Tally

_Result = TypeVar("_Result")


@dataclass(slots=True)
class Hit:
    index: int
    score: float
    """Higher is better. It is the entry's true score, even if the entry was promoted."""
    exact_match: bool
    """Whether the entry equals the float32 query byte for byte."""
    metadata: Any
    """A copy of what was stored with the entry; None if nothing was."""


class Vault:
    """A store of vectors with exact top-k recall. Threads may share one.

    >>> vault = Vault(dim=2, metric="l2")
    >>> vault.store([3, 4], {"name": "far"}), vault.store([1, 0], {"name": "near"})
    (0, 1)
    >>> vault.recall([0, 0], top_k=1)
    [Hit(index=1, score=-1.0, exact_match=False, metadata={'name': 'near'})]
    """

    def __init__(
        self,
        dim: int = 32,
        metric: str = "cga",
        *,
        promote_exact: bool | None = None,
        reproject_interval: int | None = None,
        threads: int | None = None,
        kernel: str | None = None,
    ) -> None:
        """`threads` caps those of a large scan, and `kernel` is one of `available_kernels()`."""
        dim = _inputs.check_space(dim, metric)
        interval = whole_number(reproject_interval or 0, "reproject_interval", 0)
        if interval and dim != 32:
            raise InvalidInputError(f"reproject_interval is for multivectors (dim=32); this has dim={dim}")
        if threads is not None:
            threads = whole_number(threads, "threads", 1)
        self._metric = metric
        self._promote_exact = metric == "cga" if promote_exact is None else bool(promote_exact)
        self._table = Table.empty(dim)
        self._kernel = choose_kernel(kernel, dim, metric, threads)
        self._queries_asked = 0
        self._projection = Projection(interval) if interval else None
        self._tally = Tally()
        self._folder: Folder | None = None
        self._closed = False
        self._writing = threading.RLock()

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        dim: int | None = None,
        metric: str | None = None,
        *,
        read_only: bool = False,
        promote_exact: bool | None = None,
        reproject_interval: int | None = None,
        threads: int | None = None,
        kernel: str | None = None,
        files: FileLayer | None = None,
    ) -> Self:
        """Open the vault in the folder `path`, creating it if need be.

        Left out, `dim` and `metric` are those stored, or 32 and "cga" for a new vault. A read-only
        vault takes no lock and holds what was committed when it was opened.
        """
        folder = Folder(Path(path), files or FileLayer(), read_only=read_only)

        build = partial(
            cls,
            promote_exact=promote_exact,
            reproject_interval=reproject_interval,
            threads=threads,
            kernel=kernel,
        )
        head = folder.read_head()
        vault = build(*_agreed_space(folder.path, head, dim, metric))  # Refuses before the disk is touched.
        try:
            if not read_only:
                folder.lock()
                head = folder.read_head()  # Another writer may have been at work until now.
                vault = build(*_agreed_space(folder.path, head, dim, metric))
            if head is None:
                folder.create(vault.dim, vault.metric)
            vault._publish(folder.load(vault._kernel))
        except BaseException:
            folder.close()
            raise
        vault._folder = folder
        return vault

    @property
    def dim(self) -> int:
        return self._table.dim

    @property
    def metric(self) -> str:
        return self._metric

    @property
    def kernel(self) -> str:
        """The code that scans: "avx512", "avx2", "neon", "portable" or "numpy"."""
        return self._kernel.name

    @property
    def nbytes(self) -> int:
        """The memory held for vectors, sketches and checksums, spare room included."""
        return self._table.nbytes + self._kernel.nbytes

    @property
    def checksum(self) -> str:
        """SHA-256 over the dimension, metric and entries, however they were batched or flushed.

        It reads every entry the first time and after a deletion, and otherwise only the new ones.
        """
        with self._writing:
            self._tally = self._reading(lambda table: self._tally_at(table.size), self._table)
            return self._tally.checksum(self.dim, self.metric)

    @property
    def deleted(self) -> Indices:
        """The indices of the deleted entries, in order."""
        with self._writing:
            return np.flatnonzero(self._table.checks[: len(self)] == 0)

    @property
    def reprojection_cycles(self) -> int:
        """How many whole `reproject_interval`s of entries have been projected."""
        return self._projection.cycles if self._projection else 0

    def __len__(self) -> int:
        """How many indices have been given out, those of deleted entries included."""
        return self._table.size

    def store(self, vector: ArrayLike, metadata: object = None) -> int:
        """Append one vector, rounded to float32, with any JSON value. Returns its index."""
        row = _inputs.one_row(vector, self.dim, "the vector")
        return self._append(row, {} if metadata is None else {0: _inputs.encode_metadata(metadata)}).start

    def store_many(self, matrix: ArrayLike, metadata: Iterable[object] | None = None) -> range:
        """Append all the rows or, if one is refused, none. Returns their indices."""
        rows = _inputs.many_rows(matrix, self.dim, "the matrix")
        return self._append(rows, _inputs.encode_each_metadata(metadata, len(rows)))

    def delete(self, indices: Iterable[int]) -> int:
        """Take entries out of every later recall; `flush` then erases them from the files.

        Other entries keep their indices. Returns how many of these had not been deleted already.
        """
        with self._writing:
            table = self._writable_table()
            chosen = np.unique(_inputs.known_indices(indices, "indices", table.size))
            return self._remove(chosen[table.checks[chosen] != 0])

    def recall(
        self,
        query: ArrayLike,
        top_k: int = 5,
        *,
        mask: ArrayLike | None = None,
        ids: Iterable[int] | None = None,
        promote_exact: bool | None = None,
    ) -> list[Hit]:
        """The best entries, best first; ties go to the lower index.

        `mask` (a bool for each entry) and `ids` (indices) narrow the entries before the top k are taken.
        """
        return self._recall(_inputs.one_row(query, self.dim, "the query"), top_k, mask, ids, promote_exact)[0]

    def recall_many(
        self,
        queries: ArrayLike,
        top_k: int = 5,
        *,
        mask: ArrayLike | None = None,
        ids: Iterable[int] | None = None,
        promote_exact: bool | None = None,
    ) -> list[list[Hit]]:
        """`recall` for each row of `queries`, in far fewer passes over the entries."""
        rows = _inputs.many_rows(queries, self.dim, "the queries")
        return self._recall(rows, top_k, mask, ids, promote_exact)

    def prepare(self) -> None:
        """Bring the sketches up to date now. Otherwise any recall but the vault's first does so."""
        with self._writing:
            self._reading(self._catch_up, self._open_table())

    def vector(self, index: int) -> Rows:
        """A copy of an entry, as it was stored."""

        def read(table: Table) -> Rows:
            number = _live_index(table, index)
            row: Rows = table.rows(number, number + 1)[0].copy()
            return row

        return self._reading(read, self._open_table())

    def metadata(self, index: int) -> Any:
        return self._reading(lambda table: _metadata(table, _live_index(table, index)), self._open_table())

    def projection(self, index: int) -> Multivector | None:
        """An entry's image on the null cone, or None until a reprojection cycle has covered it."""
        with self._writing:
            index = _live_index(self._open_table(), index)
            return self._projection.point(index) if self._projection else None

    def verify(self) -> None:
        """Read every entry that is on disk, and raise `CorruptVaultError` if one is damaged."""

        def read(table: Table) -> None:
            for start, stop in table.spans(0, table.rows_on_disk):
                table.rows(start, stop)
                table.metadata_between(start, stop)

        self._reading(read, self._open_table())

    def flush(self) -> None:
        """Commit what was stored and deleted since the last flush. If it fails, it may be called again."""
        with self._writing:
            table = self._open_table()
            if self._folder and not self._folder.read_only and not self._folder.inherited:
                self._folder.commit(table)
                self._table = table.released()

    def rollback(self, count: int, *, checksum: str | None = None) -> None:
        """Keep only the first `count` entries, on disk too: for an owner with a commit point of its own.

        Given the `checksum` that the vault had at that count, it changes nothing unless they agree.
        """
        with self._writing:
            table = self._writable_table()
            count = whole_number(count, "count", 0, table.size if checksum is None else None)
            if checksum is not None:
                self._tally = self._tally_at(min(count, table.size))
                if (self._tally.count, self._tally.checksum(self.dim, self.metric)) != (count, checksum):
                    raise CorruptVaultError(
                        f"the vault's {table.size} entries do not begin with the {count} that the checksum "
                        "describes. Nothing was changed; restore the vault from a copy"
                    )
            if count == table.size:
                return
            shorter = table.truncated(count)
            if self._folder and count < self._folder.committed.count:
                self._folder.retreat(count)
            if self._tally.count > count:
                self._tally = Tally()
            self._publish(shorter)
            self._kernel.truncate(shorter)
            if self._folder and count == self._folder.committed.count:
                self._folder.trim(shorter)

    def close(self) -> None:
        """Flush and let go of the folder. It may be called twice."""
        with self._writing:
            if not self._closed:
                try:
                    self.flush()
                finally:
                    self._closed = True
                    if self._folder:
                        self._folder.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return (
            f"<Vault of {len(self)} entries, dim={self.dim}, metric={self.metric!r}, kernel={self.kernel!r}>"
        )

    def _append(self, rows: Rows, metadata: Mapping[int, bytes]) -> range:
        with self._writing:
            table = self._writable_table()
            self._publish(table.appended(rows, metadata))
        return range(table.size, table.size + len(rows))

    def _publish(self, table: Table) -> None:
        self._table = table
        if self._projection:
            self._projection.follow(table)

    def _remove(self, indices: Indices) -> int:
        if len(indices):
            table = self._table = self._table.without(indices)
            table.wipe(indices)
            self._kernel.wipe(table, indices)
            if self._projection:
                self._projection.wipe(indices)
            if indices[0] < self._tally.count:
                self._tally = Tally()
        return len(indices)

    def _catch_up(self, table: Table) -> None:
        if self._kernel.is_behind(table):
            self._kernel.catch_up(table)

    def _recall(
        self,
        queries: Rows,
        top_k: int,
        mask: ArrayLike | None,
        ids: Iterable[int] | None,
        promote: bool | None,
    ) -> list[list[Hit]]:
        begun = self._open_table()
        top_k = min(whole_number(top_k, "top_k", 0), begun.size)
        allowed = _inputs.allowed_rows(mask, ids, begun.size)
        request = Request(queries, top_k, allowed, self._promote_exact if promote is None else bool(promote))
        # Sketching costs as much as dozens of plain scans, so a program that asks only once is spared it.
        self._queries_asked += len(queries)
        if (
            self._queries_asked > 1
            and self._kernel.is_behind(begun)
            and self._writing.acquire(blocking=False)
        ):
            try:
                self.prepare()
            finally:
                self._writing.release()

        def read(table: Table) -> list[list[Hit]]:
            if not top_k or not table.size:
                return [[] for _ in queries]
            if table.size > begun.size:  # The filters do not cover the newer entries.
                table = table._replace(size=begun.size)
            described = bool(table.metadata or table.segments_on_disk)
            return [
                [
                    Hit(i, score, exact, _metadata(table, i) if described else None)
                    for i, score, exact in matches
                ]
                for matches in self._kernel.search(table, request)
            ]

        return self._reading(read, begun)

    def _reading(self, read: Callable[[Table], _Result], table: Table) -> _Result:
        """Reads the snapshot with no lock, and reads again if a deletion or a rollback has changed it."""
        try:
            result = read(table)
            if self._table.epoch == table.epoch:
                return result
        except Exception as error:
            if self._table.epoch == table.epoch and not isinstance(error, CorruptVaultError):
                raise
        with self._writing:
            while True:
                try:
                    return read(self._table)
                except CorruptVaultError:
                    if not (self._folder and self._remove(self._folder.withdrawn(self._table))):
                        raise

    def _tally_at(self, count: int) -> Tally:
        return (self._tally if self._tally.count <= count else Tally()).advanced(self._table, count)

    def _open_table(self) -> Table:
        if self._closed:
            raise VaultError("the vault is closed; open it again")
        return self._table

    def _writable_table(self) -> Table:
        if self._folder and self._folder.read_only:
            raise VaultError(f"{self._folder.path} was opened with read_only=True; open it without to write")
        if self._folder and self._folder.inherited:
            raise VaultLockedError(
                f"{self._folder.path} was opened before a fork; write to it from the process that opened it"
            )
        return self._open_table()


def _live_index(table: Table, index: int) -> int:
    if (number := whole_number(index, "index", 0)) >= table.size:
        raise InvalidInputError(f"there is no entry {number}; the vault has {table.size}, numbered from 0")
    if not table.checks[number]:
        raise InvalidInputError(f"entry {number} was deleted")
    return number


def _metadata(table: Table, index: int) -> Any:
    text = table.metadata_of(index)
    return None if text is None else json.loads(text.decode("ascii"))


def _agreed_space(
    path: Path, head: Head | FirstHead | None, dim: int | None, metric: str | None
) -> tuple[int, str]:
    if head is None:
        return 32 if dim is None else dim, "cga" if metric is None else metric
    for name, asked, stored in (("dim", dim, head.dim), ("metric", metric, head.metric)):
        if asked not in (None, stored):
            raise InvalidInputError(
                f"{path} has {name}={stored!r}, not {asked!r}; leave {name} out to open it"
            )
    return head.dim, head.metric
