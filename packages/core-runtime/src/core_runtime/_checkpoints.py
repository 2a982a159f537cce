"""Generations, and the `current` pointer whose swap is the only commit point."""

import json
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from core_runtime import _files
from core_runtime._canonical import encode, sha256
from core_runtime._errors import StateDamagedError, StateVersionError

FORMAT = 2
"""2 added records of tool calls to the journal, so a folder in format 1 is read as it is."""
_GENERATION = re.compile(r"[0-9]{12}")

CUT_POINTS = (
    "ledger_written",
    "vault_written",
    "journal_written",
    "generation_partly_written",
    "generation_written",
    "swapped",
)
"""The moments of a turn's commit, in order. Only at the last is the turn committed."""

TOOL_CUT_POINTS = (
    *(f"call_{name}" for name in CUT_POINTS[2:]),
    "tool_returned",
    *(f"result_{name}" for name in CUT_POINTS[2:]),
)
"""The moments of the two commits around a tool call, in order."""

Document = dict[str, Any]


def damaged(path: Path, fault: str) -> StateDamagedError:
    return StateDamagedError(f"{path} {fault}. Restore the state folder from a backup.")


class Checkpoints:
    """`current` vouches for a generation's manifest, and the manifest for everything else."""

    def __init__(self, folder: Path) -> None:
        self.pointer = folder / "current"
        self._next_pointer = folder / "current.next"
        self._generations = folder / "generations"
        self._number = 0

    def load(self) -> tuple[Document, Document]:
        """The committed state, and the marks that say how far each store had got."""
        try:
            pointer = json.loads(self.pointer.read_bytes())
            if pointer["format"] > FORMAT:
                raise StateVersionError(
                    f"{self.pointer.parent} has format {pointer['format']}, and this release reads up to "
                    f"{FORMAT}. Upgrade core-lanes-runtime."
                )
            generation, checksum = self._folder(pointer["generation"]), pointer["manifest"]
            if pointer["format"] < 1:
                raise ValueError(pointer["format"])
        except (ValueError, KeyError, TypeError, RecursionError, IsADirectoryError):
            raise damaged(self.pointer, "is not a checkpoint pointer") from None
        manifest = _read(generation / "manifest.json", checksum)
        self._number = pointer["generation"]
        return _read(generation / "state.json", manifest["state"]), manifest["marks"]

    def commit(self, state: Document, marks: Document, reached: Callable[[str], object]) -> None:
        """Write the next generation and swap to it. All that `marks` counts must be durable already."""
        number = self._number + 1
        generation = self._folder(number)
        state_bytes = encode(state)
        manifest = encode({"state": sha256(state_bytes), "marks": marks})
        _files.make_folder(self._generations)
        generation.mkdir(0o700, exist_ok=True)
        _files.write_file(generation / "state.json", [state_bytes])
        reached("generation_partly_written")
        _files.write_file(generation / "manifest.json", [manifest])
        _files.sync_folder(generation)
        _files.sync_folder(self._generations)
        pointer = {"format": FORMAT, "generation": number, "manifest": sha256(manifest)}
        _files.write_file(self._next_pointer, [encode(pointer)])
        reached("generation_written")
        self._next_pointer.replace(self.pointer)
        _files.sync_folder(self.pointer.parent)
        self._number = number
        reached("swapped")
        with suppress(OSError):  # The commit stands, and the next one prunes again.
            self.prune()

    def beyond_the_first(self) -> list[Path]:
        """What `generations` holds that an interrupted first commit cannot have left there."""
        return [path for path in self._generations.glob("[!.]*") if path != self._folder(1)]

    def prune(self) -> None:
        """Remove every generation but the current one. None holds text, so this needs no fsync."""
        self._next_pointer.unlink(missing_ok=True)
        for generation in self._generations.iterdir():
            if _GENERATION.fullmatch(generation.name) and generation != self._folder(self._number):
                shutil.rmtree(generation)

    def _folder(self, number: int) -> Path:
        return self._generations / f"{number:012d}"


def _read(path: Path, checksum: str) -> Document:
    try:
        data = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        raise damaged(path, "is missing") from None
    if sha256(data) != checksum:
        raise damaged(path, "differs from its checksum")
    document: Document = json.loads(data)
    return document
