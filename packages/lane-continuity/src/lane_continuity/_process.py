"""Runs a stretch of life in a process of its own, which can be killed for real."""

import json
import os
import pickle
import signal
import subprocess
import sys
import time
from contextlib import suppress
from typing import IO, cast

import cloudpickle

from core_lanes import NotCoveredError, SystemFaultError, UsageError
from lane_continuity._life import Event, Life

_START = f"import sys; sys.path[:0] = sys.argv[1:]; from {__name__} import serve; serve()"
_ERRORS = {error.__name__: error for error in (NotCoveredError, SystemFaultError, UsageError)}
_PAUSES = ("opening", "doomed", "stranded")
"""After these events the child waits for a word from its parent."""


def live(life: Life, *, kill: tuple[str, float] | None = None, hash_seed: int = 1) -> list[Event]:
    """All that the child reported. `kill` is a pause, and the seconds after it at which to send SIGKILL."""
    environment = os.environ | {"PYTHONHASHSEED": str(hash_seed)}
    command = [sys.executable, "-c", _START, *sys.path]
    events: list[Event] = []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as child:
        try:
            _tell(child, cloudpickle.dumps(life))
            for line in cast(IO[bytes], child.stdout):
                if not line.endswith(b"\n"):
                    break
                events.append(event := json.loads(line))
                if event["event"] == "error":
                    raise _ERRORS[event["kind"]](event["message"])
                if event["event"] in _PAUSES:
                    _resume(child, event["event"], kill)
            child.wait()
        finally:
            child.kill()
    killed = child.returncode == -signal.SIGKILL
    if child.returncode and not (killed and (kill or life.cut_point)):
        raise SystemFaultError(f"{life.system.name} ended its process with status {child.returncode}")
    return [*events, {"event": "ended", "killed": killed}]


def _resume(child: "subprocess.Popen[bytes]", pause: str, kill: tuple[str, float] | None) -> None:
    if pause == "stranded":
        child.kill()
        return
    _tell(child, b"\n")
    if kill and kill[0] == pause:
        time.sleep(kill[1])
        child.kill()


def _tell(child: "subprocess.Popen[bytes]", message: bytes) -> None:
    with suppress(BrokenPipeError):
        while message:
            message = message[os.write(cast(IO[bytes], child.stdin).fileno(), message) :]


def serve() -> None:
    """The child's side."""
    orders, reports = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    # The pipes are the lane's: the system's own input is empty, and its output goes to stderr.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def report(event: Event) -> None:
        print(json.dumps(event), file=reports, flush=True)
        if event["event"] in _PAUSES and not orders.readline():
            sys.exit("the lane has gone")

    life: Life = pickle.load(orders)
    with suppress(Exception):  # Only so that importing is not timed as opening, which reports any fault.
        life.system.load()
    try:
        report({"event": "opening"})
        for event in life.events():
            report(event)
    except (NotCoveredError, SystemFaultError, UsageError) as error:
        report({"event": "error", "kind": type(error).__name__, "message": str(error)})
