"""A copy of the ledger at one moment, taken while others go on reading and writing."""

import os

from core_ledger._store.connection import Database
from core_ledger._store.files import replacing


def backup(database: Database, path: str | os.PathLike[str], overwrite: bool) -> None:
    with replacing(database, path, overwrite) as draft:
        database.copy_to(draft, os.fspath(path))
