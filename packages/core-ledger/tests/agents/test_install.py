import json
import shlex
import subprocess
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core_ledger import Ledger
from core_ledger._text import secrets
from core_ledger.hooks._files import data_folder
from core_ledger.hooks.setup import jsonc
from core_ledger.hooks.setup.clients import NAMES, find_client

THEIRS = '{"hooks": [{"type": "command", "command": "say done // loud"}]}'
FORMS = {
    "none": None,
    "empty": "",
    "bare": "{}",
    "one line": f'{{"env":{{"KEY":"made-up-key"}},"hooks":{{"Stop":[{THEIRS}]}}}}',
    "comments": '// mine\n{\n    "servers": { /* */ },\n    "hooks": {}, // why\n    "z": [1,], // z\n}',
    "windows": '\ufeff{\r\n\t"mcpServers": {\r\n\t\t"café": {"command": "x"} // é\r\n\t}\r\n}',
}
TOML = '# mine\nmodel = "x" # why\n\n[mcp_servers.other]\ncommand = "made-up-key"\n\n[tui]\ntheme = "a"'


@pytest.fixture(autouse=True)
def no_compiling(monkeypatch):
    monkeypatch.setattr(secrets, "prepare", lambda: None)


def contents(name):
    return [file.path.read_bytes() if file.path.exists() else None for file in find_client(name).files]


def prepare(name, form):
    for file in find_client(name).files if FORMS[form] is not None else ():
        file.path.parent.mkdir(parents=True, exist_ok=True)
        file.path.write_bytes((TOML if file.path.suffix == ".toml" else FORMS[form]).encode())
    return contents(name)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", NAMES)
def test_it_can_run_twice_and_uninstall_restores_every_byte(cli, name, form):
    before = prepare(name, form)
    assert "Would " in cli("install", name, "--dry-run")
    assert (contents(name), data_folder().exists()) == (before, False)
    shown = cli("install", name)
    assert all(str(file.path) in shown for file in find_client(name).files)
    assert form == "one line" or "made-up-key" not in shown
    installed = contents(name)
    for old, new in zip(before, installed, strict=True):
        rest = iter(new)
        assert all(byte in rest for byte in old or b"")
    assert "already" in cli("install", name)
    assert contents(name) == installed
    cli("install", name, "other.db")
    assert b"memory.db" not in b"".join(contents(name))
    cli("uninstall", name)
    assert contents(name) == before
    assert "Nothing" in cli("uninstall", name)
    assert (data_folder() / "memory.db").exists()


@pytest.mark.parametrize("form", ["one line", "comments", "windows"])
@pytest.mark.parametrize("name", NAMES)
def test_uninstall_keeps_what_was_changed_since(cli, name, form):
    prepare(name, form)
    cli("install", name)
    for file in find_client(name).files:
        file.path.write_bytes(
            file.path.read_bytes() + (b"\n# later" if file.path.suffix == ".toml" else b"\n// later")
        )
    cli("uninstall", name)
    for file in find_client(name).files:
        text, is_toml = file.path.read_text("utf-8-sig"), file.path.suffix == ".toml"
        assert text.endswith("later")
        assert "core-ledger" not in text
        assert (
            text.count("#" if is_toml else "//")
            == (TOML.count("#") if is_toml else FORMS[form].count("//")) + 1
        )
        left = tomllib.loads(text) if is_toml else jsonc.loads(text)
        was = tomllib.loads(TOML) if is_toml else jsonc.loads(FORMS[form].lstrip("\ufeff"))
        assert {k: v for k, v in left.items() if v and k != "version"} == {k: v for k, v in was.items() if v}


@pytest.mark.parametrize(
    "text", [b'{"hooks": {', b"[]", b'{"hooks": []}', b'{"hooks": {"Stop": 1}}', b"\xff\xfe{"]
)
def test_settings_that_cannot_be_read_are_named_and_nothing_is_written(cli, home, text):
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").write_bytes(text)
    assert "settings.json was left as it is" in cli("install", "claude-code", status=2)
    assert contents("claude-code") == [text, None]


def test_a_linked_file_stays_linked_and_keeps_its_mode(cli, home):
    kept = home / "dotfiles.json"
    kept.write_text("{}")
    kept.chmod(0o640)
    (home / ".claude.json").symlink_to(kept)
    cli("install", "claude-code")
    assert "core-ledger" in json.loads(kept.read_text())["mcpServers"]
    assert kept.stat().st_mode & 0o777 == 0o640


def test_the_clients_own_variables_move_their_folders(cli, home, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "a"))
    monkeypatch.setenv("CODEX_HOME", str(home / "b"))
    cli("install", "claude-code")
    assert "/hooks" in cli("install", "codex")
    assert {path.name for path in home.glob("[ab]/*")} == {
        "settings.json",
        ".claude.json",
        "hooks.json",
        "config.toml",
    }


