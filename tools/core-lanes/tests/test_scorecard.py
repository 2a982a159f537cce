import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from core_lanes import Case, Evidence, Findings, Gate, Lane, LaneSettings, Metric, UsageError, digest
from core_lanes._base.files import write_atomically
from core_lanes._scorecard.format import read_scorecard

pytestmark = pytest.mark.usefixtures("inline")


def test_a_passing_run_has_the_documented_shape(cli):
    result = cli("run", "all")
    card, lane = result.card, result.card["lanes"]["echo"]
    assert (result.status, card["schema"], card["passed"]) == (0, 3, True)
    assert card["digest"] == digest([["echo", lane["digest"]]])
    assert lane["gates"][1] == {"name": "notebook.recall", "passed": True, "detail": "plain 1.0"}
    assert lane["metrics"]["notebook.recall"]["value"] == 1.0
    assert lane["timings"]["latency_ms"]["samples"] == 3
    assert lane["not_covered"] == ["plain: speech"]
    assert card["provenance"]["git"] is None
    assert card["provenance"]["cache"]["state"] == "cold"
    assert "pluggy" in card["provenance"]["dependencies"]


def test_a_failed_gate_is_status_1(cli):
    result = cli("run", "all", "--system", "notebook/leaky")
    assert (result.status, result.card["passed"]) == (1, False)
    assert [name for name, gate in result.gates().items() if not gate["passed"]] == ["notebook/leaky.recall"]


def test_provenance_gives_the_commit_and_whether_it_is_dirty(cli, project):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "start"], check=True)
    head = subprocess.run([*git, "rev-parse", "HEAD"], capture_output=True, text=True, check=True).stdout
    assert cli("run", "all").card["provenance"]["git"] == {"head": head.strip(), "dirty": True}


def test_the_digest_ignores_time_paths_and_local_settings(cli, project, monkeypatch):
    for name in ("a.txt", "b.txt"):
        (project / name).write_text("the same words")
    first = cli("run", "all", "--data", "a.txt").card["digest"]
    monkeypatch.setenv("TOY_LATENCY", "99")
    assert (
        cli("run", "all", "--data", "b.txt", "--out", "x", "--set", "echo.pause=0.001").card["digest"]
        == first
    )


def test_the_digest_follows_seed_settings_data_and_facts(cli, project, monkeypatch):
    (project / "a.txt").write_text("words")
    flags = [[], ["--seed", "1"], ["--set", "echo.label=x"], ["--data", "a.txt"]]
    digests = [cli("run", "all", *each).card["digest"] for each in flags]
    monkeypatch.setenv("TOY_FORGETS", "1")
    assert len({*digests, cli("run", "all").card["digest"]}) == 5


def test_a_system_with_a_model_adds_only_its_settings_to_the_digest(cli, monkeypatch):
    sound = cli("run", "all", "--set", "echo.systems=modelled").card
    monkeypatch.setenv("TOY_FORGETS", "4")
    failing = cli("run", "all", "--set", "echo.systems=modelled").card
    assert (sound["passed"], failing["passed"]) == (True, False)
    assert sound["digest"] == failing["digest"]


class Plain(Lane):
    name = "plain"
    summary = "nothing much"
    settings_model = LaneSettings

    def cases(self, plan):
        return [Case("only")]

    def run_case(self, case, bench):
        return Evidence({"count": 1})

    def judge(self, plan, results):
        return Findings([Gate("counted", True, "")])


def fail(*arguments):
    raise ZeroDivisionError("oops")


@pytest.mark.parametrize(
    ("method", "body", "cause"),
    [
        ("inputs", fail, "oops"),
        ("cases", fail, "oops"),
        ("run_case", fail, "oops"),
        ("judge", fail, "oops"),
        ("cases", lambda *_: [Case("a"), Case("a")], "two cases have the id 'a'"),
        ("run_case", lambda *_: Evidence({"deep": [{"score": 0.5}]}), "facts['deep'][0]['score'] is a float"),
        ("run_case", lambda *_: None, "AttributeError"),
        ("judge", lambda *_: Findings(), "gave no gate"),
        ("judge", lambda *_: Findings([Gate("g", True, "")] * 2), "two gates are named 'g'"),
        ("judge", lambda *_: Findings([Gate("g", True, "")], {"m": Metric(float("nan"))}), "finite"),
        ("judge", lambda *_: Findings([Gate("g", "yes", "")]), "valid boolean"),
        ("judge", lambda *_: Findings([Gate("g", True, "")], views=["a table"]), "not a view"),
    ],
)
def test_a_lane_that_breaks_is_status_3_and_stops_no_other(cli, toy, plugin_of, method, body, cause):
    broken = type("Broken", (Plain,), {"name": "broken", method: body})()
    result = cli("run", "all", plugins={"toy": toy, "other": plugin_of(broken)})
    assert result.status == 3
    assert cause in result.card["lanes"]["broken"]["error"]
    assert [lane["passed"] for lane in result.card["lanes"].values()] == [False, True]


def test_a_lane_with_no_cases_fails(cli, plugin_of):
    empty = type("Empty", (Plain,), {"cases": lambda *_: []})()
    result = cli("run", "all", plugins={"other": plugin_of(empty)})
    assert (result.status, result.gates("plain")["has_evidence"]["passed"]) == (1, False)


def test_bad_data_found_midway_is_status_2(cli, plugin_of):
    def cases(self, plan):
        yield Case("first")
        raise UsageError("line 9 has no text")

    result = cli("run", "all", plugins={"other": plugin_of(type("Late", (Plain,), {"cases": cases})())})
    assert (result.status, "line 9 has no text" in result.output) == (2, True)


def test_a_failed_write_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    write_atomically(tmp_path / "scorecard.json", "old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(UsageError, match="No space left"):
        write_atomically(tmp_path / "scorecard.json", "new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"scorecard.json": "old"}


@pytest.mark.parametrize("schema", [1, 2, 3])
def test_the_stored_sample_of_each_schema_opens_whole_and_still_gates(cli, schema):
    sample = shutil.copy(Path(__file__).parent / "samples" / f"scorecard-{schema}.json", "sample.json")
    assert json.loads(read_scorecard(Path(sample)).to_json()) == json.loads(Path(sample).read_text())
    assert cli("run", "all", "--check", sample, "--check-digest").status == 0
