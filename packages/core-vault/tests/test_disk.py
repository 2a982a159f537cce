import gc
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from core_vault import (
    CorruptVaultError,
    InvalidInputError,
    StorageError,
    Vault,
    VaultError,
    VaultLockedError,
    VaultVersionError,
)

FILES = ["head.json", "vectors.f32", "metadata.jsonl", "entries.bin"]
SAMPLES = Path(__file__).parent / "samples"


@pytest.fixture
def folder(tmp_path):
    with Vault.open(tmp_path / "vault", 2, "l2") as vault:
        vault.store_many([[1, 2], [3, 4], [5, 6]], [{"a": 1}, None, "c"])
    return tmp_path / "vault"


def contents(folder):
    return {name: (folder / name).read_bytes() for name in FILES if (folder / name).exists()}


def test_entries_and_settings_survive_a_reopening(tmp_path, kernel, random):
    values = [None, {}, 0, False, "", 'a,\n]"\r\u2028\x00\ud800é😀', [1.5, {"k": [None]}], 10**30]
    rows, twin = random.normal(size=(len(values), 5)), Vault(5, "dot")
    twin.store_many(rows, values)
    path = str(tmp_path / "new parent" / "váult")
    for row, value in zip(rows, values, strict=True):
        with Vault.open(path, dim=5, metric="dot") as vault:
            vault.store(row, value)
    with Vault.open(path, kernel=kernel) as vault:
        assert (vault.dim, vault.metric, vault.checksum) == (5, "dot", twin.checksum)
        assert [vault.metadata(index) for index in range(len(vault))] == values
        assert vault.recall_many(rows, 8) == twin.recall_many(rows, 8)


@pytest.mark.parametrize("read_only", [False, True])
def test_the_stored_sample_of_format_1_opens(tmp_path, read_only):
    copy = shutil.copytree(SAMPLES / "format-1", tmp_path / "copy")
    before = contents(copy)
    with Vault.open(copy, read_only=read_only) as vault:
        assert (vault.dim, vault.metric, len(vault)) == (32, "cga", 3)
        assert vault.checksum == json.loads(before["head.json"])["checksum"]
        assert [vault.metadata(index) for index in range(3)] == [{"city": "São Paulo"}, None, [1, 2.5]]
        hits = vault.recall(vault.vector(0))
        assert [(hit.index, hit.score) for hit in hits] == [(0, 0), (2, -2), (1, -12.5)]
        assert (contents(copy) == before) == read_only
    with Vault.open(copy) as vault:
        vault.store(np.ones(32))
        vault.delete([0])
    assert {hit.index for hit in Vault.open(copy, read_only=True).recall(np.ones(32))} == {1, 2, 3}


@pytest.mark.parametrize("name", FILES[1:3])
def test_damage_to_format_1_is_not_carried_into_format_2(tmp_path, name):
    copy = shutil.copytree(SAMPLES / "format-1", tmp_path / "copy")
    (copy / name).write_bytes(b"?" + (copy / name).read_bytes()[1:])
    before = contents(copy)
    with pytest.raises(CorruptVaultError, match=name):
        Vault.open(copy)
    assert contents(copy) == before


def test_the_stored_sample_of_format_2_opens(tmp_path):
    with Vault.open(shutil.copytree(SAMPLES / "format-2", tmp_path / "copy")) as vault:
        assert (vault.dim, vault.metric, vault.deleted.tolist()) == (3, "l2", [1])
        hits = [(hit.index, hit.score, hit.metadata) for hit in vault.recall([0, 0, 0])]
        assert hits == [(0, -1, {"city": "São Paulo"}), (2, -9, None), (3, -16, [1, 2.5])]


@pytest.mark.parametrize("asked", [{"dim": 3}, {"metric": "dot"}])
def test_other_settings_are_refused(folder, asked):
    with pytest.raises(InvalidInputError, match=f"leave {next(iter(asked))} out"):
        Vault.open(folder, **asked)


def test_a_file_is_not_a_vault(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InvalidInputError, match="a vault is a folder"):
        Vault.open(tmp_path / "notes")
    with pytest.raises(StorageError):
        Vault.open(tmp_path / "notes" / "below")
    assert (tmp_path / "notes").read_text() == "mine"


def test_one_writer_at_a_time(folder):
    program = "import sys, core_vault; core_vault.Vault.open(sys.argv[1])"
    with Vault.open(folder):
        with pytest.raises(VaultLockedError):
            Vault.open(folder)
        other = subprocess.run([sys.executable, "-c", program, folder], capture_output=True, text=True)
        assert "VaultLockedError" in other.stderr
    with Vault.open(folder) as vault:
        assert len(vault) == 3


def test_a_vault_dropped_without_closing_frees_its_folder_at_once(folder):
    gc.disable()
    try:
        Vault.open(folder)
        assert len(Vault.open(folder)) == 3
    finally:
        gc.enable()


