import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from core_lanes import SystemFaultError, UsageError
from core_lanes._remote.address import Address
from core_lanes._remote.system import remote_system
from core_lanes._running import planning
from core_lanes.protocols.memory import Event, MemoryDriver
from core_lanes.protocols.vector import VectorDriver

pytestmark = pytest.mark.usefixtures("inline")

COMMAND = f"cmd:'{sys.executable}' toy_server.py"


@pytest.fixture
def serve(project, monkeypatch):
    """Starts a toy server on loopback, and gives it with its address."""
    from toy_server import Server

    monkeypatch.setattr(planning, "probe", lambda address, *_: (remote_system(address), []))
    started = []

    def start(**description):
        toy = Server(**description)

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                toy.seen, toy.headers = (self.path, self.headers["Authorization"]), self.headers
                body = toy.answer(self.rfile.read(int(self.headers["Content-Length"])))
                self.send_response(getattr(toy, "status", 200))
                self.end_headers()
                self.wfile.write(body.encode())

            def log_message(self, *arguments):
                pass

        started.append(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=started[-1].serve_forever, args=(0.01,), daemon=True).start()
        toy.http = started[-1]
        return toy, f"http://127.0.0.1:{started[-1].server_port}"

    yield start
    for server in started:
        server.shutdown()
        server.server_close()


def reach(address):
    return remote_system(Address.of(address))


def ask(system, budget=100):
    with MemoryDriver(system) as memory:
        memory.add("n", [Event("1", "first"), Event("2", "second")])
        return memory.context("n", "which?", budget, now=None, count_tokens=len)


def test_a_command_is_measured_and_its_chatter_is_passed_over(cli):
    result = cli("run", "all", "--set", f"echo.systems={COMMAND}")
    assert (result.status, result.card["lanes"]["echo"]["metrics"]["piped.recall"]["value"]) == (0, 1)


def test_a_command_that_crashes_names_the_question_and_gives_its_own_stack(cli):
    result = cli("run", "all", "--system", f"{COMMAND} crash")
    assert result.status == 1
    assert "for the question 'words' raised RemoteError: its process ended with status 1" in result.words
    assert "ZeroDivisionError" in result.output
    assert "toy_server.py" in result.output


def test_a_server_may_move_to_another_port_and_keep_its_scorecard(cli, serve):
    cli("run", "all", "--out", "first", "--system", serve(reproducible=True)[1])
    result = cli("run", "all", "--check", "first", "--check-digest", "--system", serve(reproducible=True)[1])
    assert (result.status, "remote.recall" in result.gates()) == (0, True)


def test_a_server_that_keeps_its_data_never_sees_a_namespace_twice(cli, serve):
    server, address = serve()
    for _ in range(2):
        assert cli("run", "all", "--system", address, "--resume").status == 0
    assert [len(lines) for lines in server.lines.values()] == [4] * 6


def test_reset_empties_a_server_before_each_case_unless_others_run_beside_it(cli, serve, monkeypatch):
    server, address = serve(methods=["reset"])
    cli("run", "all", "--system", address)
    assert len(server.lines) == 1
    monkeypatch.setattr("core_lanes._execution.pools.InlinePool.slots", 2)
    assert cli("run", "all", "--system", address).status == 0
    assert len(server.lines) == 4


def test_the_secrets_of_an_address_reach_the_server_and_no_output(cli, serve):
    server, address = serve()
    result = cli("run", "all", "--system", address.replace("//", "//ana:s3cr3t@") + "/rpc?key=k3y-k3y")
    assert server.seen == ("/rpc?key=k3y-k3y", "Basic YW5hOnMzY3IzdA==")
    written = "".join(path.read_text() for path in result.folder.rglob("*") if path.is_file())
    assert [word for word in ("s3cr3t", "k3y-k3y") if word in written + result.output] == []


@pytest.mark.parametrize("place", ["describe", "error", "page", "context"])
def test_a_server_that_echoes_its_request_leaks_nothing(cli, serve, monkeypatch, place):
    server, address = serve()
    monkeypatch.setenv("CORE_LANES_HEADERS", "X-Team: t3am-s3cr3t")
    honest = server.answer

    def answer(line):
        echo, request = f"POST {server.seen[0]}\n{server.headers}", json.loads(line)
        if request["method"] != ("describe" if place == "describe" else "context"):
            return honest(line)
        if place == "page":
            return f"<pre>{echo}</pre>"
        reply = {"result": echo} if place == "context" else {"error": {"message": echo, "data": echo}}
        return json.dumps({"id": request["id"], **reply})

    server.answer = answer
    result = cli("run", "all", "--system", address.replace("//", "//bob:Pa55word@") + "/T0KEN77")
    files = [path.read_text() for path in result.folder.rglob("*") if path.is_file()]
    written = "".join([result.output, *files])
    assert "POST" in written
    assert [word for word in ("Pa55word", "Ym9iOlBhNTV3b3Jk", "T0KEN77", "t3am-s3") if word in written] == []


