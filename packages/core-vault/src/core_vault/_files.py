"""The one place through which a vault changes the disk."""

import os
import sys
from pathlib import Path

if sys.platform == "darwin":
    import fcntl


class FileLayer:
    """Pass a subclass to `Vault.open(files=...)` to inject faults or to simulate a power loss.

    A file's content is durable after `sync`, and its name after `sync_folder` of its parent.
    """

    def make_folder(self, path: Path) -> None:
        path.mkdir(exist_ok=True)

    def write(self, path: Path, offset: int, data: bytes | memoryview) -> None:
        """Write at `offset`, creating the file if need be and keeping the rest of it."""
        with open(path, "r+b", opener=_create_if_missing) as file:
            file.seek(offset)
            file.write(data)

    def truncate(self, path: Path, size: int) -> None:
        """Cut the file to `size` bytes, creating it if need be."""
        with open(path, "r+b", opener=_create_if_missing) as file:
            file.truncate(size)

    def replace(self, source: Path, target: Path) -> None:
        source.replace(target)

    def sync(self, path: Path) -> None:
        _sync(path, os.O_RDWR)

    def sync_folder(self, path: Path) -> None:
        if sys.platform != "win32":  # Windows cannot open a folder.
            _sync(path, os.O_RDONLY)


def _create_if_missing(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_CREAT, 0o666)


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":  # There, fsync leaves the data in the drive's cache.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)
