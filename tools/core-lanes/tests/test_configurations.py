"""Public options, versions and labels: what tells one configuration of a system from another."""

import pytest

from core_lanes._base.secrets import HIDDEN

pytestmark = pytest.mark.usefixtures("inline")

ADAPTER = """
import os
from toy_plugin import Notebook

class Plain(Notebook):
    def __init__(self, model="", key="", forgets=0):
        super().__init__(forgets)
        self.version = os.environ.get("TOY_VERSION", "1.0")

class Declaring(Plain):
    public_options = ("model",)
"""


@pytest.fixture(autouse=True)
def _adapter(project):
    (project / "models.py").write_text(ADAPTER)


@pytest.mark.parametrize(
    "declared",
    [
        ["--system=mine=models:Declaring"],
        ["--system=mine=models:Plain", "--set=echo.public_options=mine.model"],
    ],
)
def test_two_models_do_not_check_against_each_other(cli, declared):
    def run(model, key, *flags):
        options = (f"--set=echo.options.mine.{each}" for each in (f"model={model}", f"key={key}"))
        return cli("run", "all", *declared, *options, *flags)

    recorded = run("small-v1", "first-key", "--out", "old").card["lanes"]["echo"]["settings"]["options"]
    assert recorded == {"mine": {"model": "small-v1", "key": HIDDEN}}
    assert run("small-v1", "second-key", "--check=old").status == 0
    refused = run("large-v2", "first-key", "--check=old")
    assert (refused.status, "options.mine.model was 'small-v1' and is now 'large-v2'" in refused.words) == (
        2,
        True,
    )


def test_a_new_version_is_reported_and_fails_nothing(cli, monkeypatch):
    old = cli("run", "all", "--system=mine=models:Plain", "--out", "old")
    assert old.card["lanes"]["echo"]["system_versions"] == {"mine": "1.0"}
    monkeypatch.setenv("TOY_VERSION", "1.1")
    new = cli("run", "all", "--system=mine=models:Plain", "--out", "new", "--check=old")
    assert new.status == 0
    for text in (new.words, new.text("summary.md"), cli("compare", "old", "new").words):
        assert "mine was version 1.0 and is now 1.1" in text


def test_one_run_takes_several_configurations_under_labels(cli):
    systems = ["--system=whole=models:Plain", "--system=lossy=models:Plain", "--system=again=notebook"]
    metrics = cli("run", "all", *systems, "--set=echo.options.lossy.forgets=1").card["lanes"]["echo"][
        "metrics"
    ]
    assert [metrics[f"{name}.recall"]["value"] for name in ("whole", "lossy", "again")] == [1, 0.75, 1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--system=a=models:Plain", "--system=a=models:Declaring"], "two systems are named 'a'"),
        (["--system=notebook=models:Plain"], "is the name of a registered system"),
        (["--set=echo.public_options=model"], "takes SYSTEM.KEY"),
    ],
)
def test_a_label_or_declaration_that_is_unclear_is_refused(cli, flags, message):
    result = cli("run", "all", *flags)
    assert (result.status, message in result.words) == (2, True)