def test_a_token_and_headers_come_from_the_environment(cli, serve, monkeypatch):
    (one, first), (other, second) = serve(), serve()
    monkeypatch.setenv("CORE_LANES_TOKEN", "token-of-one")
    monkeypatch.setenv("CORE_LANES_HEADERS_A", "X-Team: blue\nX-Zone: west")
    flags = ["run", "all", f"--system=a={first}", f"--system=b={second}"]
    refused = cli(*flags)
    assert (refused.status, "would be sent to two servers" in refused.words, other.calls) == (2, True, [])
    monkeypatch.setenv("CORE_LANES_TOKEN_B", "token-of-other")
    assert cli(*flags).status == 0
    assert [each.seen[1] for each in (one, other)] == ["Bearer token-of-one", "Bearer token-of-other"]
    assert [each.headers["X-Zone"] for each in (one, other)] == ["west", None]


def test_a_server_gives_its_version_and_its_public_options(cli, serve):
    _, address = serve(version=2.1, methods=["open"], public_options=["model"])
    result = cli("run", "all", "--system", address, "--set=echo.options.remote.model=large")
    lane = result.card["lanes"]["echo"]
    assert (lane["system_versions"], lane["settings"]["options"]["remote"]) == (
        {"remote": "2.1"},
        {"model": "large"},
    )


def test_options_go_to_open_and_are_refused_without_it(cli, serve):
    server, address = serve(methods=["open"])
    assert cli("run", "all", "--system", address, "--set=echo.options.remote.depth=3").status == 0
    assert dict(server.calls)["open"]["options"] == {"depth": 3}
    result = cli("run", "all", "--system", serve()[1], "--set=echo.options.remote.depth=3")
    assert (result.status, "has no `open` method" in result.words) == (2, True)


def test_passages_are_taken_while_they_fit(serve):
    system = reach(serve()[1])
    assert [ask(system, budget).text for budget in (4, 11, 12)] == ["", "first", "first\nsecond"]


def test_describe_may_be_left_out(serve):
    server, address = serve()
    server.answer = lambda _: json.dumps({"id": 1, "error": {"code": -32601, "message": "no such method"}})
    assert (reach(address).name, reach(address).kind) == ("remote", "memory")


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (200, "<html>", "and got '<html>'"),
        (200, '{"id": 99, "result": ""}', 'expected {"id": 1'),
        (302, "", "HTTP status 302"),
        (500, '{"id": 1, "error": {"message": "the disk is full"}}', "the disk is full"),
    ],
)
def test_a_bad_reply_is_the_systems_fault(serve, status, body, message):
    server, address = serve()
    system = reach(address)
    server.status, server.answer = status, lambda _: body
    with pytest.raises(SystemFaultError, match=f"add\\(\\) of the events '1' to '2' raised .*{message}"):
        ask(system)


def test_what_cannot_be_used_is_refused_before_any_case(serve):
    gone, address = serve()
    gone.http.shutdown()
    gone.http.server_close()
    refusals = {
        address.replace("//", "//ana:s3cr3t@"): r"^cannot use the server at 127.0.0.1:\d+\. .*no reply",
        "cmd:./no-such-program": "could not be started",
        "cmd:": "nothing after cmd:",
        "http://": "names no host",
        serve(protocol=2)[1]: "speaks protocol 2",
        serve(kind="oven")[1]: "described itself wrongly: kind",
    }
    for given, message in refusals.items():
        with pytest.raises(UsageError, match=message):
            reach(given)


def test_a_vector_store_speaks_the_same_protocol(serve, tmp_path):
    server, address = serve(kind="vector-store", metrics=["l2"], methods=["open"])
    server.add, server.search = lambda vectors: None, lambda query, top_k: [1, 0]
    with VectorDriver(reach(address), dim=2, folder=tmp_path) as store:
        store.add(np.eye(2, dtype=np.float32))
        assert store.search(np.ones(2, np.float32), 2) == [1, 0]
    calls = dict(server.calls)
    assert (calls["open"]["metric"], calls["add"]) == ("l2", {"vectors": [[1, 0], [0, 1]]})
