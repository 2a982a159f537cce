"""Durable file operations. Every fsync of the runtime's own files is made here."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from core_runtime._errors import StorageError
from core_vault import FileLayer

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


def write_file(path: Path, chunks: Iterable[bytes]) -> None:
    with path.open("wb") as file:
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
