"""A child process that runs functions for its parent, and can be killed when one hangs."""

import contextlib
import os
import pickle
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, Self, TypeVar, cast

import cloudpickle

from core_lanes._base import activity
from core_lanes._base.secrets import Secrets

T = TypeVar("T")

_START = f"import sys; sys.path[:0] = sys.argv[2:]; from {__name__} import serve; serve(sys.argv[1])"
_EXIT_SECONDS = 2
_STACK_POLLS = 20


class WorkerLostError(Exception):
    """The worker hung or died. The message completes a sentence about what it was running."""

    def __init__(self, how: str, doing: str = "", stack: str = "") -> None:
        super().__init__(f"{how}, in {doing}" if doing else how)
        self.stack = stack


class Worker:
    """Starts on the first call, and again after a call that lost it. One call at a time."""

    def __init__(self) -> None:
        self.scratch = Path(tempfile.mkdtemp(prefix="core-lanes-"))
        self.imports = self.scratch / "imports"
        """Modules put here before the first call come first on the child's import path."""
        self._process: subprocess.Popen[bytes] | None = None
        self._secrets = Secrets()
        self._relay: threading.Thread | None = None

    def call(self, function: Callable[..., T], *args: object, timeout: float, secrets: Secrets) -> T:
        """What the child prints comes out on this process's standard error, without the `secrets`."""
        self._secrets = secrets
        request = cloudpickle.dumps((function, args))
        process = self._process = self._process or self._start()
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            _ask_for_stack(process.pid, self.scratch)
            _kill(process.pid)

        timer = threading.Timer(min(timeout, threading.TIMEOUT_MAX), expire)
        timer.daemon = True
        timer.start()
        try:
            _send(cast(IO[bytes], process.stdin), request)
            return cast(T, pickle.loads(_receive(cast(IO[bytes], process.stdout))))
        except (EOFError, OSError, ValueError):
            hung = expired.is_set()
            with contextlib.suppress(subprocess.TimeoutExpired):  # Its own exit status says more than a kill.
                process.wait(_EXIT_SECONDS)
            self.stop()
            if hung:
                how = f"hung: no result in {timeout:g} s (--timeout sets the limit)"
            else:
                how = f"ended its process ({_ending(process.returncode)})"
            raise WorkerLostError(how, *activity.left_in(self.scratch)) from None
        finally:
            timer.cancel()
            timer.join()
            if expired.is_set():  # Killed just as it answered; the next call must not be blamed for that.
                self.stop()

    def stop(self) -> None:
        """End the process. The next call starts another."""
        process, self._process = self._process, None
        if process is not None:
            _kill(process.pid)
            for pipe in (process.stdin, process.stdout):
                with contextlib.suppress(OSError):
                    cast(IO[bytes], pipe).close()
            process.wait()
            if self._relay:  # A daemon that the system started may keep the pipe open.
                self._relay.join(_EXIT_SECONDS)

    def close(self) -> None:
        self.stop()
        shutil.rmtree(self.scratch, ignore_errors=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _start(self) -> "subprocess.Popen[bytes]":
        activity.clear(self.scratch)
        # Its own process group, so that a kill also ends whatever the system under test started.
        process = subprocess.Popen(
            [sys.executable, "-c", _START, str(self.scratch), str(self.imports), *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | {"TZ": "UTC0"},  # A system that reads the local zone then scores alike anywhere.
            process_group=0 if sys.platform != "win32" else None,
        )
        self._relay = threading.Thread(target=self._pass_on, args=(process.stderr,), daemon=True)
        self._relay.start()
        return process

    def _pass_on(self, log: IO[bytes]) -> None:
        with log:
            for line in log:
                with contextlib.suppress(OSError, ValueError):  # With no reader left, it is still drained.
                    sys.stderr.write(self._secrets.from_error(line.decode(errors="replace")))


def serve(scratch: str) -> None:
    """The child's main loop."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # A system that prints or reads must not touch the pipes.
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(2, 1)
    if sys.platform != "win32":  # A forked child that kept the pipe open would make a crash look like a hang.
        pipe = answers.fileno()
        os.register_at_fork(after_in_child=lambda: os.dup2(nothing, pipe, inheritable=False))
    activity.keep_in(Path(scratch))
    pending: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        with contextlib.suppress(EOFError):
            while True:
                pending.put(_receive(requests))
        shutil.rmtree(scratch, ignore_errors=True)  # The parent is gone.
        _kill(os.getpid())

    threading.Thread(target=listen, daemon=True).start()
    while True:
        function, args = pickle.loads(pending.get())
        answer = pickle.dumps(function(*args))
        activity.note("")
        sys.stdout.flush()
        _send(answers, answer)


def _send(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(len(message).to_bytes(8))
    pipe.write(message)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> bytes:
    header = pipe.read(8)
    message = pipe.read(int.from_bytes(header))
    if len(header) < 8 or len(message) < int.from_bytes(header):
        raise EOFError
    return message


def _ask_for_stack(pid: int, scratch: Path) -> None:
    if sys.platform == "win32":
        return
    with contextlib.suppress(OSError):
        os.kill(pid, signal.SIGUSR1)
        seen = ""
        for _ in range(_STACK_POLLS):
            time.sleep(0.05)
            if (stack := activity.left_in(scratch)[1]) and stack == seen:
                return
            seen = stack


def _kill(leader: int) -> None:
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            os.kill(leader, signal.SIGTERM)
        else:
            os.killpg(leader, signal.SIGKILL)


def _ending(code: int) -> str:
    return f"signal {-code}, {signal.strsignal(-code)}" if code < 0 else f"exit status {code}"
