"""What every retrieving memory owes the lanes."""

import subprocess
import sys

import pytest

from core_lanes.protocols.memory import Event

FAST = [
    *("ledger", "ledger-dense", "ledger/cross-chunks", "ledger/cross-ledger-store"),
    *("bm25-chunks", "bm25-chunks/overlap"),
    *("hybrid-rag", "hybrid-rag/untuned", "hybrid-rag/score-fusion", "dense-only"),
]
OUTSIDE = [
    pytest.param(name, marks=pytest.mark.slow)
    for name in ("lancedb", "mem0", "mem0/keywords", "langgraph", "mempalace", "mempalace/union")
]
QUESTION = "Who adopted a greyhound?"
ODD_NAMESPACE = "o'brien */ x"


@pytest.fixture(scope="module", params=FAST + OUTSIDE)
def memory(request, build, chat, tmp_path_factory):
    memory = build(request.param, tmp_path_factory.mktemp("memory"))
    memory.add("ana", chat[:15])
    memory.add(ODD_NAMESPACE, [Event("t/20", "I adopted a greyhound called Pretzel."), Event("blank", " ")])
    memory.add("ana", [])
    memory.add("ana", chat[15:])
    return memory


def test_shows_the_answer_with_its_speaker_and_date(memory):
    text = memory.context("ana", QUESTION, 300).text
    assert "Ana: I adopted a greyhound called Biscuit." in text
    assert "2026-03-05" in text


def test_cited_spans_stand_in_the_context(memory, chat):
    context = memory.context("ana", QUESTION, 300)
    texts = {event.source_id: event.text for event in chat}
    assert "t/20" in [item.source_id for item in context.items]
    for item in context.items:
        assert texts[item.source_id][slice(*item.span)] in context.text
        assert item.trace


@pytest.mark.parametrize("budget", [0, 1, 17, 100])
@pytest.mark.parametrize("count", [len, lambda text: len(text.split()), lambda text: len(text) ** 2 // 400])
def test_keeps_the_budget_by_the_callers_count(memory, budget, count):
    assert count(memory.context("ana", "kettle chore", budget, count_tokens=count).text) <= budget


def test_namespaces_are_apart(memory):
    assert "Pretzel" not in memory.context("ana", "greyhound called Pretzel", 4000).text
    other = memory.context(ODD_NAMESPACE, "greyhound called Biscuit", 4000).text
    assert "Pretzel" in other
    assert "Biscuit" not in other
    assert memory.context("*", QUESTION, 300).text == ""


@pytest.mark.parametrize("query", ['"greyhound adopted"', "greyhound AND (NOT) * ^ text:", "greyhound'; --"])
def test_query_syntax_is_plain_text(memory, query):
    assert "Biscuit" in memory.context("ana", query, 2000).text


@pytest.mark.parametrize("query", ["", "  ", "?!", "the"])
def test_a_query_with_no_words_is_no_error(memory, query):
    assert len(memory.context("ana", query, 50).text) <= 200


@pytest.mark.parametrize(
    "name",
    [
        "ledger",
        "ledger-dense",
        *(pytest.param(each, marks=pytest.mark.slow) for each in ("mem0", "langgraph")),
    ],
)
def test_forgetting_takes_one_event_of_one_namespace(build, chat, tmp_path, name):
    memory = build(name, tmp_path)
    for namespace in ("ana", "copy"):
        memory.add(namespace, chat)
    memory.forget("ana", ["t/20"])
    assert ["Biscuit" in memory.context(each, QUESTION, 300).text for each in ("ana", "copy")] == [
        False,
        True,
    ]


def test_registering_imports_no_system():
    heavy = "{'apsw', 'core_ledger', 'onnxruntime', 'lancedb', 'mem0', 'langgraph', 'chromadb'}"
    code = f"import sys, core_lanes_systems.memory; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("name", ["ledger", "ledger-dense", "hybrid-rag"])
def test_a_fitted_system_names_its_sets_and_not_those_of_the_outside_table(build, name):
    assert {"locomo", "carmem", "memsyco"} & set(build(name).fitted_on) == {"locomo"}
