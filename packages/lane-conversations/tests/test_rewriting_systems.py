import pytest

from core_lanes.protocols.memory import Context
from core_lanes.testing import assert_gates


@pytest.fixture
def rewriter(overlap):
    def make(*, declares, cites):
        class Shuffling(overlap):
            rewrites = declares

            def context(self, namespace, query, budget, count_tokens):
                context = super().context(namespace, query, budget, count_tokens)
                return Context(" ".join(reversed(context.text.split())), context.items if cites else None)

        return Shuffling

    return make


def test_one_that_cites_is_scored_as_an_upper_bound(run, rewriter):
    result = run(rewriter(declares=True, cites=True), "bm25-chunks")
    metrics = result.findings.metrics
    assert result.passed
    assert metrics["Shuffling.custom.at1000.evidence_recall_upper_bound"].value == 0.625
    assert "Shuffling.custom.at1000.evidence_recall" not in metrics
    assert "Shuffling.custom.at1000.lead_over.bm25-chunks" not in metrics
    assert result.findings.views[0].rows[0][0] == "Shuffling (upper bound)"


def test_an_upper_bound_can_fail_a_floor_but_never_pass_it(run, rewriter):
    system = rewriter(declares=True, cites=True)
    assert run(system, min_recall=0.9).failed_gates == ["Shuffling.min_recall"]
    with pytest.raises(KeyError, match="an upper bound cannot show"):
        run(system, min_recall=0.5).gate("Shuffling.min_recall")


def test_one_that_cites_nothing_is_not_comparable_rather_than_zero(run, rewriter):
    result = run(rewriter(declares=True, cites=False))
    assert result.findings.metrics["Shuffling.custom.at1000.evidence_recall"].value is None
    assert result.findings.views[0].rows[0] == ["Shuffling (not comparable)", "-"]
    with pytest.raises(KeyError, match="not comparable"):
        result.gate("Shuffling.above_no_memory")


def test_one_that_does_not_say_so_gets_no_zero_and_no_pass(run, rewriter):
    result = run(rewriter(declares=False, cites=True))
    assert result.findings.metrics["Shuffling.custom.at1000.evidence_recall"].value is None
    assert result.failed_gates == ["Shuffling.above_no_memory"]
    assert "set `rewrites = True`" in result.gate("Shuffling.above_no_memory").detail


def test_answer_in_context_and_citations_per_token_hold(run, rewriter):
    assert_gates(
        run(rewriter(declares=True, cites=True)),
        "Shuffling.answer_in_context",
        "Shuffling.citations_per_token",
    )


@pytest.mark.parametrize(
    ("text", "gate"), [("I could not summarise that.", "answer_in_context"), ("Porto", "citations_per_token")]
)
def test_each_bites(run, overlap, text, gate):
    class Hollow(overlap):
        rewrites = True

        def context(self, namespace, query, budget):
            return {"text": text, "items": [event.source_id for event in self.events[namespace]]}

    assert f"Hollow.{gate}" in run(Hollow).failed_gates
