"""The field: a Cl(4,1) unit versor that the input moves and an anchor holds.

What carries over from turn to turn is the drift, a bivector in the six planes of e1..e4. The field is
the anchor times the Cayley map of the drift, built anew each turn, so rounding never accumulates and
nothing needs repair. Only +, -, x, / and square roots are used, in one order, for the same bits on
every machine.
"""

import hashlib
import math
import struct
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from core_runtime._canonical import sha256
from core_runtime._words import words
from core_vault import Vault, geometric_product, reverse

Versor = NDArray[np.float64]

BLADES = 32
AT_REST = (0.0,) * 6
_PLANES = [6, 7, 8, 10, 11, 13]
"""The places of e12, e13, e14, e23, e24 and e34."""
_KEPT = 0.5
"""The share of the drift that outlasts a turn."""
_REACH = 0.5
"""No drift is longer than this, which keeps the field near the anchor."""


def anchor_for(namespace: str) -> Versor:
    return _cayley(_pull(["anchor", namespace]))


def drift_after(drift: Sequence[float], text: str) -> list[float]:
    pull = _pull(words(text) or [text])
    return [_KEPT * old + (1.0 - _KEPT) * _REACH * new for old, new in zip(drift, pull, strict=True)]


def field_at(anchor: Versor, drift: Sequence[float]) -> Versor:
    return geometric_product(anchor, _cayley(drift))


def field_hash(field: Versor) -> str:
    return sha256((field + 0.0).astype("<f8").tobytes())  # Adding zero turns -0.0 into 0.0.


def _pull(tokens: Sequence[str]) -> list[float]:
    """A bivector shorter than 1. Each token has a direction of its own, so like texts pull alike."""
    total = [0] * len(_PLANES)
    for token in tokens:
        direction = struct.unpack_from("<6h", hashlib.sha256(token.encode()).digest())
        total = [sum_ + step for sum_, step in zip(total, direction, strict=True)]
    # Integer sums are exact; the first term keeps the length under 1 and away from 0 / 0.
    length = math.sqrt(len(tokens) * 2**28 + sum(component * component for component in total))
    return [component / length for component in total]


def _cayley(drift: Sequence[float]) -> Versor:
    """(1 + B) / (1 - B) = (1 + B)² / (1 - B²), a unit versor for every bivector B of e1..e4."""
    one, bivector = np.zeros(BLADES), np.zeros(BLADES)
    one[0], bivector[_PLANES] = 1.0, drift
    divisor = one - geometric_product(bivector, bivector)
    # The divisor is a + b·e1234, and (a + b·e1234)(a - b·e1234) is the scalar a² - b².
    conjugate = -divisor
    conjugate[0] = divisor[0]
    inverse = conjugate / geometric_product(divisor, conjugate)[0]
    return geometric_product(geometric_product(one + bivector, one + bivector), inverse)


def like_turns(vault: Vault, field: ArrayLike, top_k: int, forgotten: Collection[int]) -> list[int]:
    """The turns whose field was nearest to `field`. Entry i of the vault is turn i + 1.

    Among the rotors of e1..e4, the `cga` score against the reverse of one peaks at that rotor itself.
    """
    hits = vault.recall(reverse(field), top_k + len(forgotten))
    return [hit.index + 1 for hit in hits if hit.index + 1 not in forgotten][:top_k]
