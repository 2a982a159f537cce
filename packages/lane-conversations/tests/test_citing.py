"""What must be right before a figure is quoted."""

import itertools
import json

import pytest

from core_lanes import System
from core_lanes.views import Note, Table

HEAVY = " ".join(["filler"] * 12)


@pytest.fixture
def locomo(write):
    """Sixty turns that match alike, of which the gold is the fortieth."""
    turns = [{"speaker": "Ana", "dia_id": f"D1:{n}", "text": f"key {n:02} {HEAVY}"} for n in range(1, 61)]
    record = {
        "sample_id": "one",
        "conversation": {"session_1": turns, "session_1_date_time": "1:00 pm on 8 May, 2023"},
        "qa": [{"question": "key", "answer": "40", "evidence": ["D1:40"], "category": 4}],
    }
    return write(json.dumps([record]).encode(), "locomo.json")


def test_a_k_beyond_the_ranking_is_left_out(run, locomo, overlap):
    def official(budget):
        findings = run(overlap, data=[locomo], budgets=[budget]).findings
        prefix = "Overlap.locomo.official.turn_recall@"
        found = {
            int(name.removeprefix(prefix)): m.value for name, m in findings.metrics.items() if prefix in name
        }
        return found, " ".join(findings.not_covered)

    short, reason = official(700)
    assert short == {5: 0, 10: 0, 25: 0}
    assert "turn_recall@50: its rankings in 700 tokens are too short" in reason
    assert official(2000)[0] == short | {50: 1}


def test_so_is_one_beyond_a_ranking_of_large_chunks(run, locomo):
    class Chunks:
        def add(self, namespace, events):
            self.events = getattr(self, "events", {}) | {namespace: events}

        def context(self, namespace, query, budget):
            size = 1 if query == "key" else 15
            events = self.events[namespace][: budget // (size * 23) * size]
            return {"text": "\n".join(e.text for e in events), "items": [e.source_id for e in events]}

    # One ranking is long enough for k = 25. The other ends at 15, with room left for several turns.
    record = json.loads(locomo.read_text())
    record[0]["qa"] = [
        {"question": text, "answer": "18", "evidence": ["D1:18"], "category": 4}
        for text in ("key", "which key")
    ]
    locomo.write_text(json.dumps(record))
    name = "Chunks.locomo.official.turn_recall@25"
    assert name not in run(Chunks, data=[locomo], budgets=[640]).findings.metrics
    assert run(Chunks, data=[locomo], budgets=[1000]).findings.metrics[name].value == 1


def test_whether_a_system_repeats_itself_is_found_on_a_long_conversation(run, write, overlap):
    builds = itertools.count()

    class Varies(overlap):
        def add(self, namespace, events):
            super().add(namespace, events[next(builds) :])

    turns = [{"text": f"key {number} {HEAVY * 10}"} for number in range(60)]
    data = write([{"turns": turns, "questions": [{"question": "key", "evidence": [3]}]}])
    metrics = run(overlap, Varies, data=[data]).findings.metrics
    assert metrics["Overlap.custom.source_tokens_estimated"].value > 10_000
    assert [metrics[f"{name}.custom.repeats_itself"].value for name in ("Overlap", "Varies")] == [True, False]


def test_the_output_says_who_was_fitted_on_the_data(run, samples, overlap):
    systems = [
        System(name, "memory", type(name, (overlap,), {"fitted_on": sets}))
        for name, sets in (("seen", ["locomo-dev"]), ("unseen", ["other"]), ("silent", None))
    ]
    findings = run(*systems, data=[samples / "locomo.json"]).findings
    assert findings.info["data"]["locomo"]["fitted_on_it"] == {"seen": True, "unseen": False}
    table = next(view for view in findings.views if isinstance(view, Table) and view.headline)
    assert [row[0] for row in table.rows[:3]] == ["seen (fitted)", "unseen", "silent"]
    notes = " ".join(view.text for view in findings.views if isinstance(view, Note) and view.headline)
    assert "Not fitted on locomo: unseen." in notes


def test_latency_is_a_headline_and_an_unknown_size_is_not_zero(run, overlap):
    findings = run(overlap, "ledger").findings
    (cost,) = (view for view in findings.views if isinstance(view, Table) and view.title == "custom: cost")
    assert (cost.headline, cost.rows[0][-1], cost.rows[1][-1] > 0) == (True, "unknown", True)
    assert "Overlap.custom.stored_bytes" not in findings.timings


ADAPTER = """
import os

class Mine:
    reproducible = True

    def add(self, namespace, events):
        self.texts = getattr(self, "texts", {}) | {namespace: [event.text for event in events]}

    def context(self, namespace, query, budget):
        lossy = os.environ.get("LOSSY") and budget == 512
        texts = [text.upper() if os.environ.get("LOUD") else text for text in self.texts[namespace]]
        return {"passages": ["only the tight context"] if lossy else texts}
"""


def test_the_context_shown_is_the_one_that_failed(cli, tmp_path, monkeypatch):
    (tmp_path / "tight.py").write_text(ADAPTER)
    flags = ["--set=conversations.systems=tight:Mine", "--set=conversations.budgets=512,1000"]
    flags += ["--set=conversations.max_conversations=1"]
    assert cli("run", "conversations", *flags, "--out=old").exit_code == 0
    monkeypatch.setenv("LOSSY", "1")
    red = cli("run", "conversations", *flags, "--out=new", "--check=old")
    assert (red.exit_code, " 0 questions got worse" in red.stdout) == (1, False)
    shown = cli("explain", "old", "new", "--full").stdout
    assert "new context at 512 tokens:\n  + only the tight context" in shown
    assert "old context at 512 tokens" in shown
    assert "Losses by session" in cli("explain", "old", "new").stdout


def test_a_changed_digest_names_a_question_though_no_score_moved(cli, tmp_path, monkeypatch):
    (tmp_path / "loud.py").write_text(ADAPTER)
    flags = ["--set=conversations.systems=loud:Mine", "--set=conversations.budgets=512"]
    flags += ["--set=conversations.max_conversations=1"]
    assert cli("run", "conversations", *flags, "--out=old").exit_code == 0
    monkeypatch.setenv("LOUD", "1")
    red = cli("run", "conversations", *flags, "--out=new", "--check=old", "--check-digest")
    assert (red.exit_code, "loud:Mine first gave another context for sample/" in red.stdout) == (1, True)
