"""What a system costs on disk, measured from outside it."""

import contextlib
import sqlite3
from pathlib import Path

_SQLITE_HEADER = b"SQLite format 3\0"


def bytes_written() -> int | None:
    """All that this process has passed to write(), where the operating system tells (Linux)."""
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/io").read_text(encoding="ascii").splitlines():
            if line.startswith("wchar:"):
                return int(line.split()[1])
    return None


def compacted_size(folder: Path) -> tuple[int, list[str]]:
    """The bytes of a closed system's files after a VACUUM of each SQLite one, and those that refused it."""
    refused = []
    for path in [path for path in _files(folder) if _is_sqlite(path)]:
        try:
            with contextlib.closing(sqlite3.connect(path, isolation_level=None, timeout=1)) as database:
                database.execute("VACUUM")
        except sqlite3.Error as error:
            refused.append(f"{path.name} ({error})")
    return sum(path.stat().st_size for path in _files(folder)), refused


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def _is_sqlite(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER
