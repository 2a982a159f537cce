"""Spares a reopening the ledger's full check, whose time grows with the life.

A clean close notes the hash of the ledger's file. If the file still has it, nothing has touched the
ledger since. The seal commits nothing: when it is absent, torn or stale, the full check runs.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

from core_runtime import _files
from core_runtime._canonical import digest


def seal(ledger: Path, trace_hash: str | None) -> None:
    with suppress(OSError), _files.open_private(ledger.with_suffix(".seal"), "wb") as file:
        file.write(_imprint(ledger, trace_hash))


def is_sealed(ledger: Path, trace_hash: str | None) -> bool:
    """Call it before the ledger is opened."""
    path = ledger.with_suffix(".seal")
    if not path.is_file() or Path(f"{ledger}-wal").exists():
        return False
    return path.read_bytes() == _imprint(ledger, trace_hash)


def _imprint(ledger: Path, trace_hash: str | None) -> bytes:
    with ledger.open("rb") as file:
        return digest([hashlib.file_digest(file, "sha256").hexdigest(), trace_hash]).encode()
