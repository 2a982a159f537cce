import zlib
from functools import cache

import apsw
import numpy as np
import pytest

from core_ledger import DamageError, Ledger
from core_ledger._index.vectors import held, index
from core_ledger._index.vectors.signs import closest_words
from core_ledger._index.view import View
from core_ledger._store import evidence
from core_ledger.embedding import EmbeddedText

DIMENSIONS = 21
SHAPES = {
    "spread": lambda random: random.normal(size=DIMENSIONS),
    "crowded": lambda random: 1 + 0.01 * random.normal(size=DIMENSIONS),
    "spiked": lambda random: random.normal(size=DIMENSIONS) * 10.0 ** random.integers(-9, 3, DIMENSIONS),
    "tied": lambda random: np.eye(DIMENSIONS)[random.integers(3)] * random.integers(-1, 2),
}


class Seeded:
    identity = "seeded"
    gives_words = True

    def __init__(self, shape="spread"):
        self.draw = SHAPES[shape]
        self.embed_query_words = cache(self.embed_query_words)

    def embed(self, texts):
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text):
        return self.embed_query_words(text).vector

    def embed_words(self, texts):
        return [self.embed_query_words(text) for text in texts]

    def embed_query_words(self, text):
        random, words = np.random.default_rng(zlib.crc32(text.encode())), tuple(text.split()[:9])
        signs = np.packbits(random.normal(size=(len(words), DIMENSIONS)) > 0, axis=1)
        return EmbeddedText(self.draw(random), signs, words)


@pytest.fixture(autouse=True, params=["whole", "sketched"])
def way(request, monkeypatch):
    monkeypatch.setattr(held, "HELD_WHOLE", 10**9 if request.param == "whole" else 0)
    monkeypatch.setattr(held, "_ROWS_AT_ONCE", 16)
    monkeypatch.setattr(index, "_ROWS_AT_ONCE", 16)
    return request.param


def notes(numbers):
    """One in twenty is long enough for many passages, and one in twenty has none."""
    texts = {7: lambda n: " ".join(f"Part {part} of note {n}." for part in range(500)), 9: lambda n: " "}
    return [{"text": texts.get(n % 20, "Note {} here".format)(n), "source_id": str(n)} for n in numbers]


def view_of(ledger, db):
    return View(db, ledger._layouts.get(db, evidence.find_namespace(db, "n")))


def exact_cosines(dense, texts, query):
    def whole(vector):
        return [round(component * 2**26) for component in vector.tolist()]

    asked = whole(query)
    return np.array([sum(map(int.__mul__, whole(dense.embed_query(t)), asked)) / 2**52 for t in texts])


def check_against_brute_force(ledger, db, random, bare=()):
    dense, view = ledger._dense, view_of(ledger, db)
    found, every = dense.index(view, DIMENSIONS), np.arange(len(view.layout))
    texts = view.texts(every)
    query = dense.query(f"question {random.integers(1000)}")
    has_vector = np.array([text not in bare for text in texts])
    expected = np.where(has_vector, exact_cosines(dense, texts, query.vector), 0)
    embedded = has_vector & [dense.embed_query(text).any() for text in texts]
    assert found.embedded.tolist() == embedded.tolist()
    assert found.cosines(query.vector, every[::-1]).tobytes() == expected[::-1].tobytes()
    for count, share in ((1, 1), (10, 1), (10, 0.5), (5, 0.1), (1000, 1), (3, 0), (0, 1)):
        allowed = random.random(len(every)) < share
        best = sorted(every[allowed & embedded].tolist(), key=lambda row: -expected[row])[:count]
        rows, cosines = found.nearest(query.vector, count, None if share == 1 else allowed)
        assert (rows.tolist(), cosines.tolist()) == (best, expected[best].tolist())
    rows = every[embedded]
    signs = [dense.embedder.embed_query_words(texts[row]).signs for row in rows]
    likeness = closest_words(query.signs, [each.tobytes() for each in signs], DIMENSIONS)
    assert np.array_equal(found.closest_words(query.signs, rows), likeness)


@pytest.mark.parametrize("shape", SHAPES)
def test_search_is_exact_through_writes_forgets_and_rollbacks(tmp_path, shape):
    random = np.random.default_rng(1)
    with (
        Ledger.open(tmp_path / "m.db", Seeded(shape)) as ledger,
        Ledger.open(tmp_path / "m.db", None) as other,
    ):
        changes = [
            lambda: ledger.remember_many("n", notes(range(60))),
            lambda: other.remember("n", "No vector"),
            lambda: other.forget("n", source_id=["0", "7", "33"]),
            lambda: ledger.remember_many("n", notes(range(60, 90))),
            lambda: other.rollback("n", 70),
            lambda: ledger.remember_many("n", notes(range(90, 110))),
            lambda: other.forget("n", source_id=[str(n) for n in range(100)]),
            other.rebuild,
        ]
        for change in changes:
            change()
            with ledger._database.read() as db:
                check_against_brute_force(ledger, db, random, bare={"No vector"})
        other.verify()


