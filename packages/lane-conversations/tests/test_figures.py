import json
import math
import shutil
from datetime import datetime

import pytest

from core_lanes import System, UsageError
from core_lanes.protocols.memory import Context
from core_lanes.testing import run_lane
from core_lanes.views import Plot
from lane_conversations import Question, Scorer, _lane, load
from lane_conversations._official import official_scores


def values(result):
    return {name: metric.value for name, metric in result.findings.metrics.items()}


@pytest.fixture
def first_only(overlap):
    class FirstOnly(overlap):
        def searched(self, namespace):
            return self.events[namespace][:1]

    return FirstOnly


def test_recall_is_the_mean_over_questions_of_the_mean_over_gold_turns(run, overlap):
    result = run(overlap)
    recall = result.findings.metrics["Overlap.custom.at1000.evidence_recall"]
    assert (recall.value, *recall.interval) == pytest.approx((0.625, 0.0089, 0.9968), abs=1e-4)
    assert recall.clusters == {"ana": (1.5, 3), "chat": (1.0, 1)}
    assert values(result)["Overlap.custom.at1000.by_type.multi-hop.evidence_recall"] == 0.5
    assert values(result)["oracle.custom.at1000.evidence_recall"] == 1
    assert values(result)["data.custom.questions_scored"] == 4


def test_part_of_a_turn_earns_its_share_but_is_not_a_whole_turn(run, overlap):
    class Clipped(overlap):
        def context(self, namespace, query, budget):
            return self.events[namespace][0].text[:24]

    found = values(run(Clipped, max_conversations=1))
    assert found["Clipped.custom.at1000.evidence_recall"] == pytest.approx(19 / 24 / 3)
    assert found["Clipped.custom.at1000.whole_turn_recall"] == 0


def test_the_scorer_agrees_with_the_lane(samples):
    ana, _ = load(samples / "conversations-v1.jsonl")
    scorer, pets, context = Scorer(ana), ana.questions[1], "[3] Ana: Our greyhound Biscuit hates rain."
    assert scorer.shares(pets, context) == {"t3": 1, "t4": 0}
    assert scorer.recall(pets, context) == 0.5
    assert scorer.answer_in_context(pets, "A TABBY!")
    assert not scorer.answer_in_context(pets, "peppermint")
    with pytest.raises(ValueError, match="no gold evidence"):
        scorer.recall(ana.questions[3], context)


@pytest.mark.parametrize(
    ("answer", "context", "found"),
    [
        ("India", "“India”", True),
        ("India", "Indiana", False),
        ("no", "No information available.", False),
        ("no", "Ana: No, never.", True),
        ("Zo", "Zoë", False),
        ("东京", "我住在东京。", True),
    ],
)
def test_an_answer_stands_in_a_context_as_whole_words_in_any_script(samples, answer, context, found):
    scorer = Scorer(next(load(samples / "locomo.json")))
    assert scorer.answer_in_context(Question("q", "?", "any", answers=(answer,)), context) is found


def test_leads_are_paired_over_conversations(run, overlap, first_only):
    result, lead = (
        run(overlap, first_only, baselines=["FirstOnly"]),
        "Overlap.custom.at1000.lead_over.FirstOnly",
    )
    assert result.findings.metrics[lead].interval == pytest.approx(
        (1 / 8 - 12.706205 / 12, 1 / 8 + 12.706205 / 12)
    )
    assert {name.removeprefix(lead): value for name, value in values(result).items() if lead in name} == {
        "": 0.125,
        ".conversations_ahead": 1,
        ".conversations_behind": 0,
        ".in.ana": pytest.approx(1 / 6),
        ".in.chat": 0,
    }


def test_tokens_to_reach_a_recall_lie_between_the_budgets(run, write, overlap):
    turns = [{"text": f"key {letter * 35}"} for letter in "abcd"]  # Ten tokens each, with its line end.
    data = write([{"turns": turns, "questions": [{"question": "key", "evidence": [1, 2, 3, 4]}]}])
    found = values(run(overlap, data=[data], budgets=[10, 30], recall_targets=[0.1, 0.5, 0.9]))
    needed = [found[f"Overlap.custom.recall{target}.tokens_estimated_needed"] for target in (10, 50, 90)]
    assert needed == [10, round(math.sqrt(10 * 30)), None]