def test_the_installed_command_runs_and_doctor_tells_of_it(cli, home, agent, tmp_path):
    assert cli("doctor").count("not installed") == 4
    database = tmp_path / "it's $HOME; a/m.db"
    cli("install", "claude-code", database, "-n", "ana's")
    assert "None has run yet" in cli("doctor")
    hooks = json.loads((home / ".claude/settings.json").read_text())["hooks"]
    talk = agent()

    def stop():
        talk.say("user", "One")
        given = json.dumps(talk.payload("Stop")).encode()
        subprocess.run(hooks["Stop"][0]["hooks"][0]["command"], shell=True, input=given, check=True)

    stop()
    assert '1 events in "ana\'s"' in cli("doctor")
    database.write_text("junk" * 999)
    stop()
    report = cli("doctor", status=1)
    assert all(
        part in report for part in ("Stop: last ran", "failed: ", "SessionStart: never ran", "1 transcript")
    )


def test_what_is_left_out_the_second_time_stays(cli, home):
    cli("install", "claude-code", "mine.db", "--llm", "cmd:true --fast")
    cli("install", "claude-code", "-n", "ana")
    hook = json.loads((home / ".claude/settings.json").read_text())["hooks"]["Stop"][0]["hooks"][0]
    assert {str(home.parent / "mine.db"), "ana", "cmd:true --fast"} < set(shlex.split(hook["command"]))


def test_it_offers_the_logs_that_are_there(cli, agent, database):
    agent().say("user", "One")
    assert "install claude-code --import" in cli("install", "claude-code", database)
    with Ledger.open(database) as ledger:
        assert not ledger.namespaces()
        cli("install", "claude-code", "--import")
        assert [event.text for event in ledger.events("default")] == ["One"]


_values = st.recursive(
    st.none() | st.integers() | st.text('a"\\/*,{] é', max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text("ab/", max_size=2), inner, max_size=3)
    ),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(
    st.dictionaries(st.text("ab", max_size=2), _values, max_size=4),
    _values,
    st.sampled_from([None, 1]),
    st.data(),
)
def test_an_edit_changes_one_member_and_no_comment(document, value, indent, data):
    text = json.dumps(document, indent=indent).replace(
        "\n", data.draw(st.sampled_from(["\n", " // ], note\n"]))
    )
    added = jsonc.add(text, [], "new", value)
    assert jsonc.loads(added) == document | {"new": value}
    name = data.draw(st.sampled_from([*document, "new"]))
    removed = jsonc.remove(added, [name])
    assert jsonc.loads(removed) == {k: v for k, v in (document | {"new": value}).items() if k != name}
    assert name != "new" or removed.count("note") == text.count("note")


@pytest.mark.parametrize("name", NAMES)
def test_an_option_added_to_our_entry_outlasts_another_install(cli, name):
    cli("install", name)
    file = find_client(name).servers
    text = file.path.read_text()
    if name == "codex":
        file.path.write_text(f'{text}\n[mcp_servers.core-ledger.env]\nTZ = "UTC"\n')
    else:
        file.path.write_text(jsonc.add(text, [file.key, "core-ledger"], "env", {"TZ": "UTC"}))
    cli("install", name, "other.db")
    entry = file.found(file.path.read_text())["core-ledger"]
    assert entry["env"] == {"TZ": "UTC"}
    assert entry["args"][1].endswith("other.db")
    cli("uninstall", name)
    assert "core-ledger" not in file.path.read_text()


def test_a_key_on_a_line_that_changes_is_not_shown(cli, home):
    (home / ".claude.json").write_text('{\n  "primaryApiKey": "made-up-zq7vexwhorl"\n}')
    assert "vexwhorl" not in cli("install", "claude-code") + cli("uninstall", "claude-code")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_codexs_comments_stay_by_their_tables_whatever_is_added_to_ours(cli, home, newline):
    def saved(text):
        return text.replace("\n", newline).encode()

    path, theirs = home / ".codex/config.toml", saved('[mcp_servers.a]\ncommand = "a"\n\n# why\n[tui]\n')
    path.parent.mkdir()
    path.write_bytes(theirs)
    cli("install", "codex")
    assert path.read_bytes().startswith(theirs)
    assert path.read_bytes() == saved(path.read_text())
    later = saved("# later\n[features]\n")
    path.write_bytes(
        path.read_bytes() + saved('a = 1\n\n[mcp_servers.core-ledger.env]\nTZ = "UTC"\n') + later
    )
    cli("uninstall", "codex")
    assert path.read_bytes() == theirs + later


@pytest.mark.parametrize("text", ['mcp_servers = {a = {command = "a"}}', 'mcp_servers.a.command = "a"'])
def test_codexs_servers_may_be_written_in_any_form(cli, home, text):
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text(text)
    cli("install", "codex")
    assert tomllib.loads((home / ".codex/config.toml").read_text())["mcp_servers"].keys() == {
        "a",
        "core-ledger",
    }
