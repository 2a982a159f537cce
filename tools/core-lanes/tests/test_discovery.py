import json
import os
from importlib import metadata
from types import SimpleNamespace

import click
import pytest

from core_lanes import hookimpl
from core_lanes._setup.plugins import Catalog, discover
from core_lanes.cli import invoke

pytestmark = pytest.mark.usefixtures("inline")


def test_list_gives_lanes_settings_and_systems(cli):
    listed = json.loads(cli("list", "--json").output)
    assert listed["lanes"][0]["settings"]["streams"]["full"] == [1, 2, 3, 4]
    assert {each["name"]: each["missing"] for each in listed["systems"]}["absent"] == ["nowhere"]
    assert "gives back what it was told" in cli("list").output


def test_entry_points_are_found_and_one_that_cannot_load_is_named(project, monkeypatch):
    points = [
        metadata.EntryPoint("good", "toy_plugin", "core_lanes"),
        metadata.EntryPoint("bad", "no_such_module", "core_lanes"),
    ]
    monkeypatch.setattr(metadata, "entry_points", lambda group: [p for p in points if p.group == group])
    catalog = discover()
    assert list(catalog.lanes) == ["echo"]
    assert "'bad' (no_such_module) failed to load: ModuleNotFoundError" in catalog.faults[0]


class Misspelt:
    @hookimpl
    def register_lane(self, register):
        pass


class Unmarked:
    def register_lanes(self, register):
        pass


class Raising:
    @hookimpl
    def register_systems(self, register):
        raise RuntimeError("no config")


class WrongThing:
    @hookimpl
    def register_lanes(self, register):
        register("needle")


@pytest.mark.parametrize(
    ("plugin", "cause"),
    [
        (Misspelt, "unknown hook 'register_lane'"),
        (Unmarked, "implements no hook"),
        (Raising, "in register_systems, RuntimeError: no config"),
        (WrongThing, "expected an instance of a Lane"),
    ],
)
def test_a_broken_plugin_is_named_and_never_a_pass_while_the_others_run(cli, toy, plugin, cause):
    result = cli("run", "all", plugins={"toy": toy, "theirs": plugin()})
    assert result.status == 3
    assert "'theirs'" in result.output
    assert cause in result.output
    assert result.card["passed"] is False
    assert result.card["lanes"]["echo"]["passed"] is True
    assert cli("list", plugins={"theirs": plugin()}).status == 3


def test_a_duplicate_lane_name_names_both_plugins_and_runs_neither(cli, toy, plugin_of):
    result = cli("run", "all", plugins={"toy": toy, "copy": plugin_of(toy.Echo())})
    assert result.status == 3
    assert "duplicate lane name 'echo', from 'copy' and 'toy'" in result.output


def test_no_lane_at_all_is_not_a_pass(cli):
    result = cli("run", "all", plugins={})
    assert (result.status, "no lane is installed" in result.output) == (2, True)


def test_a_plugin_adds_a_command(cli):
    class Plugin:
        @hookimpl
        def register_commands(self, register):
            register(click.Command("greet", callback=lambda: click.echo("hello")))

    result = cli("greet", plugins={"greeter": Plugin()})
    assert (result.status, result.output) == (0, "hello\n")


def test_on_windows_only_paths_are_expanded(monkeypatch):
    given = {}
    parameters = [click.Argument(["text"]), click.Argument(["path"], type=click.Path())]
    catalog = Catalog(commands={"echo": click.Command("echo", params=parameters, callback=given.update)})
    monkeypatch.setenv("NAME", "ana")
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr("core_lanes.cli._ON_WINDOWS", True)
    monkeypatch.setattr("sys.argv", ["core-lanes", "echo", "$NAME", "$NAME.json"])
    assert invoke(catalog, None) == 0
    assert given == {"text": "$NAME", "path": "ana.json"}
