import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from core_lanes.cli import main
from core_lanes.protocols.memory import Context, ContextItem
from core_lanes.testing import run_lane


class Overlap:
    """An honest memory: whole turns, by the words that they share with the query."""

    def __init__(self):
        self.events = {}

    def add(self, namespace, events):
        self.events.setdefault(namespace, []).extend(events)

    def searched(self, namespace):
        return self.events[namespace]

    def chosen(self, namespace, query, budget, count_tokens):
        words = set(query.lower().strip("?").split())
        scored = [
            (len(words & set(event.text.lower().strip(".").split())), event)
            for event in self.searched(namespace)
        ]
        chosen = []
        for shared, event in sorted(scored, key=lambda pair: -pair[0]):
            if shared and count_tokens("\n".join(each.text for each in [*chosen, event])) <= budget:
                chosen.append(event)
        return chosen

    def context(self, namespace, query, budget, count_tokens):
        chosen = self.chosen(namespace, query, budget, count_tokens)
        items = [ContextItem(event.source_id, trace={"place": place}) for place, event in enumerate(chosen)]
        return Context("\n".join(event.text for event in chosen), items)


@pytest.fixture
def overlap():
    return Overlap


@pytest.fixture
def samples():
    return Path(__file__).parent / "samples"


@pytest.fixture
def shared_data():
    def find(name):
        path = Path(__file__).parents[4] / "shared" / "data" / name
        if not path.exists():
            pytest.skip(f"../shared/data/{name} is absent")
        return path

    return find


@pytest.fixture
def write(tmp_path):
    """Save records as JSON Lines, or bytes as they are."""

    def save(content, name="data.jsonl"):
        if not isinstance(content, bytes):
            content = "".join(json.dumps(record) + "\n" for record in content).encode()
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return save


@pytest.fixture
def run(samples):
    """Run the lane on two tiny conversations. Overlap earns 1, 1/2 and 0 in one, and 1 in the other."""

    def go(*systems, data=None, **settings):
        data = data or [samples / "conversations-v1.jsonl"]
        return run_lane("conversations", systems=systems, data=data, settings={"budgets": [1000], **settings})

    return go


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Run `core-lanes` in this process, in an empty folder."""

    def go(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr("sys.argv", ["core-lanes", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        stdout, stderr = capsys.readouterr()
        return SimpleNamespace(exit_code=ending.value.code, stdout=stdout, stderr=stderr)

    return go


@pytest.fixture
def serve(monkeypatch):
    """Start a loopback server whose every request goes to `respond(handler)`; gives its address."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    servers = []

    def start(respond):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                respond(self)

            def do_POST(self):
                self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                respond(self)

            def reply(self, content, status=200, **headers):
                content = content if isinstance(content, bytes) else json.dumps(content).encode()
                self.send_response(status)
                for name, value in {"Content_Length": len(content), **headers}.items():
                    self.send_header(name.replace("_", "-"), str(value))
                self.end_headers()
                self.wfile.write(content)

            def log_message(self, *args):
                pass

        servers.append(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=servers[-1].serve_forever, args=(0.01,), daemon=True).start()
        return f"http://127.0.0.1:{servers[-1].server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def chat(serve):
    """Start a chat endpoint that replies `answer(prompt)`; gives (its settings, the requests it got)."""

    def start(answer):
        requests = []

        def respond(request):
            requests.append(request)
            message = {"content": answer(request.body["messages"][0]["content"])}
            usage = {"prompt_tokens": 70, "completion_tokens": 3}
            request.reply({"choices": [{"message": message}], "usage": usage})

        return {"url": f"{serve(respond)}/v1", "model": "stub"}, requests

    return start
