"""Runs each stretch of life in a process of its own, which can be killed for real.

A run starts hundreds of them. So they are forked from a nursery: a fresh interpreter that has imported
the system and has never run it. Nurseries with different hash seeds share nothing at all.
"""

import atexit
import json
import os
import pickle
import signal
import subprocess
import sys
import time
import traceback
from contextlib import suppress
from typing import IO, NamedTuple, NoReturn, cast

import cloudpickle

from core_lanes import NotCoveredError, SystemFaultError, UsageError
from lane_continuity._life import Event, Life

_START = f"import sys; sys.path[:0] = sys.argv[1:]; from {__name__} import serve; serve()"
_ERRORS = {error.__name__: error for error in (NotCoveredError, SystemFaultError, UsageError)}

_idle_nurseries: dict[tuple[object, ...], "subprocess.Popen[bytes]"] = {}


class Kill(NamedTuple):
    after: str
    """An event of the life: "opening", "doomed" or "stranded"."""
    seconds: float = 0.0


def live(life: Life, *, kill: Kill | None = None, hash_seed: int = 1) -> list[Event]:
    """All that the process reported. The last event says whether SIGKILL ended it."""
    key = (hash_seed, life.system.name, *sys.path)
    nursery = _idle_nurseries.pop(key, None) or subprocess.Popen(
        [sys.executable, "-c", _START, *sys.path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONHASHSEED": str(hash_seed)},
    )
    try:
        events = _exchange(nursery, life, kill)
    except BaseException:
        _dismiss(nursery)
        raise
    if _idle_nurseries.setdefault(key, nursery) is not nursery:
        _dismiss(nursery)
    for event in events:
        if event["event"] == "error":
            raise _ERRORS[event["kind"]](event["message"])
    closed = any(event["event"] == "closed" for event in events)
    if not closed and not (events[-1]["killed"] and (kill or life.cut_point)):
        raise SystemFaultError(f"{life.system.name} ended its process with status {events[-1]['status']}")
    return events


def _exchange(nursery: "subprocess.Popen[bytes]", life: Life, kill: Kill | None) -> list[Event]:
    orders, events = cast(IO[bytes], nursery.stdin), []
    cloudpickle.dump((life, kill), orders)
    orders.flush()
    for line in cast(IO[bytes], nursery.stdout):
        with suppress(ValueError):  # A kill can cut a line short.
            events.append(json.loads(line))
            if events[-1]["event"] == "ended":
                return events
    raise SystemFaultError(f"{life.system.name} ended the process that was importing it")


def _dismiss(nursery: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError), nursery:
        nursery.kill()


@atexit.register
def _dismiss_all() -> None:
    while _idle_nurseries:
        _dismiss(_idle_nurseries.popitem()[1])


def serve() -> None:
    """The nursery's loop."""
    orders, reports = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w", buffering=1)
    # The pipes are the lane's: the system's own input is empty, and its output goes to stderr.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    while orders.peek(1):
        life, kill = pickle.load(orders)
        if life.settings.preload:
            with suppress(Exception):  # Opening it reports any fault.
                life.system.load()
        wait_for_cue, cue = os.pipe()
        if not (child := os.fork()):
            _be_child(life, kill, reports, cue)
        os.close(cue)
        if kill and os.read(wait_for_cue, 1):
            time.sleep(kill.seconds)
            os.kill(child, signal.SIGKILL)
        os.close(wait_for_cue)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        ended = {"event": "ended", "status": status, "killed": status == -signal.SIGKILL}
        reports.write(f"\n{json.dumps(ended)}\n")


def _be_child(life: Life, kill: Kill | None, reports: IO[str], cue: int) -> NoReturn:
    status = 0
    try:
        for event in life.events():
            reports.write(json.dumps(event) + "\n")
            if kill and event["event"] == kill.after:
                os.write(cue, b"!")
            if event["event"] == "stranded":
                os.write(cue, b"!")  # In case the awaited event never came.
                time.sleep(kill.seconds + 60 if kill else 0)
    except (NotCoveredError, SystemFaultError, UsageError) as error:
        reports.write(
            json.dumps({"event": "error", "kind": type(error).__name__, "message": str(error)}) + "\n"
        )
    except BaseException:
        traceback.print_exc()
        status = 1
    finally:
        os._exit(status)