def test_ablations_run_at_the_headline_budget_beside_their_system(run, overlap, first_only):
    def build(whole=True):
        return overlap() if whole else first_only()

    system = System("mine", "memory", build, variants={"no-rest": {"whole": False}, "other": {}})
    found = values(run(system, budgets=[500, 1000], ablations=True))
    assert found["mine/no-rest.custom.at1000.lead_over.mine"] == -0.125
    assert not [name for name in found if name.startswith(("mine/other", "mine/no-rest.custom.at500"))]


def test_longmemeval_official_metrics_rank_user_turns_only(run, samples, overlap):
    class Whole(overlap):
        def chosen(self, namespace, *asked):
            best = super().chosen(namespace, *asked)
            return [*best, *(event for event in self.events[namespace] if event not in best)]

    found = values(run(Whole, data=[samples / "longmemeval.json"]))
    # The assistant's turn is retrieved first and does not count, so the gold stands first and third.
    assert found["Whole.longmemeval.official.turn_ndcg_any@5"] == pytest.approx((1 + 1 / math.log2(3)) / 2)
    assert found["Whole.longmemeval.official.session_recall_all@5"] == 1
    assert found["oracle.longmemeval.official.turn_recall_all@5"] == 1
    assert found["data.longmemeval.questions_scored"] == 1


def test_official_formulas():
    scores = {name: score for name, _, score in official_scores("longmemeval", "turn", [2, 8])}
    assert (scores["turn_recall_all@5"], scores["turn_recall_all@10"]) == (0, 1)
    assert scores["turn_ndcg_any@10"] == pytest.approx((1 + 1 / 3) / 2)
    assert ("turn_recall@10", 10, 0.5) in official_scores("locomo", "turn", [1, 7, 0, 30])


def test_official_metrics_are_not_covered_without_a_ranking(run, samples, overlap):
    class Plain(overlap):
        def context(self, namespace, query, budget, count_tokens):
            return super().context(namespace, query, budget, count_tokens).text

    result = run(Plain, data=[samples / "locomo.json"])
    assert not [name for name in values(result) if name.startswith("Plain.locomo.official")]
    assert any("need a ranking" in line for line in result.findings.not_covered)
    assert values(result)["data.locomo.evidence_ids_unusable"] == 2


def test_factconsolidation_is_a_named_diagnostic_at_256_tokens(run, samples, overlap):
    found = values(run(overlap, data=[samples / "memoryagentbench.json"]))
    assert found["Overlap.factconsolidation_sh.at256.answer_in_context_diagnostic"] == 0.5
    assert not [name for name in found if "evidence_recall" in name or name.startswith("oracle")]


def test_every_question_and_the_plot_are_described(run, overlap):
    findings = run(overlap, budgets=[8, 1000]).findings
    views, half = findings.views, findings.questions[1]
    assert [each.score for each in findings.questions] == [1, 0.5, 0, 1]
    assert half.gold[1].endswith(": Pepper, a tabby, sleeps all day.")
    assert (half.context, half.trace) == ("Our greyhound Biscuit hates rain.", 't3: {"place": 0}')
    [plot] = [view for view in views if isinstance(view, Plot)]
    assert plot.series[0].points == [(8, 25), (1000, 62.5)]


def test_a_system_is_told_nothing_of_the_gold(run, samples):
    seen = []

    class Spy:
        def add(self, *args, **keywords):
            seen.append((args, keywords))

        def context(self, *args, **keywords):
            seen.append((args, keywords))
            return Context("")

    run(Spy, data=[samples / "longmemeval.json"])
    assert "2023-05-20T10:00:00+00:00" in repr(seen)
    assert not any(giveaway in repr(seen) for giveaway in ("answer", "_abs", "multi-session"))


