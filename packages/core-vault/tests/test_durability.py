"""Kills, power losses and failed writes lose nothing that was flushed."""

import errno
import itertools
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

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
            fates = [{file["synced"], file["now"], *self._torn(file)} for file in names.values()]
            states += [tuple(zip(names, fate, strict=True)) for fate in itertools.product(*fates)]
        return states

    @staticmethod
    def _torn(file):
        """New room holds rubbish, or only every other byte of the changes arrived."""
        synced, now = file["synced"], file["now"]
        if now.startswith(synced) or len(now) != len(synced):
            return [synced + b"\xff" * (len(now) - len(synced))]
        return [bytes(pair[at % 2] for at, pair in enumerate(zip(synced, now, strict=True)))]


def written(state, folder):
    folder.mkdir()
    for name, data in state:
        (folder / name).write_bytes(data)
    return folder


def recovered(state, folder, files):
    """The checksum after a writer has opened the folder, by when no deleted entry may be left in it."""
    with Vault.open(written(state, folder), 2, "dot", files=files) as vault:
        stored = np.fromfile(folder / "vectors.f32", "<f4").reshape(-1, 2)
        assert not stored[vault.deleted].any()
        assert all(b"[%d," % i not in (folder / "metadata.jsonl").read_bytes() for i in vault.deleted)
        assert [hit.index for hit in vault.recall([1, 1], 1)] == best_of(stored, vault.deleted)
        return vault.checksum


def best_of(rows, deleted):
    live = np.setdiff1d(np.arange(len(rows)), deleted)
    return live[np.argsort(-rows[live].sum(axis=1), kind="stable")[:1]].tolist()


def test_a_power_loss_at_any_step_leaves_the_old_state_or_the_new(tmp_path, monkeypatch, unsynced):
    monkeypatch.setattr("core_vault._table._SEGMENT_BYTES", 128)  # 32 rows, so that there is a sketch file.
    disk, folders = Disk(), (tmp_path / str(number) for number in itertools.count())
    vault = Vault.open(tmp_path / "vault", 2, "dot", files=disk)
    steps = [
        lambda: None,
        lambda: vault.store_many([[1, 2], [3, 4]], ["a", "b"]),
        lambda: vault.store([5, 6]),
        lambda: vault.rollback(1),
        lambda: vault.store_many([[7, 8], [9, 0]], ["c", "d"]),
        lambda: vault.delete([1]),
        lambda: vault.store_many(np.arange(140).reshape(70, 2), range(70)),
        lambda: (vault.delete([2, 40, 72]), vault.store([1, 1], "e")),
        lambda: vault.rollback(39),
    ]
    for step in steps:
        old = vault.checksum
        step()
        vault.flush()
        assert {recovered(state, next(folders), unsynced) for state in set(disk.survivors)} == {
            old,
            vault.checksum,
        }
        assert {recovered(state, next(folders), unsynced) for state in disk.after_power_loss()} == {
            vault.checksum
        }
        disk.survivors.clear()


def test_a_power_loss_while_format_1_is_migrated_loses_nothing(tmp_path, unsynced):
    folder = shutil.copytree(Path(__file__).parent / "samples" / "format-1", tmp_path / "vault")
    disk = Disk()
    disk.names = {path.name: dict.fromkeys(("now", "synced"), path.read_bytes()) for path in folder.iterdir()}
    disk.synced_names = dict(disk.names)
    with Vault.open(folder, files=disk) as vault:
        for number, state in enumerate(set(disk.survivors)):
            with Vault.open(written(state, tmp_path / str(number)), files=unsynced) as survivor:
                assert survivor.checksum == vault.checksum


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


class Failing(FileLayer):
    """Does each operation, and then fails the one that `countdown` reaches."""

    countdown = -1

    def sync(self, path):
        pass

    sync_folder = sync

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


@pytest.mark.parametrize("step", range(1, 12))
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


@pytest.mark.parametrize("step", range(1, 25))
@pytest.mark.parametrize("then_roll_back", [False, True])
def test_a_failed_erasure_is_finished_by_the_next_flush(tmp_path, step, then_roll_back):
    files = Failing()
    with Vault.open(tmp_path, 2, "dot", files=files) as vault:
        vault.store_many([[1, 2], [3, 4]], ["kept", "secret"])
        vault.flush()
        vault.delete([1])
        files.countdown = step
        with suppress(StorageError):
            vault.flush()
        assert files.countdown == 0 or step > 20
        files.countdown = -1
        if then_roll_back:
            vault.rollback(1)
        vault.store([5, 6], "later")
    assert b"secret" not in (tmp_path / "metadata.jsonl").read_bytes()
    assert [hit.metadata for hit in Vault.open(tmp_path, read_only=True).recall([1, 1])] == ["later", "kept"]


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
