import pytest

from core_ledger import InvalidInputError, Ledger, StorageError
from core_vault import FileLayer


def test_a_backup_taken_during_a_write_holds_all_that_was_committed(path, embedder):
    copy = path.with_name("copy.db")
    with Ledger.open(path, embedder) as ledger:
        ledger.remember_many("n", [{"text": f"Porto note {number}"} for number in range(20)])
        expected = ledger.recall("n", "note 7", now="2099-01-01")
        with ledger._database.write() as db:
            db.execute("DELETE FROM vectors")
            ledger.backup(copy)
    with Ledger.open(copy, embedder) as restored:
        assert restored.verify() == restored.stats().embedded_events == 20
        assert restored.recall("n", "note 7", now="2099-01-01") == expected


def test_a_backup_is_synced_before_it_gets_its_name_and_the_name_after(path, monkeypatch):
    copy, steps = path.with_name("copy.db"), []
    monkeypatch.setattr(FileLayer, "sync", lambda self, draft: steps.append((draft.exists(), copy.exists())))
    monkeypatch.setattr(FileLayer, "sync_folder", lambda self, folder: steps.append((folder, copy.exists())))
    with Ledger.open(path) as ledger:
        ledger.backup(copy)
    assert steps == [(True, False), (path.parent, True)]


def test_a_backup_replaces_no_file_by_accident(path):
    other = path.with_name("other.db")
    with Ledger.open(path) as ledger:
        with pytest.raises(InvalidInputError, match="the ledger itself"):
            ledger.backup(path, overwrite=True)
        with pytest.raises(StorageError, match="check the folder"):
            ledger.backup(path.parent / "missing" / "copy.db")
        with Ledger.open(other) as in_use:
            in_use.remember("n", "precious")
            with pytest.raises(InvalidInputError, match="in use"):
                ledger.backup(other, overwrite=True)
        with pytest.raises(InvalidInputError, match="exists"):
            ledger.backup(other)
        ledger.backup(other, overwrite=True)


def test_reading_a_backup_leaves_it_as_it_was_and_writing_makes_it_a_live_ledger(path):
    with Ledger.open(":memory:") as ledger:
        ledger.remember("n", "Porto")
        ledger.backup(path)
    before = path.read_bytes()
    with Ledger.open(path) as restored:
        assert restored.verify() == len(restored.recall("n", "Porto").items) == 1
    assert path.read_bytes() == before
    with Ledger.open(path) as restored:
        restored.remember("n", "Braga")
        assert path.with_name("m.db-wal").exists()
