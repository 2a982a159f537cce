"""The conformal algebra Cl(4,1): signature (+,+,+,+,-), blades by grade and then lexicographically.

A multivector is an array whose last axis has 32 components; leading axes broadcast. Results are
float64. All but `rotor` use only + - * / and square roots in a fixed order, never BLAS or numpy's
`sum`, so they give the same bits on every machine.
"""

import math
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from core_vault._errors import InvalidInputError
from core_vault._inputs import real_array

Multivector = NDArray[np.float64]

_AXES = [axes for grade in range(6) for axes in combinations(range(1, 6), grade)]
_GRADES = np.array([len(axes) for axes in _AXES])

BLADES: tuple[str, ...] = tuple("e" + "".join(map(str, axes)) if axes else "1" for axes in _AXES)
"""The name of each component: "1", "e1", ..., "e5", "e12", ..., "e12345"."""


def _cayley_table() -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Blade `i` times blade `partner[i, k]` is `sign[i, k]` times blade `k`."""
    partner, sign = np.empty((32, 32), np.intp), np.empty((32, 32))
    place = {frozenset(axes): k for k, axes in enumerate(_AXES)}
    for i, left in enumerate(_AXES):
        for j, right in enumerate(_AXES):
            swaps = sum(a > b for a in left for b in right)
            k = place[frozenset(left) ^ frozenset(right)]
            partner[i, k], sign[i, k] = j, (-1) ** (swaps + (5 in left and 5 in right))
    return partner, sign


_PARTNER, _SIGN = _cayley_table()
_REVERSE_SIGNS = np.where(_GRADES % 4 < 2, 1.0, -1.0)
CGA_SIGNS = _SIGN[:, 0].copy()
_ONE: Multivector = np.eye(32)[0]


def ordered_sum(terms: NDArray[np.float64]) -> Any:
    """Add along the last axis from left to right, starting from +0."""
    return np.add.accumulate(terms, axis=-1)[..., -1] + 0.0


def blade(name: str) -> Multivector:
    """The basis blade of that name, such as `blade("e12")`."""
    if name not in BLADES:
        raise InvalidInputError(f"no blade is named {name!r}; use '1', or 'e' and rising digits from 1 to 5")
    result = np.zeros(32)
    result[BLADES.index(name)] = 1.0
    return result


def geometric_product(a: ArrayLike, b: ArrayLike) -> Multivector:
    """The product `a b`. Each component is summed in the order of the blades of `a`."""
    left, right = _pair(a, b)
    if left.ndim == right.ndim == 1:  # The same sums in fewer calls.
        product: Multivector = ordered_sum((left[:, None] * _SIGN * right[_PARTNER]).T)
        return product
    product = np.zeros(np.broadcast_shapes(left.shape, right.shape))
    for i in range(32):
        product += left[..., i, None] * _SIGN[i] * right[..., _PARTNER[i]]
    return product


def reverse(a: ArrayLike) -> Multivector:
    """Reverse the order of the vectors in each blade: grades 2 and 3 change sign."""
    return _components(a) * _REVERSE_SIGNS


def cga_inner(a: ArrayLike, b: ArrayLike) -> Any:
    """The scalar part of `a b`: a float, or an array of them. It is the score of a `cga` vault."""
    left, right = _pair(a, b)
    return ordered_sum(left * CGA_SIGNS * right)


def sandwich(versor: ArrayLike, x: ArrayLike) -> Multivector:
    """`versor x reverse(versor)`: apply the versor to `x`."""
    return geometric_product(geometric_product(versor, x), reverse(versor))


def versor_condition(versor: ArrayLike) -> Any:
    """The Euclidean norm of `versor reverse(versor) - 1`, which is zero for a unit versor."""
    residue = geometric_product(versor, reverse(versor)) - _ONE
    return np.sqrt(ordered_sum(residue * residue))


def rotor(plane: ArrayLike, angle: float) -> Multivector:
    """`exp(-plane * angle / 2)` for a simple bivector: `rotor(blade("e12"), a)` turns e1 towards e2.

    It calls the platform's sine and cosine, whose last bit varies; `cayley_rotor` does not.
    """
    bivector, square = _simple_bivector(plane)
    size = math.sqrt(abs(square))
    half = size * angle / 2
    if not abs(half) < (700 if square > 0 else math.inf):
        raise InvalidInputError(f"the angle {angle!r} gives no finite rotor in this plane")
    if square == 0:
        return _ONE - bivector * (angle / 2)
    even, odd = (math.cos(half), math.sin(half)) if square < 0 else (math.cosh(half), math.sinh(half))
    return _ONE * even - bivector * (odd / size)


def cayley_rotor(bivector: ArrayLike) -> Multivector:
    """`(1 - B) / (1 + B)` for a simple bivector: `cayley_rotor(t * blade("e12"))` turns by 4 atan(t)."""
    plane, square = _simple_bivector(bivector)
    if square == 1:
        raise InvalidInputError("the Cayley map has a pole where the bivector squares to 1; scale it down")
    return (_ONE * (1 + square) - 2 * plane) / (1 - square)


def translator(offset: ArrayLike) -> Multivector:
    """The versor that moves conformal points by a 3-vector."""
    shift = _components(offset, 3)
    result = np.zeros((*shift.shape[:-1], 32))
    result[..., 0] = 1.0
    for axis in range(3):
        for pole in "45":
            result[..., BLADES.index(f"e{axis + 1}{pole}")] = shift[..., axis] / -2
    return result


def embed_point(point: ArrayLike) -> Multivector:
    """The conformal point of a 3-vector. For two of them, `cga_inner` is -d²/2."""
    position = _components(point, 3)
    square = ordered_sum(position * position)
    result = np.zeros((*position.shape[:-1], 32))
    result[..., 1:4] = position
    result[..., 4] = (square - 1) / 2
    result[..., 5] = (square + 1) / 2
    return result


def null_project(x: ArrayLike) -> Multivector:
    """The conformal point with the same e1, e2 and e3 components, which lies on the null cone.

    It repairs a point that has drifted. Of a rotor it keeps nothing, so never use it as a recall key.
    """
    return embed_point(_components(x)[..., 1:4])


def _components(value: ArrayLike, size: int = 32) -> NDArray[np.float64]:
    what = "a multivector" if size == 32 else "a point"
    array = real_array(value, what).astype(np.float64, copy=False)
    if array.shape[-1:] != (size,):
        raise InvalidInputError(f"{what} has {size} components on its last axis; got shape {array.shape}")
    return array


def _pair(a: ArrayLike, b: ArrayLike) -> tuple[Multivector, Multivector]:
    left, right = _components(a), _components(b)
    if any(m != n and 1 not in (m, n) for m, n in zip(left.shape[::-1], right.shape[::-1], strict=False)):
        raise InvalidInputError(f"shapes {left.shape} and {right.shape} do not broadcast")
    return left, right


def _simple_bivector(value: ArrayLike) -> tuple[Multivector, float]:
    """The bivector and its square, which is a scalar just when it spans one plane."""
    bivector = _components(value)
    if bivector.ndim == 1 and np.isfinite(bivector).all() and not bivector[_GRADES != 2].any():
        square = geometric_product(bivector, bivector)
        if np.abs(square[1:]).max() <= 1e-6 * ordered_sum(bivector * bivector):
            return bivector, float(square[0])
    raise InvalidInputError(
        "a rotor needs one finite, simple bivector, such as blade('e12'); multiply rotors for several planes"
    )