def test_a_reader_sees_what_was_committed_and_cannot_write(folder):
    with Vault.open(folder) as writer:
        writer.store([7, 8])
        writer.flush()
        writer.store([9, 10])
        with Vault.open(folder, read_only=True) as reader:
            assert len(reader) == 4
            for write in (
                lambda: reader.store([0, 0]),
                lambda: reader.rollback(0),
                lambda: reader.delete([0]),
            ):
                with pytest.raises(VaultError, match="read_only"):
                    write()


def test_a_reader_creates_nothing(tmp_path):
    with pytest.raises(StorageError, match="no vault"):
        Vault.open(tmp_path / "absent", read_only=True)
    assert not list(tmp_path.iterdir())


def test_a_closed_vault_says_so(folder):
    vault = Vault.open(folder)
    vault.close()
    vault.close()
    for call in (vault.flush, lambda: vault.store([0, 0]), lambda: vault.recall([0, 0])):
        with pytest.raises(VaultError, match="closed"):
            call()


def test_a_torn_tail_is_ignored_by_a_reader_and_cut_by_a_writer(folder):
    whole = contents(folder)
    for name in FILES[1:]:
        (folder / name).write_bytes(whole[name] + b"\xff[3,{")
    (folder / "head.json.new").write_bytes(b"{" * 1000)
    torn = contents(folder)
    assert len(Vault.open(folder, read_only=True)) == 3
    assert contents(folder) == torn
    with Vault.open(folder) as vault:
        assert contents(folder) == whole
        vault.store([7, 8], "d")
    assert Vault.open(folder, read_only=True).metadata(3) == "d"


@pytest.mark.parametrize("name", FILES)
def test_damage_to_any_committed_byte_is_reported_and_left_alone(folder, name):
    whole = (folder / name).read_bytes()
    places = range(len(whole.rstrip()))
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places]
    for broken in [*flipped, *(whole[:at] for at in places), None]:
        (folder / name).unlink()
        if broken is not None:
            (folder / name).write_bytes(broken)
        before = contents(folder)
        newer = broken is not None and broken.startswith(b'{"format": 3')
        with pytest.raises(VaultVersionError if newer else CorruptVaultError, match=None if newer else name):
            Vault.open(folder)
        assert contents(folder) == before


@pytest.mark.parametrize(
    "save",
    [
        lambda head: json.dumps(head, indent=2, sort_keys=True).replace("\n", "\r\n").encode("utf-8-sig"),
        lambda head: json.dumps(head).encode("utf-16"),
    ],
)
def test_a_head_saved_again_by_an_editor_still_opens(folder, save):
    (folder / "head.json").write_bytes(save(json.loads((folder / "head.json").read_text())))
    assert len(Vault.open(folder, read_only=True)) == 3


def test_a_newer_format_is_refused_untouched(tmp_path):
    (tmp_path / "head.json").write_text('{"format": 3, "anything": "else"}')
    with pytest.raises(VaultVersionError, match="upgrade"):
        Vault.open(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["head.json"]


def test_rollback_restores_the_files_of_an_earlier_count(folder):
    earlier = contents(folder)
    with Vault.open(folder) as vault:
        checksum = vault.checksum
        vault.store([7, 8], "flushed")
        vault.flush()
        vault.store([9, 10], "pending")
        assert vault.checksum != checksum
        vault.rollback(3, checksum=checksum)
        assert (contents(folder), vault.checksum) == (earlier, checksum)
        assert vault.store([0, 0]) == 3
    with Vault.open(folder) as vault:
        assert [(hit.index, hit.metadata) for hit in vault.recall([0, 0], 1)] == [(3, None)]


@pytest.mark.parametrize("count", [2, 4])
def test_rollback_refuses_a_checksum_that_does_not_fit(folder, count):
    with Vault.open(folder) as vault:
        with pytest.raises(CorruptVaultError):
            vault.rollback(count, checksum=vault.checksum)
        with pytest.raises(InvalidInputError, match="from 0 to 3"):
            vault.rollback(4)
        assert len(vault) == 3


@pytest.mark.parametrize("name", FILES[1:])
def test_a_flush_refuses_a_file_that_was_removed_under_it(folder, name):
    vault = Vault.open(folder)
    vault.store([7, 8], "d")
    (folder / name).unlink()
    with pytest.raises(CorruptVaultError, match="missing"):
        vault.close()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_copy_is_not_a_second_writer(folder):
    with Vault.open(folder) as vault:
        if not (child := os.fork()):
            try:
                with vault:
                    vault.store([7, 8])
            except VaultLockedError:
                os._exit(0)
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0
        with pytest.raises(VaultLockedError):
            Vault.open(folder)
