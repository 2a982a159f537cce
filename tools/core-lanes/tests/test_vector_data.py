import numpy as np
import pytest

from core_lanes import UsageError
from core_lanes.vector_data import VectorSettings
from core_lanes.vectors import BruteForce

ROWS, QUERIES = np.arange(12).reshape(4, 3), np.ones((1, 3))


def digests(path, **settings):
    return VectorSettings(sizes=(10,), vectors=path, **settings).input_digests()


def test_the_same_numbers_saved_in_any_way_are_the_same_input(tmp_path):
    found = set()
    for save in (np.savez, np.savez_compressed):
        for rows in (ROWS, ROWS.astype(">f8"), ROWS.astype("f2"), np.asfortranarray(ROWS.astype("f4"))):
            save(tmp_path / "own.npz", queries=QUERIES, vectors=rows, texts=np.array([None]))
            found.add(tuple(digests(tmp_path / "own.npz")))
    np.savez(tmp_path / "own.npz", queries=QUERIES, vectors=ROWS + 1)
    assert len(found) == 1
    assert tuple(digests(tmp_path / "own.npz")) not in found


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"arr_0": ROWS, "queries": QUERIES}, "no 'vectors'. Save it with"),
        ({"vectors": ROWS, "queries": QUERIES[0]}, r"'queries' .* shape \(3,\)"),
        ({"vectors": ROWS[:0], "queries": QUERIES}, "one or more rows"),
        ({"vectors": ROWS.astype(str), "queries": QUERIES}, "real numbers"),
        ({"vectors": ROWS.astype(object), "queries": QUERIES}, "not an .npz file of numbers"),
        ({"vectors": ROWS * [[1], [1], [1e39], [1]], "queries": QUERIES}, "too large for float32 in row 2"),
        ({"vectors": ROWS, "queries": np.ones((1, 2))}, "3 components and queries 2"),
    ],
)
def test_bad_arrays_are_named(tmp_path, arrays, cause):
    np.savez(tmp_path / "own.npz", **arrays)
    with pytest.raises(UsageError, match=cause):
        digests(tmp_path / "own.npz")


def test_bad_files_are_named(tmp_path):
    np.save(tmp_path / "one.npy", ROWS)
    np.savez(tmp_path / "own.npz", vectors=ROWS, queries=QUERIES)
    (tmp_path / "cut.npz").write_bytes((tmp_path / "own.npz").read_bytes()[:200])
    for name, cause in (("one.npy", "numpy.savez"), ("cut.npz", "numpy.savez"), ("absent", "cannot read")):
        with pytest.raises(UsageError, match=cause):
            digests(tmp_path / name)
    with pytest.raises(UsageError, match="leave dim out"):
        digests(tmp_path / "own.npz", dim=4)


def test_a_tie_with_the_last_counts_as_found_but_not_in_place_of_a_better_row():
    truth = BruteForce(np.array([[9], [5], [5], [5], [1]], np.float32), np.ones((1, 1), np.float32), "dot", 2)
    answers = ([0, 3], [2, 3], [1, 2], [0, 4], [])
    assert [truth.found(0, answer, strict=False) for answer in answers] == [2, 1, 1, 1, 0]
    assert truth.found(0, [0, 3], strict=True) == 1


def test_a_zero_vector_has_a_cosine_of_zero():
    rows = np.array([[-1, 0], [0, 0], [1, 1]], np.float32)
    assert BruteForce(rows, np.array([[1, 0]], np.float32), "cosine", 3).best == [[2, 1, 0]]
