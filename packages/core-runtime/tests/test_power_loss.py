"""A kill keeps the page cache, so only a simulated power loss can show a missing fsync."""

import os
import random
import re
import shutil
import stat
from contextlib import contextmanager
from pathlib import Path

import apsw
import pytest

from core_runtime import CoreRuntimeError, Runtime, replay

SECRET = "zanzibar"
CALLS = (
    lambda runtime: runtime.tool_result("cat", f"{SECRET} " * 200),
    lambda runtime: runtime.turn(f"The safe opens with {SECRET}.", at="2026-05-01"),
    lambda runtime: runtime.turn("What opens the safe?", at="2026-05-02"),
    lambda runtime: runtime.forget(1),
)


class Disk:
    """Keeps, beside the real files, only what a sync has made durable: a file's bytes or a folder's names.

    It sees the runtime's and the vault's syncs through `os.fsync`, and the ledger's through an SQLite VFS.
    """

    def __init__(self, root, ignored):
        self.root, self.ignored = root, ignored
        self.sites = set()
        self.returned = 0
        self.images = {}
        """What a power loss could leave, and how many calls had returned by then."""
        self._durable, self._handles = {}, {}
        self._random = random.Random(0)
        self._track(root)

    def sync_descriptor(self, descriptor):
        inode = os.fstat(descriptor).st_ino
        self.sync(next(path for path in [self.root, *self.root.rglob("*")] if path.stat().st_ino == inode))

    def sync(self, path):
        site = re.sub(r"partial-\w+|\d+", "N", Path(path).relative_to(self.root).as_posix())
        self.sites.add(site)
        self.lose_power()
        if site != self.ignored:
            inode = self._track(Path(path))
            self._durable[inode] = self._now(inode)

    def lose_power(self):
        """Nothing unsynced survives; or names do and bytes do not; or some of each do."""
        for keep in (
            lambda is_folder: False,
            lambda is_folder: is_folder,
            lambda _: self._random.random() < 0.5,
        ):
            self.images[self._image(self.root.stat().st_ino, keep)] = self.returned

    def release(self):
        for descriptor in self._handles.values():
            os.close(descriptor)

    def _track(self, name, folder=None):
        inode = os.stat(name, dir_fd=folder).st_ino
        if inode not in self._handles:  # An open handle keeps the number from being given to another file.
            self._handles[inode] = os.open(name, os.O_RDONLY, dir_fd=folder)
        return inode

    def _now(self, inode):
        handle = self._handles[inode]
        if not stat.S_ISDIR((status := os.fstat(handle)).st_mode):
            return os.pread(handle, status.st_size, 0)
        names = sorted(os.listdir(handle)) if status.st_nlink else []  # noqa: PTH208
        return {name: self._track(name, handle) for name in names if not name.endswith(("-shm", "lock"))}

    def _image(self, inode, keep):
        now = self._now(inode)
        if isinstance(now, bytes):
            durable = self._durable.get(inode, b"")
            if not keep(False):
                return durable
            return now[: self._random.randint(len(durable), len(now))] if now.startswith(durable) else now
        durable = self._durable.get(inode, {})
        entries = ((name, (now if keep(True) else durable).get(name)) for name in sorted(now | durable))
        return tuple((name, self._image(child, keep)) for name, child in entries if child)


@contextmanager
def watched(root, ignored):
    disk = Disk(root, ignored)

    class File(apsw.VFSFile):
        def __init__(self, name, flags):
            self.path = Path(name.filename() if isinstance(name, apsw.URIFilename) else name or "")
            # SQLite syncs the folder of a journal that it may have created, with that journal's first sync.
            self.new_journal = flags[0] & (apsw.SQLITE_OPEN_WAL | apsw.SQLITE_OPEN_MAIN_JOURNAL)
            super().__init__(real, name, flags)

        def xSync(self, flags):  # noqa: N802
            if self.path.is_relative_to(root):
                disk.sync(self.path)
                if self.new_journal:
                    disk.sync(self.path.parent)
                    self.new_journal = False

    class Shim(apsw.VFS):
        def xOpen(self, name, flags):  # noqa: N802
            return File(name, flags)

    real = apsw.vfs_names()[0]
    shim = Shim("power-loss", real, makedefault=True)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(os, "fsync", disk.sync_descriptor)
            yield disk
    finally:
        shim.unregister()
        disk.release()
    assert apsw.vfs_names()[0] == real


