"""The hooks' own files, in the user's data folder: a log, and when each hook last ran."""

import hashlib
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

_LOG_BYTES = 1_000_000


def user_folder(variable: str, default: str, on_windows: str) -> Path:
    """Not platformdirs, whose import would be a tenth of a prompt's hook."""
    if sys.platform == "win32":
        return Path(os.environ.get(on_windows) or Path.home() / "AppData/Local")
    if sys.platform == "darwin":
        return Path.home() / "Library/Application Support"
    return Path(os.environ.get(variable) or Path.home() / default)


def data_folder() -> Path:
    return user_folder("XDG_DATA_HOME", ".local/share", "LOCALAPPDATA") / "core-ledger"


def log_file() -> Path:
    return data_folder() / "hooks.log"


def run_file(client: str, event: str) -> Path:
    """Its time is that of the hook's last run, and it holds what failed then."""
    return data_folder() / "runs" / f"{client}.{event}"


def key(*parts: str) -> str:
    """A file name for text that a client has sent."""
    return hashlib.blake2b(ascii(parts).encode(), digest_size=10).hexdigest()


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(0o700, exist_ok=True)


def write(path: Path, content: bytes, mode: int = 0o600, *, sync: bool = False) -> None:
    """Whole or not at all."""
    make_folder(path.parent)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
            file.flush()
            if sync:
                os.fsync(file.fileno())
        draft.chmod(mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def append(path: Path, line: str) -> None:
    """In one write, so that the lines of two processes do not mix."""
    make_folder(path.parent)
    with path.open("ab", buffering=0) as file:
        file.write(f"{line}\n".encode(errors="replace"))


def log(source: str, problem: str) -> None:
    line = "".join(each if each.isprintable() else " " for each in f"{source}: {problem}"[:1000])
    with suppress(OSError, ValueError):
        print(f"core-ledger {line}", file=sys.stderr, flush=True)
    with suppress(OSError, RuntimeError):
        path = log_file()
        append(path, f"{time.strftime('%Y-%m-%dT%H:%M:%S%z')} {line}")
        if path.stat().st_size > _LOG_BYTES:
            path.replace(path.with_suffix(".log.old"))
