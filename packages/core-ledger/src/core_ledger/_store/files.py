"""Writing a file beside the ledger so that it appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from core_ledger._base.errors import InvalidInputError, StorageError
from core_ledger._store.opening import PRIVATE, is_part_of


@contextmanager
def replacing(ledger: Path | None, path: str | os.PathLike[str], overwrite: bool) -> Iterator[Path]:
    """Yield an empty file, private to its owner. On a clean exit it is synced and moved to `path`."""
    import tempfile  # Not at the top: a cold recall has no use for these.

    from core_vault import FileLayer

    target, files = Path(path), FileLayer()
    try:
        _check_target(ledger, target, overwrite)
        with tempfile.TemporaryDirectory(prefix=".core-ledger-", dir=target.parent) as folder:
            draft = Path(folder, "draft")
            draft.touch(PRIVATE)
            yield draft
            files.sync(draft)
            draft.replace(target)
        files.sync_folder(target.parent)
    except OSError as error:
        raise StorageError(
            f"cannot write {target} ({error.strerror}); check the folder and its free space"
        ) from error


def _check_target(ledger: Path | None, target: Path, overwrite: bool) -> None:
    if is_part_of(ledger, target):
        raise InvalidInputError(f"{target} is the ledger itself; choose another path")
    if target.exists() and not target.is_file():
        raise InvalidInputError(f"{target} is not an ordinary file; give the name of one to write")
    if target.exists() and not overwrite:
        raise InvalidInputError(f"{target} exists; choose another path, or ask to overwrite it (--overwrite)")
    # SQLite would replay the old file's journal onto the new one.
    if any(Path(f"{target}{suffix}").exists() for suffix in ("-wal", "-journal")):
        raise InvalidInputError(
            f"{target} has a journal, so it is in use or was not closed; choose another path"
        )
