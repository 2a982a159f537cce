"""The filter never drops a true hit, and every kernel gives the bits of the definition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from core_vault import Vault, _checks, available_kernels


@pytest.mark.parametrize(("metric", "dim"), [("cga", 32), ("dot", 3), ("dot", 100), ("l2", 1), ("l2", 99)])
def test_hard_data(hard_data, brute_force, bits, metric, dim):
    rows, queries = hard_data(2500, dim)
    vaults = [Vault(dim, metric, kernel=kernel) for kernel in available_kernels()]
    for vault in vaults:
        vault.store_many(rows)
    for top_k, promote in ((1, True), (9, False)):
        expected = [brute_force(rows, query, metric, top_k, promote=promote) for query in queries]
        for vault in vaults:
            assert [bits(vault.recall(query, top_k, promote_exact=promote)) for query in queries] == expected
            assert [
                bits(hits) for hits in vault.recall_many(queries, top_k, promote_exact=promote)
            ] == expected


@pytest.mark.parametrize("metric", ["dot", "l2"])
@pytest.mark.usefixtures("small_segments")
def test_hard_data_that_arrives_after_the_fit(kernel, hard_data, brute_force, bits, metric):
    rows, queries = hard_data(900, 20)
    rows[:300] = np.random.default_rng(0).normal(1, 1 / np.arange(1, 21) ** 2, (300, 20))
    vault = Vault(20, metric, kernel=kernel, promote_exact=True)
    for stop in (300, 430, 650, 900):
        vault.store_many(rows[len(vault) : stop])
        found = [bits(hits) for hits in vault.recall_many(queries, 4)]
        assert found == [brute_force(rows[:stop], query, metric, 4, promote=True) for query in queries]
    assert len(vault._table.resident) > 3


@pytest.mark.parametrize("metric", ["dot", "l2"])
@pytest.mark.parametrize("dim", [2, 4, 5, 31, 33, 64, 65, 384, 1537])
def test_any_dimension(kernel, random, brute_force, bits, metric, dim):
    rows = random.uniform(0.5, 1, (max(20, min(600, 200_000 // dim)), dim))
    vault = Vault(dim, metric, kernel=kernel)
    vault.store_many(rows)
    vault.prepare()
    assert bits(vault.recall(rows[1], 2)) == brute_force(rows, rows[1], metric, 2)


@pytest.mark.parametrize("metric", ["dot", "l2"])
def test_the_largest_dimension_overflows_no_sum(kernel, random, metric):
    signs = np.where(np.arange(128) % 2, np.float32(1), np.float32(-1))
    rows = np.outer(signs * random.uniform(0.5, 1, 128).astype(np.float32), np.ones(65_536, np.float32))
    vault = Vault(65_536, metric, kernel=kernel)
    vault.store_many(rows)
    vault.prepare()
    assert [hit.index for hit in vault.recall(np.ones(65_536), 2)] == np.argsort(-rows[:, 0])[:2].tolist()


@given(
    data=st.data(),
    dim=st.integers(1, 9) | st.just(96),
    top_k=st.integers(1, 6),
    metric=st.sampled_from(["dot", "l2"]),
)
def test_any_finite_floats(kernel, brute_force, bits, data, dim, top_k, metric):
    finite = st.floats(width=32, allow_nan=False, allow_infinity=False)
    pool = data.draw(arrays(np.float32, 12, elements=finite))
    rows = np.random.default_rng(0).choice(pool, (800, dim))
    query = data.draw(arrays(np.float32, dim, elements=finite | st.sampled_from(pool.tolist())))
    vault = Vault(dim, metric, kernel=kernel)
    vault.store_many(rows)
    vault.prepare()
    assert bits(vault.recall(query, top_k)) == brute_force(rows, query, metric, top_k)


def test_the_sum_runs_from_left_to_right(kernel):
    vault = Vault(4, "dot", kernel=kernel)
    vault.store_many([[2.0**60, 1, -(2.0**60), 0], [2.0**60, -(2.0**60), 1, 0]])
    assert [(hit.index, hit.score) for hit in vault.recall([1, 1, 1, 1])] == [(1, 1.0), (0, 0.0)]


@pytest.mark.parametrize("dim", [1, 7, 384])
def test_numpy_and_c_give_the_same_checks(random, dim):
    rows = random.integers(0, 2**32, (50, dim), np.uint32)
    rows[0], rows[1] = 0, 2**32 - 1
    assert (_checks.checks_of(rows) == _checks.checks_by_numpy(rows)).all()
    assert _checks.checks_of(rows).all()
