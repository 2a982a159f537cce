"""Durable file operations. Every fsync of the runtime's own files is made here."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from core_runtime._errors import StorageError
from core_vault import FileLayer

PRIVATE = 0o600


class PrivateFiles(FileLayer):
    """Makes the vault's files as private as the runtime's own."""

    def make_folder(self, path: Path) -> None:
        path.mkdir(0o700, exist_ok=True)

    def write(self, path: Path, offset: int, data: bytes | memoryview) -> None:
        path.touch(PRIVATE)
        super().write(path, offset, data)

    def truncate(self, path: Path, size: int) -> None:
        path.touch(PRIVATE)
        super().truncate(path, size)


_LAYER = FileLayer()


def sync_file(file: IO[bytes]) -> None:
    file.flush()
    _LAYER.sync(Path(file.name))


def sync_folder(folder: Path) -> None:
    """Make the names in `folder` durable. Syncing a file covers only its content."""
    _LAYER.sync_folder(folder)


def make_folder(folder: Path, mode: int = 0o700) -> None:
    """Create `folder` and its missing parents, durably. It holds conversations, so it is private."""
    if not folder.is_dir():
        make_folder(folder.parent, 0o777)
        folder.mkdir(mode, exist_ok=True)
        sync_folder(folder.parent)


def open_private(path: Path, mode: str) -> IO[bytes]:
    """A file that this creates is its owner's alone, even in a folder that others can read."""
    return open(path, mode, opener=lambda name, flags: os.open(name, flags, PRIVATE))


def write_file(path: Path, chunks: Iterable[bytes]) -> None:
    with open_private(path, "wb") as file:
        file.writelines(chunks)
        sync_file(file)


def remove(paths: Iterable[Path]) -> None:
    """Delete files or folders, durably: a power loss does not bring them back."""
    doomed = list(paths)
    for path in doomed:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    for folder in {path.parent for path in doomed}:
        sync_folder(folder)


@contextmanager
def storage_errors(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"could not {action}: {error}. Check the folder's free space and permissions, then try again."
        ) from error
