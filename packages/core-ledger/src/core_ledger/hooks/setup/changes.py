"""A change to a settings file: worked out in full before any is written, and remembered for undoing."""

import codecs
import difflib
import json
import operator
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from core_ledger import ConflictError, FormatError
from core_ledger._text.secrets import mask_secrets
from core_ledger.hooks import _files as files
from core_ledger.hooks.setup.entries import Entries, SettingsFile


@dataclass(frozen=True)
class Change:
    """A text of None is a file that is not there."""

    path: Path
    old: str | None
    new: str | None
    without_ours: str | None

    def diff(self) -> Iterator[str]:
        """With no lines of context, and masked, since a line that only gains a comma may hold a key."""
        old, new = (self.old or "").splitlines(), (self.new or "").splitlines()
        start, end = _shared_ends(old, new)
        lines = difflib.unified_diff(
            old[start : len(old) - end], new[start : len(new) - end], n=0, lineterm=""
        )
        return (mask_secrets(line)[:400] for line in list(lines)[2:] if not line.startswith("@@"))

    def apply(self) -> None:
        if read(self.path) != self.old:
            raise ConflictError(f"{self.path} has just been changed by another program; run this again")
        record, target = _record_of(self.path), self.path.resolve()
        if self.new is None:
            target.unlink(missing_ok=True)
            with suppress(OSError):
                target.parent.rmdir()
        else:
            mark = (
                codecs.BOM_UTF8
                if self.old is not None and target.read_bytes()[:3] == codecs.BOM_UTF8
                else b""
            )
            mode = 0o600 if self.old is None else target.stat().st_mode & 0o777
            files.write(target, mark + self.new.encode(), mode, sync=True)
        if self.new == self.without_ours:
            record.unlink(missing_ok=True)
            return
        # Only the stretch that differs is kept, for the rest may hold keys.
        start, end = _shared_ends(self.without_ours or "", self.new or "")
        middle = self.without_ours and self.without_ours[start : len(self.without_ours) - end]
        files.write(record, json.dumps([files.key(self.new or ""), start, middle, end]).encode())


def plan(file: SettingsFile, wanted: Entries) -> Change | None:
    """What makes the file hold exactly the `wanted` entries of ours, if it does not."""
    old = read(file.path)
    try:
        found = file.found(old or "")
        # The user, or the client, may have added an option to an entry.
        wanted = {name: found.get(name, {}) | entry for name, entry in wanted.items()}
        if found == wanted:
            return None
        base = old and _undone(file, old)
        new = file.added(file.removed(base or ""), wanted) if wanted else base
        if wanted and file.found(new or "") != wanted:
            raise ValueError("its layout is one that this command cannot edit")
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise FormatError(f"{file.path} was left as it is: {error}. Correct it, and run this again") from None
    return Change(file.path, old, new, base)


def read(path: Path) -> str | None:
    try:
        return path.read_bytes().decode("utf-8-sig")
    except FileNotFoundError:
        return None
    except UnicodeDecodeError:
        raise FormatError(
            f"{path} was left as it is: it is not UTF-8. Save it as that, and run this again"
        ) from None


def _undone(file: SettingsFile, text: str) -> str | None:
    """The file as it was, to the byte, if nobody has changed it since; otherwise without our entries."""
    with suppress(OSError, ValueError):
        written, start, middle, end = json.loads(_record_of(file.path).read_bytes())
        if written == files.key(text):
            return None if middle is None else f"{text[:start]}{middle}{text[len(text) - end :]}"
    return file.removed(text)


def _record_of(path: Path) -> Path:
    return files.data_folder() / "undo-1" / files.key(str(path))


def _shared_ends(first: Sequence[str], second: Sequence[str]) -> tuple[int, int]:
    """How many items they have in common at the start, and then at the end."""
    start = sum(takewhile(bool, map(operator.eq, first, second)))
    return start, sum(takewhile(bool, map(operator.eq, reversed(first[start:]), reversed(second[start:]))))
