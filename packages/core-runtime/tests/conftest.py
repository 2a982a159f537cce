import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from core_ledger.llm import _endpoint as endpoint
from core_runtime import ChatResponder, Runtime

LINES = (
    "Ana moved to Porto.",
    "My dog is called Rex.",
    "What is my dog called?",
    "The boiler was serviced in March.",
    "When was the boiler serviced?",
    "Bruno plays the oboe.",
    "What does he play?",
)


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    """Only a power loss can tell, and test_power_loss.py watches every sync itself."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def runtime(folder):
    with Runtime.open(folder) as opened:
        yield opened


@pytest.fixture(scope="session")
def advance():
    """Takes the next turns of one fixed life, and returns them."""

    def advance(runtime, turns):
        numbers = range(runtime.turn_count, runtime.turn_count + turns)
        return [runtime.turn(LINES[n % len(LINES)], at=f"2026-05-01T10:{n:02d}:00Z") for n in numbers]

    return advance


@pytest.fixture(scope="session")
def contents():
    """Every file under a folder, by its relative path."""
    return lambda folder: {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


@pytest.fixture(scope="session")
def files_holding(contents):
    return lambda folder, word: [
        name for name, data in contents(folder).items() if word.lower().encode() in data.lower()
    ]


class ChatServer(ThreadingHTTPServer):
    """Gives its `answers` in order. Each is text, a message, a list of deltas to stream, a status, a status
    with an error, raw bytes, or a function of the handler. A message or delta may hold its `finish_reason`.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), ChatHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answers, self.requests = [], []
        self.over = threading.Event()


USAGE = {"prompt_tokens": 70, "completion_tokens": 9, "completion_tokens_details": {"reasoning_tokens": 4}}


def choice(key, given):
    message = {"content": given} if isinstance(given, str) else dict(given)
    return {"finish_reason": message.pop("finish_reason", None), key: message}


class ChatHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(self)
        answer = self.server.answers.pop(0)
        if callable(answer) and (answer := answer(self)) is None:
            return
        if isinstance(answer, list):
            self.stream(answer)
            return
        if isinstance(answer, str | dict):
            answer = json.dumps({"choices": [choice("message", answer)], "usage": USAGE}).encode()
        if isinstance(answer, tuple):
            status, body = answer[0], json.dumps({"error": answer[1]}).encode()
        else:
            status, body = (
                (200, answer) if isinstance(answer, bytes) else (answer, str(self.headers).encode())
            )
        self.send_response(status)
        for header in (
            ("Content-Length", len(body)),
            ("Retry-After", 0),
            ("Location", f"{self.server.url}/moved"),
        ):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def stream(self, deltas):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for delta in deltas:
            if callable(delta):
                delta()
            else:
                chunk = delta if "error" in delta else {"choices": [choice("delta", delta)]}
                self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
        if self.body.get("stream_options"):
            self.wfile.write(f"data: {json.dumps({'choices': [], 'usage': USAGE})}\n\n".encode())
        self.wfile.write(b"data: [DONE]\n\n")

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ChatServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.over.set()
        server.shutdown()


@pytest.fixture
def chat(server, folder, monkeypatch):
    """Opens the folder with a `ChatResponder` for `server`."""
    monkeypatch.setattr(endpoint, "_FIRST_PAUSE", 0)
    return lambda **options: Runtime.open(folder, responder=ChatResponder(server.url, "tiny", **options))


@pytest.fixture(scope="session")
def calls():
    """A message that makes the calls given as (name, arguments)."""
    return lambda *made: {
        "content": None,
        "tool_calls": [
            {"id": f"c{place}", "function": {"name": name, "arguments": arguments}}
            for place, (name, arguments) in enumerate(made, 1)
        ],
    }
