"""What the readers produce, and the options that steer them."""

import hashlib
import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, Literal, TypeAlias

from core_ledger._text.notes import canonical as canonical

DateOrder: TypeAlias = Literal["dmy", "mdy", "ymd"]

MAX_RECORD_CHARS = 64_000_000
DEFAULT_NAMESPACE = "default"
UPDATED_KEY = "updated_at"
"""In an editable message's metadata: when its app last changed it, in ISO 8601."""


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    """Answers to what a file leaves open. Each is worked out from the content when left out."""

    format: str | None = None
    """The name of a reader."""
    encoding: str | None = None
    date_order: DateOrder | None = None
    timezone: str | None = None
    """The IANA zone of times that carry none; UTC by default."""
    session: str | None = None
    """The session of records that name none."""
    fields: Mapping[str, str] = field(default_factory=dict)
    """The column or key that holds "text", "speaker", "session", "time", "id" or "namespace"."""
    restore_forgotten: bool = False
    dry_run: bool = False
    relative_to: str | os.PathLike[str] | None = None
    """A folder of uploads. Paths are kept from there, and nothing else on this machine is looked at."""


@dataclass(frozen=True, slots=True)
class Refusal:
    """A record, or a whole file, that was not stored. `place` is empty for a whole file."""

    file: str
    place: str
    reason: str

    def __str__(self) -> str:
        return f"{self.file}, {self.place}: {self.reason}" if self.place else f"{self.file}: {self.reason}"


class UnreadableError(Exception):
    """A record or a file cannot be read. It reaches the caller as a `Refusal`."""

    def __init__(self, reason: str, place: str = "") -> None:
        super().__init__(reason)
        self.place = place


class StopReadingError(UnreadableError):
    """A fault found in one record that holds for the rest of the file."""


@dataclass(slots=True)
class Message:
    """Something that was said. With no id, it is known by its session, speaker, time and text."""

    place: str
    """Where it stands in the file, such as "line 7"."""
    text: str
    speaker: str | None = None
    session: str | None = None
    time: Any = None
    """A datetime, a date, or the text or number that the file has."""
    metadata: dict[str, Any] = field(default_factory=dict)
    local_id: str | None = None
    """An id of the file's own, which another file may use for something else."""
    editable: bool = False
    """Other text under the same `local_id` is a new version of this message, and not another message."""
    source_id: str | None = None
    """An id meant for the ledger, kept as it is."""
    scope: str | None = None
    """What stands in for the session when the id is derived; "" for nothing."""
    thread: str | None = None
    """Shared by the messages of one conversation that has no name."""
    provisional: bool = False
    """The session comes from the file's name, and gives way to that of a stored chat with these messages."""
    alias: str | None = None
    """The source id that the same message has in another of the app's files."""
    echo: bool = False
    """This is such another file, so an event may have this message's id as its alias."""
    withdrawn: str | None = None
    """Why it no longer counts as said, such as "rolled back". If it was imported before, it is retired."""
    details: dict[str, Any] = field(default_factory=dict)
    """The part of the metadata that tells it from a record that is otherwise the same."""
    written: str | None = None
    """The text as the file has it, where that differs. An edit is a change in this."""
    recorded_at: Any = None
    expires_at: Any = None
    namespace: str | None = None
    claims: object = None


@dataclass(slots=True)
class Exported:
    """A line of the ledger's own export, which is restored with nothing tidied."""

    place: str
    record: dict[str, Any]
    namespace: str | None = None


@dataclass(slots=True)
class Skipped:
    """Records that are rightly left out. The summary says "3 <reason>"."""

    reason: str
    count: int = 1


@dataclass(slots=True)
class Bad:
    """A record that cannot be read. The reason names the cause and the remedy."""

    place: str
    reason: str


@dataclass(slots=True)
class Note:
    """A choice made for the user, who should hear of it."""

    text: str


Entry: TypeAlias = Message | Exported | Skipped | Bad | Note
Record: TypeAlias = tuple[str, Any] | Bad
"""A place and the value that stands there."""

NO_TEXT = Skipped("with no text")
NOTICE = Skipped("notices")
HIDDEN = Skipped("hidden")
TOOL_USE = Skipped("tool calls and results")


def each(records: Iterable[Record], read: Callable[[Any, str], Iterable[Entry]]) -> Iterator[Entry]:
    """Call `read(value, place)` on every record, so that one of the wrong shape costs only itself."""
    for record in records:
        if isinstance(record, Bad):
            yield record
            continue
        place, value = record
        try:
            yield from read(value, place)
        except StopReadingError:
            raise
        except UnreadableError as error:
            yield Bad(error.place or place, str(error))
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            fault = f"lacks {error}" if isinstance(error, KeyError) else "has a field of the wrong type"
            yield Bad(place, f"{fault}, unlike the records of this format; export again, or give --format")


def numbered(values: Iterable[Any], place: str) -> Iterator[Record]:
    return ((f"{place}, item {number}", value) for number, value in enumerate(values, 1))


def fingerprint(*parts: object) -> bytes:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=10).digest()


def as_label(path: PurePosixPath) -> str:
    return unicodedata.normalize("NFC", str(path)).encode(errors="replace").decode()


def excerpt(value: object) -> str:
    """Quote a value for an error message, cut to a readable length."""
    shown = repr(value[:60] if isinstance(value, str) else value)
    return shown if len(shown) <= 50 else f"{shown[:47]}..."
