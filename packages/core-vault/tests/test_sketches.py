"""Sketches spare most rows, follow the data, and cost a constant amount for each row."""

import numpy as np
import pytest

from core_vault import Vault, available_kernels

pytestmark = pytest.mark.skipif(available_kernels() == ("numpy",), reason="the C kernels were not built")


def near_a_subspace(random, count, axes, centre=0.0):
    rows = random.normal(centre, 0.01, (count, 128))
    rows[:, axes] += random.normal(size=(count, len(axes)))
    return rows


def looks(vault, queries):
    vault.recall_many(queries)
    return [count / len(queries) for count in vault._kernel.looks]


@pytest.mark.parametrize("kernel", available_kernels()[:-1])
@pytest.mark.parametrize("metric", ["cga", "dot", "l2"])
def test_the_filter_spares_most_rows(kernel, random, metric):
    vault = Vault(32, metric, kernel=kernel)
    vault.store_many(random.normal(size=(50_000, 32)))
    assert 5 <= looks(vault, random.normal(size=(9, 32)))[1] < 500


@pytest.mark.parametrize(("metric", "dim", "centre"), [("dot", 32, 0), ("dot", 200, 1), ("l2", 112, 0)])
@pytest.mark.parametrize("queries", [1, 3, 6])
def test_every_kernel_rules_out_the_same_rows(random, bits, metric, dim, centre, queries):
    """A wrong bound seldom changes a result, but it does change how many rows get a closer look."""
    rows = random.normal(centre, 1, (5_000 + queries, dim))
    outcomes = []
    for kernel in available_kernels()[:-1]:
        vault = Vault(dim, metric, kernel=kernel)
        vault.store_many(rows[queries:])
        vault.prepare()
        outcomes.append(([bits(hits) for hits in vault.recall_many(rows[:queries])], vault._kernel.looks))
    assert outcomes == [outcomes[-1]] * len(outcomes)


@pytest.mark.parametrize("metric", ["dot", "l2"])
def test_crowded_rows_near_a_subspace_take_few_bytes_and_few_looks(random, metric):
    rows = near_a_subspace(random, 10_009, range(30), centre=5)
    vault = Vault(128, metric)
    vault.store_many(rows[9:])
    fine, exact = looks(vault, rows[:9])
    assert vault._kernel.sketch.block_bytes[0] / 16 == 32 / 2 + 8
    assert fine < 400
    assert exact < 100


@pytest.mark.parametrize(("centre", "width"), [(0, 24), (5, 32)])
def test_crowded_rows_keep_more_axes(random, centre, width):
    spread = np.repeat([1, 0.2, 0.01], [20, 16, 92])  # The second group holds 3% of the energy.
    vault = Vault(128, "dot")
    vault.store_many(random.normal(centre, spread, (2048, 128)))
    vault.prepare()
    assert len(vault._kernel.sketch.frame.basis) == 4 * 128 * width


def test_a_first_recall_makes_no_sketch_unless_the_vault_was_prepared(random):
    vault = Vault()
    vault.store_many(random.normal(size=(1024, 32)))
    vault.recall(np.ones(32))
    assert vault._kernel.sketch.size == 0
    vault.recall(np.ones(32))
    assert vault._kernel.sketch.size == 1024


def test_a_drift_is_followed_before_the_vault_has_doubled(random):
    vault = Vault(128, "dot")
    vault.store_many(near_a_subspace(random, 8000, range(15)))
    vault.prepare()
    vault.store_many(near_a_subspace(random, 2000, range(15)))
    vault.prepare()
    assert vault._kernel.sketch.frame.size == 8000
    later = near_a_subspace(random, 2009, range(60, 75))
    vault.store_many(later[9:])
    assert looks(vault, later[:9])[0] < 400


def test_the_frame_is_fitted_again_once_its_rows_are_deleted(random):
    vault = Vault(128, "l2")
    vault.store_many(near_a_subspace(random, 2000, range(15), centre=9))
    vault.prepare()
    vault.delete(range(2000))
    vault.prepare()
    assert vault._kernel.sketch.frame[:2] == (b"", b"")


def test_sketching_is_amortised_even_under_constant_drift(random, monkeypatch):
    from core_vault import _native

    sketch, sketched = _native.sketch, []
    monkeypatch.setattr(_native, "sketch", lambda *given: (sketched.append(len(given[1])), sketch(*given)))
    vault = Vault(8, "dot")
    for step in range(300):
        vault.store_many(random.normal(size=(100, 8)) * 1.1**step)
        vault.recall(np.ones(8))
    assert len(vault) < sum(sketched) < 12 * len(vault)
