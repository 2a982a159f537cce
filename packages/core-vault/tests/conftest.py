import numpy as np
import pytest
from hypothesis import settings

from core_vault import FileLayer, available_kernels

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

# Written out, so that the tests do not take the algebra's word for them.
CGA_SIGNS = [1 if sign == "+" else -1 for sign in "+" + "++++-" + "---+--+-++" + "--+-++-+++" + "+----" + "-"]


@pytest.fixture(params=available_kernels(), scope="session")
def kernel(request):
    return request.param


@pytest.fixture
def small_segments(monkeypatch):
    """16 KiB, so that a small vault has most of its rows on disk."""
    monkeypatch.setattr("core_vault._table._SEGMENT_BYTES", 1 << 14)
    monkeypatch.setattr("core_vault._table._RUN_BYTES", 1 << 13)


class Unsynced(FileLayer):
    def sync(self, path):
        pass

    sync_folder = sync


@pytest.fixture(scope="session")
def unsynced():
    return Unsynced()


@pytest.fixture
def random():
    return np.random.default_rng(7)


@pytest.fixture(scope="session")
def brute_force():
    """The definition of recall, as (index, score in hex, exact match)."""

    def search(rows, query, metric, top_k, *, promote=False, allowed=None):
        rows, query = np.asarray(rows, np.float32), np.asarray(query, np.float32)
        scores = np.zeros(len(rows))
        for i, (column, weight) in enumerate(zip(rows.T.astype(float), query.astype(float), strict=True)):
            if metric == "l2":
                scores -= (column - weight) * (column - weight)
            else:
                scores += column * weight * (CGA_SIGNS[i] if metric == "cga" else 1)
        exact = (rows.view(np.uint32) == query.view(np.uint32)).all(axis=1)
        order = np.lexsort((-scores, ~exact if promote else np.zeros(len(rows))))
        order = order if allowed is None else order[allowed[order]]
        return [(int(i), float(scores[i]).hex(), bool(exact[i])) for i in order[:top_k]]

    return search


@pytest.fixture(scope="session")
def bits():
    return lambda hits: [(hit.index, hit.score.hex(), hit.exact_match) for hit in hits]


def _one_way_errors(draw, shape):
    """Rows lie near one line, so that their rounding errors all point along a query or against it."""
    rows = np.linspace(-1, 1, shape[0])[draw.permutation(shape[0]), None] ** 3 + draw.normal(0, 1e-4, shape)
    return rows, np.ones((3, shape[1])) * [[1], [-1], [2.0**20]]


def _tight_fine_error(draw, shape):
    """Every 8-bit code is rounded the same way as the queries point, so the bound has no room to spare."""
    rows = draw.integers(0, 2, shape) + draw.uniform(0.47, 0.499, shape)
    rows[:, 0] = 127
    return rows * draw.choice([-1, 1], (shape[0], 1)), np.ones((2, shape[1])) * [[-1], [2.0**20]]


def _tight_query_error(draw, shape):
    """The queries' small components round to nothing, and yet decide the order."""
    rows = (127.0 - draw.integers(0, 3, shape)) * draw.choice([-1, 1], (shape[0], 1))
    rows[:, 0] = 127 * np.sign(rows[:, 0])
    queries = np.full((2, shape[1]), 0.49)
    queries[:, 0] = [127, -127]
    return rows, queries


def _low_rank(draw, shape):
    """The queries point out of the rows' subspace, so that the tails decide the order."""
    axes = np.linalg.qr(draw.normal(size=(shape[1], shape[1])))[0]
    spreads = np.where(np.arange(shape[1]) < 8, 1.0, 0.0)
    spreads[-1] = 0.1
    return draw.normal(size=shape) * spreads @ axes, np.stack([axes[-1], -axes[-1], axes[-1] + axes[0] / 9])


def _drifting(draw, shape):
    """The mean, the spread and the principal axes all move as the index grows."""
    age = np.linspace(0, 1, shape[0])[:, None]
    spreads = np.exp(-8 * np.abs(np.linspace(0, 1, shape[1]) - age))
    return draw.normal(size=shape) * spreads * 30**age + 5 * age * draw.normal(size=shape[1])


def _crowded(draw, shape):
    rows = 2 * draw.normal(size=shape[1]) + draw.normal(size=shape) * 3 / np.sqrt(1 + np.arange(shape[1]))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _scaled(low, high):
    return lambda draw, shape: draw.normal(size=shape) * 10.0 ** draw.uniform(low, high, (shape[0], 1))


def _rising(draw, shape):
    rows, query = draw.normal(size=shape), draw.normal(size=shape[1])
    return rows[np.argsort(rows @ query)], np.stack([query, -query])


def _last_bits(draw, shape):
    base = draw.normal(size=shape[1]).astype(np.float32).view(np.int32)
    return (base + draw.integers(-2, 3, shape, dtype=np.int32)).view(np.float32)


HARD_DATA = {
    "gaussian": lambda draw, shape: draw.normal(size=shape),
    "duplicates": lambda draw, shape: draw.normal(size=(7, shape[1]))[draw.integers(7, size=shape[0])],
    "near-ties": _last_bits,
    "small-integers": lambda draw, shape: draw.integers(-1, 2, shape),
    "signed-zeros": lambda draw, shape: draw.normal(size=shape) * (draw.random((shape[0], 1)) < 0.01),
    "sparse": lambda draw, shape: draw.normal(size=shape) * (draw.random(shape) < 0.1),
    "mixed-rows": _scaled(-44, 37),
    "mixed-components": lambda draw, shape: draw.normal(size=shape) * 10.0 ** draw.uniform(-12, 12, shape),
    "denormal": _scaled(-45, -38),
    "tiny": _scaled(-24, -8),
    "large": _scaled(11, 13),
    "largest": lambda draw, shape: draw.uniform(-1, 1, shape) * float(np.finfo(np.float32).max),
    "saturating": lambda draw, shape: np.sign(draw.normal(size=(shape[0], 1))) * draw.uniform(0.99, 1, shape),
    "clusters": lambda draw, shape: (
        draw.normal(size=(9, shape[1]))[np.sort(draw.integers(9, size=shape[0]))]
        + draw.normal(0, 1e-3, shape)
    ),
    "far-from-origin": lambda draw, shape: 1e4 + draw.normal(size=shape),
    "rising": _rising,
    "far-and-huge": lambda draw, shape: 1e37 + draw.normal(0, 1e31, shape),
    "outliers": lambda draw, shape: draw.normal(size=shape) * 1e6 ** (draw.random((shape[0], 1)) < 0.01),
    "low-rank": _low_rank,
    "drifting": _drifting,
    "crowded": _crowded,
    "one-way-errors": _one_way_errors,
    "tight-fine-error": _tight_fine_error,
    "tight-query-error": _tight_query_error,
}


@pytest.fixture(params=HARD_DATA)
def hard_data(request):
    """Makes (rows, queries) of one awkward kind. Some queries are stored rows, all ones or zero."""

    def make(count, dim):
        draw = np.random.default_rng(dim)
        made = HARD_DATA[request.param](draw, (count + 3, dim))
        rows, queries = made if isinstance(made, tuple) else (made[3:], made[:3])
        plain = draw.normal(size=(1, dim))
        queries = np.concatenate(
            [queries, rows[[0, count // 3]], plain, np.ones((1, dim)), np.zeros((1, dim))]
        )
        return rows.astype(np.float32), queries.astype(np.float32)

    return make
