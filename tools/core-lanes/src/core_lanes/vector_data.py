"""What the vector lanes share about their data: its settings, and a user's own file of it."""

import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from core_lanes._base.errors import UsageError
from core_lanes._model.lane import LaneSettings, Local
from core_lanes.seeded import Seeded
from core_lanes.vectors import BLADES, Rows, ordered_sum, rows_digest

__all__ = ["OwnVectors", "VectorSettings", "unit_vectors"]

_MOST_DIM = 65_536
_MOST_COMPONENTS = 1 << 32
_COMPONENTS_AT_ONCE = 1 << 18
_HOW_TO_SAVE = "Save it with numpy.savez(path, vectors=..., queries=...)"


class OwnVectors(NamedTuple):
    rows: Rows
    queries: Rows


class VectorSettings(LaneSettings):
    systems: tuple[str, ...] = Field(("vault",), description="The vector stores to measure.")
    sizes: tuple[int, ...]
    dim: int | None = Field(
        None,
        ge=1,
        le=_MOST_DIM,
        description="Use random unit vectors of so many components, not multivectors.",
    )
    vectors: Annotated[Path | None, Local] = Field(
        None, description="An .npz file of your own `vectors` and `queries`, to use instead."
    )
    min_recall_at_k: float | None = Field(
        None,
        gt=0,
        le=1,
        description="For an approximate index: gate on this share of the true top k, not on exact answers.",
    )

    @property
    def multivectors(self) -> bool:
        """Whether the data is the lane's own in Cl(4,1), the only data that `cga` means something on."""
        return self.dim is None and self.vectors is None

    def sizes_within(self, available: Iterable[int | None]) -> tuple[int, ...]:
        """A size beyond the rows of the user's file stands for all of them."""
        most = min((count for count in available if count is not None), default=self.sizes[-1])
        return tuple(sorted({min(size, most) for size in self.sizes}))

    def own_vectors(self) -> OwnVectors | None:
        if self.vectors is None:
            return None
        own = _read(self.vectors.expanduser())
        if self.dim not in (None, own.rows.shape[1]):
            raise UsageError(
                f"{self.vectors} has {own.rows.shape[1]} components, not {self.dim}; leave dim out"
            )
        return own

    def input_digests(self) -> list[str]:
        """For `Lane.inputs`. They cover the numbers, and not how they were saved."""
        if own := self.own_vectors():
            return [f"{rows_digest(part)}:{part.shape[1]}" for part in own]
        if self.sizes[-1] * (self.dim or len(BLADES)) > _MOST_COMPONENTS:
            raise UsageError(
                f"{self.sizes[-1]:,} rows of dim {self.dim} are over 16 GiB; choose smaller sizes"
            )
        return []


def unit_vectors(random: Seeded, count: int, dim: int) -> Rows:
    """Random directions, whose bits never vary. Each is its own best match under any metric but `cga`."""
    rows, step = np.empty((count, dim), np.float32), max(1, _COMPONENTS_AT_ONCE // dim)
    for start in range(0, count, step):
        block = random.bell((min(step, count - start), dim))
        block[~block.any(axis=1), 0] = 1
        rows[start : start + len(block)] = block / np.sqrt(ordered_sum(block * block))[:, None]
    return rows


def _read(path: Path) -> OwnVectors:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            if missing := [name for name in ("vectors", "queries") if name not in arrays]:
                raise UsageError(f"{path} holds {sorted(arrays)}, but no {missing[0]!r}. {_HOW_TO_SAVE}")
            rows, queries = (_matrix(arrays[name], f"{name!r} in {path}") for name in ("vectors", "queries"))
    except OSError as error:
        raise UsageError(f"cannot read the vectors file {path}: {error.strerror or error}") from None
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"{path} is not an .npz file of numbers ({error}). {_HOW_TO_SAVE}") from None
    if rows.shape[1] != queries.shape[1]:
        raise UsageError(f"in {path}, vectors have {rows.shape[1]} components and queries {queries.shape[1]}")
    return OwnVectors(rows, queries)


def _matrix(stored: Any, what: str) -> Rows:
    array = np.asarray(stored)
    if array.dtype.kind not in "fiu" or array.ndim != 2 or not array.size or array.shape[1] > _MOST_DIM:
        raise UsageError(
            f"{what} must be real numbers in one or more rows, of at most {_MOST_DIM:,} components; "
            f"got {array.dtype} of shape {array.shape}"
        )
    with np.errstate(all="ignore"):
        rows = np.ascontiguousarray(array, np.float32)
    if not (finite := np.isfinite(rows).all(axis=1)).all():
        raise UsageError(
            f"{what} has NaN, infinity or a number too large for float32 in row {finite.argmin()}"
        )
    return rows
