import errno
import itertools
import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from core_runtime import (
    CUT_POINTS,
    InputError,
    Runtime,
    StateDamagedError,
    StateVersionError,
    StorageError,
    replay,
)

BIG = "a long line of output\n" * 5000


@pytest.fixture(scope="module")
def healthy(tmp_path_factory, advance):
    folder = tmp_path_factory.mktemp("healthy")
    with Runtime.open(folder) as runtime:
        runtime.tool_result("grep", BIG)
        advance(runtime, 4)
    return folder


@pytest.fixture
def copy(healthy, folder):
    return shutil.copytree(healthy, folder)


@pytest.fixture(scope="module")
def next_turns(healthy, tmp_path_factory, advance):
    with Runtime.open(shutil.copytree(healthy, tmp_path_factory.mktemp("on") / "state")) as runtime:
        return advance(runtime, 3)


@pytest.mark.parametrize("cut_point", CUT_POINTS)
def test_only_the_swap_commits(copy, tmp_path, advance, next_turns, cut_point):
    crashed = tmp_path / "crashed"
    with Runtime.open(
        copy, on_cut_point=lambda name: name == cut_point and shutil.copytree(copy, crashed)
    ) as runtime:
        advance(runtime, 1)
    with Runtime.open(crashed) as runtime:
        committed = int(cut_point == "swapped")
        assert (runtime.turn_count, runtime.vault_entries) == (4 + committed, 4 + committed)
        assert len(list((crashed / "generations").iterdir())) == 1
        assert advance(runtime, 3 - committed) == next_turns[committed:]
    assert replay(crashed).differences == {}


def test_an_uncommitted_turn_leaves_no_evidence_and_no_stored_result(folder, tmp_path, files_holding):
    def responder(prompt):
        prompt.tools.result("grep", BIG)
        return "Fine."

    def crash(name):
        if name == "generation_written":
            shutil.copytree(folder, tmp_path / "crashed")

    with Runtime.open(folder, responder=responder, on_cut_point=crash) as runtime:
        runtime.turn("The safe opens with zanzibar.")
    with Runtime.open(tmp_path / "crashed") as runtime:
        assert (runtime.recall("safe").text, runtime.tool_totals) == ("", {})
        assert files_holding(tmp_path / "crashed", "zanzibar") == []
    assert files_holding(tmp_path / "crashed", "a long line") == []


@pytest.mark.parametrize("cut_point", CUT_POINTS[:-1])
def test_no_byte_of_a_crashed_turn_remains(copy, tmp_path, files_holding, cut_point):
    crashed = tmp_path / "crashed"
    with Runtime.open(
        copy, on_cut_point=lambda name: name == cut_point and shutil.copytree(copy, crashed)
    ) as runtime:
        runtime.turn("The safe opens with zanzibar. " * 400, speaker="Xiomara")
    assert files_holding(crashed, "zanzibar")
    with Runtime.open(crashed):
        assert files_holding(crashed, "zanzibar") == files_holding(crashed, "xiomara") == []
    assert files_holding(crashed, "zanzibar") == []


def test_no_byte_remains_of_a_transaction_that_a_kill_tore(copy, tmp_path, files_holding):
    crashed = tmp_path / "crashed"
    with Runtime.open(
        copy, on_cut_point=lambda name: name == "ledger_written" and shutil.copytree(copy, crashed)
    ) as runtime:
        runtime.turn("The safe opens with zanzibar. " * 400)
    (crashed / "ledger.db-shm").unlink()
    log = (crashed / "ledger.db-wal").read_bytes()
    os.truncate(crashed / "ledger.db-wal", log.find(b"zanzibar") + 100)
    with Runtime.open(crashed):
        assert files_holding(crashed, "zanzibar") == []


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
def test_every_file_is_private_from_its_creation(tmp_path):
    def exposed():
        paths = set(tmp_path.rglob("*")) - {tmp_path / "vault" / "lock"}  # It is empty, in a private folder.
        return [path.name for path in paths if path.stat().st_mode & 0o077]

    seen = []
    before = os.umask(0)
    try:
        with Runtime.open(tmp_path, on_cut_point=lambda name: seen.extend(exposed())) as runtime:
            runtime.tool_result("grep", BIG)
            runtime.forget(runtime.turn("Hello."))
    finally:
        os.umask(before)
    assert {*seen, *exposed()} == set()


