import subprocess
import sys
import zlib
from functools import cache

import apsw
import numpy as np
import pytest

from core_ledger import DamageError, Ledger
from core_ledger._index.reader import IndexReader
from core_ledger._index.vectors import blocks, closest_words, index
from core_ledger._index.view import View
from core_ledger._store import evidence
from core_ledger._store.filters import Filters
from core_ledger._store.moment import Moment
from core_ledger.embedding import EmbeddedText
from core_vault import Sketches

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


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_PASSAGES", 8)
    monkeypatch.setattr(index, "_READ_BYTES", 20_000)


def notes(numbers):
    """One in twenty is long enough for many passages, and one in twenty has none."""
    texts = {7: lambda n: " ".join(f"Part {part} of note {n}." for part in range(500)), 9: lambda n: " "}
    return [{"text": texts.get(n % 20, "Note {} here".format)(n), "source_id": str(n)} for n in numbers]


def view_of(db):
    reader = IndexReader(namespace := evidence.find_namespace(db, "n"))
    reader.attach(db, namespace)
    return View(reader, Moment(0), Filters())


def check_against_brute_force(ledger, db, random, bare=()):
    dense, view = ledger._dense, view_of(db)
    found, every = dense.index(db, view.namespace, DIMENSIONS), view.latest(10**6)
    texts, keys = view.texts(every), view.vector_keys(every)
    query, sequences = dense.query(f"question {random.integers(1000)}"), keys >> 18
    vectors = np.array([dense.query(text).vector * (text not in bare) for text in texts], np.float32)
    expected = np.zeros(len(keys))
    for column, weight in zip(vectors.T.astype(float), query.vector.astype(float), strict=True):
        expected += column * weight
    embedded = vectors.any(axis=1)
    assert found.embedded(keys).tolist() == embedded.tolist()
    assert found.cosines(query.vector, keys[::-1]).tobytes() == expected[::-1].tobytes()
    events = np.arange(view.namespace.last_sequence + 3)
    for count, left_out in ((1, 0), (10, 0.3), (10, 0.5), (5, 0.9), (1000, 0), (3, 1), (0, 0)):
        without = events[random.random(len(events)) < left_out]
        allowed = embedded & ~np.isin(sequences, without)
        best = sorted(np.flatnonzero(allowed).tolist(), key=lambda row: -expected[row])[:count]
        nearest, cosines = found.nearest(query.vector, count, without=without)
        assert (nearest.tolist(), cosines.tolist()) == (keys[best].tolist(), expected[best].tolist())
    signs = [dense.embedder.embed_query_words(text).signs.tobytes() for text in texts]
    likeness = closest_words(query.signs, signs, DIMENSIONS) * embedded
    assert np.array_equal(found.closest_words(query.signs, keys), likeness)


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
                assert not db.execute("SELECT count(*) FROM sketch_blocks WHERE checksum IS NULL").get
            other.verify()
        ledger.forget("n", everything=True)
        with ledger._database.read() as db:
            assert not db.execute("SELECT count(*) FROM sketch_blocks").get


def test_vectors_that_come_later_join_their_blocks(tmp_path):
    random = np.random.default_rng(5)
    with Ledger.open(tmp_path / "m.db", Seeded()) as ledger, Ledger.open(tmp_path / "m.db", None) as other:
        for start in range(0, 90, 15):
            (other if start % 30 else ledger).remember_many("n", notes(range(start, start + 15)))
            ledger.recall("n", "note")
        for replace in (False, True):
            ledger.embed(replace=replace)
            with ledger._database.read() as db:
                check_against_brute_force(ledger, db, random)
            ledger.verify()


@pytest.mark.parametrize("loaded_before", [False, True])
def test_a_reader_that_was_overtaken_sees_its_own_moment(tmp_path, loaded_before):
    random = np.random.default_rng(2)
    with Ledger.open(tmp_path / "m.db", Seeded()) as ledger:
        ledger.remember_many("n", notes(range(30)))
        with ledger._database.read() as earlier:
            view_of(earlier)
            if loaded_before:
                check_against_brute_force(ledger, earlier, random)
            ledger.rollback("n", 25)
            ledger.remember_many("n", notes(range(40, 50)))
            with ledger._database.read() as later:
                for db in (later, earlier, later):
                    check_against_brute_force(ledger, db, random)


def test_a_write_or_a_forget_reads_and_sketches_only_the_blocks_that_it_changed(tmp_path, monkeypatch):
    touched = []
    for name in ("_intact", "_sketch"):
        step = getattr(blocks, name)
        monkeypatch.setattr(blocks, name, lambda *given, step=step: (touched.append(given), step(*given))[1])
    with (
        Ledger.open(tmp_path / "m.db", Seeded()) as ledger,
        Ledger.open(tmp_path / "m.db", Seeded()) as other,
    ):
        ledger.remember_many("n", notes(range(300)))
        touched.clear()
        ledger.recall("n", "note")
        assert len(touched) > 30
        for writer, earlier in ((ledger, "3"), (other, "103")):
            touched.clear()
            added = writer.remember("n", "One more")
            ledger.recall("n", "note")
            writer.forget("n", source_id=[added, earlier])
            ledger.recall("n", "note")
            assert len(touched) <= 8


