"""The filter never drops a true hit, and every kernel gives the bits of the definition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from core_vault import Vault, _table


@pytest.mark.parametrize(("metric", "dim"), [("cga", 32), ("dot", 3), ("dot", 70), ("l2", 1), ("l2", 37)])
def test_hard_data(kernel, hard_data, brute_force, bits, metric, dim):
    rows, queries = hard_data(2500, dim)
    vault = Vault(dim, metric, kernel=kernel)
    vault.store_many(rows)
    for top_k, promote in ((1, True), (9, False)):
        expected = [brute_force(rows, query, metric, top_k, promote=promote) for query in queries]
        assert [bits(vault.recall(query, top_k, promote_exact=promote)) for query in queries] == expected
        assert [bits(hits) for hits in vault.recall_many(queries, top_k, promote_exact=promote)] == expected


@pytest.mark.parametrize("metric", ["dot", "l2"])
def test_hard_data_across_segments(kernel, hard_data, brute_force, bits, metric, monkeypatch):
    monkeypatch.setattr(_table, "_SEGMENT_BYTES", 4096)
    rows, queries = hard_data(700, 12)
    vault = Vault(12, metric, kernel=kernel, promote_exact=True)
    for batch in np.array_split(rows, 11):
        vault.store_many(batch)
    assert len(vault._table.segments) > 10
    expected = [brute_force(rows, query, metric, 4, promote=True) for query in queries]
    assert [bits(hits) for hits in vault.recall_many(queries, 4)] == expected


@pytest.mark.parametrize("metric", ["dot", "l2"])
@pytest.mark.parametrize("dim", [2, 4, 5, 31, 33, 64, 65, 384, 1537, 65_536])
def test_any_dimension(kernel, random, brute_force, bits, metric, dim):
    rows = random.uniform(0.5, 1, (max(20, min(600, 200_000 // dim)), dim))
    vault = Vault(dim, metric, kernel=kernel)
    vault.store_many(rows)
    assert bits(vault.recall(rows[1], 2)) == brute_force(rows, rows[1], metric, 2)


@given(data=st.data(), dim=st.integers(1, 9), top_k=st.integers(1, 6), metric=st.sampled_from(["dot", "l2"]))
def test_any_finite_floats(kernel, brute_force, bits, data, dim, top_k, metric):
    finite = st.floats(width=32, allow_nan=False, allow_infinity=False)
    pool = data.draw(arrays(np.float32, 12, elements=finite))
    rows = np.random.default_rng(0).choice(pool, (600, dim))
    query = data.draw(arrays(np.float32, dim, elements=finite | st.sampled_from(pool.tolist())))
    vault = Vault(dim, metric, kernel=kernel)
    vault.store_many(rows)
    assert bits(vault.recall(query, top_k)) == brute_force(rows, query, metric, top_k)


def test_the_sum_runs_from_left_to_right(kernel):
    vault = Vault(4, "dot", kernel=kernel)
    vault.store_many([[2.0**60, 1, -(2.0**60), 0], [2.0**60, -(2.0**60), 1, 0]])
    assert [(hit.index, hit.score) for hit in vault.recall([1, 1, 1, 1])] == [(1, 1.0), (0, 0.0)]


@pytest.mark.parametrize("metric", ["cga", "dot", "l2"])
def test_the_filter_spares_most_rows(kernel, random, metric):
    if kernel == "numpy":
        pytest.skip("the numpy path keeps no count of the rows that it rescored")
    vault = Vault(32, metric, kernel=kernel)
    vault.store_many(random.normal(size=(50_000, 32)))
    vault.recall_many(random.normal(size=(9, 32)))
    assert 5 <= vault._table.kernel.rescored / 9 < 500