def test_a_disk_that_fills_at_any_moment_loses_nothing(healthy, tmp_path, monkeypatch, advance, next_turns):
    for allowed in itertools.count():
        syncs = itertools.count()

        def fsync(descriptor, syncs=syncs, allowed=allowed):
            if next(syncs) >= allowed:
                raise OSError(errno.ENOSPC, "No space left on device")

        with Runtime.open(shutil.copytree(healthy, tmp_path / str(allowed))) as runtime:
            with monkeypatch.context() as patch:
                patch.setattr(os, "fsync", fsync)
                try:
                    advance(runtime, 1)
                    break
                except StorageError:
                    pass
            assert advance(runtime, 7 - runtime.turn_count)[-1] == next_turns[-1]
    assert allowed > 5


def flip(path):
    data = bytearray(path.read_bytes())
    data[data.find(b"Porto") if b"Porto" in data else len(data) // 2] ^= 1
    path.write_bytes(data)


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


def empty(path):
    os.truncate(path, 0)


@pytest.mark.parametrize("harm", [flip, truncate, empty, os.remove])
@pytest.mark.parametrize(
    "pattern",
    [
        "current",
        "generations/*/manifest.json",
        "generations/*/state.json",
        "journal-*",
        "ledger.db",
        "vault/vec*",
        "vault/head*",
    ],
)
def test_damage_is_reported_every_time(copy, pattern, harm):
    (path,) = copy.glob(pattern)
    harm(path)
    for _ in range(2):
        with pytest.raises(StateDamagedError):
            Runtime.open(copy)


def test_damage_to_a_stored_result_is_reported(copy):
    (path,) = copy.glob("tool-results/*")
    flip(path)
    with Runtime.open(copy) as runtime, pytest.raises(StateDamagedError):
        runtime.read_result(path)
    with pytest.raises(StateDamagedError):
        replay(copy)
    path.unlink()
    with pytest.raises(StateDamagedError, match="missing"):
        Runtime.open(copy)


@pytest.mark.parametrize("name", ["ledger.db", "vault"])
def test_another_lifes_store_is_refused(copy, tmp_path, name):
    with Runtime.open(tmp_path / "other") as other:
        for number in range(6):
            other.turn(f"Something else, number {number}.")
            other.turn("And what of it?")
    (copy / name).rename(tmp_path / "aside")
    (tmp_path / "other" / name).rename(copy / name)
    with pytest.raises(StateDamagedError):
        Runtime.open(copy)


def test_a_newer_format_is_refused_untouched(copy, contents):
    pointer = json.loads((copy / "current").read_text())
    (copy / "current").write_text(json.dumps(pointer | {"format": 3}))
    before = contents(copy)
    with pytest.raises(StateVersionError, match="Upgrade"):
        Runtime.open(copy)
    assert contents(copy) == before


def test_a_newer_ledger_is_not_taken_for_damage(copy):
    with closing(sqlite3.connect(copy / "ledger.db")) as ledger:
        ledger.execute("PRAGMA user_version = 999")
    with pytest.raises(StateVersionError, match="upgrade"):
        Runtime.open(copy)


def test_someone_elses_files_are_never_taken_for_an_unfinished_start(tmp_path):
    (tmp_path / "ledger.db").write_text("precious")
    with pytest.raises(StateDamagedError, match="another folder"):
        Runtime.open(tmp_path)
    with pytest.raises(InputError, match="is a file"):
        Runtime.open(tmp_path / "ledger.db")
    assert (tmp_path / "ledger.db").read_text() == "precious"


def test_files_that_a_desktop_leaves_do_no_harm(copy, advance, next_turns):
    strays = [copy / place / ".DS_Store" for place in (".", "generations", "tool-results")]
    strays += [copy / "journal-1 copy.jsonl", copy / "tool-results" / "notes.txt"]
    for stray in strays:
        stray.write_text("stray")
    with Runtime.open(copy) as runtime:
        assert advance(runtime, 3) == next_turns
    assert all(stray.exists() for stray in strays)


@pytest.mark.parametrize("name", ["2024", "000000000007"])
def test_someone_elses_generations_are_never_pruned(tmp_path, name):
    picture = tmp_path / "generations" / name / "picture.png"
    picture.parent.mkdir(parents=True)
    picture.write_text("precious")
    with pytest.raises(StateDamagedError, match="another folder"):
        Runtime.open(tmp_path)
    assert picture.read_text() == "precious"
    assert not (tmp_path / "current").exists()


def test_damage_done_while_open_is_not_hidden_by_the_seal(copy):
    with Runtime.open(copy):
        data = (copy / "ledger.db").read_bytes()
        (copy / "ledger.db").write_bytes(data.replace(b"moved to Porto", b"moved to Parto"))
    with pytest.raises(StateDamagedError), Runtime.open(copy) as runtime:
        runtime.turn("Where did Ana move?")


def test_a_runtime_dropped_without_closing_frees_its_folder(folder):
    Runtime.open(folder).turn("Ana moved to Porto.")
    with Runtime.open(folder) as runtime:
        assert runtime.turn_count == 1
