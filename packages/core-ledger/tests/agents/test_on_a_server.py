"""Hooks whose ledger is on a server, which runs here on loopback."""

import socket
import threading
import time
from contextlib import contextmanager

import uvicorn

from core_ledger.hooks._files import log_file
from core_ledger.server import Settings, Tokens
from core_ledger.server.app import create_app

QUEUE = "The job queue runs on BullMQ."


@contextmanager
def serving(database, listener):
    server = uvicorn.Server(uvicorn.Config(create_app(Settings(database)), log_config=None, ws="none"))
    thread = threading.Thread(target=server.run, args=([listener.dup()],))
    thread.start()
    while thread.is_alive() and not server.started:
        time.sleep(0.01)
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()


def test_hooks_use_a_server_and_catch_up_after_it_was_away(agent, cli, database, home, texts):
    def talk():
        (started := agent()).database = url
        return started

    cli("remember", database, "Answer briefly.", "--pin")
    with Tokens(database) as tokens, socket.create_server(("127.0.0.1", 0)) as listener:
        url, token = f"http://127.0.0.1:{listener.getsockname()[1]}", tokens.add(["default"])
        with serving(database, listener):
            assert "serve" in cli("install", "codex", url, "--llm", "cmd:true", status=2)
            cli("install", "claude-code", url, env={"CORE_LEDGER_TOKEN": token})
            assert token not in (home / ".claude/settings.json").read_text()
            talk().turn(f"{QUEUE} PGPASSWORD=tr0ub4dor9")
            assert QUEUE in talk().ask("Which queue?")
            assert not log_file().exists()
        talk().turn("Never push to main.")
        assert "Stop" in log_file().read_text()
        with serving(database, listener):
            brief = talk().start()
            assert "5 events" in cli("doctor", status=1)
    assert "Answer briefly." in brief
    assert texts()[1:] == [f"{QUEUE} PGPASSWORD=[secret]", "Done.", "Never push to main.", "Done."]
