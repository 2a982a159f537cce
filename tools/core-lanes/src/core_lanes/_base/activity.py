"""What a process is doing, kept where its parent can read it after a hang or a crash."""

import contextvars
import faulthandler
import mmap
import signal
import sys
from pathlib import Path

alone = contextvars.ContextVar("alone", default=True)
"""Whether the running case is sure that no other runs beside it."""

versions = contextvars.ContextVar[dict[str, str] | None]("versions", default=None)
"""Where the running case collects the version that each system gives of itself."""

_NOTE, _STACK = "doing", "stack"
_NOTE_BYTES = 1024
_STACK_CHARACTERS = 20_000

# Mapped, since a write() would count among the bytes that the system under test has written.
_note: mmap.mmap | None = None


def keep_in(folder: Path) -> None:
    """From now on, leave each note there, and every thread's stack on a crash or on SIGUSR1."""
    global _note
    with (folder / _NOTE).open("w+b") as file:
        file.truncate(_NOTE_BYTES)
        _note = mmap.mmap(file.fileno(), _NOTE_BYTES)
    stack = (folder / _STACK).open("wb")
    faulthandler.enable(stack)
    if sys.platform != "win32":
        faulthandler.register(signal.SIGUSR1, stack)


def note(doing: str) -> None:
    if _note is not None:
        _note[:] = doing.encode(errors="replace")[:_NOTE_BYTES].ljust(_NOTE_BYTES)


def clear(folder: Path) -> None:
    for name in (_NOTE, _STACK):
        (folder / name).unlink(missing_ok=True)


def left_in(folder: Path) -> tuple[str, str]:
    """The last note, and the stack if one was written."""
    doing, stack = (
        path.read_text(encoding="utf-8", errors="replace").strip() if path.exists() else ""
        for path in (folder / _NOTE, folder / _STACK)
    )
    return doing, stack[-_STACK_CHARACTERS:]
