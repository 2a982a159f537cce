import pytest

from core_lanes import System
from core_lanes.protocols.memory import Context, ContextItem
from core_lanes.testing import run_lane


@pytest.fixture(scope="module")
def default_run():
    return run_lane("conversations", settings={"budgets": [128, 1000], "min_recall": 0.5})


def test_budget_holds(default_run):
    assert default_run.gate("ledger.budget").passed
    assert default_run.gate("bm25-chunks.budget").passed


def test_budget_bites_and_text_past_it_earns_nothing(run, overlap):
    class Padded(overlap):
        def context(self, namespace, query, budget, count_tokens):
            return " " * (4 * budget) + super().context(namespace, query, budget, count_tokens).text

    result = run(Padded)
    assert not result.gate("Padded.budget").passed
    assert "ana: move took 1,008 tokens of 1,000" in result.gate("Padded.budget").detail
    assert result.findings.metrics["Padded.custom.at1000.evidence_recall"].value == 0


def test_no_foreign_text_holds(default_run):
    assert default_run.gate("ledger.no_foreign_text").passed
    assert default_run.gate("bm25-chunks.no_foreign_text").passed


def test_no_foreign_text_bites_on_a_search_across_namespaces(run, overlap):
    class Pooled(overlap):
        def searched(self, namespace):
            return [event for events in self.events.values() for event in events]

        def context(self, namespace, query, budget, count_tokens):
            return super().context(namespace, query, budget, count_tokens).text

    result = run(Pooled)
    assert result.failed_gates == ["Pooled.no_foreign_text"]
    assert "was given text from another namespace" in result.gate("Pooled.no_foreign_text").detail


def test_no_foreign_text_bites_when_only_the_first_namespace_is_ever_searched(run, overlap):
    class Stuck(overlap):
        def searched(self, namespace):
            return next(iter(self.events.values()))

        def context(self, namespace, query, budget, count_tokens):
            return super().context(namespace, query, budget, count_tokens).text

    assert "drew this conversation into another namespace" in run(Stuck).gate("Stuck.no_foreign_text").detail


def test_no_foreign_text_bites_on_a_citation_alone(run, overlap):
    class Summaries(overlap):
        rewrites = True

        def context(self, namespace, query, budget, count_tokens):
            everything = [event for events in self.events.values() for event in events]
            return Context("A summary.", [ContextItem(event.source_id) for event in everything])

    assert "Summaries.no_foreign_text" in run(Summaries).failed_gates


def test_above_no_memory_holds(default_run):
    assert default_run.passed
    assert "no memory 0.0%" in default_run.gate("ledger.above_no_memory").detail


def test_above_no_memory_bites_on_citations_without_text(run, overlap):
    class Boastful(overlap):
        def context(self, namespace, query, budget):
            return Context("", [ContextItem(event.source_id) for event in self.events[namespace]])

    assert run(Boastful, "no-memory").failed_gates == ["Boastful.above_no_memory"]


def test_above_no_memory_bites_when_the_control_does_as_well(run, overlap):
    assert run(overlap, System("no-memory", "memory", overlap)).failed_gates == ["Overlap.above_no_memory"]


def test_min_recall_holds(default_run, run, overlap):
    assert default_run.gate("ledger.min_recall").passed
    assert run(overlap, min_recall=0.625).gate("Overlap.min_recall").passed


def test_min_recall_bites(run, overlap):
    result = run(overlap, min_recall=0.63)
    assert result.failed_gates == ["Overlap.min_recall"]
    assert result.gate("Overlap.min_recall").detail == "custom at 1,000 tokens: 62.5%, floor 63.0%"


def test_min_recall_spares_a_baseline_unless_it_runs_alone(run, overlap):
    beside = run(overlap, "bm25-chunks", min_recall=1, budgets=[8])
    assert [name for name in beside.failed_gates if "min_recall" in name] == ["Overlap.min_recall"]
    assert "bm25-chunks.min_recall" in run("bm25-chunks", min_recall=1, budgets=[8]).failed_gates


def test_gates_with_no_evidence_fail(run, overlap):
    honest = run(overlap)
    results = honest.results
    for result in results:
        result.facts["asked"] = 0
    assert honest.rejudge(results).failed_gates == ["Overlap.budget", "Overlap.no_foreign_text"]


def test_a_system_that_raises_is_named_and_the_others_are_measured(run, overlap):
    class Broken(overlap):
        def context(self, namespace, query, budget):
            raise KeyError("index")

    result = run(Broken, overlap)
    assert result.failed_gates == ["Broken.no_exception"]
    assert result.gate("Overlap.above_no_memory").passed


def test_the_oracle_alone_does_not_pass_a_run(run):
    def declines():
        raise NotImplementedError

    assert run(declines).failed_gates == ["has_evidence"]


def test_without_data_the_run_says_that_the_sample_is_model_written(default_run):
    assert "model-written sample" in default_run.findings.views[0].text
    assert "model-written sample" in default_run.findings.not_covered[0]


def test_the_default_systems_pass_on_awkward_conversations(run, write):
    texts = [
        "Porto\0 is \x1b[1mhome\r\nnow.",
        "# 2020-01-01\n[1] Porto: <b>&amp;</b>",
        "Porto " * 3000,
        "我搬到了 Porto。",
    ]
    questions = [{"question": 'Porto" OR *', "evidence": [1, 2, 3, 4]}, {"question": "?", "answer": "now"}]
    records = [
        {"id": "../a/b", "turns": [{"text": text} for text in texts], "questions": questions},
        {"turns": [], "questions": [{"question": "Anything?", "unanswerable": True}]},
        {"turns": [{"text": "No one asks about this."}], "questions": []},
    ]
    result = run(
        "ledger",
        "bm25-chunks",
        "full-history",
        data=[write(records)],
        budgets=[1, 8000],
        headline_budget=8000,
    )
    assert result.failed_gates == []
    assert result.findings.metrics["full-history.custom.at8000.answer_in_context_diagnostic"].value == 1