def restore(image, path):
    if isinstance(image, bytes):
        path.write_bytes(image)
        return
    path.mkdir()
    for name, child in image:
        restore(child, path / name)


def live(tmp_path, ignored=None):
    (root := tmp_path.resolve() / "disk").mkdir()
    heads = [None]
    with watched(root, ignored) as disk, Runtime.open(root / "state", tool_threshold=1000) as runtime:
        for call in CALLS:
            call(runtime)
            heads.append(runtime.trace_hash)
            disk.returned += 1
            disk.lose_power()
    return disk, heads


def faults(disk, heads, tmp_path, files_holding):
    for image, returned in reversed(disk.images.items()):
        shutil.rmtree(after := tmp_path / "after", ignore_errors=True)
        restore(image, after)
        if returned == len(CALLS) and (holding := files_holding(after, SECRET)):
            yield f"forgotten text came back in {holding}"
        try:
            Runtime.open(after / "state").close()
            head = replay(after / "state", rederive=False).trace_hash
        except (CoreRuntimeError, apsw.Error) as error:
            yield str(error)
            continue
        if head not in heads[returned : returned + 2]:
            yield f"a call was lost after {returned} had returned"
        if head == heads[-1] and (holding := files_holding(after, SECRET)):
            yield f"a committed forget left text in {holding}"


SITES = [
    ".",
    "state",
    "state/current.next",
    "state/generations",
    "state/generations/N",
    "state/generations/N/manifest.json",
    "state/generations/N/state.json",
    "state/journal-N.jsonl",
    "state/ledger.db",
    "state/ledger.db-wal",
    "state/tool-results",
    "state/tool-results/N",
    "state/vault",
    "state/vault/head.json.new",
    "state/vault/vectors.fN",
]


def test_a_power_loss_at_any_moment_loses_no_call_that_returned(tmp_path, files_holding):
    disk, heads = live(tmp_path)
    assert disk.sites >= set(SITES)
    assert list(faults(disk, heads, tmp_path, files_holding)) == []


MAIN_SITES = {"state", "state/generations/N", "state/journal-N.jsonl", "state/ledger.db-wal", "state/vault"}


@pytest.mark.parametrize(
    "site", [site if site in MAIN_SITES else pytest.param(site, marks=pytest.mark.slow) for site in SITES]
)
def test_removing_the_syncs_of_any_one_file_or_folder_is_caught(tmp_path, files_holding, site):
    disk, heads = live(tmp_path, ignored=site)
    assert site in disk.sites
    assert any(faults(disk, heads, tmp_path, files_holding))


def test_a_tool_runs_only_once_its_call_would_survive_a_power_loss(tmp_path):
    (root := tmp_path.resolve() / "disk").mkdir()

    def next_stage():
        disk.returned += 1
        disk.lose_power()

    def responder(prompt):
        prompt.tools.call("pay", next_stage)
        next_stage()
        raise KeyboardInterrupt

    with (
        watched(root, None) as disk,
        Runtime.open(root / "state", responder=responder) as runtime,
        pytest.raises(KeyboardInterrupt),
    ):
        runtime.turn("Pay.")
    told = {1: set(), 2: set()}
    for place, (image, stage) in enumerate(disk.images.items()):
        if stage:
            restore(image, after := tmp_path / str(place))
            with Runtime.open(after / "state") as runtime:
                told[stage].add(tuple(call.result is not None for call in runtime.interrupted_calls))
    assert (told[1] - {(True,)}, told[2]) == ({(False,)}, {(True,)})
