import hashlib
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from core_vault import (
    BLADES,
    InvalidInputError,
    blade,
    cayley_rotor,
    cga_inner,
    embed_point,
    null_project,
    reverse,
    rotor,
    sandwich,
    translator,
    versor_condition,
)
from core_vault import geometric_product as product

# Small whole numbers make the identities exact.
multivectors = arrays(np.float64, 32, elements=st.integers(-9, 9), fill=st.nothing())
points = arrays(np.float64, 3, elements=st.integers(-50, 50))
small = st.floats(-0.5, 0.5)
PLANES = [name for name in BLADES if len(name) == 3]


def versors(planes):
    factors = st.lists(st.tuples(st.sampled_from(planes), small), min_size=1, max_size=4)

    def multiply(pairs):
        versor = blade("1")
        for plane, amount in pairs:
            versor = product(versor, cayley_rotor(amount * blade(plane)))
        return versor

    return factors.map(multiply)


def test_blade_order_and_signature():
    assert BLADES[:8] == ("1", "e1", "e2", "e3", "e4", "e5", "e12", "e13")
    assert list(BLADES) == sorted(set(BLADES), key=lambda name: (len(name), name))
    squares = cga_inner(np.eye(32), np.eye(32))
    assert squares[1:6].tolist() == [1, 1, 1, 1, -1]
    assert (squares == 1).sum() == (squares == -1).sum() == 16


def test_each_blade_is_the_product_of_its_anticommuting_vectors():
    for name in BLADES[6:]:
        assert (product(blade(name[:-1]), blade("e" + name[-1])) == blade(name)).all()
    for name in PLANES:
        assert (product(blade("e" + name[2]), blade("e" + name[1])) == -blade(name)).all()


@given(multivectors, multivectors, multivectors)
def test_ring_identities(a, b, c):
    assert (product(product(a, b), c) == product(a, product(b, c))).all()
    assert (product(a, b + c) == product(a, b) + product(a, c)).all()
    assert (product(blade("1"), a) == a).all()
    assert (reverse(product(a, b)) == product(reverse(b), reverse(a))).all()
    assert (reverse(reverse(a)) == a).all()
    assert cga_inner(a, b) == cga_inner(b, a) == product(a, b)[0]


@given(points, points, points)
def test_conformal_points(p, q, offset):
    assert cga_inner(embed_point(p), embed_point(q)) == -np.square(p - q).sum() / 2
    assert (sandwich(translator(offset), embed_point(p)) == embed_point(p + offset)).all()
    assert (null_project(embed_point(p)) == embed_point(p)).all()


@given(multivectors)
def test_null_project_lands_on_the_cone_and_stays(x):
    point = null_project(x)
    assert not product(point, point).any()
    assert (null_project(point) == point).all()


@given(versors(PLANES), multivectors, multivectors)
def test_versors_are_closed_and_keep_the_inner_product(versor, a, b):
    assert versor_condition(versor) < 1e-11
    assert cga_inner(sandwich(versor, a), sandwich(versor, b)) == pytest.approx(cga_inner(a, b), abs=1e-4)


@given(*[versors([plane for plane in PLANES if "5" not in plane])] * 2)
def test_among_euclidean_rotors_the_reverse_peaks_at_itself(q, x):
    assert cga_inner(reverse(q), q) == pytest.approx(1)
    assert cga_inner(reverse(q), x) <= 1 + 1e-12


@given(small)
def test_rotors_turn_boost_and_translate(t):
    turned = sandwich(rotor(blade("e12"), t), blade("e1"))
    assert turned == pytest.approx(math.cos(t) * blade("e1") + math.sin(t) * blade("e2"))
    assert cayley_rotor(t * blade("e12")) == pytest.approx(rotor(blade("e12"), 4 * math.atan(t)))
    assert cayley_rotor(t * blade("e45")) == pytest.approx(rotor(blade("e45"), 4 * math.atanh(t)))
    assert rotor(blade("e14") + blade("e15"), t) == pytest.approx(translator([t, 0, 0]))


def test_versor_condition_measures_the_whole_residue():
    assert versor_condition(2 * blade("1")) == 3
    assert versor_condition(blade("1") + blade("e1")) == math.sqrt(5)


def test_the_bits_are_pinned_and_the_same_in_a_batch():
    a, b = (1 / (np.arange(96.0) + shift) for shift in (0.7, -40.3))
    a, b = a.reshape(3, 32), b.reshape(3, 32)
    singly = np.stack([product(x, y) for x, y in zip(a, b, strict=True)])
    assert singly.tobytes() == product(a, b).tobytes()
    assert singly[:, 0].tobytes() == cga_inner(a, b).tobytes()
    assert hashlib.sha256(singly.astype("<f8").tobytes()).hexdigest()[:16] == "e900af06eca13462"


@pytest.mark.parametrize(
    "call",
    [
        lambda: reverse([1, 2, 3]),
        lambda: product(np.ones((2, 32)), np.ones((3, 32))),
        lambda: embed_point([1, 2]),
        lambda: blade("e21"),
        lambda: rotor(blade("e1"), 1),
        lambda: rotor(blade("e12") + blade("e34"), 1),
        lambda: rotor(blade("e12"), math.nan),
        lambda: rotor(blade("e15"), 1e4),
        lambda: cayley_rotor(blade("e15")),
    ],
)
def test_bad_arguments(call):
    with pytest.raises(InvalidInputError):
        call()
