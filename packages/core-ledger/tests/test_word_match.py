from contextlib import closing

import apsw
import numpy as np
import pytest

from core_ledger import DamageError, EmbedderError, Ledger
from core_ledger.embedding import CachedEmbedder, ModelError
from core_ledger.pipeline import Lexical, Pipeline, closest_words

UNAIDED = Pipeline.default().replace("lexical", Lexical(word_list=False))


def best(ledger, query="dog", pipeline=UNAIDED, **filters):
    return ledger.recall("n", query, pipeline=pipeline, **filters).items[0]


def is_matched_by_word(ledger):
    return any(
        "word-match" in item.trace.channels for item in ledger.recall("n", "dog", pipeline=UNAIDED).items
    )


@pytest.fixture
def events(chat, small_talk):
    return [*small_talk, *chat("walk", "2025-06-01", "Ana: The hound was muddy.")]


def test_a_word_is_found_by_its_closest_word(events, word_by_word):
    with Ledger.open(":memory:", word_by_word()) as ledger:
        ledger.remember_many("n", events)
        assert best(ledger).source_id == "walk/0"
        assert "hound" not in ledger.recall("n", "dog", pipeline=UNAIDED.without("word-match")).text
        assert "hound" not in ledger.recall("n", "dog", speaker="Ben").text
        ledger.forget("n", source_id="walk/0")
        assert "hound" not in ledger.recall("n", "dog").text


def test_the_words_of_a_question_may_be_met_by_different_turns(chat, small_talk, word_by_word):
    together = chat("park", "2025-02-01", "Ben: Nice hound.", "Ana: Shampoo worked.")
    apart = chat("salon", "2025-09-01", "Ben: Nice fringe.", "Ana: Shampoo worked!")
    with Ledger.open(":memory:", word_by_word()) as ledger:
        ledger.remember_many("n", [*small_talk, *together, *apart])
        without = UNAIDED.without("diversity", "updates", "dense")
        assert best(ledger, "dog shampoo", without, speaker="Ana").source_id == "salon/1"
        assert (
            best(ledger, "dog shampoo", UNAIDED.without("diversity", "updates"), speaker="Ana").source_id
            == "park/1"
        )


def test_each_passage_of_a_long_turn_keeps_its_own_words(word_by_word):
    with Ledger.open(":memory:", word_by_word()) as ledger:
        ledger.remember_many("n", [{"text": " "}, {"text": "?!"}])
        ledger.remember("n", "The fence squeaked. " * 50 + "A hound ran by. " + "The gate rattled. " * 50)
        assert "hound" in ledger.recall("n", "dog", 140, pipeline=UNAIDED).text
        assert ledger.verify() == 3


def test_events_without_word_vectors_are_not_ranked_against_those_with(
    tmp_path, events, bag_of_words, word_by_word
):
    with Ledger.open(tmp_path / "m.db", bag_of_words()) as ledger:
        ledger.remember_many("n", events[:10])
    with Ledger.open(tmp_path / "m.db", word_by_word()) as ledger:
        ledger.remember_many("n", events[10:])
        assert not is_matched_by_word(ledger)
        assert (ledger.embed(), ledger.embed()) == (10, 0)
        assert is_matched_by_word(ledger)


def test_a_subclass_or_wrapper_with_its_own_embed_is_not_bypassed(events, word_by_word):
    class Shouting(word_by_word):
        def embed(self, texts):
            return super().embed([text.upper() for text in texts])

    class Wrapper:
        inner = word_by_word()

        def __getattr__(self, name):
            return getattr(self.inner, name)

        def embed(self, texts):
            return self.inner.embed([text.upper() for text in texts])

    for embedder in (Shouting(), Wrapper()):
        with Ledger.open(":memory:", embedder) as ledger:
            ledger.remember_many("n", events)
            assert embedder.embedded[-1] == "ANA: THE HOUND WAS MUDDY."
            assert not is_matched_by_word(ledger)


@pytest.mark.parametrize("signs", [np.ones((1, 7), "u1"), np.ones((1, 8), "f4"), np.ones(8, "u1"), None])
def test_signs_of_the_wrong_shape_store_nothing(word_by_word, signs):
    embedder = word_by_word()
    embedder.embed_words = lambda texts: [embedder.embed_query_words(t)._replace(signs=signs) for t in texts]
    with Ledger.open(":memory:", embedder) as ledger:
        with pytest.raises(EmbedderError, match="packbits"):
            ledger.remember("n", "hound")
        assert ledger.stats().events == 0


@pytest.mark.parametrize("size", [0, 5, 40])
def test_damaged_word_vectors_are_named(tmp_path, word_by_word, size):
    with Ledger.open(tmp_path / "m.db", word_by_word()) as ledger:
        ledger.remember("n", "The hound.", source_id="pet")
        with closing(apsw.Connection(str(tmp_path / "m.db"))) as db:
            db.execute("UPDATE vectors SET words = zeroblob(?)", (size,))
        with pytest.raises(DamageError, match="'pet'"):
            ledger.verify()
        with pytest.raises(DamageError, match="replace=True"):
            ledger.recall("n", "dog")


def test_the_cache_keeps_word_vectors_and_no_word(tmp_path, word_by_word, bag_of_words):
    inner = word_by_word()
    cached = CachedEmbedder(inner, tmp_path)
    first, _ = cached.embed_words(["muddy hound", "?"])
    empty, again = cached.embed_words(["?", "muddy hound"])
    assert np.array_equal(again.signs, first.signs)
    assert np.array_equal(again.signs, inner.embed_query_words("muddy hound").signs)
    assert np.array_equal(cached.embed(["muddy hound"])[0], first.vector)
    assert (empty.signs.shape, len(inner.embedded)) == ((0, 8), 2)
    assert all(b"hound" not in file.read_bytes() for file in tmp_path.iterdir())
    plain = CachedEmbedder(bag_of_words(), tmp_path)
    assert not plain.gives_words
    with pytest.raises(ModelError, match="no word vectors"):
        plain.embed_query_words("hound")


@pytest.mark.parametrize("dimensions", [26, 64, 384])
@pytest.mark.parametrize("numpy_counts_bits", [True, False])
def test_likeness_is_the_cosine_of_signs(monkeypatch, dimensions, numpy_counts_bits):
    if not numpy_counts_bits:
        monkeypatch.delattr(np, "bitwise_count", raising=False)
    random = np.random.default_rng(0)
    asked, *passages = (random.choice([-1, 1], (count, dimensions)) for count in (3, 0, 5, 1, 0, 9, 0))
    expected = [(asked @ words.T).max(axis=1, initial=0) / dimensions for words in passages]
    packed = [np.packbits(words > 0, axis=1).tobytes() for words in passages]
    found = closest_words(np.packbits(asked > 0, axis=1), packed, dimensions)
    np.testing.assert_allclose(found.T, expected, atol=1e-12)
