from contextlib import closing

import pytest

from core_lanes.protocols.memory import Event, EventClaim
from core_lanes_systems.memory import _ABLATIONS
from core_lanes_systems.memory._bm25_chunks import Bm25Chunks
from core_lanes_systems.memory._ledger import LedgerMemory

# Where the name is not the stage's own. Validity is in two places: the choice by time, and the marks.
CHANGED = {
    "no-abstention": {"support"},
    "no-related-words": {"lexical"},
    "no-validity": {"validity", "entities"},
}


def stages(**options):
    with closing(LedgerMemory(**options)) as memory:
        return {stage.name: stage for stage in memory.ledger.pipeline.stages}


@pytest.mark.parametrize("name", _ABLATIONS)
def test_an_ablation_changes_the_one_thing_that_it_names(name):
    whole, varied = stages(), stages(**_ABLATIONS[name])
    changed = {stage for stage in whole.keys() | varied.keys() if whole.get(stage) != varied.get(stage)}
    assert changed == CHANGED.get(name, {name.partition("-")[2]})


@pytest.mark.parametrize("query", ["Where does Zed Roe live?", "What is Tenant3's blood type?"])
def test_without_abstention_nothing_is_withheld(query):
    events = [
        Event(
            str(n), f"Tenant{n} lives in Town{n}.", claims=(EventClaim(f"Tenant{n}", "lives_in", f"Town{n}"),)
        )
        for n in range(20)
    ]
    for options, abstains in (({}, True), (_ABLATIONS["no-abstention"], False)):
        with closing(LedgerMemory(**options)) as memory:
            memory.add("n", events)
            assert (memory.context("n", query, 100).text == "") is abstains


def test_without_names_a_speaker_is_still_no_search_word():
    events = [Event("a", "I keep bees.", speaker="Ana"), Event("b", "Hello Ana!", speaker="Ben")]
    with closing(LedgerMemory(**_ABLATIONS["no-names"])) as memory:
        memory.add("n", events)
        assert [item.source_id for item in memory.context("n", "Ana's bees", 100).items] == ["a"]


def test_the_chunk_baseline_reads_chinese():
    with closing(Bm25Chunks(chunk_tokens=8)) as memory:
        memory.add("n", [Event("a", "明天去北京开会。" * 4), Event("b", "周末在家做饭。" * 4)])
        assert [item.source_id for item in memory.context("n", "什么时候去北京？", 50).items] == ["a"]
