"""Checks what callers pass, and brings it into the one form that the rest of the package uses."""

import json
import operator
from collections.abc import Iterable, Mapping
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from core_vault._errors import InvalidInputError

Rows = NDArray[np.float32]
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]

METRICS = ("cga", "dot", "l2")
MAX_DIM = 65_536  # Keeps the kernels' integer sums within 32 bits.
MAX_METADATA_BYTES = 16 << 20
MAX_METADATA_DEPTH = 100


def whole_number(value: SupportsIndex, name: str, low: int, high: int | None = None) -> int:
    try:
        number = None if isinstance(value, bool) else operator.index(value)
    except TypeError:
        number = None
    if number is None or number < low or (high is not None and number > high):
        span = f"of at least {low}" if high is None else f"from {low} to {high}"
        raise InvalidInputError(f"{name} must be a whole number {span}; got {value!r}")
    return number


def check_space(dim: int, metric: str) -> int:
    dim = whole_number(dim, "dim", 1, MAX_DIM)
    if metric not in METRICS:
        raise InvalidInputError(f"metric must be one of {', '.join(METRICS)}; got {metric!r}")
    if metric == "cga" and dim != 32:
        raise InvalidInputError(f"the cga metric needs dim=32; for dim={dim} pass metric='dot' or 'l2'")
    return dim


def real_array(value: ArrayLike, what: str) -> NDArray[Any]:
    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise InvalidInputError(f"{what} must be a regular array of numbers: {error}") from None
    if array.dtype.kind not in "fiub":
        raise InvalidInputError(f"{what} must be an array or list of real numbers; got dtype {array.dtype}")
    return array


def one_row(value: ArrayLike, dim: int, what: str) -> Rows:
    """A vector as a float32 matrix of one row."""
    array = real_array(value, what)
    if array.shape != (dim,):
        remedy = "; for a matrix use store_many or recall_many" if array.ndim == 2 else ""
        raise InvalidInputError(f"{what} must have shape ({dim},); got {array.shape}{remedy}")
    return _finite_float32(array[None], what)


def many_rows(value: ArrayLike, dim: int, what: str) -> Rows:
    array = real_array(value, what)
    if array.shape == (0,):
        array = array.reshape(0, dim)
    if array.ndim != 2 or array.shape[1] != dim:
        raise InvalidInputError(f"{what} must have shape (n, {dim}); got {array.shape}")
    return _finite_float32(array, what)


def matrix_of(value: ArrayLike, what: str) -> Rows:
    """Rows of any one length."""
    array = real_array(value, what)
    if array.ndim != 2 or not 0 < array.shape[1] <= MAX_DIM:
        raise InvalidInputError(
            f"{what} must have shape (n, dim), with dim from 1 to {MAX_DIM}; got {array.shape}"
        )
    return _finite_float32(array, what)


def _finite_float32(array: NDArray[Any], what: str) -> Rows:
    if array.dtype != np.float32 or not array.flags.c_contiguous or not array.flags.aligned:
        with np.errstate(all="ignore"):
            array = array.astype(np.float32, order="C")
    step = max(1, (1 << 18) // array.shape[1])
    for start in range(0, len(array), step):
        finite = np.isfinite(array[start : start + step])
        if not finite.all():
            row, component = np.argwhere(~finite)[0]
            place = f"row {start + row}, " if len(array) > 1 else ""
            raise InvalidInputError(
                f"NaN, infinity or a number too large for float32 in {what} ({place}component {component})"
            )
    return array


def allowed_rows(mask: ArrayLike | None, ids: Iterable[int] | None, count: int) -> Mask | None:
    """The rows that pass both filters; None if there is no filter."""
    allowed = None if mask is None else _mask(mask, count)
    if ids is None:
        return allowed
    chosen = np.zeros(count, np.bool_)
    chosen[known_indices(ids, "ids", count)] = True
    return chosen if allowed is None else chosen & allowed


def _mask(mask: ArrayLike, count: int) -> Mask:
    array = real_array(mask, "mask")
    if array.shape != (count,) or (count and array.dtype != np.bool_):
        raise InvalidInputError(
            f"mask must hold one bool for each of the {count} entries; got {array.dtype} of shape "
            f"{array.shape}. To name entries by index, pass ids="
        )
    return array.astype(np.bool_, copy=False)


def known_indices(given: Iterable[int], name: str, count: int) -> Indices:
    array = real_array(
        given if isinstance(given, np.ndarray) or not np.iterable(given) else list(given), name
    )
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        remedy = "; numpy.flatnonzero turns a mask into one" if array.dtype == np.bool_ else ", such as [3]"
        raise InvalidInputError(f"{name} must be a flat collection of whole numbers{remedy}")
    if (unknown := array[(array < 0) | (array >= count)]).size:
        raise InvalidInputError(
            f"{name} holds {unknown[0]}, but the vault has {count} entries, numbered from 0"
        )
    return array.astype(np.intp, copy=False)


def encode_metadata(value: object) -> bytes:
    """One line of ASCII JSON."""
    try:
        text = json.dumps(_plain(value, 0), allow_nan=False, separators=(",", ":"))
    except (TypeError, ValueError) as error:
        raise InvalidInputError(f"metadata must be JSON: {error}") from None
    if len(text) > MAX_METADATA_BYTES:
        raise InvalidInputError(f"metadata is over {MAX_METADATA_BYTES >> 20} MiB; store a reference instead")
    return text.encode("ascii")


def encode_each_metadata(values: Iterable[object] | None, count: int) -> dict[int, bytes]:
    """The metadata of those rows of a batch that have any, by position."""
    if values is None:
        return {}
    if isinstance(values, Mapping | str | bytes) or not isinstance(values, Iterable):
        raise InvalidInputError("store_many takes a list of metadata, with one item for each row")
    items = list(values)
    if len(items) != count:
        raise InvalidInputError(f"got {count} rows but {len(items)} items of metadata; give one for each row")
    return {row: encode_metadata(item) for row, item in enumerate(items) if item is not None}


def _plain(value: object, depth: int) -> object:
    """Unwrap numpy values, and refuse keys that JSON would silently turn into text."""
    if depth > MAX_METADATA_DEPTH:
        raise ValueError(f"it is nested over {MAX_METADATA_DEPTH} levels deep, or contains itself")
    if isinstance(value, Mapping):
        for key in value:
            if not isinstance(key, str):
                raise TypeError(f"the key {key!r} is not a string")
        return {key: _plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, depth + 1) for item in value]
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value
