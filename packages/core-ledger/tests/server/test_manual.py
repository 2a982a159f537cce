"""The manual's examples, against real servers: Python, TypeScript and the proxy."""

import os
import re
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from core_ledger import Ledger
from core_ledger.remote import RemoteLedger
from core_ledger.server import Tokens

DOCS = Path(__file__).parents[4] / "docs"


def program(name):
    return shutil.which(name) or shutil.which(name, path="/usr/sbin") or pytest.skip(f"{name} is not on PATH")


def test_the_python_examples_run(site, monkeypatch):
    monkeypatch.setenv("CORE_LEDGER_TOKEN", site.token("ana"))
    examples = re.findall(
        r"```python no-run\n(.*?)```", (DOCS / "ledger-server.md").read_text("utf-8"), re.DOTALL
    )
    exec("\n".join(examples).replace("http://127.0.0.1:8765", site.url), {})
    assert site.remote().namespaces() == ["ana"]


@pytest.mark.slow
def test_the_typescript_example_runs_with_types_from_the_schema(site, tmp_path):
    folder = shutil.copytree(DOCS / "server" / "typescript", tmp_path / "example")
    environment = os.environ | {"CORE_LEDGER_URL": site.url, "CORE_LEDGER_TOKEN": site.token("ana")}
    environment |= {"npm_config_update_notifier": "false", "REDOCLY_TELEMETRY": "off"}

    def npm(*arguments, status=0):
        command = [program("npm"), *arguments]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert bool(done.returncode) == status, done.stdout + done.stderr
        return done.stdout

    npm("install", "--no-audit", "--no-fund", "--ignore-scripts")
    assert npm("start").endswith("I moved to Porto.\nlives_in: Porto, from event-1\nforgot 1\n")
    example = folder / "example.ts"
    example.write_text(example.read_text().replace("budget: 200", 'budget: "all"'))
    assert "not assignable" in npm("start", status=1)


class Proxy:
    """nginx with the manual's configuration, on loopback, with a certificate of its own."""

    def __init__(self, folder, first, second):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url, self.certificate = f"https://localhost:{port}", folder / "memory.crt"
        making = "req -x509 -newkey rsa:2048 -nodes -keyout memory.key -out memory.crt -subj /CN=localhost"
        names = ["-addext", "subjectAltName=DNS:localhost"]
        subprocess.run(
            [program("openssl"), *making.split(), *names], cwd=folder, check=True, capture_output=True
        )
        self._text = (DOCS / "server" / "nginx.conf").read_text()
        places = {":8765": f":{first.port}", ":8766": f":{second.port}", " 443": f" 127.0.0.1:{port}"}
        for old, new in (places | {"/etc/ssl": str(folder)}).items():
            self._text = self._text.replace(old, new)
        self._folder, self._process = folder, None

    def route(self, server):
        """Starts nginx anew, with the tenant acme on this server."""
        self.stop()
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        text = self._text.replace("acme second", f"acme {server}")
        main = "daemon off; master_process off; pid nginx.pid; events {}"
        (self._folder / "nginx.conf").write_text(f"{main} http {{ {temporary}\n{text} }}")
        self._process = subprocess.Popen(
            [program("nginx"), "-p", self._folder, "-c", "nginx.conf", "-e", "stderr"]
        )

    def stop(self):
        if self._process:
            self._process.terminate()
            self._process.wait()


@pytest.mark.slow
def test_a_proxy_routes_by_tenant_and_one_moves_while_it_is_written_to(launch, tmp_path, monkeypatch):
    first, second = (launch(f"{tmp_path / name}/") for name in ("first", "second"))
    proxy = Proxy(tmp_path, first, second)
    monkeypatch.setenv("SSL_CERT_FILE", str(proxy.certificate))
    with ExitStack() as cleanup, ThreadPoolExecutor() as pool:
        cleanup.callback(proxy.stop)
        proxy.route("second")
        remotes = {}
        for site, tenant in ((first, "zenith"), (second, "acme")):
            with Tokens(site.path, tenant) as tokens:
                remote = RemoteLedger(proxy.url, tokens.add("a/b"), retry_for=60)
            remotes[tenant] = cleanup.enter_context(remote)
            remote.remember("a/b", f"Kept for {tenant}.", source_id="../x")
            assert remote.expand("a/b", "../x").text == f"Kept for {tenant}."
        assert sorted(str(file.relative_to(tmp_path)) for file in tmp_path.glob("*/*.db")) == [
            "first/zenith.db",
            "second/acme.db",
        ]

        proxy.route("paused")
        waiting = pool.submit(remotes["acme"].remember, "a/b", "Written during the move.")
        assert remotes["zenith"].stats().events == 1
        with Ledger.open(tmp_path / "second/acme.db") as ledger:
            ledger.backup(tmp_path / "first/acme.db")
        shutil.move(tmp_path / "second/acme.db.tokens", tmp_path / "first")
        time.sleep(0.2)
        assert not waiting.done()
        proxy.route("first")
        second.process.terminate()
        waiting.result()
        texts = [event.text for event in remotes["acme"].events("a/b")]
        assert texts == ["Kept for acme.", "Written during the move."]
