import http.client
import itertools
import json
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from typing import Any, NamedTuple

import pytest
import uvicorn

from core_ledger.remote import RemoteLedger
from core_ledger.server import Settings, Tokens
from core_ledger.server.app import create_app


class Answer(NamedTuple):
    status: int
    headers: Any
    content: bytes

    @property
    def json(self):
        return json.loads(self.content)


class Site:
    """A running server, and one of its tenants."""

    def __init__(self, path, port, tenant=None):
        self.path, self.port, self.tenant = path, port, tenant
        self.url = f"http://127.0.0.1:{port}"
        self.cleanup = ExitStack()

    def token(self, *namespaces, **allowed):
        with Tokens(self.path, self.tenant) as tokens:
            return tokens.add(namespaces, **({} if namespaces else {"prefixes": ""}) | allowed)

    def revoke(self, token):
        with Tokens(self.path, self.tenant) as tokens:
            assert tokens.revoke(token)

    def remote(self, *namespaces, kind=RemoteLedger, **allowed):
        return self.cleanup.enter_context(kind(self.url, self.token(*namespaces, **allowed)))

    def ask(self, verb, path, token=None, body=None, headers=()):
        headers = dict(headers) | ({"Authorization": f"Bearer {token}"} if token else {})
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(
                verb, path, json.dumps(body) if isinstance(body, dict | list) else body, headers
            )
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())


@contextmanager
def _in_a_thread(settings):
    config = uvicorn.Config(create_app(settings), log_config=None, access_log=False, ws="none")
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.005)
        try:
            yield port
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="session")
def new_site(tmp_path_factory):
    """Gives a new tenant of one server that all tests share."""
    folder, numbers = tmp_path_factory.mktemp("tenants"), itertools.count()
    with _in_a_thread(Settings(folder, rate=1e6)) as port:
        yield lambda: Site(folder, port, f"tenant-{next(numbers)}")


@pytest.fixture
def site(new_site):
    with (made := new_site()).cleanup:
        yield made


@pytest.fixture
def site_with(tmp_path):
    """Starts a server of one file, with these settings."""
    with ExitStack() as cleanup:

        def start(**settings):
            path = tmp_path / "memory.db"
            made = Site(path, cleanup.enter_context(_in_a_thread(Settings(path, **settings))))
            cleanup.enter_context(made.cleanup)
            return made

        yield start


@pytest.fixture
def launch(tmp_path):
    """Runs `core-ledger serve` as a process. The site has it as `process`, and its output as `log()`."""
    with ExitStack() as cleanup:
        numbers = itertools.count()

        def start(path, *options, tenant=None):
            log = tmp_path / f"server-{next(numbers)}.log"
            command = [sys.executable, "-m", "core_ledger.cli", "serve", str(path), "--port", "0", *options]
            with log.open("w") as output:
                process = subprocess.Popen(command, stdout=output, stderr=output)
            cleanup.callback(process.wait, 60)
            cleanup.callback(process.terminate)
            while not (found := re.search(r"127\.0\.0\.1:(\d+)\n", log.read_text())):
                assert process.poll() is None, log.read_text()
                time.sleep(0.05)
            made = Site(path, int(found[1]), tenant)
            made.process, made.log = process, log.read_text
            cleanup.enter_context(made.cleanup)
            assert made.ask("GET", "/health").status == 200
            return made

        yield start
