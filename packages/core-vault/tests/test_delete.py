import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from core_vault import CorruptVaultError, InvalidInputError, Vault, available_kernels


def test_a_deleted_entry_is_out_of_every_recall_and_the_rest_keep_their_indices(kernel):
    vault = Vault(1, "dot", kernel=kernel, promote_exact=True)
    vault.store_many([[-1], [-2], [-3]], ["a", "b", "c"])
    assert (vault.delete([0, 0]), vault.delete({0}), vault.delete([])) == (1, 0, 0)
    assert (len(vault), vault.deleted.tolist(), vault.store([-4], "d")) == (3, [0], 3)
    for query, options in (([1], {}), ([0], {}), ([1], {"mask": [True] * 4}), ([1], {"ids": range(4)})):
        hits = vault.recall(query, **options)
        assert [(hit.index, hit.metadata) for hit in hits] == [(1, "b"), (2, "c"), (3, "d")]
    assert [hit.index for hit in vault.recall([-1])] == [3, 2, 1]
    for read in (vault.vector, vault.metadata, vault.projection):
        with pytest.raises(InvalidInputError, match="entry 0 was deleted"):
            read(0)
    vault.delete(range(4))
    assert vault.recall_many([[1], [2]]) == [[], []]


@pytest.mark.parametrize("indices", [0, [0, 2], [-1], [0.0], [True, False], "0", None])
def test_bad_indices_delete_nothing(indices):
    vault = Vault(1, "dot")
    vault.store_many([[1], [2]])
    with pytest.raises(InvalidInputError, match="indices"):
        vault.delete(indices)
    assert not len(vault.deleted)


def test_the_checksum_tells_a_deleted_entry_from_a_zero_and_stops_a_rollback_past_it():
    vault, zero = Vault(1, "dot"), Vault(1, "dot")
    vault.store_many([[1], [2]])
    zero.store_many([[1], [0]])
    before = vault.checksum
    vault.delete([1])
    assert vault.checksum not in (before, zero.checksum)
    with pytest.raises(CorruptVaultError):
        vault.rollback(2, checksum=before)


@pytest.mark.usefixtures("small_segments")
@pytest.mark.parametrize("flushed", [False, True])
@pytest.mark.parametrize("index", [3, 2999], ids=["on disk", "resident"])
def test_the_files_do_not_depend_on_what_a_deleted_entry_held(tmp_path, kernel, random, index, flushed):
    """So nothing of it is in them: no bytes, no check and no sketch."""
    rows, found = random.normal(size=(3000, 12)), []
    for text in ("hunter2", "letmein"):
        rows[index] *= -1
        with Vault.open(tmp_path / text, 12, "dot") as vault:
            vault.store_many(rows, [text if i == index else i for i in range(len(rows))])
            vault.flush() if flushed else vault.delete([index])
        with Vault.open(tmp_path / text, kernel=kernel) as vault:
            vault.delete([index])
            vault.flush()
            found.append({path.name: path.read_bytes() for path in (tmp_path / text).iterdir()})
    assert found[0] == found[1]


STEPS = st.lists(
    st.tuples(
        st.sampled_from(["store", "store", "delete", "flush", "reopen", "rollback"]), st.integers(0, 400)
    ),
    min_size=4,
    max_size=14,
)


@pytest.mark.usefixtures("small_segments")
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=STEPS, metric=st.sampled_from(["dot", "l2"]), dim=st.sampled_from([24, 100]))
def test_any_history_on_disk_gives_what_a_list_would(
    tmp_path_factory, unsynced, brute_force, bits, steps, metric, dim
):
    draw, folder = np.random.default_rng(len(steps)), tmp_path_factory.mktemp("vault")
    vault, rows, live = (
        Vault.open(folder, dim, metric, files=unsynced),
        np.empty((0, dim), np.float32),
        np.empty(0, bool),
    )
    for step, number in steps:
        if step == "store":
            added = draw.normal(number / 100, 1 / np.arange(1, dim + 1), (number, dim)).astype(np.float32)
            vault.store_many(added, [i if i % 3 else None for i in range(len(rows), len(rows) + number)])
            rows, live = np.concatenate([rows, added]), np.concatenate([live, np.ones(number, bool)])
        elif step == "delete":
            chosen = draw.permutation(len(rows))[:number]
            assert vault.delete(chosen) == live[chosen].sum()
            live[chosen] = False
        elif step == "rollback":
            rows, live = rows[: max(0, len(rows) - number)], live[: max(0, len(rows) - number)]
            vault.rollback(len(rows))
        elif step == "flush":
            vault.flush()
        else:
            vault.close()
            vault = Vault.open(
                folder, kernel=available_kernels()[number % len(available_kernels())], files=unsynced
            )
        query = rows[number % len(rows)] if len(rows) else np.ones(dim)
        hits = vault.recall(query, 7, promote_exact=True)
        assert bits(hits) == brute_force(rows, query, metric, 7, promote=True, allowed=live)
        assert [hit.metadata for hit in hits] == [hit.index if hit.index % 3 else None for hit in hits]
    twin = Vault(dim, metric)
    twin.store_many(rows, [i if i % 3 else None for i in range(len(rows))])
    twin.delete(np.flatnonzero(~live))
    vault.close()
    with Vault.open(folder, read_only=True) as vault:
        assert vault.checksum == twin.checksum
