import io
import json
import os
import subprocess
import sys
import threading
from types import SimpleNamespace

import click
import pytest
from click.testing import CliRunner

from core_runtime import Reply, Runtime, _replay, cli
from core_runtime.cli import main

SCRIPT = "My dog is called René.\n\nWhat is my dog called?\n"
ANSWERS = 'Noted.\n"My dog is called René." [turn/1]\n'


@pytest.fixture
def run(folder):
    return lambda command, *rest, typed=None: CliRunner().invoke(
        main, [command, str(folder), *rest], input=typed
    )


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_chat_takes_a_script_however_it_was_saved(run, encoding, newline):
    result = run("chat", typed=SCRIPT.replace("\n", newline).encode(encoding))
    assert (result.exit_code, result.output) == (0, ANSWERS)


def test_chat_answers_each_line_of_a_pipe_as_it_comes(folder):
    command = [sys.executable, "-c", "from core_runtime.cli import main; main()", "chat", folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as chat:
        (watchdog := threading.Timer(60, chat.kill)).start()
        print("Hello.", file=chat.stdin, flush=True)
        reply = chat.stdout.readline()
        watchdog.cancel()
    assert (reply, chat.returncode) == ("Noted.\n", 0)


def test_chat_detects_a_legacy_encoding_and_says_so(run):
    result = run("chat", typed=SCRIPT.encode("cp1252"))
    assert (result.stdout, "Windows-1252" in result.stderr) == (ANSWERS, True)


@pytest.mark.parametrize(("encoding", "message"), [("utf-8", "line 2"), ("klingon", "unknown encoding")])
def test_chat_names_input_that_its_encoding_cannot_read(run, encoding, message):
    result = run("chat", "--encoding", encoding, typed=f"Hello.\n{SCRIPT}".encode("cp1252"))
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_chat_names_a_stray_byte_in_utf8(run):
    result = run("chat", typed="Я переехала в Порту в прошлом году.\n".encode() * 3 + b"it\x92s\n")
    assert (result.exit_code, "line 4 of the input is not utf-8" in result.stderr) == (2, True)


def test_chat_refuses_an_endless_line(run):
    result = run("chat", typed="word " * 300_000)
    assert (result.exit_code, "line 1 of the input has over" in result.stderr) == (2, True)


def test_on_windows_only_the_path_is_expanded(tmp_path, monkeypatch):
    monkeypatch.setenv("WHERE", str(tmp_path))
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(
        cli, "sys", SimpleNamespace(platform="win32", stdin=io.TextIOWrapper(io.BytesIO(b"Hi.")))
    )
    monkeypatch.setattr(sys, "argv", ["core-runtime", "chat", "$WHERE/state", "--speaker", "~/$WHERE"])
    main(standalone_mode=False)
    with Runtime.open(tmp_path / "state") as runtime:
        assert runtime.dialogue[0].speaker == "~/$WHERE"


def test_chat_resumes_shows_its_capsule_and_forgets(run):
    run("chat", typed=SCRIPT)
    result = run(
        "chat", typed="What is my dog called?\n/capsule\n/forget 1\nWhat is my dog called?\n/quit\nHello.\n"
    )
    assert result.output.count("René") == 2
    assert result.output.endswith("in turns: 2, 3.\nI don't know.\n")
    assert "Turns redacted: 1\n" in run("replay").output


def test_chat_through_a_server_cannot_drive_the_terminal(run, server, monkeypatch):
    monkeypatch.setenv("CORE_RUNTIME_API_KEY", "k-123")
    server.answers.append("\x1b]0;title\x07Hi")
    result = run("chat", "--base-url", server.url, "--model", "tiny", "--max-tokens", "9", typed="Hello.\n")
    assert result.output == "\\x1b]0;title\\x07Hi\n"
    assert (server.requests[0].headers["Authorization"], server.requests[0].body["max_tokens"]) == (
        "Bearer k-123",
        9,
    )


def test_there_is_no_default_server(run):
    result = run("chat", "--model", "tiny")
    assert (result.exit_code, "--base-url" in result.stderr) == (2, True)


def test_replay_exits_with_1_on_damage(run, folder):
    run("chat", typed=SCRIPT)
    assert run("forget", "2").output == "Forgot turn 2.\n"
    assert json.loads(run("replay", "--json").output)["redacted_turns"] == [2]
    (folder / "journal-2.jsonl").write_text("")
    result = run("replay")
    assert (result.exit_code, "journal-2.jsonl" in result.stderr) == (1, True)


def test_a_difference_fails_only_a_strict_replay(run, monkeypatch):
    run("chat", typed=SCRIPT)
    monkeypatch.setattr(_replay, "answer", lambda *given: Reply("Noted."))
    assert (run("replay").exit_code, run("replay", "--strict").exit_code) == (0, 1)
    assert "turn 2: reply" in run("replay").output


@pytest.mark.parametrize("command", [["replay"], ["forget", "1"]])
def test_a_mistyped_folder_is_not_created(run, folder, command):
    assert run(*command).exit_code == 2
    assert not folder.exists()
