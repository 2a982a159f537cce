"""A copy of the ledger at one moment, taken while others go on reading and writing."""

import os
from contextlib import closing

from core_ledger._base.errors import DamageError
from core_ledger._operations import verify
from core_ledger._store import opening
from core_ledger._store.connection import Database
from core_ledger._store.files import replacing


def backup(database: Database, path: str | os.PathLike[str], overwrite: bool) -> None:
    """The copy gets its name only once it has been verified."""
    with replacing(database.file, path, overwrite) as draft:
        database.copy_to(draft, os.fspath(path))
        try:
            with database.translated(), closing(opening.connect_read_only(draft, 0)) as copy:
                verify.verify(copy, None, analysing=False)
        except DamageError as error:
            raise DamageError(f"no backup was written, and any earlier one is kept: {error}") from error
