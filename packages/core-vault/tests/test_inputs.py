import numpy as np
import pytest

from core_vault import InvalidInputError, Vault


@pytest.fixture
def vault():
    vault = Vault(3, "dot")
    vault.store([1, 2, 3])
    return vault


@pytest.mark.parametrize(
    ("vector", "cause"),
    [
        ([1, np.nan, 3], "NaN.*component 1"),
        ([1, 2, -np.inf], "infinity.*component 2"),
        ([1e39, 0, 0], "too large for float32"),
        ([1, 2], "shape"),
        ([[1, 2, 3]], "shape"),
        (5, "shape"),
        (["1", "2", "3"], "real numbers"),
        ([1j, 0, 0], "real numbers"),
        ([1, None, 3], "real numbers"),
        ([1, [2], 3], "regular array"),
    ],
)
def test_a_bad_vector_is_refused_and_stores_nothing(vault, vector, cause):
    before = vault.checksum
    for call in (vault.store, vault.recall):
        with pytest.raises(InvalidInputError, match=cause):
            call(vector)
    for call in (vault.store_many, vault.recall_many):
        with pytest.raises(InvalidInputError):
            call([[0, 0, 0], vector])
    assert (len(vault), vault.checksum) == (1, before)


def test_the_bad_row_of_a_large_batch_is_named(vault):
    rows = np.zeros((400_000, 3))
    rows[399_998, 1] = np.nan
    with pytest.raises(InvalidInputError, match="row 399998, component 1"):
        vault.store_many(rows)
    assert len(vault) == 1


def test_any_memory_layout_gives_the_same_entries(kernel):
    rows = np.arange(12, dtype=np.float32).reshape(4, 3)
    unaligned = np.frombuffer(b"x" + rows.tobytes(), np.float32, offset=1).reshape(4, 3)
    forms = [rows, np.asfortranarray(rows), rows.repeat(2, axis=1)[:, ::2], unaligned, rows.tolist()]
    results = []
    for form in forms + [rows.astype(kind) for kind in (">f4", "f2", "f8", "u1")]:
        vault = Vault(3, "l2", kernel=kernel)
        vault.store_many(form)
        results.append((vault.checksum, vault.recall_many(form), vault.recall(form[1])))
    assert all(result == results[0] for result in results)


def nested(depth):
    return [nested(depth - 1)] if depth else 0


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: {"x": float("nan")}, "JSON"),
        (lambda: {1: "a"}, "key 1 is not a string"),
        (lambda: {"x": b"bytes"}, "bytes"),
        (lambda: nested(101), "100 levels"),
        (lambda: "x" * (17 << 20), "16 MiB"),
    ],
)
def test_bad_metadata_stores_nothing(vault, make, cause):
    with pytest.raises(InvalidInputError, match=cause):
        vault.store([0, 0, 0], make())
    with pytest.raises(InvalidInputError, match=cause):
        vault.store_many([[0, 0, 0]] * 2, ["fine", make()])
    assert vault.metadata(vault.store([0, 0, 0])) is None
    assert len(vault) == 2


def test_numpy_values_in_metadata_become_plain(vault):
    index = vault.store([0, 0, 0], {"n": np.int64(3), "xs": np.arange(2), "deep": nested(99)})
    assert vault.metadata(index) == {"n": 3, "xs": [0, 1], "deep": nested(99)}


@pytest.mark.parametrize("metadata", [["one"], {"a": 1, "b": 2}, "ab", 5])
def test_a_batch_needs_metadata_for_each_row(vault, metadata):
    with pytest.raises(InvalidInputError, match="each row"):
        vault.store_many([[0, 0, 0]] * 2, metadata)


@pytest.mark.parametrize(
    "options",
    [
        {"top_k": -1},
        {"top_k": 1.5},
        {"top_k": True},
        {"mask": [True, False]},
        {"mask": [0]},
        {"ids": [1]},
        {"ids": [-1]},
        {"ids": [True]},
        {"ids": [0.0]},
        {"ids": 0},
    ],
)
def test_bad_recall_options_are_named(vault, options):
    with pytest.raises(InvalidInputError, match=next(iter(options))):
        vault.recall([1, 2, 3], **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"dim": 0, "metric": "dot"}, "dim"),
        ({"dim": 65_537, "metric": "dot"}, "65536"),
        ({"dim": 384}, "pass metric='dot'"),
        ({"metric": "cosine"}, "cga, dot, l2"),
        ({"threads": 0}, "threads"),
        ({"kernel": "gpu"}, "not available"),
        ({"reproject_interval": -1}, "reproject_interval"),
        ({"dim": 3, "metric": "l2", "reproject_interval": 5}, "multivectors"),
    ],
)
def test_bad_settings_create_nothing(tmp_path, options, cause):
    with pytest.raises(InvalidInputError, match=cause):
        Vault.open(tmp_path / "vault", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("index", [-1, 1, 0.0])
def test_an_unknown_entry(vault, index):
    with pytest.raises(InvalidInputError):
        vault.vector(index)
