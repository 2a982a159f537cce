"""`core-ledger serve` and `token` as processes: starting, stopping, workers, logs and kills."""

import http.client
import json
import re
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from core_ledger import Ledger
from core_ledger.cli import main

BENCHMARK = Path(__file__).parents[2] / "benchmarks" / "serving.py"


def token(*arguments, status=0):
    result = CliRunner().invoke(main, ["token", *map(str, arguments)])
    assert result.exit_code == status, result.output
    return result.output.strip()


def test_tokens_are_added_listed_and_revoked(site_with):
    site = site_with()
    made = token(
        "add", site.path, "--namespace", "ana", "--prefix", "team/", "--read-only", "--note", "phone"
    )
    assert site.ask("GET", "/v1/namespaces/team%2Fx/stats", made).status == 200
    identity, _, may, reach, _, note = token("list", site.path).split("\t")
    assert (may, reach, note, identity in made) == ("read", "ana, team/*", "phone", False)
    token("revoke", site.path, identity)
    assert site.ask("GET", "/v1/token", made).status == 401
    assert "no such token" in token("revoke", site.path, identity, status=2)
    assert "--all" in token("add", site.path, status=2)
    assert "--all" in token("add", site.path, "--prefix", "", status=2)


def test_a_first_start_prints_a_link_logs_nothing_private_and_stops_cleanly(launch, tmp_path):
    site = launch(tmp_path / "memory.db", "--access-log")
    made = site.ask("POST", "/v1/invitation", re.search(r"#invitation=(\w+)", site.log())[1]).json["token"]
    site.ask("POST", "/v1/namespaces/quince/events", made, {"text": "quince", "source_id": "quince"})
    site.ask("GET", "/v1/namespaces/quince/recall?query=quince&budget=quince", made)
    site.ask("POST", "/mcp?namespace=quince", made, {"quince": 1})
    site.ask("GET", f"/quince/{made}", made)

    body = json.dumps({"text": "Under way when the signal came."}).encode()
    with closing(http.client.HTTPConnection("127.0.0.1", site.port)) as slow:
        headers = {"Authorization": f"Bearer {made}", "Content-Length": str(len(body))}
        slow.request("POST", "/v1/namespaces/quince/events", body[:5], headers)
        assert site.ask("GET", "/health").status == 200
        site.process.terminate()
        time.sleep(0.3)
        slow.send(body[5:])
        assert slow.getresponse().status == 201
    assert site.process.wait(60) == 0
    assert "remember 201" in site.log()
    assert "quince" not in site.log()
    assert made not in site.log()
    assert sorted(file.name for file in tmp_path.glob("memory.db*")) == ["memory.db", "memory.db.tokens"]
    with Ledger.open(site.path) as ledger:
        assert ledger.stats().events == 2


@pytest.mark.slow
def test_a_request_that_outlasts_the_stop_is_told_to_come_again(launch, tmp_path):
    site = launch(tmp_path / "memory.db")
    with closing(http.client.HTTPConnection("127.0.0.1", site.port)) as slow:
        headers = {"Authorization": f"Bearer {site.token()}", "Content-Length": "9"}
        slow.request("POST", "/v1/namespaces/ana/import", b"Half", headers)
        assert site.ask("GET", "/health").status == 200
        site.process.terminate()
        answer = slow.getresponse()
        assert (answer.status, answer.headers["Retry-After"]) == (503, "1")
        assert json.load(answer)["error"] == "StorageError"
    assert (site.process.wait(60), "CancelledError" in site.log()) == (0, False)


@pytest.mark.slow
def test_workers_share_their_metrics_and_each_tokens_rate(launch, tmp_path):
    site = launch(tmp_path / "memory.db", "--workers", "2")
    made, slow = site.token("ana"), site.token("ana", rate=0.001)
    for number in range(60):
        assert site.ask("POST", "/v1/namespaces/ana/events", made, {"text": f"Note {number}."}).status == 201
        time.sleep(0.05)
    assert [site.ask("GET", "/v1/token", slow).status for _ in range(20)] == [200] + [429] * 19
    metrics = site.ask("GET", "/metrics", site.token(metrics=True)).content.decode()
    assert 'core_ledger_requests_total{route="remember",status="201"} 60.0' in metrics
    assert "ana" not in metrics
    answers = [site.ask("GET", "/health") for _ in range(16)]
    assert 1 <= [each.headers.get("connection") for each in answers].count("close") <= 3
    site.process.terminate()
    assert site.process.wait(60) == 0


@pytest.mark.slow
def test_load_and_a_hundred_kills_fail_no_request_and_lose_or_double_no_write():
    options = ["--users", "8", "--events", "800", "--seconds", "1", "--soak-seconds", "5", "--kills", "100"]
    done = subprocess.run([sys.executable, BENCHMARK, *options], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    killed = [line for line in map(json.loads, done.stdout.splitlines()) if "kills" in line]
    assert [(line["kills"], line["writes"] >= 500) for line in killed] == [(50, True)] * 2
