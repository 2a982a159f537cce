"""One runtime to a folder. The system frees the lock when its holder dies, however it dies."""

from collections.abc import Callable
from pathlib import Path

import filelock

from core_runtime import _files
from core_runtime._errors import InputError, StateLockedError


def lock_folder(folder: Path) -> Callable[[], None]:
    """Create the folder if need be and lock it. Returns the function that unlocks it."""
    with _files.storage_errors(f"open {folder}"):
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file; the runtime keeps its state in a folder")
        _files.make_folder(folder)
        lock = filelock.FileLock(folder / "lock", timeout=0, mode=_files.PRIVATE, thread_local=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise StateLockedError(f"{folder} is open in another runtime; close that one first") from None
    return lock.release
