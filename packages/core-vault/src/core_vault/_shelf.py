"""Reads committed entries from a vault's files, and verifies each as it is read.

It reads at offsets and maps nothing. Touching a mapped row kills the process if the disk fails or a
writer has cut the file, and would count the pages around that row as resident.
"""

import os
import threading
import weakref
import zlib
from contextlib import ExitStack
from io import FileIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from core_vault._checks import Checks, checks_of
from core_vault._errors import VaultError, damaged, reporting
from core_vault._format import METADATA, VECTORS, metadata_in
from core_vault._inputs import Mask, Rows

Entries = NDArray[Any]
"""Records of `_format.ENTRY`."""

_FOR_KERNELS = "for kernels"


class Shelf:
    def __init__(self, folder: Path, dim: int, entries: Entries) -> None:
        self.entries = entries
        """A record for each committed entry, and then spare room."""
        self._folder = folder
        self._dim = dim
        self._seeking = threading.Lock()
        with ExitStack() as stack:
            self._files = {name: stack.enter_context(FileIO(folder / name)) for name in (VECTORS, METADATA)}
            # On Windows a kernel's reads move the file's position, so kernels have one of their own.
            self._files[_FOR_KERNELS] = stack.enter_context(FileIO(folder / VECTORS))
            self.close = weakref.finalize(self, stack.pop_all().close)
        self.close.atexit = False  # Another exit handler may still recall.

    @property
    def descriptor(self) -> int:
        return self._file(_FOR_KERNELS).fileno()

    def rows(self, start: int, checks: Checks) -> Rows:
        """A row for each check. A deleted one is zeros, whatever the file has there."""
        rows, live = np.empty((len(checks), self._dim), "<f4"), checks != 0
        self._read(
            VECTORS, 4 * self._dim * start, rows[: _through_last(live)].reshape(-1).view(np.uint8).data
        )
        rows = rows.astype(np.float32, copy=False)
        if (wrong := np.flatnonzero((checks_of(rows) != checks) & live)).size:
            raise damaged(self._folder / VECTORS, f"entry {start + wrong[0]} does not match its checksum")
        rows[~live] = 0
        return rows

    def metadata(self, start: int, checks: Checks) -> dict[int, bytes]:
        """The JSON of those live entries that have any."""
        stop = start + _through_last(checks != 0)
        first = begin = self.metadata_offset(start)
        lines = bytearray(self.metadata_offset(stop) - first)
        if not lines:
            return {}
        self._read(METADATA, first, memoryview(lines))
        found = {}
        for index, (_, crc32, end) in enumerate(self.entries[start:stop].tolist(), start):
            if end > begin and checks[index - start]:
                line = bytes(lines[begin - first : end - first])
                if zlib.crc32(line) != crc32:
                    raise damaged(self._folder / METADATA, f"entry {index} does not match its checksum")
                found[index] = metadata_in(line)
            begin = end
        return found

    def metadata_offset(self, index: int) -> int:
        return int(self.entries["metadata_end"][index - 1]) if index else 0

    def _read(self, name: str, offset: int, room: memoryview) -> None:
        file = self._file(name)
        with reporting("read", self._folder):
            while room:
                if hasattr(os, "preadv"):
                    got = os.preadv(file.fileno(), [room], offset)
                else:
                    with self._seeking:
                        file.seek(offset)
                        got = file.readinto(room) or 0
                if not got:
                    raise damaged(self._folder / name, f"it ends before its committed byte {offset}")
                room, offset = room[got:], offset + got

    def _file(self, name: str) -> FileIO:
        if self._files[name].closed:
            raise VaultError("the vault is closed; open it again")
        return self._files[name]


def _through_last(live: Mask) -> int:
    """Reads stop after the last live entry, since a writer's rollback may have cut the file there."""
    return len(live.tobytes().rstrip(b"\0"))
