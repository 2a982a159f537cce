import io
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from core_ledger import Ledger, StorageError

SAMPLES = Path(__file__).parents[1] / "samples"
NOBODY = 65534


@pytest.fixture
def folder():
    """Unlike pytest's own, one that another user can reach."""
    with tempfile.TemporaryDirectory() as top:
        Path(top).chmod(0o777)
        Path(top, "shelf").mkdir()
        yield Path(top, "shelf")


def lock(folder):
    for file in folder.iterdir():
        file.chmod(0o444)
    folder.chmod(0o555)


def give_up_root():
    if os.getuid() == 0:
        os.setuid(NOBODY)


def answers(path, backup):
    with Ledger.open(path, None) as ledger:
        ledger.export(exported := io.StringIO())
        ledger.backup(backup)
        return ledger.recall("user-1", "Porto", now="2099-01-01"), ledger.verify(), exported.getvalue()


@pytest.mark.parametrize("state", ["ledger-1.db", "ledger-2.db", "closed", "crashed", "crashed with no -shm"])
def test_a_ledger_in_a_read_only_folder_is_read_whole_and_left_as_it_is(fork, folder, path, state):
    def read(pipe):
        give_up_root()
        with Ledger.open(folder / "m.db", None) as ledger, pytest.raises(StorageError, match="writable"):
            ledger.remember("user-1", "More.")
        return answers(folder / "m.db", folder.with_name("copy.db"))

    def write_and_crash(pipe):
        Ledger.open(path, None).remember("user-1", "Porto, from the journal.")
        os._exit(0)

    shutil.copy(SAMPLES / (state if state.endswith(".db") else "ledger-1.db"), path)
    if state == "closed":
        Ledger.open(path).close()
    elif "crashed" in state:
        fork(write_and_crash).process.join()
    shutil.copytree(path.parent, folder, dirs_exist_ok=True)
    if "no -shm" in state:
        (folder / "m.db-shm").unlink()
    lock(folder)
    before = {file: file.read_bytes() for file in folder.iterdir()}
    expected = answers(path, path.with_name("copy.db"))
    assert ("from the journal" in expected[0].text) == ("crashed" in state)
    assert fork(read).receive() == expected
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


@pytest.mark.skipif(not hasattr(os, "getuid") or os.getuid() != 0, reason="needs two users")
def test_a_reader_that_may_not_write_follows_the_owners_writes(fork, folder):
    def read(pipe):
        give_up_root()
        with Ledger.open(folder / "m.db") as ledger:
            while pipe.recv():
                pipe.send(len(ledger.recall("n", "Porto").items))

    def seen():
        reader.pipe.send(True)
        return reader.receive()

    with Ledger.open(folder / "m.db") as owner:
        owner.remember("n", "Porto one")
        owner.recall("n", "Porto")
    lock(folder)
    reader = fork(read)
    assert seen() == 1
    with Ledger.open(folder / "m.db") as owner:
        owner.remember("n", "Porto is hilly")
        assert seen() == 2
        owner.forget("n", source_id="event-1")
        assert seen() == 1


def test_a_reader_notices_that_another_ledger_has_taken_the_files_place(tmp_path, monkeypatch):
    for name, texts in {"m.db": ["A kettle.", "A ladder."], "new.db": ["A ladder.", "A kettle."]}.items():
        with Ledger.open(tmp_path / name) as ledger:
            ledger.remember_many("n", [{"text": text, "session": text} for text in texts])
    monkeypatch.setattr("core_ledger._store.opening.is_writable", lambda file: False)
    with Ledger.open(tmp_path / "m.db") as ledger:
        assert ledger.search("n", "kettle")[0].event.text == "A kettle."
        (tmp_path / "new.db").replace(tmp_path / "m.db")
        assert ledger.search("n", "kettle")[0].event.text == "A kettle."
