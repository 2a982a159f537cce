"""Kills, power losses and failed writes lose nothing that was flushed."""

import errno
import itertools
import subprocess
import sys

import numpy as np
import pytest

from core_vault import FileLayer, StorageError, Vault


class Disk(FileLayer):
    """Writes through, and records each state in which a power loss could leave the folder."""

    def __init__(self):
        self.names, self.synced_names = {}, {}  # Name -> file; a file holds its bytes now and as synced.
        self.survivors = []
        self.written = 0

    def write(self, path, offset, data):
        super().write(path, offset, data)
        self.written += len(data)
        self._changed(path)

    def truncate(self, path, size):
        super().truncate(path, size)
        self._changed(path)

    def replace(self, source, target):
        super().replace(source, target)
        self.names[target.name] = self.names.pop(source.name)
        self._record()

    def sync(self, path):
        self.names[path.name]["synced"] = path.read_bytes()
        self._record()

    def sync_folder(self, path):
        self.synced_names = dict(self.names)
        self._record()

    def _changed(self, path):
        self.names.setdefault(path.name, {"synced": b""})["now"] = path.read_bytes()
        self._record()

    def _record(self):
        self.survivors += self.after_power_loss()

    def after_power_loss(self):
        states = []
        for names in (self.names, self.synced_names):
            fates = [{file["synced"], file["now"], self._torn(file)} for file in names.values()]
            states += [tuple(zip(names, fate, strict=True)) for fate in itertools.product(*fates)]
        return states

    @staticmethod
    def _torn(file):
        return file["synced"] + b"\xff" * (len(file["now"]) - len(file["synced"]))


def recovered(state, folder):
    folder.mkdir()
    for name, data in state:
        (folder / name).write_bytes(data)
    with Vault.open(folder, 2, "dot", files=Unsynced()) as vault:
        return vault.checksum


class Unsynced(FileLayer):
    def sync(self, path):
        pass

    sync_folder = sync


def test_a_power_loss_at_any_step_leaves_the_old_state_or_the_new(tmp_path):
    disk, folders = Disk(), (tmp_path / str(number) for number in itertools.count())
    vault = Vault.open(tmp_path / "vault", 2, "dot", files=disk)
    steps = [
        lambda: None,
        lambda: vault.store_many([[1, 2], [3, 4]], ["a", "b"]),
        lambda: vault.store([5, 6]),
        lambda: vault.rollback(1),
        lambda: vault.store_many([[7, 8], [9, 0]], ["c", "d"]),
    ]
    for step in steps:
        old = vault.checksum
        step()
        vault.flush()
        assert {recovered(state, next(folders)) for state in set(disk.survivors)} == {old, vault.checksum}
        assert {recovered(state, next(folders)) for state in disk.after_power_loss()} == {vault.checksum}
        disk.survivors.clear()


def test_a_flush_writes_only_the_tail(tmp_path):
    disk = Disk()
    with Vault.open(tmp_path, files=disk) as vault:
        vault.store_many(np.ones((1000, 32)), range(1000))
        vault.flush()
        disk.written = 0
        vault.flush()
        assert disk.written == 0
        vault.store(np.ones(32), "new")
    assert 128 < disk.written < 600


class Failing(Unsynced):
    """Does each operation, and then fails the one that `countdown` reaches."""

    countdown = -1

    def __getattribute__(self, name):
        found = super().__getattribute__(name)
        if not callable(found):
            return found

        def call(*arguments):
            found(*arguments)
            self.countdown -= 1
            if self.countdown == 0:
                raise OSError(errno.ENOSPC, "No space left on device")

        return call


@pytest.mark.parametrize("step", range(1, 10))
@pytest.mark.parametrize("give_up", [False, True])
def test_a_failed_flush_can_be_retried_or_rolled_back(tmp_path, step, give_up):
    files = Failing()
    with Vault.open(tmp_path, 2, "dot", files=files) as vault:
        vault.store([1, 2], "kept")
        vault.flush()
        vault.store([3, 4], "doubtful")
        files.countdown = step
        with pytest.raises(StorageError, match="No space left") as caught:
            vault.flush()
        assert caught.value.errno == errno.ENOSPC
        if give_up:
            vault.rollback(1)
        assert Vault.open(tmp_path, read_only=True).metadata(0) == "kept"
        vault.store([5, 6], "later")
    assert Vault.open(tmp_path, read_only=True).checksum == vault.checksum


@pytest.mark.parametrize("step", range(1, 10))
def test_a_failed_rollback_leaves_a_whole_vault(tmp_path, step):
    files = Failing()
    with Vault.open(tmp_path, 2, "dot", files=files) as vault:
        vault.store_many([[1, 2], [3, 4]], ["a", "b"])
        vault.flush()
        files.countdown = step
        with pytest.raises(StorageError):
            vault.rollback(1)
    assert Vault.open(tmp_path, read_only=True).checksum == vault.checksum


WRITER = """
import sys, core_vault
vault = core_vault.Vault.open(sys.argv[1], 2, "dot")
while True:
    vault.store([len(vault), 1], len(vault))
    vault.flush()
    print(len(vault), flush=True)
"""


def test_a_kill_loses_nothing_flushed(tmp_path):
    for flushes in (1, 4, 9):
        with subprocess.Popen([sys.executable, "-c", WRITER, tmp_path], stdout=subprocess.PIPE) as writer:
            counts = [writer.stdout.readline() for _ in range(flushes)]
            writer.kill()
            flushed = int([*counts, *writer.stdout][-1])
        with Vault.open(tmp_path) as vault:
            assert len(vault) in (flushed, flushed + 1)
            assert all(vault.vector(i)[0] == vault.metadata(i) == i for i in range(len(vault)))
