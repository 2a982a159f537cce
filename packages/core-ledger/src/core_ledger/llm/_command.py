"""A model that is a program: the prompt on its standard input, the reply on its standard output."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from core_ledger._base.errors import InvalidInputError
from core_ledger.llm._errors import ModelError, ReplyError, TooLongError
from core_ledger.llm._limits import DEFAULT_TIMEOUT, TOO_LONG, checked_timeout
from core_ledger.llm._thoughts import Speech

OWN_CALL_VARIABLE = "CORE_LEDGER_OWN_CALL"
"""Set to 1 for the command, so that a hook that it fires does not store the ledger's own prompt."""

MAX_OUTPUT_BYTES = 8 << 20
_CHECK_EVERY = 0.05


class CommandModel:
    """Runs `command` once a prompt, without a shell. Text is split into words as a shell would split it.

    After `timeout` seconds, or 8 MiB of output, the command is ended with the processes that it started.
    """

    def __init__(self, command: str | Sequence[str], *, timeout: float = DEFAULT_TIMEOUT) -> None:
        words = _words(command) if isinstance(command, str) else list(command)
        if not words:
            raise InvalidInputError("the model's command is empty; write it as 'cmd:PROGRAM ARGUMENTS'")
        if not (program := shutil.which(Path(words[0]).expanduser() if words[0][:1] == "~" else words[0])):
            raise InvalidInputError(f"cannot find the program {words[0]!r}; install it, or give its path")
        self._words = [str(Path(program).absolute()), *words[1:]]
        self._timeout = checked_timeout(timeout)
        # The name is shown and stored, and the arguments may hold a key.
        self.name = f"cmd:{Path(words[0]).name}"

    def __call__(self, prompt: str, /) -> str:
        # With files for pipes, neither side can block the other, nor can a child that outlives the command.
        with (
            tempfile.TemporaryFile() as asked,
            tempfile.TemporaryFile() as out,
            tempfile.TemporaryFile() as err,
        ):
            asked.write(prompt.encode(errors="replace"))
            asked.seek(0)
            status = self._run(asked, out, err)
            reply, complaint = _text(out), _text(err)
        if status:
            said = f"{reply.strip()[-250:]}\n{complaint.strip()[-500:]}".strip()
            kind = TooLongError if TOO_LONG.search(said) else ModelError
            raise kind(f"{self.name} ended with status {status}: {said!r}. Try the command by itself.")
        speech = Speech()
        speech.feed(reply, last=True)
        if not speech.text:
            raise ReplyError(f"{self.name} printed no reply; it must read the prompt on standard input")
        return speech.text.rstrip()

    def __repr__(self) -> str:
        return f"<CommandModel {self.name}>"

    def _run(self, asked: IO[bytes], out: IO[bytes], err: IO[bytes]) -> int:
        environment = os.environ | {OWN_CALL_VARIABLE: "1"}
        try:
            process = subprocess.Popen(
                self._words, stdin=asked, stdout=out, stderr=err, env=environment, start_new_session=True
            )
        except OSError as error:
            raise ModelError(f"cannot run {self.name}: {error.strerror}") from None
        deadline = time.monotonic() + self._timeout
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_CHECK_EVERY)
                if sum(os.fstat(file.fileno()).st_size for file in (out, err)) > MAX_OUTPUT_BYTES:
                    raise ReplyError(f"{self.name} printed over {MAX_OUTPUT_BYTES:,} bytes, and was stopped")
                if process.returncode is not None:
                    return process.returncode
                if time.monotonic() > deadline:
                    raise ModelError(f"{self.name} timed out after {self._timeout:g} s; raise the timeout")
        finally:
            if process.returncode is None:
                _end(process)


def _words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if sys.platform == "win32":
        lexer.escape = ""  # A backslash is part of a path.
    try:
        return list(lexer)
    except ValueError as error:
        raise InvalidInputError(f"cannot read the model's command: {str(error).lower()}") from None


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(MAX_OUTPUT_BYTES).decode("utf-8-sig", errors="replace")


def _end(process: "subprocess.Popen[bytes]") -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True, check=False)
    else:
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