def test_the_cache_is_bounded_by_bytes_and_not_by_namespaces(monkeypatch):
    with Ledger.open(":memory:", Seeded()) as ledger:
        held = ledger._dense._cache
        for number in range(100):
            ledger.remember(f"n{number}", "A note")
            ledger.recall(f"n{number}", "note")
        assert len(held._entries) == 100
        monkeypatch.setattr(index, "_CACHED_BYTES", held.nbytes // 2)
        ledger.recall("n0", "note")
        assert len(held._entries) == 50
        assert held.nbytes == sum(size for _, size in held._entries.values())


def test_a_ledger_with_no_embedder_does_not_import_the_vault(tmp_path):
    script = (
        "import sys; from core_ledger import Ledger; ledger = Ledger.open(sys.argv[1]);"
        "added = ledger.remember('n', 'A note'); ledger.recall('n', 'note'); ledger.rebuild();"
        "ledger.verify(); ledger.forget('n', source_id=added); assert 'core_vault' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "m.db"], check=True)


def test_forget_leaves_no_byte_of_a_vector_a_sketch_or_a_word(tmp_path):
    random = np.random.default_rng(3)
    with Ledger.open(tmp_path / "m.db", Seeded()) as ledger:
        for start in range(0, 300, 30):
            ledger.remember_many(f"n{start % 60}", notes(range(start, start + 30)))
        with ledger._database.read() as db:
            stored = db.execute(
                "SELECT source_id, passages, words FROM events JOIN vectors USING (id) "
                "WHERE id >> 32 = 1 AND length(passages) = ?",
                (4 + 4 * DIMENSIONS,),
            ).fetchall()
        chosen = [stored[n] for n in random.permutation(len(stored))[:60]]
        pieces = [blob[at : at + 12] for _, *blobs in chosen for blob in blobs for at in (0, len(blob) - 12)]
        pieces = [piece for piece in pieces if len(set(piece)) > 8]
        sketches = [bytes(Sketches.of([np.frombuffer(row[1][4:], "<f4")]).data[16:32]) for row in chosen]

        def present(wanted):
            files = (path for path in tmp_path.glob("m.db*") if path.suffix != ".db-shm")
            content = b"".join(path.read_bytes() for path in files)
            return sum(piece in content for piece in wanted)

        assert present(pieces) > 150
        assert present(sketches) > 50
        for part in (chosen[:1], chosen[1:20], chosen[20:]):
            ledger.forget("n0", source_id=[row[0] for row in part])
        assert present(pieces + sketches) == 0


def damage(path, statement):
    db = apsw.Connection(str(path))
    db.create_scalar_function("flip", lambda blob: blob[:-5] + bytes([blob[-5] ^ 1]) + blob[-4:])
    table = "vectors" if "vectors" in statement else "sketch_blocks"
    first = f"SELECT min(id) FROM {table} WHERE id >= (SELECT id FROM events WHERE source_id = '5')"
    db.execute(f"{statement} WHERE id = ({first})")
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


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM sketch_blocks",
        *(
            f"UPDATE sketch_blocks SET {change}"
            for change in (
                "sketches = flip(sketches)",
                "sketches = substr(sketches, 2)",
                "sketches = NULL",
                "keys = flip(keys)",
                "keys = substr(keys, 2)",
                "has_words = 0",
                "id = id - 1",
            )
        ),
    ],
)
def test_a_damaged_sketch_changes_no_result_and_is_made_again(path, statement):
    damage(path, statement)
    with Ledger.open(path, Seeded()) as ledger:
        with ledger._database.read() as db:
            check_against_brute_force(ledger, db, np.random.default_rng(4))
        with pytest.raises(DamageError, match=r"sketches.*rebuild"):
            ledger.verify()
        ledger.rebuild()
        assert ledger.verify() == 30


def test_a_forget_beside_a_long_event_does_not_sketch_that_again(tmp_path, monkeypatch):
    with Ledger.open(tmp_path / "m.db", Seeded()) as ledger:
        ledger.remember_many("n", notes(range(4, 30)))
        sketched, make = [], Sketches.of
        monkeypatch.setattr(Sketches, "of", lambda rows: (sketched.append(len(rows)), make(rows))[1])
        ledger.forget("n", source_id=["6", "8"])
        assert 0 < max(sketched) < blocks.BLOCK_PASSAGES
