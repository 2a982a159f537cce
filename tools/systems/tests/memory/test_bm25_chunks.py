import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core_lanes import UsageError
from core_lanes.protocols.memory import Event
from core_lanes_systems.memory._chunks import Chunker
from core_lanes_systems.memory._packing import excerpt_of, render

TEXTS = st.lists(
    st.lists(st.sampled_from(["fig ", "plum. ", "\n", "x" * 45, "né! "]), max_size=14).map("".join)
)


def events_of(texts):
    return [Event(str(number), text, "Ana") for number, text in enumerate(texts)]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(TEXTS, st.sampled_from([0, 4]))
def test_chunks_are_bounded_and_lose_nothing(texts, overlap):
    events = [excerpt_of(*numbered) for numbered in enumerate(events_of(texts))]
    chunks = list(Chunker(8, overlap).cut(events))
    for chunk in chunks:
        one_sentence = len(chunk) == 1 and not re.search(r"[.!\n]\s*\S", chunk[0].text)
        assert 0 < sum(len(excerpt.text) for excerpt in chunk) <= (512 if one_sentence else 32)
    assert render(excerpt for chunk in chunks for excerpt in chunk) == render(e for e in events if e.text)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(texts=TEXTS, overlap=st.sampled_from([0, 4]))
def test_batches_and_rebuilds_leave_no_mark(build, texts, overlap):
    at_once, one_by_one = (build("bm25-chunks", chunk_tokens=8, overlap=overlap) for _ in range(2))
    at_once.add("n", events_of(texts))
    for event in events_of(texts):
        one_by_one.add("n", [event])
    expected = at_once.context("n", "fig plum", 40)
    assert one_by_one.context("n", "fig plum", 40) == expected
    one_by_one.rebuild()
    assert one_by_one.context("n", "fig plum", 40) == expected


def test_words_are_stemmed_and_dates_are_searchable(build, chat):
    memory = build("bm25-chunks")
    memory.add("n", chat)
    assert "Biscuit" in memory.context("n", "adopting greyhounds", 160).text
    assert "2026-04-05" in memory.context("n", "What happened in April?", 160).text


def test_a_large_index_leaves_out_a_common_word_unless_it_is_the_only_one(build):
    memory = build("bm25-chunks", chunk_tokens=8)
    memory.add("n", events_of(["The kettle is on again."] * 5100 + ["Biscuit barked at the postman."]))
    assert [item.source_id for item in memory.context("n", "kettle Biscuit", 100).items] == ["5100"]
    assert "kettle" in memory.context("n", "kettle", 100).text


def test_sources_survive_reopening(build, chat, tmp_path):
    first = build("bm25-chunks", tmp_path)
    first.add("n", chat)
    first.close()
    again = build("bm25-chunks", tmp_path)
    assert again.original("n", "t/20") == chat[20].text
    assert again.original("other", "t/20") is None


def test_an_overlap_as_long_as_a_chunk_is_refused(build):
    with pytest.raises(UsageError, match="overlap"):
        build("bm25-chunks", overlap=128)
