from typing import Any, TypeAlias

from numpy.typing import NDArray

_Space: TypeAlias = tuple[int, bool, int]
"""The dimension, whether the metric is l2, and a bit for each component with a minus sign."""

def kernels() -> list[str]: ...
def sketch_bytes(space: _Space, count: int, /) -> int: ...
def sketch(space: _Space, rows: NDArray[Any], sketch: NDArray[Any], start: int, stop: int, /) -> None: ...
def search(
    kernel: str,
    space: _Space,
    segments: tuple[tuple[NDArray[Any], NDArray[Any]], ...],
    count: int,
    queries: NDArray[Any],
    top_k: int,
    allowed_bits: bytes | None,
    promote_exact: bool,
    part: int,
    parts: int,
    /,
) -> tuple[list[list[tuple[int, float, bool]]], int]:
    """Each query's matches in one part of the rows, and how many exact scores that took."""
