"""Keeps the coarse sketches of the segments on disk, so that opening a vault need not read its rows.

The file is derived data, and the head does not count it. It is a line that gives two lengths, then the
frame, then a record for each segment: a digest, and the sketch. The digest covers the frame and the
segment's checks too, so a record that is torn, damaged or out of date is passed over and made again.

The file is mapped, so it never shrinks: it is replaced.
"""

import hashlib
import mmap
import struct
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from core_vault._checks import checks_of
from core_vault._files import FileLayer
from core_vault._format import SKETCH
from core_vault._inputs import Indices
from core_vault._scan import Saved
from core_vault._table import BLOCK_ROWS, Table

_LINE = 64
_VERSION = b"core-vault sketch 1"
_OPENING = struct.Struct("<48sQQ")
"""The version, and the bytes of the frame and of a block."""


class SketchFile:
    def __init__(self, folder: Path, files: FileLayer) -> None:
        self._path, self._draft = folder / SKETCH, folder / f"{SKETCH}.new"
        self._files = files
        self._held: tuple[bytes, int] | None = None
        """The frame and the number of records, if the file is known to hold those and nothing else."""

    def read(self, table: Table) -> Saved | None:
        if not table.segments_on_disk or not self._path.exists() or self._path.stat().st_size < _LINE:
            return None
        data = _mapped(self._path)
        version, frame_bytes, block_bytes = _OPENING.unpack_from(data.data)
        if version.rstrip(b"\0") != _VERSION or not block_bytes or block_bytes % _LINE:
            return None
        frame = data[_LINE : _LINE + frame_bytes].tobytes()
        records = _Records(table, frame, block_bytes)
        pieces = []
        for number in range(table.segments_on_disk):
            record = data[records.offset(number) : records.offset(number + 1)]
            if len(record) < records.size:
                break
            piece = record[_LINE:].reshape(-1, block_bytes)
            if record[:_LINE].tobytes() != records.digest(number, piece):
                break
            pieces.append(piece)
        if len(data) == records.offset(len(pieces)) and not self._draft.exists():
            self._held = frame, len(pieces)
        return Saved(frame, tuple(pieces)) if pieces else None

    def write(self, table: Table, saved: Saved, erased: Indices) -> None:
        """Afterwards nothing is left of the `erased` entries' sketches."""
        frame, pieces = saved
        held, self._held = self._held, None
        if held and held[0] == frame and held[1] <= len(pieces):
            touched = np.unique(erased // table.segment_rows)
            if numbers := [*touched[touched < held[1]].tolist(), *range(held[1], len(pieces))]:
                self._write_records(self._path, table, saved, numbers)
        elif pieces or (len(erased) and (self._path.exists() or self._draft.exists())):
            self._files.truncate(self._draft, 0)
            self._write_records(self._draft, table, saved, list(range(len(pieces))))
            self._files.replace(self._draft, self._path)
            self._files.sync_folder(self._path.parent)
        else:
            self._held = held
            return
        self._held = (frame, len(pieces)) if pieces else None

    def _write_records(self, path: Path, table: Table, saved: Saved, numbers: list[int]) -> None:
        if numbers:
            records = _Records(table, saved.frame, saved.pieces[0].shape[1])
            if path == self._draft:
                self._files.write(path, 0, records.opening)
            for number in numbers:
                piece = saved.pieces[number]
                self._files.write(path, records.offset(number), records.digest(number, piece) + piece.data)
        self._files.sync(path)


class _Records:
    def __init__(self, table: Table, frame: bytes, block_bytes: int) -> None:
        self.opening = _OPENING.pack(_VERSION, len(frame), block_bytes) + frame + bytes(-len(frame) % _LINE)
        self.size = _LINE + table.segment_rows // BLOCK_ROWS * block_bytes
        self._table = table
        self._common = hashlib.sha256(self.opening)

    def offset(self, number: int) -> int:
        return len(self.opening) + number * self.size

    def digest(self, number: int, piece: NDArray[np.uint8]) -> bytes:
        digest, each = self._common.copy(), self._table.segment_rows
        digest.update(self._table.checks[number * each : (number + 1) * each].data)
        digest.update(checks_of(piece.view(np.uint32)).data)
        return digest.digest().ljust(_LINE, b"\0")


def _mapped(path: Path) -> NDArray[np.uint8]:
    if sys.platform == "win32":  # There, a file cannot be replaced while it is mapped.
        return np.fromfile(path, np.uint8)
    with path.open("rb") as file:
        return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY), np.uint8)
