"""Reading text as people save it, and writing it so that no reader sees half a file."""

import contextlib
import os
import uuid
from collections.abc import Iterable
from pathlib import Path

from core_lanes._base.errors import UsageError

MAX_BYTES = 256 * 2**20

# All that JSON and TOML allow, and what PowerShell and Notepad write.
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")


def read_text(path: Path, what: str) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {what} {path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise UsageError(
            f"{path} is over the limit of {MAX_BYTES >> 20} MiB for a {what}; is it the right file?"
        )
    import chardet  # Slow to import, and workers never need it.

    encoding = chardet.detect(data, include_encodings=_UNICODE, no_match_encoding="utf-8")["encoding"]
    try:
        return data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        raise UsageError(f"{what} {path} is not UTF-8 at byte {error.start}; save it as UTF-8") from None


def write_atomically(path: Path, text: str | Iterable[str]) -> None:
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            for piece in [text] if isinstance(text, str) else text:
                file.write(piece.encode("utf-8", "backslashreplace"))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise UsageError(
            f"cannot write {path}: {error.strerror}. Choose another folder with --out."
        ) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def prepare_folder(folder: Path) -> None:
    """Make the output folder, and find out before the run, not after it, that it takes no files."""
    write_atomically(folder / ".cases" / ".gitignore", "*\n")