def test_the_digest_follows_content_and_not_names_or_order(run, samples, tmp_path, overlap, first_only):
    def digest(factory, *data):
        return run(System("mine", "memory", factory, reproducible=True), data=data).digest

    files = samples / "locomo.json", samples / "longmemeval.json"
    renamed = shutil.copy(files[0], tmp_path / "other")
    assert digest(overlap, *files) == digest(overlap, files[1], renamed) != digest(first_only, *files)


def test_two_files_are_not_pooled_and_one_is_not_read_twice(run, samples, write, overlap):
    whole = samples / "longmemeval.json"
    found = values(run(overlap, data=[whole, write(json.loads(whole.read_bytes())[:1])]))
    assert {found[f"data.{name}.conversations"] for name in ("longmemeval", "longmemeval-2")} == {1, 2}
    with pytest.raises(UsageError, match="hold the same data"):
        run(overlap, data=[whole, whole])


def test_bad_data_stops_the_run_before_any_system_is_built(run, samples, write):
    def never():
        pytest.fail("a case ran")

    good, abstention = json.loads((samples / "longmemeval.json").read_bytes())
    for records, message in [
        ([good, {}], "line 2"),
        ([good, good], "the id 'a1'"),
        ([abstention], "nothing"),
    ]:
        with pytest.raises(UsageError, match=message):
            run(never, data=[write(records)])


def test_cases_of_a_large_file_are_made_as_they_are_needed(run, overlap, monkeypatch):
    listed = run(overlap)
    monkeypatch.setattr(_lane, "_LISTED_BYTES", 0)
    assert next(listed.lane.cases(listed.plan)).payload.conversation.id == "ana"
    assert values(run(overlap)) == values(listed)


@pytest.mark.slow
def test_exact_tokens_are_named_as_such(run):
    result = run("ledger", "bm25-chunks", tokenizer="gpt2", budgets=[40])
    assert result.passed
    assert 0 < values(result)["ledger.custom.at40.retrieval_tokens_exact_mean"] <= 40


def test_the_model_tokens_that_a_system_reports_are_kept_apart_from_the_size_of_the_source(run, overlap):
    class Spends(overlap):
        model_tokens = 0

        def add(self, namespace, events):
            self.model_tokens += 100
            super().add(namespace, events)

        def maintain(self):
            self.model_tokens += 30

        def chosen(self, *asked):
            self.model_tokens += 7
            return super().chosen(*asked)

    found = values(run(Spends, overlap, budgets=[8, 1000]))
    names = ("ingestion_model_tokens", "retrieval_model_tokens_mean", "source_tokens_estimated")
    assert [found[f"Spends.custom.{name}"] for name in names] == [200, 7, 51]
    assert found["Spends.custom.maintenance_model_tokens"] == 60
    assert "Overlap.custom.ingestion_model_tokens" not in found


def test_a_memory_is_not_asked_the_worked_example_of_memoryagentbench(run, write, overlap):
    text = "[example] Who took the vase? Answer: A\nNow Answer the Question: Who rang the bell?"
    path = write([{"context": "Rui rang the bell.", "questions": [text], "answers": [["Rui"]]}])
    queries = set()

    class Listens(overlap):
        def chosen(self, namespace, query, *rest):
            queries.add(query)
            return super().chosen(namespace, query, *rest)

    run(System("mine", "memory", Listens, reproducible=True), data=[path])
    assert (queries, next(load(path)).questions[0].text) == ({"Who rang the bell?"}, text)


def test_a_system_that_reads_the_local_zone_scores_alike_in_any(samples, monkeypatch):
    class Local:
        def add(self, namespace, events):
            pass

        def context(self, namespace, query, budget, now):
            return str(datetime.fromisoformat(now).astimezone()) if now else ""

    monkeypatch.setenv("TZ", "JST-9")
    result = run_lane(
        "conversations", systems=[Local], data=[samples / "conversations-v1.jsonl"], timeout=120
    )
    assert result.results[0].measures["asked"][0]["context"] == "2026-05-02 17:01:00+00:00"
