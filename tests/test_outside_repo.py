"""docs/outside-repo, used as its README says: in a copy, with an environment of its own."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from core_lanes.testing import assert_gates, run_lane

ROOT = Path(__file__).parents[1]


def test_an_outside_repo_gates_its_own_adapter_with_our_lane_and_its_own(empty_env, uv, shell, tmp_path):
    repo = shutil.copytree(ROOT / "docs" / "outside-repo", tmp_path / "repo")
    wanted = [
        *(ROOT / "packages" / f"lane-{name}" for name in ("conversations", "evidence")),
        "./lane-recency",
        "pytest",
    ]
    uv("pip", "install", "--python", empty_env / "python", *wanted, cwd=repo)
    run_all = [empty_env / "core-lanes", "run", "all"]

    shell(*run_all, cwd=repo)
    recorded = shutil.copy(repo / "core-lanes-out" / "scorecard.json", repo / "scorecard.json")
    assert list(json.loads(recorded.read_text())["lanes"]) == ["conversations", "evidence", "recency"]
    assert "Stale values shown" in (repo / "core-lanes-out" / "report.html").read_text()
    assert "4 passed" in shell(empty_env / "pytest", "-q", cwd=repo)

    memory = repo / "notes_memory.py"
    memory.write_text(
        memory.read_text().replace("-len(words(note) & asked))", "-len(words(note) & asked))[:1]")
    )
    output = shell(*run_all, "--check", recorded, cwd=repo, status=1)
    assert "What got worse" in output


@pytest.mark.skipif(not shutil.which("node"), reason="the example server needs Node.js")
def test_the_example_server_gives_the_same_results_as_a_command_and_over_http():
    script = ROOT / "docs" / "outside-repo" / "server.mjs"
    piped = run_lane("conversations", systems=[f"cmd:node '{script}'"])
    assert_gates(piped)
    with subprocess.Popen(["node", script, "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            served = run_lane("conversations", systems=[server.stdout.readline().strip()])
        finally:
            server.terminate()
    assert served.digest == piped.digest
    assert served.findings.metrics["notes-js.sample.at1000.evidence_recall"].value > 0.5
