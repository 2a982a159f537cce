import hashlib
from dataclasses import replace

import numpy as np
import pytest

from core_lanes import UsageError
from core_lanes.protocols.memory import Event, EventClaim
from core_lanes_systems.memory._hybrid.fusion import Weights
from core_ledger.embedding import EmbeddedText

CHILDREN = Weights("rank", {"bm25_child": 1.0}, {}, k=5.0)


@pytest.fixture
def ranked(build):
    def ranked(events, query, weights="hybrid", **options):
        memory = build("hybrid-rag", weights=weights, **options)
        memory.add("n", events)
        return [item.source_id for item in memory.context("n", query, 1000, "2026-07-10T00:00:00Z").items]

    return ranked


def said(*texts):
    return [Event(str(number), text) for number, text in enumerate(texts)]


def test_a_parent_chunk_finds_a_reply_that_shares_no_word(ranked):
    turns = said("The bus was late.", "Which instrument do you play?", "Badly, I fear.", "Rain again.")
    events = [replace(event, session="s") for event in turns]
    assert ranked(events, "instrument", CHILDREN) == ["1"]
    assert ranked(events, "instrument", replace(CHILDREN, retrievers={"bm25_with_previous": 1})) == ["2", "1"]


def test_parents_stop_at_the_session_and_session_expansion_fills_it(ranked, chat):
    session = {f"t/{number}" for number in range(20, 30)}
    assert set(ranked(chat, "greyhound", replace(CHILDREN, retrievers={"bm25_session": 1}))) == session
    assert set(ranked(chat, "greyhound", replace(CHILDREN, retrievers={"bm25_wide": 1}))) < session


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("What did Ana bake?", "a/1"),
        ("What did Rui bake?", "r/1"),
        ("What did I bake?", "u/1"),
        ("Who baked in May 2026?", "r/1"),
        ("Who baked last month?", "e/1"),
        ("What was baked in a/1?", "a/1"),
    ],
)
def test_metadata_decides_between_equal_texts(build, query, expected):
    rows = [("a/1", "Ana", 1), ("u/1", "user", 3), ("r/1", "Rui", 5), ("e/1", "Eva", 6)]
    events = [Event(i, "Baked a tart.", who, i, f"2026-0{month}-15T10:00:00Z") for i, who, month in rows]
    boosts = dict.fromkeys(("speaker_named", "speaker_self", "in_period", "source"), 1.0)
    memory = build("hybrid-rag", weights=replace(CHILDREN, boosts=boosts))
    memory.add("n", events)
    assert memory.context("n", query, 100, "2026-07-10T00:00:00Z").items[0].source_id == expected


def test_feedback_reaches_a_turn_through_the_first_hits(ranked):
    events = said("My greyhound is Biscuit.", "Biscuit hates thunder.", "Rain again.")
    expanded = replace(CHILDREN, retrievers={"bm25_child": 1, "bm25_feedback": 0.5})
    assert ranked(events, "greyhound", expanded) == ["0", "1"]


def test_another_form_of_a_word_counts_for_less_than_the_word(ranked):
    assert ranked(said("A photo.", "A photograph.", "Rain again."), "photo", CHILDREN) == ["0", "1"]


def test_repeats_are_dropped_and_mmr_prefers_what_is_new(ranked):
    events = said("Tea with a slice of lemon cake", "Tea at noon!", "Tea at noon.", "Tea at noon.")
    assert ranked(events, "tea", CHILDREN) == ["3", "1", "0"]
    assert ranked(events, "tea", replace(CHILDREN, diversity=0.6)) == ["3", "0", "1"]


def test_the_reranker_sees_only_its_budget_and_can_reorder_it(ranked):
    seen = []

    class PrefersLong:
        def score(self, query, texts):
            seen.extend(texts)
            return np.array([len(text) for text in texts], dtype=np.float32)

    events = said("Tea.", "Tea with lemon.", "Tea with lemon, honey and ginger.")
    order = ranked(events, "tea", replace(CHILDREN, k=60.0), reranker=PrefersLong(), rerank_budget=2)
    assert order == ["1", "0", "2"]
    assert len(seen) == 2


def test_an_old_version_is_marked_and_brings_the_current_one(build):
    def home(city, text, day):
        return Event(city, text, "Ana", city, day, (EventClaim("Ana", "lives_in", city),))

    memory = build("hybrid-rag", weights=CHILDREN)
    memory.add(
        "n", [home("Porto", "Moved to Porto.", "2026-04-01"), home("Faro", "I live in Faro.", "2025-01-01")]
    )
    assert memory.context("n", "Where does Ana live?", 100).text.splitlines() == [
        *("2026-04-01", "Ana: Moved to Porto."),
        *("2025-01-01", "(superseded) Ana: I live in Faro."),
    ]
    assert memory.history("n", "Ana", "lives_in") == ["Faro", "Porto"]


def test_unknown_weights_are_refused_by_name(build):
    with pytest.raises(UsageError, match=r"'best'.*hybrid"):
        build("hybrid-rag", weights="best")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hybrid-rag", "hybrid-rag/reranked", "dense-only", "ledger-dense/reranked"])
def test_the_real_models_find_a_paraphrase(build, chat, name):
    memory = build(name, embedder=True, cached=False)
    memory.add("n", chat)
    assert "Biscuit" in memory.context("n", "Does anyone own a dog?", 120).text


def test_late_interaction_lets_neighbouring_children_meet_different_words(ranked, build):
    class ByWord:
        identity, gives_words = "words-diagnostic", True
        embed = embed_query = NotImplemented

        def embed_words(self, texts):
            return [self.embed_query_words(text) for text in texts]

        def embed_query_words(self, text):
            words = tuple(text.lower().replace("hound", "dog").split())
            signs = np.array([list(hashlib.sha256(word.encode()).digest()) for word in words], np.uint8)
            return EmbeddedText(np.full(256, 1 / 16, np.float32), signs, words)

    events = [replace(e, session="s") for e in said("shampoo", "rain", "hound", "shampoo again", "bus")]
    by_child, by_pair = (replace(CHILDREN, retrievers={f"words_{n}": 1}) for n in ("child", "with_previous"))
    assert ranked(events, "dog", by_child, embedder=ByWord())[0] == "2"
    assert ranked(events, "dog shampoo", by_pair, embedder=ByWord())[0] == "3"
    assert ranked(events, "the", by_pair, embedder=ByWord()) == []
    with pytest.raises(UsageError, match="word vectors"):
        build("hybrid-rag", weights=by_child)
