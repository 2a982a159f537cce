import numpy as np
import pytest

from core_vault import Hit, Vault, available_kernels, cga_inner, embed_point


def test_scores_and_order(kernel):
    rows = [[1, 0], [0, 2], [3, 4], [0, 2]]
    dot, l2 = Vault(2, "dot", kernel=kernel), Vault(2, "l2", kernel=kernel)
    assert dot.store_many(rows) == l2.store_many(rows) == range(4)
    assert [(hit.index, hit.score) for hit in dot.recall([0, 1])] == [(2, 4), (1, 2), (3, 2), (0, 0)]
    assert [(hit.index, hit.score) for hit in l2.recall([0, 1])] == [(1, -1), (3, -1), (0, -2), (2, -18)]


def test_cga_promotes_equal_entries_with_their_true_score(kernel, random):
    rows = random.normal(size=(3000, 32)).astype(np.float32)
    rows[2000] = rows[40]
    vault = Vault(kernel=kernel)
    vault.store_many(rows)
    first, second, third = vault.recall(rows[40], 3)
    own = cga_inner(rows[40], rows[40])
    assert (first, second) == (Hit(40, own, True, None), Hit(2000, own, True, None))
    assert third.score > own
    assert vault.recall(rows[40], 1, promote_exact=False) == [third]


def test_only_cga_promotes_by_default(kernel):
    for options, best in (({}, 1), ({"promote_exact": True}, 0)):
        vault = Vault(1, "dot", kernel=kernel, **options)
        vault.store_many([[1], [2]])
        assert vault.recall([1])[0].index == best


def test_minus_zero_is_not_an_exact_match(kernel):
    vault = Vault(2, "l2", kernel=kernel, promote_exact=True)
    vault.store_many([[-0.0, 1], [0.0, 1]])
    assert [(hit.index, hit.exact_match) for hit in vault.recall([0.0, 1])] == [(1, True), (0, False)]


def test_conformal_points_are_recalled_by_distance(kernel, random):
    places = random.uniform(-1, 1, (2000, 3))
    vault = Vault(kernel=kernel)
    vault.store_many(embed_point(places))
    squares = np.square(places - [0.1, 0.2, 0.3]).sum(axis=1)
    hits = vault.recall(embed_point([0.1, 0.2, 0.3]))
    assert [hit.index for hit in hits] == np.argsort(squares)[:5].tolist()
    assert hits[0].score == pytest.approx(-squares.min() / 2, abs=1e-6)


@pytest.mark.parametrize("top_k", [0, 1, 299, 999, 1000, 10**30])
def test_any_top_k(kernel, random, brute_force, bits, top_k):
    rows = random.integers(-3, 4, (1000, 5))
    vault = Vault(5, "dot", kernel=kernel)
    vault.store_many(rows)
    assert bits(vault.recall(rows[0], top_k)) == brute_force(rows, rows[0], "dot", top_k)


def test_nothing_to_search(kernel):
    vault = Vault(2, "dot", kernel=kernel)
    assert vault.recall([1, 2]) == vault.recall([1, 2], mask=[]) == []
    assert vault.recall_many([[1, 2], [3, 4]]) == [[], []]
    vault.store([1, 2])
    assert vault.recall_many([]) == []
    assert vault.store_many([]) == range(1, 1)


def test_a_long_batch_equals_single_recalls(kernel, random):
    vault = Vault(6, "l2", kernel=kernel)
    vault.store_many(random.normal(size=(900, 6)))
    queries = random.normal(size=(263, 6))
    assert vault.recall_many(queries) == [vault.recall(query) for query in queries]


def test_appends_between_recalls(kernel, random, brute_force, bits):
    rows = random.normal(size=(600, 7))
    vault = Vault(7, "dot", kernel=kernel)
    for count, row in enumerate(rows, 1):
        assert vault.store(row) == count - 1
        assert bits(vault.recall(row, 2)) == brute_force(rows[:count], row, "dot", 2)


def test_appends_copy_a_constant_amount_and_waste_little_room(kernel, random, monkeypatch):
    monkeypatch.setattr("core_vault._table._SEGMENT_BYTES", 1 << 18)
    vault = Vault(kernel=kernel)
    copied, last = 0, None
    for row in random.random((7000, 32), dtype=np.float32):
        vault.store(row)
        segment = vault._table.resident[-1]
        if segment is not last:
            copied, last = copied + (len(vault) - 1) % vault._table.segment_rows, segment
        assert copied < 9 * len(vault)
        assert vault.nbytes < 1.5 * row.nbytes * (len(vault) + 32)
    assert len(vault._table.resident) == 4


@pytest.mark.parametrize("share", [0, 0.002, 0.1, 0.9, 1])
def test_filters_apply_before_top_k(kernel, random, brute_force, bits, share):
    rows = random.normal(size=(5003, 32)).astype(np.float32)
    mask = random.random(len(rows)) < share
    vault = Vault(kernel=kernel)
    vault.store_many(rows)
    expected = [brute_force(rows, query, "cga", 20, promote=True, allowed=mask) for query in rows[-5:]]
    ids = np.flatnonzero(mask)
    assert [bits(hits) for hits in vault.recall_many(rows[-5:], 20, mask=mask)] == expected
    for named in (ids, set(ids.tolist()), iter([*ids[::-1], *ids])):
        assert bits(vault.recall(rows[-1], 20, ids=named)) == expected[-1]


def test_mask_and_ids_intersect(kernel):
    vault = Vault(1, "dot", kernel=kernel)
    vault.store_many([[1], [2], [3]])
    assert [hit.index for hit in vault.recall([1], mask=[True, True, False], ids=range(1, 3))] == [1]


def test_entries_are_copies():
    vault, row, metadata = Vault(2, "dot"), np.array([1, 2], np.float32), {"tags": ["a"]}
    vault.store(row, metadata)
    row[0] = vault.vector(0)[0] = 9
    metadata["tags"].append("b")
    vault.recall([1, 1])[0].metadata["tags"].append("c")
    assert (vault.vector(0).tolist(), vault.metadata(0)) == ([1, 2], {"tags": ["a"]})


def test_the_kernel_can_be_chosen_by_environment(monkeypatch):
    monkeypatch.delenv("CORE_VAULT_KERNEL", raising=False)
    assert Vault().kernel == available_kernels()[0]
    monkeypatch.setenv("CORE_VAULT_KERNEL", "numpy")
    assert Vault().kernel == "numpy"
