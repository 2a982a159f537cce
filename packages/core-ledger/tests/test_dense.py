import apsw
import numpy as np
import pytest

from core_ledger import DamageError, EmbedderError, Ledger
from core_ledger.pipeline import Lexical, Pipeline


def best(ledger, query="zeppelin", **filters):
    literal = Pipeline.default().replace("lexical", Lexical(word_list=False))
    return [item.text for item in ledger.recall("n", query, pipeline=literal, **filters).items][:1]


@pytest.fixture
def path(tmp_path, small_talk):
    with Ledger.open(tmp_path / "m.db") as ledger:
        ledger.remember_many("n", [*small_talk, {"text": "airship", "source_id": "ship"}])
    return tmp_path / "m.db"


def test_meaning_is_found_without_a_shared_word_and_filters_hold(small_talk, bag_of_words):
    with Ledger.open(":memory:", bag_of_words()) as ledger:
        ledger.remember_many("n", small_talk)
        assert best(ledger) != ["airship"]
        ledger.remember("n", "airship", speaker="Cy", source_id="ship")
        assert best(ledger) == ["airship"]
        assert best(ledger, speaker="Ana") != ["airship"]
        ledger.forget("n", source_id="ship")
        assert best(ledger) != ["airship"]
        assert ledger.stats().embedded_events == ledger.verify() == 120


def test_every_passage_is_embedded_once(bag_of_words):
    embedder = bag_of_words()
    long = {
        "text": "The fence squeaked. " * 100 + "An airship, an airship!",
        "source_id": "a",
        "speaker": "Cy",
    }
    with Ledger.open(":memory:", embedder) as ledger:
        ledger.remember_many("n", [long, {"text": " "}])
        ledger.remember_many("n", [long])
        ledger.rebuild()
        assert "airship" in ledger.recall("n", "zeppelin", 140).text
    assert len(embedder.embedded) == 4
    assert all(text.startswith("Cy: ") for text in embedder.embedded)


def test_a_back_fill_resumes_and_reaches_other_handles(path, bag_of_words):
    def interrupt(done, total):
        assert (done, total) == (64, 121)
        raise KeyboardInterrupt

    with Ledger.open(path, bag_of_words()) as ledger, Ledger.open(path, bag_of_words()) as other:
        with pytest.raises(KeyboardInterrupt):
            ledger.embed(progress=interrupt)
        assert best(other) != ["airship"]
        assert (ledger.embed(), ledger.embed()) == (57, 0)
        assert best(other) == ["airship"]


def test_another_model_is_refused_until_the_file_is_embedded_again(path, bag_of_words):
    other = bag_of_words()
    other.identity = "another"
    with Ledger.open(path, bag_of_words()) as first:
        first.embed()
        with pytest.raises(EmbedderError, match=r"'bag-of-words', not 'another'.*replace=True"):
            Ledger.open(path, other)
        with Ledger.open(path) as ledger:
            assert ledger.embed(other, replace=True) == 121
            assert best(ledger) == ["airship"]
        with pytest.raises(EmbedderError, match="another"):
            first.remember("n", "more")


@pytest.mark.parametrize("output", [np.full((1, 64), np.nan), np.ones((2, 64)), np.ones((1, 8)), "vectors"])
def test_an_embedder_that_misbehaves_stores_nothing(bag_of_words, output):
    embedder = bag_of_words()
    with Ledger.open(":memory:", embedder) as ledger:
        ledger.remember("n", "first")
        embedder.embed = lambda texts: output
        with pytest.raises(EmbedderError):
            ledger.remember("n", "second")
        assert ledger.stats().events == 1


@pytest.mark.parametrize("embedder", ["minilm", object()])
def test_what_is_not_an_embedder_is_refused_before_a_file_is_made(tmp_path, embedder):
    with pytest.raises(EmbedderError, match="default"):
        Ledger.open(tmp_path / "m.db", embedder)
    assert not list(tmp_path.iterdir())


def test_damaged_vectors_are_named(path, bag_of_words):
    with Ledger.open(path, bag_of_words()) as ledger:
        ledger.embed()
        db = apsw.Connection(str(path))
        db.execute("UPDATE vectors SET passages = zeroblob(260) WHERE id = (SELECT max(id) FROM vectors)")
        db.close()
        with pytest.raises(DamageError, match="'ship'"):
            ledger.verify()


def test_a_bulk_write_is_not_failed_by_vectors_that_were_damaged_before(tmp_path, small_talk, bag_of_words):
    with Ledger.open(tmp_path / "m.db", bag_of_words()) as ledger:
        ledger.remember("n", "airship")
        db = apsw.Connection(str(tmp_path / "m.db"))
        db.execute("UPDATE vectors SET passages = x'00'")
        db.close()
        assert ledger.remember_many("n", small_talk).stored == 120
        with pytest.raises(DamageError, match="replace=True"):
            best(ledger)


def test_a_model_that_the_file_cannot_load_is_named_once_and_none_is_quiet(path, bag_of_words, caplog):
    with Ledger.open(path) as ledger, Ledger.open(path, None) as bare:
        with Ledger.open(path, bag_of_words()) as first:
            first.embed()
        assert best(bare, "airship") == ["airship"]
        assert ledger.stats().embedder == "bag-of-words"
        assert not caplog.records
        assert best(ledger, "airship") == best(ledger, "an airship") == ["airship"]
        assert ["'bag-of-words'" in record.message for record in caplog.records] == [True]
