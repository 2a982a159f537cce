import asyncio
import json
import shlex
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from core_ledger import InvalidInputError
from core_ledger.llm import (
    KEY_VARIABLE,
    OWN_CALL_VARIABLE,
    CommandModel,
    ModelError,
    ReplyError,
    ServerModel,
    TooLongError,
    _endpoint,
    open_model,
)


def reply(text, **more):
    return 200, {"choices": [{"message": {"content": text}, **more}]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(self)
        status, body = self.server.answers.pop(0)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(_endpoint, "_FIRST_PAUSE", 0)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.answers, server.requests = f"http://127.0.0.1:{server.server_port}/v1", [], []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def python(script, **options):
    return CommandModel([sys.executable, "-S", "-X", "utf8", "-c", script], **options)


def test_a_server_is_asked_with_the_key_from_the_environment(server, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "k-123")
    server.answers += [reply("<think>Hm.</think>Porto.")] * 2
    model = open_model(server.url, "tiny")

    async def inside_a_loop():
        return model("Where?")

    assert (model("Where?"), asyncio.run(inside_a_loop()), model.name) == ("Porto.", "Porto.", "tiny")
    assert server.requests[0].headers["Authorization"] == "Bearer k-123"
    assert server.requests[0].body["messages"] == [{"role": "user", "content": "Where?"}]


@pytest.mark.parametrize("status", [400, 200])
@pytest.mark.parametrize(
    "said",
    [
        "This model's maximum prompt length is 131072 but the request contains 140000 tokens.",
        "Please reduce the length of the messages or completion.",
        "Invalid request: Your request exceeded model token limit: 262144",
        "prompt is too long: 210000 tokens > 200000 maximum",
        "the request exceeds the available context size",
    ],
)
def test_too_long_is_known_in_each_servers_words(server, said, status):
    server.answers.append((status, {"error": {"message": said}}))
    with pytest.raises(TooLongError):
        ServerModel(server.url, "tiny")("Hello.")


@pytest.mark.parametrize(
    "body",
    [
        {"error": {"message": "Upstream took too long"}},
        {"error": {"code": 429, "message": "Slow down"}},
        {"choices": [{"finish_reason": "error", "error": {"code": 502}}]},
    ],
)
def test_an_error_inside_a_200_is_retried(server, body):
    server.answers += [(200, body), reply("At last.")]
    assert ServerModel(server.url, "tiny")("Hello.") == "At last."


@pytest.mark.parametrize(
    "answer",
    [(401, {"error": "Bad k-123"}), (200, {"error": {"code": 401, "message": "k-123"}}), (200, ["k-123"])],
)
def test_a_lasting_error_is_not_retried_and_shows_no_key(server, answer):
    server.answers.append(answer)
    model = ServerModel(f"{server.url}?key=k-456", "tiny", api_key="k-123")
    with pytest.raises(ModelError, match=r"\[key\]") as raised:
        model("Hello.")
    assert "k-" not in f"{raised.value} {model!r}"


def test_a_cut_off_reply_is_not_returned(server):
    server.answers.append(reply('{"claims": [', finish_reason="length"))
    with pytest.raises(ReplyError, match="cut off"):
        ServerModel(server.url, "tiny")("Hello.")


def test_a_command_reads_the_prompt_and_knows_that_the_call_is_ours():
    script = f"import os, sys; print(os.environ['{OWN_CALL_VARIABLE}'], sys.stdin.read()[-10:], sys.argv[1])"
    model = open_model("cmd:" + shlex.join([sys.executable, "-X", "utf8", "-c", script, "$HOME;#"]))
    assert model("x" * 500_000 + "Évora $(x)") == "1 Évora $(x) $HOME;#"
    assert "HOME" not in model.name


@pytest.mark.parametrize(
    ("script", "kind", "message"),
    [
        ("raise SystemExit('Log in first')", ModelError, "status 1.*Log in first"),
        ("print('Prompt is too long'); raise SystemExit(1)", TooLongError, "too long"),
        ("pass", ReplyError, "no reply"),
        ("while True: print('x' * 9999)", ReplyError, "printed over"),
    ],
)
def test_a_commands_failure_is_named(script, kind, message):
    with pytest.raises(kind, match=message):
        python(script)("Hello.")


def test_a_slow_command_is_ended_with_its_children(tmp_path):
    mark = tmp_path / "mark"
    child = f"import time; time.sleep(1); open({str(mark)!r}, 'w')"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-S', '-c', {child!r}])"
    with pytest.raises(ModelError, match="timed out"):
        python(parent, timeout=0.4)("Hello.")
    time.sleep(1.2)
    assert not mark.exists()


@pytest.mark.parametrize(
    ("llm", "message"),
    [
        ("ollama", "address"),
        ("http://127.0.0.1/v1", "--model"),
        ("cmd:", "empty"),
        ("cmd:no-such-program -p", "cannot find"),
        ("cmd:echo 'hi", "quotation"),
    ],
)
def test_an_unusable_model_is_refused_at_once(llm, message):
    with pytest.raises(InvalidInputError, match=message):
        open_model(llm)


def test_openai_is_not_needed_until_a_server_is():
    script = "import sys, core_ledger.llm; print(*sys.modules)"
    assert "openai" not in subprocess.check_output([sys.executable, "-c", script], text=True).split()
