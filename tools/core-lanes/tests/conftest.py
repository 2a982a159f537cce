import functools
import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from core_lanes import hookimpl
from core_lanes._execution.pools import InlinePool
from core_lanes._running import aggregate
from core_lanes._scorecard import provenance
from core_lanes._setup.plugins import discover
from core_lanes.cli import invoke

TOYS = Path(__file__).parent / "toys"

installed_versions = functools.cache(provenance.installed_versions)


@dataclass
class Result:
    status: int
    output: str
    folder: Path

    @property
    def card(self):
        return json.loads((self.folder / "scorecard.json").read_text())

    @property
    def words(self):
        return " ".join(self.output.split())

    def text(self, name):
        return (self.folder / name).read_text(encoding="utf-8")

    def gates(self, lane="echo"):
        return {gate["name"]: gate for gate in self.card["lanes"][lane]["gates"]}


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A user's repo, as the current folder, holding the toy plugin and adapters."""
    root = tmp_path / "project"
    shutil.copytree(TOYS, root, ignore=shutil.ignore_patterns("__pycache__"))
    (root / "pyproject.toml").write_text("")
    monkeypatch.chdir(root)
    monkeypatch.setattr(sys, "path", [str(root), *sys.path])
    yield root
    for module in root.glob("*.py"):
        sys.modules.pop(module.stem, None)


@pytest.fixture
def toy(project):
    import toy_plugin

    return toy_plugin


@pytest.fixture
def cli(toy, capfd):
    """Runs a command line with just the toy plugin, or `plugins`, installed."""

    def run(*arguments, plugins=None):
        arguments = [str(argument) for argument in arguments]
        status = invoke(discover({"toy": toy} if plugins is None else plugins), arguments)
        captured = capfd.readouterr()
        out = arguments[arguments.index("--out") + 1] if "--out" in arguments else "core-lanes-out"
        return Result(status, captured.out + captured.err, Path(out))

    return run


@pytest.fixture
def inline(monkeypatch):
    """Runs cases in this process, for the many tests that are not about workers."""
    monkeypatch.setattr(aggregate, "LocalPool", lambda jobs, timeout: InlinePool())


@pytest.fixture(autouse=True)
def _read_versions_once(monkeypatch):
    monkeypatch.setattr(provenance, "installed_versions", installed_versions)


@pytest.fixture
def plugin_of():
    """Makes a plugin that registers the given lanes."""

    def make(*lanes):
        class Plugin:
            @hookimpl
            def register_lanes(self, register):
                for lane in lanes:
                    register(lane)

        return Plugin()

    return make
