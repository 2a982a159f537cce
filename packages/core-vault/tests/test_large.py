"""A vault whose rows stay on disk."""

import numpy as np
import pytest

from core_vault import CorruptVaultError, Vault, VaultError, available_kernels

pytestmark = pytest.mark.usefixtures("small_segments")
needs_c = pytest.mark.skipif(available_kernels() == ("numpy",), reason="the C kernels were not built")

ROWS = np.random.default_rng(0).standard_normal((1000, 32), dtype=np.float32)


@pytest.fixture
def folder(tmp_path):
    with Vault.open(tmp_path, 32, "l2") as vault:
        vault.store_many(ROWS, [f"text {i}" for i in range(len(ROWS))])
    return tmp_path


def flip(path, at):
    with path.open("r+b") as file:
        file.seek(at)
        byte = file.read(1)[0]
        file.seek(at)
        file.write(bytes([byte ^ 1]))


@needs_c
def test_only_sketches_are_resident(tmp_path, random, monkeypatch):
    monkeypatch.setattr("core_vault._table._SEGMENT_BYTES", 1 << 18)
    rows = random.standard_normal((8200, 384), dtype=np.float32)
    with Vault.open(tmp_path, 384, "dot") as vault:
        vault.store_many(rows)
        vault.flush()
        assert vault.nbytes < rows.nbytes / 5
    with Vault.open(tmp_path) as vault:
        assert vault.recall(rows[5], 1)[0].index == 5
        assert vault._kernel.looks[1] < 400  # The first recall has the sketches from the file.
        assert vault.nbytes < rows.nbytes / 5


@needs_c
def test_fine_sketches_are_made_once_coarse_ones_keep_failing(tmp_path, random, brute_force, bits):
    rows = random.standard_normal((1024, 2048), dtype=np.float32)
    with Vault.open(tmp_path, 2048, "dot") as vault:
        vault.store_many(rows)
        vault.flush()
        for query in random.normal(size=(6, 2048)):
            assert bits(vault.recall(query, 1)) == brute_force(rows, query, "dot", 1)
        assert vault._kernel.looks[1] < 100


@pytest.mark.parametrize("harm", ["vector", "metadata", "cut"])
def test_damage_is_reported_before_its_row_is_returned(folder, kernel, harm):
    with Vault.open(folder, kernel=kernel) as vault:
        assert vault.recall(ROWS[7], 1)[0].metadata == "text 7"
        vault.verify()
        if harm == "vector":
            flip(folder / "vectors.f32", 7 * 128)
        elif harm == "metadata":
            flip(folder / "metadata.jsonl", (folder / "metadata.jsonl").read_bytes().index(b"text 7"))
        else:
            (folder / "vectors.f32").write_bytes(b"")
        for read in (lambda: vault.recall(ROWS[7], 1), vault.verify, lambda: vault.checksum):
            with pytest.raises(CorruptVaultError, match="committed byte" if harm == "cut" else "entry 7"):
                read()


def test_damage_that_would_make_a_row_lose_is_reported_too(folder, kernel):
    flip(folder / "vectors.f32", 7 * 128 + 3)
    with pytest.raises(CorruptVaultError, match="entry 7"):
        Vault.open(folder, read_only=True, kernel=kernel).recall(ROWS[7], 1)


def test_damage_stops_no_erasure_and_deleting_the_entry_mends_it(folder):
    flip(folder / "vectors.f32", 7 * 128)
    (folder / "sketch.bin").write_bytes(b"")
    with Vault.open(folder) as vault:
        vault.delete([8])
        vault.flush()
        assert b'"text 8"' not in (folder / "metadata.jsonl").read_bytes()
        vault.delete([7])
        vault.verify()
        vault.flush()
        vault.verify()


@needs_c
@pytest.mark.parametrize("place", [0, 48, 56, 70, 120, 0.3, 0.99, "cut", "missing"])
def test_a_damaged_sketch_changes_no_result_and_is_made_again(folder, brute_force, bits, place):
    path = folder / "sketch.bin"
    whole = path.read_bytes()
    if place == "missing":
        path.unlink()
    elif place == "cut":
        path.write_bytes(whole[:-100])
    else:
        flip(path, place if isinstance(place, int) else int(place * len(whole)))
    with Vault.open(folder, read_only=True) as vault:
        assert vault._kernel.sketch.size < vault._table.rows_on_disk
        assert bits(vault.recall(ROWS[0])) == brute_force(ROWS, ROWS[0], "l2", 5)
    Vault.open(folder).close()
    with Vault.open(folder, read_only=True) as vault:
        assert vault._kernel.sketch.size == vault._table.rows_on_disk


@needs_c
def test_the_sketch_of_rows_that_were_rolled_back_is_not_used(folder):
    stale = (folder / "sketch.bin").read_bytes()
    with Vault.open(folder) as vault:
        vault.rollback(300)
        vault.store_many(-ROWS[300:])
    (folder / "sketch.bin").write_bytes(stale)
    assert Vault.open(folder, read_only=True).recall(-ROWS[400], 1)[0].index == 400


@pytest.mark.parametrize("change", [lambda vault: vault.delete([500]), lambda vault: vault.rollback(300)])
def test_a_reader_passes_over_what_the_writer_has_since_removed(folder, kernel, change):
    with Vault.open(folder, read_only=True, kernel=kernel) as reader:
        with Vault.open(folder) as writer:
            change(writer)
            writer.store_many(-ROWS[:300])
        hits = reader.recall(ROWS[500], 20)
        assert len(hits) == 20
        assert all(hit.index != 500 and hit.metadata == f"text {hit.index}" for hit in hits)
        reader.verify()


def test_a_closed_vault_holds_no_file(folder):
    with Vault.open(folder) as vault:
        pass
    with pytest.raises(VaultError, match="closed"):
        vault.checksum  # noqa: B018
