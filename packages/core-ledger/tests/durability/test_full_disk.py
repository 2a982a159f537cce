import shutil
import subprocess
import sys

import pytest

# Run in a process of its own, with a ledger in the folder given.
SCRIPT = """
import itertools, os, resource, sys
from pathlib import Path
import pytest
from core_ledger import Ledger, StorageError

folder, kind = Path(sys.argv[1]), sys.argv[2]

def leave_room(size):
    if kind == "limit":
        resource.setrlimit(resource.RLIMIT_FSIZE, (size or resource.RLIM_INFINITY, resource.RLIM_INFINITY))
        return
    (folder / "filler").unlink(missing_ok=True)
    if size:
        free = os.statvfs(folder)
        (folder / "filler").write_bytes(bytes(free.f_bavail * free.f_frsize - size))

def full():
    return pytest.raises(StorageError, match="space")

with Ledger.open(folder / "m.db") as ledger:
    leave_room(600_000)
    with full():
        for stored in itertools.count():
            ledger.remember("n", f"Porto zq{stored}x " * 500, source_id=str(stored))
    assert stored > 1 and ledger.recall("n", "Porto").items
    leave_room(0)
    leave_room(4096)
    for action in (
        ledger.rebuild,
        lambda: ledger.forget("n", source_id="0"),
        lambda: ledger.backup(folder / "copy"),
        lambda: ledger.export(folder / "copy"),
    ):
        with full():
            action()
    leave_room(0)
    assert sorted(os.listdir(folder)) == ["m.db", "m.db-shm", "m.db-wal"]
    ledger.remember("n", "Room again.")
with Ledger.open(folder / "m.db") as ledger:
    assert ledger.verify() == stored + 1
"""


def test_a_limit_on_file_size_gives_a_clear_error_and_an_intact_file(tmp_path):
    pytest.importorskip("resource")
    result = subprocess.run([sys.executable, "-c", SCRIPT, tmp_path, "limit"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_a_really_full_disk_does_too(tmp_path):
    mount = 'mount -t tmpfs -o size=4m tmpfs "$0" && exec "$@"'
    on_a_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, tmp_path]
    if (
        not shutil.which("unshare")
        or subprocess.run([*on_a_small_disk, "true"], capture_output=True).returncode
    ):
        pytest.skip("cannot mount a small file system in a private namespace")
    command = [*on_a_small_disk, sys.executable, "-c", SCRIPT, tmp_path, "disk"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
