"""Every test here has a throwaway home and an empty environment, so none can reach a real client's files."""

import json
import os
import subprocess
import sys
import tempfile
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from click.testing import CliRunner

from core_ledger import Ledger
from core_ledger.cli import main
from core_ledger.hooks._hook import answer
from core_ledger.hooks._settings import Settings

# Compiling the rules for secrets takes seconds, so all tests share them.
RULE_CACHE = os.environ.get("KF_RULE_CACHE_DIR") or str(Path(tempfile.gettempdir(), "core-ledger-test-rules"))
ALLOWED = ("PYTEST_CURRENT_TEST", "SYSTEMROOT")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    folder = tmp_path / "home"
    folder.mkdir()
    for name in set(os.environ) - set(ALLOWED):
        monkeypatch.delenv(name)
    fixed = {"HOME": folder, "USERPROFILE": folder, "PATH": os.defpath, "KF_RULE_CACHE_DIR": RULE_CACHE}
    for name, value in (fixed | {"HF_HUB_OFFLINE": 1, "CORE_LEDGER_EMBEDDER": "none"}).items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(tmp_path)
    assert Path.home() == folder
    return folder


@pytest.fixture
def outer_environment():
    """For npm alone, which needs its registry's settings."""
    return OUTER


OUTER = dict(os.environ)


@pytest.fixture
def cli():
    def invoke(*arguments, status=0, **options):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
        assert result.exit_code == status, result.output
        return result.output

    return invoke


@pytest.fixture
def git():
    def run(folder, *arguments):
        identity = ["-c", "user.name=Ana", "-c", "user.email=ana@example.com"]
        subprocess.run(["git", *identity, "-C", folder, *arguments], check=True, capture_output=True)

    return run


@pytest.fixture
def repository(tmp_path, git):
    def make(name, remote=None):
        folder = tmp_path / name
        (folder / "packages/worker").mkdir(parents=True)
        git(folder, "init")
        if remote:
            git(folder, "remote", "add", "origin", remote)
        return folder

    return make


class Agent:
    """One conversation of Claude Code's: it writes the transcript, and calls the hooks in this process."""

    client = "claude-code"
    clock = datetime.now(UTC) - timedelta(days=1)

    def __init__(self, database, folder):
        self.database, self.folder, self.session = database, folder, str(uuid.uuid4())
        self.transcript = Path.home() / self.place()
        self.transcript.parent.mkdir(parents=True, exist_ok=True)
        self.options = []

    def place(self):
        return f".claude/projects/-work/{self.session}.jsonl"

    def write(self, line):
        Agent.clock += timedelta(seconds=1)
        with self.transcript.open("a") as file:
            print(json.dumps(line | {"timestamp": Agent.clock.isoformat()}), file=file)

    def say(self, speaker, content):
        head = {
            "type": speaker,
            "uuid": str(uuid.uuid4()),
            "sessionId": self.session,
            "cwd": str(self.folder),
        }
        self.write(head | {"message": {"role": speaker, "content": content}})

    def call(self, tool, given, failed=False):
        call = uuid.uuid4().hex
        self.say("assistant", [{"type": "tool_use", "id": call, "name": tool, "input": given}])
        self.say(
            "user", [{"type": "tool_result", "tool_use_id": call, "content": "output", "is_error": failed}]
        )

    def run(self, command, failed=False):
        self.call("Bash", {"command": command}, failed)

    def payload(self, event, **fields):
        place = {"transcript_path": str(self.transcript), "cwd": str(self.folder)}
        return {"hook_event_name": event, "session_id": self.session, **place, **fields}

    def arguments(self):
        return [str(self.database), "--client", self.client, *self.options]

    def hook(self, event, **fields):
        """The text that the hook gives the model."""
        printed = json.loads(answer(Settings.parse(self.arguments()), self.payload(event, **fields)) or "{}")
        return printed.get("hookSpecificOutput", {}).get("additionalContext", "")

    def process(self, event, stdin=None, **fields):
        """As a client runs it."""
        command = [sys.executable, "-m", "core_ledger", "hook", *self.arguments()]
        given = json.dumps(self.payload(event, **fields)).encode() if stdin is None else stdin
        return subprocess.run(command, input=given, capture_output=True, timeout=100, check=False)

    def start(self, source="startup"):
        return self.hook("SessionStart", source=source)

    def ask(self, prompt):
        return self.hook("UserPromptSubmit", prompt=prompt)

    def turn(self, prompt, reply="Done."):
        self.say("user", prompt)
        self.say("assistant", reply)
        self.hook("Stop")
        return self


class Codex(Agent):
    client = "codex"

    def __init__(self, database, folder):
        super().__init__(database, folder)
        self.write({"type": "session_meta", "payload": {"id": self.session, "cwd": str(folder)}})

    def place(self):
        return f".codex/sessions/2026/01/05/rollout-{self.session}.jsonl"

    def say(self, speaker, content):
        item = {"type": "message", "role": speaker, "content": [{"type": "input_text", "text": content}]}
        self.write({"type": "response_item", "payload": item})
        kind = "user_message" if speaker == "user" else "agent_message"
        self.write({"type": "event_msg", "payload": {"type": kind, "message": content}})

    def run(self, command, failed=False):
        call = {"call_id": uuid.uuid4().hex}
        given = {"type": "function_call", "name": "exec_command", "arguments": json.dumps({"cmd": command})}
        output = {"type": "function_call_output", "output": f"Process exited with code {int(failed)}"}
        for payload in (given, output):
            self.write({"type": "response_item", "payload": call | payload})


@pytest.fixture
def database(tmp_path):
    return tmp_path / "memory.db"


@pytest.fixture
def api(repository):
    return repository("api", "git@github.com:acme/api.git")


@pytest.fixture
def agent(database, api):
    kinds = {"claude-code": Agent, "codex": Codex}
    return lambda folder=api, client="claude-code": kinds[client](database, folder)


@pytest.fixture
def stored(database):
    def events():
        with Ledger.open(database, None, create=False) as ledger:
            return list(ledger.events("default"))

    return events


@pytest.fixture
def texts(stored):
    return lambda: [event.text for event in stored()]
