import numpy as np
import pytest

from core_vault import (
    CorruptVaultError,
    InvalidInputError,
    Sketches,
    SketchIndex,
    VaultVersionError,
    inner_products,
    least_hamming,
)


def stored(rows, cuts):
    return [Sketches(bytes(Sketches.of(part).data)) for part in np.split(rows, cuts)]


@pytest.mark.parametrize("dim", [1, 21, 96])
def test_hard_data_gives_the_bits_of_the_definition(kernel, hard_data, brute_force, random, monkeypatch, dim):
    monkeypatch.setattr("core_vault._external._COMPONENTS_AT_ONCE", 64 * dim)
    rows, queries = hard_data(700, dim)
    index = SketchIndex(dim, stored(rows, [0, 1, 300, 300]), kernel=kernel)
    for query in queries:
        for top_k, share in ((1, 1), (100, 1), (5, 0.3), (900, 0.01), (3, 0)):
            allowed = random.random(len(rows)) < share
            ids = None if share == 1 else np.flatnonzero(allowed)
            best, scores = index.nearest(query, top_k, rows.__getitem__, ids=ids)
            expected = [hit[:2] for hit in brute_force(rows, query, "dot", top_k, allowed=allowed)]
            assert list(zip(best.tolist(), map(float.hex, scores.tolist()), strict=True)) == expected
            assert inner_products(rows[best], query, kernel=kernel).tobytes() == scores.tobytes()


def test_few_rows_are_read_and_none_twice(kernel, random):
    rows, asked = random.standard_normal((5000, 128), dtype=np.float32), []
    index = SketchIndex(128, stored(rows, [2000]), kernel=kernel)
    index.nearest(random.standard_normal(128), 100, lambda ids: (asked.extend(ids), rows[ids])[1])
    assert 100 <= len(set(asked)) == len(asked) < 150


def test_a_sketch_depends_on_its_row_alone(random):
    rows = random.standard_normal((50, 40))
    assert bytes(Sketches.of(rows[7:8]).data[16:]) in bytes(Sketches.of(rows).data)


def test_stored_sketches_still_open():
    data = bytes.fromhex(
        "c3150c5a0100000003000000020000000683c13c995ff13e2a557f0000000000"
        "00000000000000000402013df906003e81001000000000000000000000000000"
    )
    rows = np.array([[1, 2, 3], [-4, 0, 0.5]])
    best, scores = SketchIndex(3, [Sketches(data)]).nearest([-1, 0, 0], 1, rows.__getitem__)
    assert (best.tolist(), scores.tolist()) == ([1], [4.0])


def test_damaged_and_newer_sketches_are_refused(random):
    data = bytes(Sketches.of(random.standard_normal((3, 5))).data)
    for at in range(len(data)):
        with pytest.raises(CorruptVaultError):
            Sketches(data[:at])
        with pytest.raises(VaultVersionError if 4 <= at < 8 else CorruptVaultError):
            Sketches(data[:at] + bytes([data[at] ^ 2]) + data[at + 1 :])


def test_bad_arguments_are_named():
    rows = np.eye(3)
    index = SketchIndex(3, [Sketches.of(rows)])
    for message, call in {
        "shape": lambda: Sketches.of([1, 2]),
        "NaN": lambda: Sketches.of([[np.nan]]),
        "dim=4": lambda: SketchIndex(4, [Sketches.of(rows)]),
        "must rise": lambda: index.nearest(rows[0], 1, rows.__getitem__, ids=[1, 1]),
        "ids holds 3": lambda: index.nearest(rows[0], 1, rows.__getitem__, ids=[3]),
        "must return shape": lambda: index.nearest(rows[0], 1, lambda ids: rows),
        "uint8": lambda: least_hamming(rows, []),
        "whole codes": lambda: least_hamming(np.zeros((1, 2), np.uint8), [b"abc"]),
    }.items():
        with pytest.raises(InvalidInputError, match=message):
            call()


@pytest.mark.parametrize("width", [1, 13, 48, 96])
@pytest.mark.parametrize("numpy_counts_bits", [True, False])
def test_least_hamming_counts_bits(kernel, random, monkeypatch, width, numpy_counts_bits):
    if not numpy_counts_bits:
        monkeypatch.delattr(np, "bitwise_count", raising=False)
    asked, *groups = (random.integers(0, 256, (count, width), np.uint8) for count in (3, 0, 5, 1, 0, 9, 0))
    expected = [
        np.unpackbits(asked[:, None] ^ group, axis=2).sum(axis=2).min(axis=1, initial=8 * width)
        for group in groups
    ]
    assert np.array_equal(
        least_hamming(asked, [group.tobytes() for group in groups], kernel=kernel).T, expected
    )
    assert least_hamming(asked, [], kernel=kernel).shape == (3, 0)
