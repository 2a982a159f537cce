import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_each_environment_holds_its_package_and_only_what_that_declares(workspace):
    for folder, project in workspace.projects().items():
        # The adapters are tested with the three cores, each of which is an extra of theirs.
        extras = ["vault", "ledger", "runtime"] if project["name"] == "core-lanes-systems" else []
        assert set(workspace.environments()[Path(folder).name]) == workspace.declared(folder, extras), folder


def test_the_test_command_covers_every_package(workspace):
    tested = re.findall(r'"in-env ([\w-]+):test"', (ROOT / "pyproject.toml").read_text())
    assert set(tested) >= workspace.environments().keys()


def test_each_package_is_complete_and_prefixed(workspace):
    for folder, project in workspace.projects().items():
        assert project["name"].startswith("core-lanes")
        for part in ("README.md", "src/*/py.typed", "tests/**/test_*.py"):
            assert list((ROOT / folder).glob(part)), f"{folder} has no {part}"


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ("docs/vault.md", set()),
        ("packages/lane-needle/README.md", {"lane-needle"}),
        ("packages/core-runtime/x.py", {"core-runtime", "systems", "lane-context-bound", "lane-continuity"}),
    ],
)
def test_a_change_tests_the_packages_that_depend_on_it(workspace, changed, expected):
    assert set(workspace.affected([changed])) == expected


@pytest.mark.parametrize("base", ["", "0" * 40])
def test_with_no_base_every_package_is_tested(workspace, base):
    assert workspace.affected(workspace.changed_since(base)) == list(workspace.environments())


def test_a_tag_must_carry_the_packages_own_version(workspace):
    version = workspace.projects()["tools/core-lanes"]["version"]
    assert workspace.tagged(f"core-lanes-v{version}") == "tools/core-lanes"
    with pytest.raises(SystemExit, match="no package's name and version"):
        workspace.tagged("core-lanes-v0.0.0")


@pytest.mark.slow
def test_actionlint_accepts_the_workflows(shell, tmp_path):
    actionlint = shutil.which("actionlint")
    if not actionlint:
        if not shutil.which("micromamba"):
            pytest.skip("needs actionlint, or micromamba to install it")
        shell(
            "micromamba", "create", "--yes", "--prefix", tmp_path / "tools", "-c", "conda-forge", "actionlint"
        )
        actionlint = tmp_path / "tools" / "bin" / "actionlint"
    assert shell(actionlint, *ROOT.glob(".github/workflows/*.yml"), cwd=ROOT) == ""
