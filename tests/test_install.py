"""Each lane installs alone outside the checkout, in each of the documented ways."""

import json
import shutil
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
LANES = sorted(folder.name.removeprefix("lane-") for folder in ROOT.glob("packages/lane-*"))
EXTRAS = {
    "torch",
    "onnxruntime",
    "tokenizers",
    "faiss-cpu",
    "distributed",
    "mcp",
    "pyarrow",
    "pytest",
    "scipy",
}


@pytest.fixture(scope="module")
def repository(shell, tmp_path_factory):
    """A git repository of the work tree as it stands, committed or not."""
    copy = tmp_path_factory.mktemp("repository")
    for name in shell("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split(
        "\0"
    ):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "snapshot"]):
        shell("git", *command, cwd=copy)
    return copy


@pytest.fixture(scope="module")
def dist(uv, workspace, repository, tmp_path_factory):
    """Every package's sdist, and the wheel built from that sdist."""
    folder = tmp_path_factory.mktemp("dist")
    for package in workspace.projects():
        uv("build", "--python", sys.executable, "--out-dir", folder, repository / package, cwd=folder)
    return folder


@pytest.fixture
def pip_install(shell, empty_env, tmp_path):
    pip = [sys.executable, "-m", "pip", "--python", empty_env / "python", "install", "--no-compile"]
    return lambda *arguments, **variables: shell(*pip, *arguments, cwd=tmp_path, **variables)


@pytest.fixture
def assert_runs_alone(shell, workspace, empty_env, tmp_path):
    def check(lane):
        recorded = json.loads((ROOT / "scorecard.json").read_text())["lanes"][lane]
        shell(empty_env / "core-lanes", "run", "all", cwd=tmp_path)
        card = json.loads((tmp_path / "core-lanes-out" / "scorecard.json").read_text())
        assert {name: entry["digest"] for name, entry in card["lanes"].items()} == {lane: recorded["digest"]}
        installed = card["provenance"]["dependencies"].keys()
        needed = {
            workspace.projects()[folder]["name"] for folder in workspace.declared(f"packages/lane-{lane}")
        }
        assert {name for name in installed if name.startswith("core-")} == needed
        assert ("apsw" in installed) == ("core-lanes-ledger" in needed)
        assert not installed & EXTRAS

    return check


@pytest.mark.parametrize("lane", LANES)
def test_a_lane_installs_from_wheels(lane, dist, pip_install, assert_runs_alone):
    pip_install("--find-links", dist, *dist.glob(f"core_lanes_{lane.replace('-', '_')}-*.whl"))
    assert_runs_alone(lane)


@pytest.mark.parametrize("lane", LANES)
def test_a_lane_installs_from_git_with_uv(lane, repository, uv, empty_env, tmp_path, assert_runs_alone):
    url = f"git+{repository.as_uri()}#subdirectory=packages/lane-{lane}"
    uv("pip", "install", "--python", empty_env / "python", url, cwd=tmp_path)
    assert_runs_alone(lane)


def test_a_lane_installs_from_git_with_pip(workspace, repository, pip_install, assert_runs_alone):
    folders = sorted(workspace.declared("packages/lane-needle"))
    pip_install(*(f"git+{repository.as_uri()}#subdirectory={folder}" for folder in folders))
    assert_runs_alone("needle")


@pytest.mark.parametrize("compiler", [True, False], ids=["compiler", "no compiler"])
def test_the_vault_builds_from_its_sdist(compiler, dist, pip_install, shell, empty_env):
    hidden = {} if compiler else {"PATH": str(empty_env), "CC": "no-such-compiler"}
    pip_install("--no-cache-dir", *dist.glob("core_lanes_vault-*.tar.gz"), **hidden)
    use = "from core_vault import Vault; v = Vault(2, 'dot'); v.store([1, 2]); "
    use += "print(v.recall([3, 4])[0].score, v.kernel)"
    score, kernel = shell(empty_env / "python", "-c", use).split()
    assert (score, kernel != "numpy") == ("11.0", compiler)


def test_the_digest_is_the_same_on_the_oldest_numpy_with_all_else_changed(
    workspace, dist, uv, shell, empty_env, tmp_path
):
    uv("pip", "install", "--python", empty_env / "python", "numpy==1.26.*", *dist.glob("*.whl"), cwd=tmp_path)
    elsewhere = tmp_path / "ein Ordner, 文件夹"
    elsewhere.mkdir()
    changed = {"PYTHONHASHSEED": "7", "TZ": "Pacific/Chatham", "LC_ALL": "C", "CORE_VAULT_KERNEL": "numpy"}
    check = ["run", "all", "--jobs", "2", "--check", ROOT / "scorecard.json", "--check-digest"]
    output = shell(empty_env / "core-lanes", *check, cwd=elsewhere, TMPDIR=str(elsewhere), **changed)
    assert json.loads((ROOT / "scorecard.json").read_text())["digest"] in output
