"""What the hooks keep about a conversation between runs: how far it is stored, and what it holds.

None of it is text that was said. If it is lost, the transcript is read again and nothing is doubled.
"""

import json
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from core_ledger.hooks import _files as files

_KEPT_SECONDS = 30 * 86400
_SUFFIXES = (".read", ".held", ".secrets")


class Bookmark(NamedTuple):
    client: str
    transcript: str
    offset: int = 0
    """Where reading goes on."""
    size: int = 0
    """How much has been seen. What lies past `offset` is an unfinished line or stretch of actions."""
    check: str = ""
    """A hash of the bytes before `offset`, which tells that the file is still the same."""

    @property
    def is_behind(self) -> bool:
        with suppress(OSError, ValueError):
            found = Path(self.transcript).stat()
            return stat.S_ISREG(found.st_mode) and found.st_size != self.size
        return False


class Held(NamedTuple):
    """The source ids of what a conversation has had since it was last compacted."""

    since: float
    said: list[str]
    shown: list[str]


class Conversation:
    def __init__(self, stem: Path) -> None:
        self._bookmark, self._held, self._secrets = map(stem.with_suffix, _SUFFIXES)

    @classmethod
    def of(cls, folder: Path, session: str) -> Self:
        return cls(folder / files.key(session))

    @classmethod
    def behind(cls, folder: Path) -> Iterator[Self]:
        """Those with unread text. Any that has long been complete is dropped on the way."""
        for path in sorted(path for path in folder.glob("*") if path.suffix in _SUFFIXES):
            conversation = cls(path)
            if path.suffix == ".read" and (bookmark := conversation.bookmark()) and bookmark.is_behind:
                yield conversation
                continue
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _KEPT_SECONDS:
                    path.unlink()

    def follow(self, client: str, transcript: str) -> None:
        """From now on, any later hook stores what this conversation's own have missed."""
        bookmark = self.bookmark()
        if bookmark is None or (bookmark.client, bookmark.transcript) != (client, transcript):
            self.save(Bookmark(client, transcript), {})

    def bookmark(self) -> Bookmark | None:
        with suppress(OSError, ValueError, TypeError), self._bookmark.open("rb") as file:
            return Bookmark(*json.loads(file.readline()))
        return None

    def load(self) -> tuple[Bookmark, dict[str, Any]] | None:
        """With the reader's state at that place."""
        with suppress(OSError, ValueError, TypeError):
            head, _, state = self._bookmark.read_bytes().partition(b"\n")
            return Bookmark(*json.loads(head)), dict(json.loads(state))
        bookmark = self.bookmark()
        return bookmark and (Bookmark(bookmark.client, bookmark.transcript), {})

    def save(self, bookmark: Bookmark, state: dict[str, Any]) -> None:
        files.write(self._bookmark, f"{json.dumps(bookmark)}\n{json.dumps(state)}".encode())

    def held(self) -> Held:
        since, said, shown = 0.0, list[str](), list[str]()
        with suppress(OSError):
            for line in self._held.read_bytes().splitlines():
                with suppress(ValueError, TypeError):
                    more = Held(*json.loads(line))
                    since, said, shown = max(since, more.since), said + more.said, shown + more.shown
        return Held(since, said, shown)

    def hold(self, *, said: Iterable[str] = (), shown: Iterable[str] = ()) -> None:
        if any(more := Held(0, list(said), list(shown))):
            with suppress(OSError):
                files.append(self._held, json.dumps(more))

    def masked(self, text: str) -> str:
        """For a client with no transcript, whose reader would otherwise know the passwords found so far."""
        from core_ledger._text.secrets import Masker

        known = set(self._secrets.read_text("ascii", "replace").split() if self._secrets.exists() else ())
        masker = Masker(known)
        text = masker.mask(text)
        if new := masker.known - known:
            files.append(self._secrets, " ".join(new))
        return text

    def compacted(self) -> None:
        with suppress(OSError):
            files.write(self._held, f"{json.dumps(Held(time.time(), [], []))}\n".encode())
