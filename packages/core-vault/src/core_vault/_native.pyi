"""The C kernels. Arrays are C-contiguous, and every size is checked."""

from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]
_Space = tuple[int, bool, int, bytes, bytes]
"""dim, whether the metric is l2, a bit for each negated component, the centre and the basis (or b"")."""

def kernels() -> list[str]: ...
def checks(rows: _Array, keys: _Array, checks: _Array, /) -> None: ...
def block_bytes(space: _Space, /) -> tuple[int, int]:
    """The size of the coarse and of the fine sketches of 16 rows."""

def sketch(
    space: _Space, centred: _Array, rotated: _Array, start: int, coarse: _Array, fine: _Array, /
) -> None:
    """Sketch those rows into a segment's pieces, from row `start`. `fine` may be empty."""

def search(
    kernel: str,
    space: _Space,
    count: int,
    segment_rows: int,
    segments_on_disk: int,
    file: int,
    resident: tuple[_Array, ...],
    checks: _Array,
    keys: _Array,
    deleted: bytes,
    sketched: int,
    coarse: tuple[_Array, ...],
    fine: tuple[_Array, ...],
    queries: _Array,
    top_k: int,
    allowed: bytes | None,
    promote_exact: bool,
    part: int,
    parts: int,
    /,
) -> tuple[list[list[tuple[int, float, bool]]], int, int, int]:
    """The matches of each query, how many fine and exact looks they took, and a damaged row or -1."""

def bounds(
    kernel: str,
    parts: tuple[memoryview, ...],
    chosen: _Array | None,
    codes: _Array,
    step: float,
    norm: float,
    slack: float,
    bounds: _Array,
    /,
) -> None:
    """Bound the scores of all the rows that a caller's sketches stand for, or of the chosen, which rise."""

def scores(kernel: str, rows: _Array, weights: _Array, scores: _Array, /) -> None: ...
def least_hamming(
    kernel: str, width: int, queries: _Array, codes: bytes, counts: _Array, fewest: _Array, /
) -> None: ...
