import hashlib
import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core_lanes._scorecard import scores as _scores

pytestmark = pytest.mark.usefixtures("inline")


@pytest.fixture
def red(cli, monkeypatch):
    """A check that fails, as each of three streams has lost its first word."""
    cli("run", "all", "--out", "old")
    monkeypatch.setenv("TOY_FORGETS", "1")
    return cli("run", "all", "--out", "new", "--check", "old")


def test_every_question_is_written_with_its_gold_and_context(red):
    records = [json.loads(line) for line in red.text("questions.jsonl").splitlines()]
    assert [(each["id"], each["score"]) for each in records[:2]] == [("s1/w0", 0), ("s1/w1", 1)]
    assert len(records) == 12
    assert all((each["gold"][0] in each["context"]) == each["score"] for each in records)
    assert red.card["lanes"]["echo"]["scores"] == {"notebook": "0 1*3 0 1*3 0 1*3"}


def test_a_failed_check_gives_one_table_and_then_the_questions(red):
    for text in (red.words, red.text("summary.md").replace("| ", "")):
        parts = [
            "what old new change",
            "100.0% 75.0% ",
            "3 questions got worse and 0 better",
            "plain word 0?",
        ]
        places = [text.index(part, text.index("What got worse")) for part in parts]
        assert places == sorted(places)
    assert "core-lanes explain old new" in red.output


def test_a_regressed_lane_says_so_everywhere(red):
    assert red.card["lanes"]["echo"]["regressed"]
    assert "echo regressed" in red.words
    assert "| echo | regressed |" in red.text("summary.md")
    assert 'class="badge regressed"' in red.text("report.html")
    assert 'class="badge passed"' not in red.text("report.html")
    assert '<testcase classname="echo" name="no_regression">\n      <failure' in red.text("junit.xml")


def test_plots_show_the_recorded_run(cli):
    cli("run", "all", "--out", "old", "--system=notebook/leaky")
    cli("run", "all", "--out", "new", "--system=notebook/leaky", "--check", "old")
    drawn = [next(Path(run, "plots").iterdir()).read_text() for run in ("old", "new")]
    assert ["as recorded" in each for each in drawn] == [False, True]


def test_explain_shows_both_contexts_and_marks_what_went(cli, red):
    lost = json.loads(red.text("questions.jsonl").splitlines()[0])["gold"][0]
    words = cli("explain", "old", "new", "--full").words
    assert f"Newly missed, 100% to 0% (notebook, echo s1/w0) plain word 0? gold: {lost}" in words
    assert f"old context: - {lost}" in words
    backwards = cli("explain", "new", "old", "--brief").words
    assert (backwards.count("Newly found"), "context:" in backwards) == (3, False)


def test_explain_groups_the_losses_and_is_short_unless_asked(cli, monkeypatch):
    cli("run", "all", "--out", "old")
    monkeypatch.setenv("TOY_FORGETS", "3")
    cli("run", "all", "--out", "new")
    words = cli("explain", "old", "new").words
    assert ("echo notebook even 6 0" in words, "echo notebook odd 3 0" in words) == (True, True)
    assert (words.count("Newly missed"), "context:" in words) == (5, False)
    assert cli("explain", "old", "new", "--brief").words.count("Newly missed") == 9
    assert cli("explain", "old", "new", "--question", "s2/w1").words.count("new context:") == 1


def test_a_slowdown_is_told_in_the_console_and_the_summary(cli, monkeypatch):
    cli("run", "all", "--out", "old")
    assert "times the recorded" not in cli("run", "all", "--check", "old").words
    monkeypatch.setenv("TOY_LATENCY", "5")
    slow = cli("run", "all", "--check", "old")
    assert slow.status == 0
    assert all(
        "latency_ms is 5.0 times the recorded" in each for each in (slow.words, slow.text("summary.md"))
    )


def test_a_log_gets_a_line_of_progress_now_and_then(cli, monkeypatch):
    monkeypatch.setattr("core_lanes._report.terminal._LOG_SECONDS", 0.02)
    assert " of 3 cases done in " in cli("run", "all", "--set=echo.pause=0.1").words


def test_explain_needs_only_the_scorecards_and_trusts_no_other_runs_questions(cli, red):
    shutil.copy("new/questions.jsonl", "old")
    words = cli("explain", "old", "new", "--full").words
    assert ("old context" in words, "new context" in words, "no questions.jsonl of its own" in words) == (
        0,
        1,
        1,
    )
    Path("new/questions.jsonl").unlink()
    assert cli("explain", "old", "new").words.count("Newly missed") == 3


@pytest.mark.parametrize("schema", [1, 2, 3])
def test_the_questions_of_each_release_are_read_and_later_ones_refused(cli, red, schema):
    sample = Path(__file__).parent / "samples" / f"questions-{min(schema, 2)}.jsonl"
    data = sample.read_bytes().replace(b'"schema": 2', b'"schema": %d' % schema)
    card = json.loads(Path("old/scorecard.json").read_text())
    card["provenance"]["questions_sha256"] = hashlib.sha256(data).hexdigest()
    Path("old/scorecard.json").write_text(json.dumps(card))
    Path("old/questions.jsonl").write_bytes(data)
    assert ("later release" if schema == 3 else "old context: - w") in cli(
        "explain", "old", "new", "--full"
    ).words


def test_explain_refuses_runs_of_other_questions(cli, red):
    cli("run", "all", "--seed", "2", "--out", "other")
    result = cli("explain", "old", "other")
    assert (result.status, "different seeds or data" in result.words) == (2, True)


def test_a_row_of_scores_that_does_not_fit_its_questions_is_refused(cli, red):
    card = red.card
    card["lanes"]["echo"]["scores"]["notebook"] = "1*999999999"
    Path("edited.json").write_text(json.dumps(card))
    assert "999999999 scores for 12 questions" in cli("explain", "old", "edited.json").words


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.dictionaries(st.text("ab/ ", max_size=4), st.sampled_from([0, 1, 0.333, -2, 512, None])))
def test_scores_come_back_as_they_were(asked):
    ids = _scores.ungrouped(_scores.grouped(asked))
    scores = {question: score for question, score in asked.items() if score is not None}
    assert _scores.unpack(_scores.pack(scores, ids), ids) == scores
