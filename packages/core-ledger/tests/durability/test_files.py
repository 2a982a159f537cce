import os
import stat
import sys
from pathlib import PureWindowsPath
from types import SimpleNamespace

import pytest

from core_ledger import Ledger, StorageError
from core_ledger._store import opening

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="has no modes, and cannot move an open file")


def test_every_file_is_private_to_its_owner(path):
    mask = os.umask(0)
    try:
        with Ledger.open(path) as ledger:
            ledger.remember("n", "secret")
            ledger.backup(path.with_name("backup"))
            ledger.export(path.with_name("export"))
            Ledger.salvage(path, path.with_name("salvaged"))
            modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()}
    finally:
        os.umask(mask)
    assert modes == dict.fromkeys(["m.db", "m.db-wal", "m.db-shm", "backup", "export", "salvaged"], 0o600)


@pytest.mark.parametrize("fate", ["moved", "deleted", "replaced", "journal deleted"])
def test_a_write_to_a_file_that_has_lost_its_name_is_refused(path, fate):
    other = path.with_name("other.db")
    with Ledger.open(path) as ledger:
        ledger.remember("n", "before")
        if fate == "moved":
            path.rename(other)
        elif fate == "replaced":
            ledger.backup(other)
            other.replace(path)
        else:
            path.with_name("m.db" if fate == "deleted" else "m.db-wal").unlink()
        with pytest.raises(StorageError, match="moved, replaced or deleted"):
            ledger.remember("n", "after")
    if fate in ("moved", "journal deleted"):
        with Ledger.open(other if fate == "moved" else path) as reopened:
            assert [event.text for event in reopened.events("n")] == ["before"]


def test_a_windows_unc_path_becomes_a_uri_with_no_host():
    share = SimpleNamespace(absolute=lambda: PureWindowsPath(r"\\server\share\my memory.db"))
    assert opening.uri(share) == "file:////server/share/my%20memory.db"
