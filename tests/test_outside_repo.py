"""docs/outside-repo, used as its README says: in a copy, with an environment of its own."""

import json
import shutil
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_an_outside_repo_gates_its_own_adapter_with_our_lane_and_its_own(empty_env, uv, shell, tmp_path):
    repo = shutil.copytree(ROOT / "docs" / "outside-repo", tmp_path / "repo")
    wanted = [ROOT / "packages" / "lane-conversations", "./lane-recency", "pytest"]
    uv("pip", "install", "--python", empty_env / "python", *wanted, cwd=repo)
    run_all = [empty_env / "core-lanes", "run", "all"]

    shell(*run_all, cwd=repo)
    recorded = shutil.copy(repo / "core-lanes-out" / "scorecard.json", repo / "scorecard.json")
    assert list(json.loads(recorded.read_text())["lanes"]) == ["conversations", "recency"]
    assert "Stale values shown" in (repo / "core-lanes-out" / "report.html").read_text()
    assert "3 passed" in shell(empty_env / "pytest", "-q", cwd=repo)

    memory = repo / "notes_memory.py"
    memory.write_text(
        memory.read_text().replace("-len(words(note) & asked))", "-len(words(note) & asked))[:1]")
    )
    output = shell(*run_all, "--check", recorded, cwd=repo, status=1)
    assert "What got worse" in output
