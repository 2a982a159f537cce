import sqlite3
from contextlib import closing

import pytest

from core_lanes import System, UsageError
from core_lanes.protocols.memory import Context
from core_lanes.testing import run_lane
from lane_evidence import EvidenceLane, EvidenceSettings
from lane_evidence._storage import compacted_size


def test_the_ledger_is_measured_with_and_without_claims(real_run):
    metrics = real_run.findings.metrics
    arms = {name.removesuffix(".scored_by") for name in metrics if name.endswith(".scored_by")}
    assert arms == {"ledger.claims.n1000", "ledger.text.n1000", "bm25-chunks/24.text.n1000"}
    own, its = (metrics[f"{arm}.n1000.supported_rate"] for arm in ("ledger.claims", "bm25-chunks/24.text"))
    gap = metrics["ledger.claims.n1000.supported_rate_minus_baseline"]
    assert gap.value == pytest.approx(own.value - its.value)
    assert gap.interval[0] <= gap.value <= gap.interval[1]
    assert real_run.findings.timings["ledger.claims.n1000.latency_p95_ms"].samples == 400


def test_every_system_gets_the_same_events_and_only_a_taker_gets_claims(run_small, sound):
    runs = []

    class Taker(sound):
        reproducible = True  # So that it is built only once for each run.

        def close(self):
            runs.append([event for events in self.events.values() for event in events.values()])

    class Plain(Taker):
        takes_claims = False

    run_small(Taker, Plain)
    assert [any(event.claims for event in events) for events in runs] == [True, False, False]
    assert runs[1] == runs[2]
    assert [event.text for event in runs[0]] == [event.text for event in runs[1]]


@pytest.mark.parametrize("declared", [True, False])
def test_a_system_that_rewrites_is_scored_by_its_citations_as_an_upper_bound(run_small, sound, declared):
    class Rewriter(sound):
        rewrites = declared

        def line(self, event):
            return super().line(event).replace(" ", "_")

    metrics = run_small(Rewriter, sound).findings.metrics
    bound = metrics["Rewriter.text.n300.supported_rate_upper_bound"].value
    assert bound == metrics["Overlap.text.n300.supported_rate"].value > 0
    assert "Rewriter.text.n300.supported_rate" not in metrics
    assert "Rewriter.text.n300.stale_leakage" not in metrics


def test_a_system_that_rewrites_and_cites_nothing_is_not_comparable(run_small, sound):
    class Summariser(sound):
        rewrites = True

        def context(self, namespace, query, budget, count_tokens):
            return "Porto." if budget > 1 else ""

    run = run_small(Summariser, sound, baseline="Overlap", scales=[300, 400])
    own = {
        name: metric.value for name, metric in run.findings.metrics.items() if "Summariser.text.n300" in name
    }
    assert own.pop("Summariser.text.n300.scored_by") == "not_comparable"
    assert all("context_tokens" in name or "answer_in_context" in name for name in own)
    assert any(note.startswith("Summariser: the hypothesis") for note in run.findings.not_covered)


def test_citing_without_quoting_earns_nothing(run_small, sound):
    class Boaster(sound):
        def context(self, namespace, query, budget, count_tokens):
            context = super().context(namespace, query, budget, count_tokens)
            return Context("".join(context.text.splitlines(True)[-1:]), context.items)

    metrics = run_small(Boaster, sound).findings.metrics
    boasted, honest = (metrics[f"{name}.text.n300.evidence_recall"].value for name in ("Boaster", "Overlap"))
    assert boasted < honest / 4


def test_ablations_are_compared_with_the_whole_and_only_one_gets_feedback(run_small, sound):
    taught = set()

    class Tunable(sound):
        def __init__(self, label="whole"):
            super().__init__()
            self.label = label

        def ranked(self, namespace, query):
            return self.visible(namespace) if self.label == "no-ranking" else super().ranked(namespace, query)

        def reinforce(self, namespace, query, source_ids):
            taught.add(self.label)

    variants = {name: {"label": name} for name in ("no-ranking", "with-reinforcement", "large")}
    run = run_small(
        System("tunable", "memory", Tunable, variants=variants),
        ablations=[300],
        streams=3,
        ablation_streams=2,
    )
    gaps = {
        name: m
        for name, m in run.findings.metrics.items()
        if name.endswith("n300.supported_rate_minus_whole")
    }
    assert [name.split(".")[0] for name in gaps] == ["tunable/no-ranking", "tunable/with-reinforcement"]
    blind, same = gaps.values()
    assert blind.interval[1] < 0 == same.value
    assert run.findings.timings["tunable/no-ranking.claims.n300.latency_p95_ratio"].samples == 2 * 60
    assert run.findings.metrics["n300.questions"].value == 3 * 60
    assert taught == {"with-reinforcement"}


def test_model_tokens_are_given_per_event_and_per_query(run_small, sound):
    class Spends(sound):
        takes_claims, model_tokens = False, 0

        def rebuild(self):
            self.model_tokens += 10**6

        def maintain(self):
            self.model_tokens += 150

        def ranked(self, namespace, query):
            self.model_tokens += 7
            return super().ranked(namespace, query)

        def add(self, namespace, events):
            self.model_tokens += 3 * len(events)
            super().add(namespace, events)

    metrics = run_small(Spends).findings.metrics
    assert metrics["Spends.text.n300.ingestion_model_tokens_per_event"].value == 3
    assert metrics["Spends.text.n300.maintenance_model_tokens_per_event"].value == 4 * 150 / 300
    assert metrics["Spends.text.n300.retrieval_model_tokens_per_query"].value == 7


def test_every_question_is_kept_and_a_miss_shows_its_gold_context_and_trace(run_small, sound):
    questions = run_small(sound).findings.questions
    assert len({(each.system, each.id) for each in questions}) == 2 * 60
    miss = next(each for each in questions if each.type == "multi_hop" and each.score < 1)
    assert len(miss.gold) > 1
    assert miss.context.startswith("202")
    assert '"rank": 0' in miss.trace


def test_two_runs_give_one_digest(run_small):
    assert run_small("ledger").digest == run_small("ledger").digest


def test_the_full_profile_is_as_large_as_promised():
    full = EvidenceSettings(**EvidenceLane.profiles["full"])
    assert (full.split, full.scales) == ("test", (1_000, 10_000, 100_000))
    assert full.streams >= 10
    assert full.streams * full.questions >= 200


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"scales": [300]}, "raise `scales` or lower `questions`"),
        ({"former_mark": "("}, "not a regular expression"),
        ({"former_mark": "old|"}, "matches an empty line"),
        ({"split": "train"}, "development"),
        ({"tokenizer": "words"}, "unknown tokenizer"),
    ],
)
def test_bad_settings_name_their_cause(settings, cause):
    with pytest.raises(UsageError, match=cause):
        run_lane("evidence", settings=settings)


def test_size_is_taken_after_a_vacuum(tmp_path):
    with closing(sqlite3.connect(tmp_path / "any.name", isolation_level=None)) as database:
        database.executescript("CREATE TABLE t AS SELECT zeroblob(1000000); DROP TABLE t")
    (tmp_path / "notes.txt").write_text("12345")
    size, refused = compacted_size(tmp_path)
    assert (size, refused) == ((tmp_path / "any.name").stat().st_size + 5, [])
    assert size < 20_000
