"""The centre and the basis in which rows are sketched. Any frame gives the same results; a good one
lets a scan read fewer bytes."""

import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core_vault._inputs import Rows
from core_vault._table import Table

_SAMPLE_ROWS = 4096
_SAMPLE_COMPONENTS = 1 << 23
_MOST_ROTATED_DIM = 2048  # The cost of a fit grows as its cube.
_ROWS_PER_AXIS = 8  # With fewer, rotating a query takes about as long as the scan that it shortens.
_WIDTH_STEP = 8
# The share of the rows' energy that the axes leave out. More would save fewer bytes than closer looks cost.
# Crowded rows, such as e5's, have scores so close together that they need a tighter bound.
_TAIL_SHARE, _CROWDED_TAIL_SHARE = 0.04, 0.02
_CODE_SHARE = 0.012  # The energy of the error of 4 bits.
_NUMBERS = struct.Struct("<dQQQ")


class Frame(NamedTuple):
    centre: bytes
    """float32, or nothing for the origin."""
    basis: bytes
    """float32, dim x width with orthonormal columns, or nothing for the identity."""
    misfit_loss: float
    """A row that loses more than this in its sketch is unlike those that the frame was fitted to."""
    size: int
    deleted_count: int
    """The table's `size` and `deleted_count` when the frame was fitted."""

    def encode(self) -> bytes:
        numbers = _NUMBERS.pack(self.misfit_loss, self.size, self.deleted_count, len(self.centre))
        return numbers + self.centre + self.basis

    @classmethod
    def decode(cls, data: bytes) -> "Frame":
        misfit_loss, size, deleted_count, centre_bytes = _NUMBERS.unpack_from(data)
        arrays = data[_NUMBERS.size :]
        return cls(arrays[:centre_bytes], arrays[centre_bytes:], misfit_loss, size, deleted_count)

    def place(self, rows: Rows) -> tuple[Rows, Rows]:
        """The rows less the centre, and those in the basis. An overflow only costs its row a rescoring."""
        dim = rows.shape[1]
        with np.errstate(all="ignore"):
            centred = rows - np.frombuffer(self.centre, np.float32) if self.centre else rows
            basis = np.frombuffer(self.basis, np.float32).reshape(dim, -1)
            return centred, centred @ basis if self.basis else centred

    def is_stale(self, table: Table, misfits: int) -> bool:
        """A refit follows changes in proportion to the entries, so its cost is amortised."""
        added, removed = table.size - self.size, table.deleted_count - self.deleted_count
        changes = max(added, -2 * added) + 2 * max(removed, 0) + 8 * misfits
        return changes > self.size - self.deleted_count


def losses(centred: Rows, rotated: Rows) -> NDArray[np.float32]:
    """About how much of each row's energy its coarse sketch loses."""
    with np.errstate(all="ignore"):
        whole, kept = (np.einsum("ij,ij->i", rows, rows) for rows in (centred, rotated))
        lost: NDArray[np.float32] = whole - np.float32(1 - _CODE_SHARE) * kept
    return lost


def fit_frame(table: Table, l2: bool) -> Frame:
    sample = _sample(table)
    frame = Frame(b"", b"", 0.0, table.size, table.deleted_count)
    if not len(sample):
        return frame
    norms = np.linalg.norm(sample.astype(np.float64), axis=1)
    ordinary = sample[norms <= 4 * np.median(norms)].astype(np.float64)  # Outliers would pull the centre.
    mean = ordinary.mean(axis=0)
    # Under an inner product a centre costs each row four bytes, so a slight one is left out.
    if l2 or mean @ mean > 0.02 * np.median(norms) ** 2:
        frame = frame._replace(centre=mean.astype(np.float32).tobytes())
        ordinary -= mean
    if table.dim <= _MOST_ROTATED_DIM and table.size - table.deleted_count >= _ROWS_PER_AXIS * table.dim:
        is_crowded = mean @ mean > 0.5 * np.median(norms) ** 2
        frame = frame._replace(basis=_basis(ordinary, _CROWDED_TAIL_SHARE if is_crowded else _TAIL_SHARE))
    usual = np.sort(losses(*frame.place(sample)))[len(sample) * 9 // 10]
    return frame._replace(misfit_loss=2 * float(usual))


def _sample(table: Table) -> Rows:
    live = np.flatnonzero(table.checks[: table.size])
    count = min(len(live), max(_SAMPLE_ROWS, 4 * table.dim), _SAMPLE_COMPONENTS // table.dim)
    sample = np.empty((count, table.dim), np.float32)
    for row, index in enumerate(np.sort(np.random.default_rng(0).choice(live, count, False)).tolist()):
        sample[row] = table.rows(index, index + 1)[0]
    return sample


def _basis(centred: NDArray[np.float64], tail_share: float) -> bytes:
    """The principal subspace, turned at random so that every component has about the same spread."""
    dim, norms = centred.shape[1], np.linalg.norm(centred, axis=1)
    directions = (centred[norms > 0] / norms[norms > 0, None]).astype(np.float32)
    if len(directions) < 2:
        return b""
    # A sample understates its own tail, so the tail is measured on rows that the axes were not fitted to.
    held_out, fitted = directions[::8], np.delete(directions, np.s_[::8], axis=0)
    axes = np.linalg.eigh((fitted.T @ fitted).astype(np.float64))[1][:, ::-1]
    kept = np.square(held_out @ axes.astype(np.float32)).mean(axis=0).cumsum()
    width = min(dim, (int(np.searchsorted(kept, 1 - tail_share)) // _WIDTH_STEP + 1) * _WIDTH_STEP)
    kurtosis = dim * np.square(np.square(directions)).sum(axis=1).mean()
    if 8 * width > 7 * dim and kurtosis < 3.5:  # Rotating would neither shorten rows nor even them out.
        return b""
    turn = np.linalg.qr(np.random.default_rng(0).standard_normal((width, width)))[0]
    return bytes((axes[:, :width] @ turn).astype(np.float32).tobytes())
