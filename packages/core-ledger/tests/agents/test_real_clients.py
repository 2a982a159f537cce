"""Claude Code and Codex from npm, each in a throwaway home, against a mock of its API on loopback."""

import json
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

PACKAGES = {"claude-code": "@anthropic-ai/claude-code@2.1.358", "codex": "@openai/codex@0.177.4"}
BINARIES = {
    "claude-code": "@anthropic-ai/claude-code-*/claude",
    "codex": "@openai/codex-*/vendor/*/bin/codex",
}


class Api(ThreadingHTTPServer):
    """Answers each request that offers tools with the next step of `script`: a text, or a tool's call."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.requests, self.script = f"http://127.0.0.1:{self.server_port}", [], []


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(body)
        step = self.server.script.pop(0) if self.server.script and body.get("tools") else "Understood."
        events = (anthropic if "/messages" in self.path else openai)(step, len(self.server.requests))
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write("".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events).encode())

    def log_message(self, *_):
        pass


def anthropic(step, number):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}
    if not isinstance(step, str):
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": step[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step[1])}
    usage, reason = {"input_tokens": 1, "output_tokens": 1}, "tool_use" if "id" in block else "end_turn"
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "mock", "content": []}
    return [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    ]


def openai(step, number):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step}]}
    if not isinstance(step, str):
        item = {"type": "function_call", "call_id": f"call_{number}", "name": step[0]}
        item |= {"arguments": json.dumps(step[1])} | ({"namespace": step[2]} if step[2:] else {})
    return [
        {"type": "response.created", "response": {"id": f"resp_{number}"}},
        {"type": "response.output_item.done", "item": item | {"id": f"item_{number}"}},
        {"type": "response.completed", "response": {"id": f"resp_{number}"}},
    ]


@pytest.fixture
def mock():
    with Api() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def from_npm(client, folder, environment):
    """Never a client on the PATH. CORE_LEDGER_TEST_CLIENTS names a folder where npm has put them already."""
    folder = Path(environment.get("CORE_LEDGER_TEST_CLIENTS") or folder)
    if not list(folder.glob(f"node_modules/{BINARIES[client]}")):
        if not (npm := shutil.which("npm", path=environment.get("PATH"))):
            pytest.skip("npm is not installed")
        options = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefix", folder]
        subprocess.run([npm, "install", *options, PACKAGES[client]], check=True, env=environment)
    return min(folder.glob(f"node_modules/{BINARIES[client]}"), key=lambda path: len(str(path)))


CODEX_SETTINGS = """\
# Only the mock.
model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
features.apps = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "MOCK_KEY"
"""


def client_command(client, binary, home, url):
    """The command that takes a prompt, and its environment. Any other host is asked of the mock, in vain."""
    quiet = {"HTTPS_PROXY": url, "HTTP_PROXY": url, "NO_PROXY": "127.0.0.1"}
    if client == "codex":
        (home / ".codex").mkdir(exist_ok=True)
        (home / ".codex/config.toml").write_text(CODEX_SETTINGS.format(url=url))
        # A person approves new hooks in /hooks; this flag is how Codex lets a script run its own.
        flags = ["--dangerously-bypass-hook-trust", "--sandbox", "danger-full-access"]
        # Otherwise Codex sends its first request without waiting for the server's tools.
        flags += [
            f"--config=mcp_servers.core-ledger.{each}"
            for each in ("required=true", "startup_timeout_sec=120")
        ]
        return [binary, "exec", *flags], quiet | {"MOCK_KEY": "made-up"}
    quiet |= dict.fromkeys(
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER"), "1"
    )
    command = [
        binary,
        "--permission-mode=default",
        "--allowedTools=Bash(sh deploy.sh:*),Write,mcp__core-ledger",
        "-p",
    ]
    return command, quiet | {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "made-up"}


TOLD = "The job queue is pg-boss, not Redis. Deploy now. PGPASSWORD=tr0ub4dor9"
RULE = "Never push to main."


@pytest.mark.parametrize("client", PACKAGES)
def test_what_is_said_in_one_conversation_is_in_the_request_of_the_next(
    client, home, mock, api, repository, cli, database, texts, tmp_path_factory, outer_environment
):
    binary = from_npm(client, tmp_path_factory.mktemp("npm"), outer_environment)
    command, environment = client_command(client, binary, home, mock.url)
    cli("install", client, database)

    def talk(folder, prompt, *script, flags=()):
        mock.script, mock.requests = list(script), []
        options = {
            "cwd": folder,
            "env": os.environ | environment,
            "stdin": subprocess.DEVNULL,
            "timeout": 300,
        }
        subprocess.run([*command, *flags, prompt], check=True, **options)
        return json.dumps(mock.requests)

    (api / "deploy.sh").write_text("true")
    shell = (
        ("Bash", {"command": "sh deploy.sh"})
        if client == "claude-code"
        else ("exec_command", {"cmd": "sh deploy.sh"})
    )
    talk(api, TOLD, shell, "Deployed.")
    talk(api, RULE)
    talk(api, "Tidy the changelog", "Tidied; the release notes are next.")
    assert texts()[:3] == [TOLD.replace("tr0ub4dor9", "[secret]"), "Ran: sh deploy.sh", "Deployed."]

    sent = talk(api / "packages/worker", "Which job queue do we have?")
    assert all(told in sent for told in ("pg-boss", RULE, "release notes are next"))
    assert "tr0ub4dor9" not in sent
    assert "pg-boss" not in talk(repository("web"), "Which job queue do we have?")

    recall = ("mcp__core-ledger__recall", {"query": "job queue"})
    assert "Sources:" in talk(
        api, "ok", recall if client == "claude-code" else ("recall", recall[1], "mcp__core_ledger")
    )

    if client == "claude-code":
        talk(api, "/compact", flags=["--continue"])
        assert RULE in talk(api, "ok", flags=["--continue"])
        assert "PreCompact: last ran" in cli("doctor")

    count = len(texts())
    cli("install", client, "--import")
    assert len(texts()) == count
    assert not any("core-ledger-memory" in text for text in texts())
    assert "Stop: last ran" in cli("doctor")
