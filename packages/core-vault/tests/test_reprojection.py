import numpy as np

from core_vault import Vault, cga_inner, null_project


def test_reprojection_is_off_by_default():
    vault = Vault()
    vault.store_many(np.eye(32))
    assert (vault.reprojection_cycles, vault.projection(0)) == (0, None)


def test_recall_survives_many_cycles_and_a_reopening(tmp_path, random):
    rows = random.normal(size=(205, 32)).astype(np.float32)
    plain = Vault(promote_exact=False)
    plain.store_many(rows)
    with Vault.open(tmp_path, reproject_interval=20) as vault:
        for count, row in enumerate(rows, 1):
            vault.store(row)
            assert vault.reprojection_cycles == count // 20
    with Vault.open(tmp_path, reproject_interval=20, promote_exact=False) as vault:
        assert vault.recall_many(rows) == plain.recall_many(rows)
        assert (vault.reprojection_cycles, vault.checksum) == (10, plain.checksum)
        view = np.stack([vault.projection(index) for index in range(200)])
        assert vault.projection(200) is None
    assert (view == null_project(rows[:200])).all()
    assert np.abs(cga_inner(view, view)).max() < 1e-12


def test_the_view_follows_a_rollback(random):
    rows = random.normal(size=(8, 32)).astype(np.float32)
    vault = Vault(reproject_interval=2)
    vault.store_many(rows[:6])
    vault.rollback(3)
    assert vault.projection(2) is None
    vault.store(rows[7])
    assert (vault.projection(3) == null_project(rows[7])).all()
