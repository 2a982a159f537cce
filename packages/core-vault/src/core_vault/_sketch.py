"""The quantised copies of the rows that the C kernels scan. native/vault.h has the method and layout."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core_vault import _native
from core_vault._algebra import CGA_SIGNS
from core_vault._frame import Frame, losses
from core_vault._inputs import Indices
from core_vault._table import BLOCK_ROWS, Table, by_segment

Blocks = NDArray[np.uint8]
"""A row of bytes for each block of a segment."""
Space = tuple[int, bool, int, bytes, bytes]

_CGA_NEGATED = sum(1 << i for i, sign in enumerate(CGA_SIGNS) if sign < 0)
_CACHE_LINE = 64
_NOTHING = np.empty(0, np.uint8)


class Sketch(NamedTuple):
    """Safe to scan while another thread extends it, since that writes only beyond its first `size` rows."""

    frame: Frame
    space: Space
    size: int = 0
    """A whole number of blocks. Later rows get their exact score."""
    coarse: tuple[Blocks, ...] = ()
    fine: tuple[Blocks, ...] = ()
    misfits: int = 0
    """How many rows, of those added since the fit, the frame does not suit."""

    @classmethod
    def empty(cls, dim: int, metric: str, frame: Frame) -> "Sketch":
        negated = _CGA_NEGATED if metric == "cga" else 0
        return cls(frame, (dim, metric == "l2", negated, frame.centre, frame.basis))

    @property
    def block_bytes(self) -> tuple[int, int]:
        """The bytes in a block of coarse sketches, and in a block of fine ones."""
        return _native.block_bytes(self.space)

    def extended(self, table: Table, *, finely: bool) -> "Sketch":
        start, misfits = (0 if finely and not self.fine else self.size), self.misfits
        size = table.size - table.size % BLOCK_ROWS
        coarse_bytes, fine_bytes = self.block_bytes
        coarse = _with_room(self.coarse, table.segment_rows, start, size, coarse_bytes)
        fine = _with_room(self.fine, table.segment_rows, start, size, fine_bytes) if finely else ()
        for first, stop in table.spans(start, size):
            live = table.checks[first:stop] != 0
            if not live.any():
                continue
            centred, rotated = self.frame.place(table.rows(first, stop))
            number, place = divmod(first, table.segment_rows)
            _native.sketch(
                self.space, centred, rotated, place, coarse[number], fine[number] if fine else _NOTHING
            )
            if stop > (judged := max(self.size, self.frame.size, first)):
                new = slice(judged - first, None)
                misfit = losses(centred[new], rotated[new]) > np.float64(self.frame.misfit_loss)
                misfits += int(np.count_nonzero(misfit & live[new]))
        return self._replace(size=size, coarse=coarse, fine=fine, misfits=misfits)

    def wipe(self, table: Table, indices: Indices) -> None:
        for number, places in by_segment(indices, table.segment_rows):
            if number < len(self.coarse):
                coarse = self.coarse[number]
                blocks, rows = np.divmod(places[places < BLOCK_ROWS * len(coarse)], BLOCK_ROWS)
                coarse.reshape(len(coarse), -1, BLOCK_ROWS, 4)[blocks, :, rows] = 0
                if self.fine:
                    self.fine[number].reshape(len(coarse), BLOCK_ROWS, -1)[blocks, rows] = 0

    def truncated(self, size: int, segment_rows: int) -> "Sketch":
        """The last piece is copied, so that nothing of the dropped rows is in it."""
        size = min(self.size, size - size % BLOCK_ROWS)
        whole, rest = divmod(size, segment_rows)

        def cut(pieces: tuple[Blocks, ...]) -> tuple[Blocks, ...]:
            last = pieces[whole : whole + bool(rest)]
            return (*pieces[:whole], *(piece[: rest // BLOCK_ROWS].copy() for piece in last))

        return self._replace(size=size, coarse=cut(self.coarse), fine=cut(self.fine))


def _with_room(
    pieces: tuple[Blocks, ...], segment_rows: int, used: int, needed: int, block_bytes: int
) -> tuple[Blocks, ...]:
    """New pieces are cut from one allocation, which the system can then back with huge pages."""
    each, used, needed = segment_rows // BLOCK_ROWS, used // BLOCK_ROWS, needed // BLOCK_ROWS
    pieces = pieces[: -(-used // each)]
    held = (len(pieces) - 1) * each + len(pieces[-1]) if pieces else 0
    if needed <= held:
        return pieces
    whole = held // each
    blocks = min(needed + used // 8, -(-needed // each) * each) - whole * each
    room = np.zeros(blocks * block_bytes + _CACHE_LINE, np.uint8)
    slab = room[-room.ctypes.data % _CACHE_LINE :][: blocks * block_bytes].reshape(blocks, block_bytes)
    for last in pieces[whole:]:
        slab[: len(last)] = last
    return (*pieces[:whole], *(slab[at : at + each] for at in range(0, blocks, each)))
