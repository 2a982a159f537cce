"""What the readers produce, and the options that steer them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

Format: TypeAlias = Literal["json", "csv", "text"]
DateOrder: TypeAlias = Literal["dmy", "mdy", "ymd"]

MAX_RECORD_CHARS = 64_000_000


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    """Answers to what a file leaves open. Each is worked out from the content when left out."""

    format: Format | None = None
    encoding: str | None = None
    date_order: DateOrder | None = None
    timezone: str | None = None
    """The IANA zone of times that carry none; UTC by default."""
    session: str | None = None
    """The session of records that name none."""
    fields: Mapping[str, str] = field(default_factory=dict)
    """The column or key that holds "text", "speaker", "session", "time" or "id"."""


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


@dataclass(slots=True)
class Message:
    place: str
    text: str
    speaker: str | None = None
    session: str | None = None
    time: object = None
    """As the file has it: the order of day and month can depend on the file's other dates."""
    recorded_at: object = None
    source_id: str | None = None
    """An id meant for the ledger, kept as it is."""
    local_id: str | None = None
    """An id of the file's own, which another file may use for something else."""
    scope: str | None = None
    """What stands in for the session when the id is derived."""
    thread: str | None = None
    """Shared by the messages of one conversation that has no name."""
    namespace: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    claims: object = None


@dataclass(slots=True)
class Exported:
    """A line of the ledger's own export, which is restored with nothing tidied."""

    place: str
    record: dict[str, Any]


@dataclass(slots=True)
class Skipped:
    reason: str
    count: int = 1


@dataclass(slots=True)
class Bad:
    place: str
    reason: str


@dataclass(slots=True)
class Note:
    """A choice made for the user, who should hear of it."""

    text: str


Entry: TypeAlias = Message | Exported | Skipped | Bad | Note


def excerpt(value: object) -> str:
    """Quote a value for an error message, cut to a readable length."""
    shown = repr(value[:60] if isinstance(value, str) else value)
    return shown if len(shown) <= 50 else f"{shown[:47]}..."