@pytest.mark.parametrize("loaded_before", [False, True])
def test_a_reader_that_was_overtaken_sees_its_own_moment(tmp_path, loaded_before):
    random = np.random.default_rng(2)
    with Ledger.open(tmp_path / "m.db", Seeded()) as ledger:
        ledger.remember_many("n", notes(range(30)))
        with ledger._database.read() as earlier:
            view_of(ledger, earlier)
            if loaded_before:
                check_against_brute_force(ledger, earlier, random)
            ledger.rollback("n", 25)
            ledger.remember_many("n", notes(range(40, 50)))
            with ledger._database.read() as later:
                for db in (later, earlier, later):
                    check_against_brute_force(ledger, db, random)


def test_neither_a_write_nor_a_forget_loads_again_what_is_held(tmp_path, monkeypatch):
    loaded = []
    extend = held.Held._extend
    monkeypatch.setattr(
        held.Held,
        "_extend",
        lambda self, view, row: (loaded.append(len(view.layout) - row), extend(self, view, row)),
    )
    with (
        Ledger.open(tmp_path / "m.db", Seeded()) as ledger,
        Ledger.open(tmp_path / "m.db", Seeded()) as other,
    ):
        ledger.remember_many("n", notes(range(30)))
        ledger.recall("n", "note")
        for writer in (ledger, other):
            loaded.clear()
            added = writer.remember("n", "One more")
            ledger.recall("n", "note")
            writer.forget("n", source_id=[added, "3"])
            ledger.recall("n", "note")
            assert loaded == [1]


def test_forget_leaves_no_byte_of_a_vector_a_sketch_or_a_word(tmp_path):
    random = np.random.default_rng(3)
    with Ledger.open(tmp_path / "m.db", Seeded()) as ledger:
        for start in range(0, 300, 30):
            ledger.remember_many(f"n{start % 60}", notes(range(start, start + 30)))
        with ledger._database.read() as db:
            stored = db.execute(
                "SELECT source_id, v.passages, words, s.passages FROM events JOIN vectors v USING (id) "
                "JOIN sketches s USING (id) WHERE id >> 32 = 1 AND length(s.passages)"
            ).fetchall()
        chosen = [stored[n] for n in random.permutation(len(stored))[:60]]
        pieces = [blob[at : at + 12] for _, *blobs in chosen for blob in blobs for at in (0, len(blob) - 16)]
        pieces = [piece for piece in pieces if len(set(piece)) > 8]

        def present():
            content = b"".join(
                path.read_bytes() for path in tmp_path.glob("m.db*") if path.suffix != ".db-shm"
            )
            return sum(piece in content for piece in pieces)

        assert present() > 200
        for part in (chosen[:1], chosen[1:20], chosen[20:]):
            ledger.forget("n0", source_id=[row[0] for row in part])
        assert present() == 0


def damage(path, statement):
    db = apsw.Connection(str(path))
    db.create_scalar_function("flip", lambda blob: blob[:-5] + bytes([blob[-5] ^ 1]) + blob[-4:])
    db.execute(f"{statement} WHERE id = (SELECT id FROM events WHERE source_id = '5')")
    db.close()


@pytest.fixture
def path(tmp_path):
    with Ledger.open(tmp_path / "m.db", Seeded()) as ledger:
        ledger.remember_many("n", notes(range(30)))
    return tmp_path / "m.db"


@pytest.mark.parametrize("column", ["passages", "words"])
def test_a_damaged_vector_is_reported_and_never_used(path, column):
    damage(path, f"UPDATE vectors SET {column} = flip({column})")
    with Ledger.open(path, Seeded()) as ledger:
        with pytest.raises(DamageError, match="replace=True"):
            ledger.recall("n", "Note 5 here")
        ledger.rebuild()
        with pytest.raises(DamageError, match="'5'"):
            ledger.verify()
        ledger.embed(replace=True)
        assert "Note 5 here" in ledger.recall("n", "Note 5 here").text


@pytest.mark.parametrize("value", ["flip(passages)", "zeroblob(length(passages))", "substr(passages, 2)"])
def test_a_damaged_sketch_changes_no_result_and_is_made_again(path, value):
    damage(path, f"UPDATE sketches SET passages = {value}")
    with Ledger.open(path, Seeded()) as ledger:
        with ledger._database.read() as db:
            check_against_brute_force(ledger, db, np.random.default_rng(4))
        with pytest.raises(DamageError, match=r"sketches.*rebuild"):
            ledger.verify()
        ledger.rebuild()
        assert ledger.verify() == 30
