import json
from pathlib import Path

import pytest

from core_lanes._base.secrets import HIDDEN, Secrets

pytestmark = pytest.mark.usefixtures("inline")

OPTIONS = {
    "api_key": ("sk-live-4f9a", "sk-live-4f9a"),
    "flavour": ("postgresql://ana:p%40ss-w0rd@db/memories", "p@ss-w0rd"),
    "conn": ("host=db password='Tr0ub4dor'", "Tr0ub4dor"),
    "headers": ('{"Authorization": "Bearer abc.def.ghi"}', "abc.def.ghi"),
    "pin": ("73914682", "73914682"),
}
ADAPTER = """
from toy_adapters import Sound

class Quiet(Sound):
    def __init__(self, folder, **options):
        super().__init__(folder)
        self.told = f"{options} p@ss-w0rd Tr0ub4dor abc.def.ghi"

class Raises(Quiet):
    def add(self, namespace, events):
        raise ConnectionError(self.told)

class Babbles(Quiet):
    def context(self, namespace, query, budget):
        return [self.told]

class Echoes(Quiet):
    def context(self, namespace, query, budget):
        return super().context(namespace, query, budget) + self.told
"""


def everything(result):
    return result.output + "".join(path.read_text() for path in result.folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("name", ["Quiet", "Raises", "Babbles", "Echoes"])
def test_no_secret_reaches_any_output_whatever_its_name(cli, project, name):
    (project / "talker.py").write_text(ADAPTER)
    flags = [f"--set=echo.options.talker:{name}.{key}={value}" for key, (value, _) in OPTIONS.items()]
    result = cli("run", "all", f"--system=talker:{name}", *flags)
    assert result.status == (name in ("Raises", "Babbles"))
    written = everything(result).replace(ADAPTER, "")
    assert [secret for _, secret in OPTIONS.values() if secret in written] == []
    assert result.card["lanes"]["echo"]["settings"]["options"][f"talker:{name}"]["pin"] == HIDDEN


@pytest.mark.parametrize("flag", ["echo.options.notebook=sk-live-4f9a", "api_key=sk-live-4f9a"])
def test_nor_does_a_mistyped_flag_quote_it(cli, flag):
    result = cli("run", "all", "--set", flag)
    assert (result.status, "sk-live" in result.output) == (2, False)


def test_a_new_key_spoils_no_scorecard_but_a_new_number_does(cli, project):
    (project / "talker.py").write_text(ADAPTER)

    def run(key, depth, *flags):
        options = f'--set=echo.options.talker:Quiet={{"key": "{key}", "depth": {depth}}}'
        return cli("run", "all", "--system=talker:Quiet", options, *flags)

    first = run("old-key", 3, "--out", "first").card
    second = run("new-key", 3, "--check", "first")
    assert (second.status, second.card["digest"]) == (0, first["digest"])
    assert run("new-key", 4, "--check", "first").status == 2


def test_a_secret_in_an_old_scorecard_is_not_repeated(cli):
    card = cli("run", "all").card
    card["lanes"]["echo"]["settings"]["options"] = {"notebook": {"key": "sk-live-4f9a"}}
    Path("old.json").write_text(json.dumps(card | {"schema": 1}))
    output = cli("compare", "old.json", "core-lanes-out").output
    assert ("setting options was" in output, "sk-live" in output) == (True, False)


def test_an_ordinary_word_is_taken_out_of_errors_and_left_in_data():
    secrets = Secrets({"mine": {"password": "english"}})
    assert secrets.from_error("english is wrong") == f"{HIDDEN} is wrong"
    assert secrets.from_data(["she speaks english"]) == ["she speaks english"]
