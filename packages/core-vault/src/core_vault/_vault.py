"""The store: exact recall over float32 vectors, in memory or on disk."""

import os
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from numpy.typing import ArrayLike

from core_vault import _inputs
from core_vault._algebra import Multivector
from core_vault._errors import CorruptVaultError, InvalidInputError, VaultError, VaultLockedError
from core_vault._files import FileLayer
from core_vault._folder import Folder
from core_vault._format import Head, Tally
from core_vault._inputs import Rows, whole_number
from core_vault._kernel import Request, choose_kernel
from core_vault._projection import Projection
from core_vault._table import Table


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
    """An append-only store of vectors with exact top-k recall. Threads may share one.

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
        self._table = Table.empty(dim, choose_kernel(kernel, dim, metric, threads))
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
        """Open the vault in the folder `path`, creating it if need be, and verify its checksums.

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
                folder.create(Tally().head(vault.dim, vault.metric))
            else:
                vault._publish(folder.load(head, vault._table))
        except BaseException:
            folder.unlock()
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
        """The code that scans: "avx2", "neon", "portable" or "numpy"."""
        return self._table.kernel.name

    @property
    def nbytes(self) -> int:
        """The memory held for the vectors and their sketches, spare room included."""
        return sum(array.nbytes for segment in self._table.segments for array in segment)

    @property
    def checksum(self) -> str:
        """SHA-256 over the dimension, metric and entries, however they were batched or flushed.

        It costs only the entries added since it was last asked for.
        """
        with self._writing:
            self._tally = self._tally_at(len(self))
            return self._tally.head(self.dim, self.metric).checksum

    @property
    def reprojection_cycles(self) -> int:
        """How many whole `reproject_interval`s of entries have been projected."""
        return self._projection.cycles if self._projection else 0

    def __len__(self) -> int:
        return self._table.size

    def store(self, vector: ArrayLike, metadata: object = None) -> int:
        """Append one vector, rounded to float32, with any JSON value. Returns its index."""
        row = _inputs.one_row(vector, self.dim, "the vector")
        return self._append(row, {} if metadata is None else {0: _inputs.encode_metadata(metadata)}).start

    def store_many(self, matrix: ArrayLike, metadata: Iterable[object] | None = None) -> range:
        """Append all the rows or, if one is refused, none. Returns their indices."""
        rows = _inputs.many_rows(matrix, self.dim, "the matrix")
        return self._append(rows, _inputs.encode_each_metadata(metadata, len(rows)))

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

    def vector(self, index: int) -> Rows:
        """A copy of an entry, as it was stored."""
        table, index = self._entry(index)
        row: Rows = next(table.runs(index, index + 1))[0].copy()
        return row

    def metadata(self, index: int) -> Any:
        table, index = self._entry(index)
        return table.metadata_of(index)

    def projection(self, index: int) -> Multivector | None:
        """An entry's image on the null cone, or None until a reprojection cycle has covered it."""
        with self._writing:
            _, index = self._entry(index)
            return self._projection.point(index) if self._projection else None

    def flush(self) -> None:
        """Commit what was stored since the last flush. If it fails, it may be called again."""
        with self._writing:
            table = self._open_table()
            if self._folder and not self._folder.read_only and not self._folder.inherited:
                self._folder.commit(table, self.metric)

    def rollback(self, count: int, *, checksum: str | None = None) -> None:
        """Keep only the first `count` entries, on disk too: for an owner with a commit point of its own.

        Given the `checksum` that the vault had at that count, it changes nothing unless they agree.
        """
        with self._writing:
            table = self._writable_table()
            count = whole_number(count, "count", 0, table.size if checksum is None else None)
            tally = self._tally_at(min(count, table.size))
            head = tally.head(self.dim, self.metric)
            if checksum is not None and (head.count, head.checksum) != (count, checksum):
                raise CorruptVaultError(
                    f"the vault's {table.size} entries do not begin with the {count} that the checksum "
                    "describes. Nothing was changed; restore the vault from a copy"
                )
            if count == table.size:
                return
            shorter = table.truncated(count)
            if self._folder and count < self._folder.committed.count:
                self._folder.retreat(tally, head)
            self._tally = tally
            self._publish(shorter)
            if self._folder and count == self._folder.committed.count:
                self._folder.trim(head)

    def close(self) -> None:
        """Flush and let go of the folder. It may be called twice."""
        with self._writing:
            if not self._closed:
                try:
                    self.flush()
                finally:
                    self._closed = True
                    if self._folder:
                        self._folder.unlock()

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

    def _recall(
        self,
        queries: Rows,
        top_k: int,
        mask: ArrayLike | None,
        ids: Iterable[int] | None,
        promote: bool | None,
    ) -> list[list[Hit]]:
        table = self._open_table()
        top_k = min(whole_number(top_k, "top_k", 0), table.size)
        allowed = _inputs.allowed_rows(mask, ids, table.size)
        if not top_k:
            return [[] for _ in queries]
        request = Request(queries, top_k, allowed, self._promote_exact if promote is None else bool(promote))
        return [
            [Hit(index, score, exact, table.metadata_of(index)) for index, score, exact in matches]
            for matches in table.kernel.search(table.segments, table.size, request)
        ]

    def _tally_at(self, count: int) -> Tally:
        known = (Tally(), self._tally, self._folder.committed if self._folder else Tally())
        nearest = max((tally for tally in known if tally.count <= count), key=lambda tally: tally.count)
        return nearest.advanced(self._table, count)

    def _entry(self, index: int) -> tuple[Table, int]:
        table = self._open_table()
        if (number := whole_number(index, "index", 0)) >= table.size:
            raise InvalidInputError(
                f"there is no entry {number}; the vault has {table.size}, numbered from 0"
            )
        return table, number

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


def _agreed_space(path: Path, head: Head | None, dim: int | None, metric: str | None) -> tuple[int, str]:
    if head is None:
        return 32 if dim is None else dim, "cga" if metric is None else metric
    for name, asked, stored in (("dim", dim, head.dim), ("metric", metric, head.metric)):
        if asked not in (None, stored):
            raise InvalidInputError(
                f"{path} has {name}={stored!r}, not {asked!r}; leave {name} out to open it"
            )
    return head.dim, head.metric
