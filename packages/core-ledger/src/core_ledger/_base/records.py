"""What the ledger's methods return, apart from capsules."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, TypeAlias

from core_ledger._base.claim import Claim, decode_claims
from core_ledger._base.events import EventRow
from core_ledger._base.times import UNDATED, WHOLE_DAY, Precision, iso, to_datetime

Progress: TypeAlias = Callable[[int, int], None]
"""Called with the number of events done and their total."""

_PRECISIONS: dict[int, Precision] = {WHOLE_DAY: "day", UNDATED: "undated"}


@dataclass(frozen=True, slots=True)
class Event:
    """A stored event, exactly as it was given."""

    source_id: str
    text: str
    speaker: str | None
    session: str | None
    occurred_at: datetime
    """In the UTC offset that it came with. See `precision`."""
    recorded_at: datetime
    metadata: dict[str, Any]
    claims: tuple[Claim, ...]
    sha256: str
    """The digest of all the other fields but `derived_from`."""
    precision: Precision = "instant"
    """With "day", `occurred_at` is that day's midnight in UTC; with "undated", it is `recorded_at`."""
    version: int = 1
    pinned: bool = False
    expires_at: datetime | None = None
    searchable: bool = True
    retired: bool = False
    """This version, which has no text, marks where `Ledger.retire` ended the source."""
    derived_from: tuple[str, ...] = ()
    """The sources that its writer was shown. Forgetting one takes it off this list."""

    @property
    def day(self) -> date | None:
        """The calendar day where it was said; None if it is undated."""
        return None if self.precision == "undated" else self.occurred_at.date()

    @classmethod
    def _from_row(cls, row: EventRow, derived_from: Iterable[str] = ()) -> "Event":
        return cls(
            source_id=row.source_id,
            text=row.text,
            speaker=row.speaker,
            session=row.session,
            occurred_at=to_datetime(row.occurred_at, row.offset),
            recorded_at=to_datetime(row.recorded_at),
            metadata=json.loads(row.metadata) if row.metadata else {},
            claims=tuple(decode_claims(row.claims)) if row.claims else (),
            sha256=row.sha256.hex(),
            precision=_PRECISIONS.get(row.offset, "instant"),
            version=row.version,
            pinned=bool(row.pinned),
            expires_at=None if row.expires_at is None else to_datetime(row.expires_at),
            searchable=bool(row.searchable),
            retired=bool(row.retired),
            derived_from=tuple(derived_from),
        )

    def to_mapping(self) -> dict[str, Any]:
        """The event as JSON-ready fields that `remember_many` stores again with nothing lost."""
        said = {"instant": iso(self.occurred_at), "day": str(self.day), "undated": "undated"}
        fields = {
            "source_id": self.source_id,
            "text": self.text,
            "speaker": self.speaker,
            "session": self.session,
            "occurred_at": said[self.precision],
            "recorded_at": iso(self.recorded_at),
            "metadata": self.metadata or None,
            "claims": [claim.to_json() for claim in self.claims] or None,
            "version": self.version if self.version > 1 else None,
            "pinned": self.pinned or None,
            "expires_at": self.expires_at and iso(self.expires_at),
            "searchable": None if self.searchable else False,
            "retired": self.retired or None,
            "derived_from": list(self.derived_from) or None,
        }
        return {key: value for key, value in fields.items() if value is not None}


@dataclass(frozen=True, slots=True)
class Receipt:
    """What `remember_many` or `replace_many` did."""

    source_ids: list[str]
    """One for each event given, in order."""
    stored: int
    skipped: int
    """Events that were there already."""
    versions: list[int]
    """One for each event given; 0 where there was nothing to retire."""


@dataclass(frozen=True, slots=True)
class LostEvent:
    namespace: str
    source_id: str | None
    """None, as is `version`, where its name is lost too."""
    version: int | None


@dataclass(frozen=True, slots=True)
class Salvage:
    """What `Ledger.salvage` did. Each version of an event counts."""

    copied: int
    lost: tuple[LostEvent, ...]


@dataclass(frozen=True, slots=True)
class Stats:
    """The size of a namespace or of the whole ledger. `file_bytes` and `embedder` are always the file's."""

    namespaces: int
    events: int
    """This and the next three fields count only the events that `Ledger.events` lists."""
    sessions: int
    text_bytes: int
    embedded_events: int
    embedder: str | None
    file_bytes: int
    hidden_events: int
    """Earlier versions, and expired and retired events. They are in the file until they are forgotten."""


@dataclass(frozen=True, slots=True)
class Hit:
    """An event that a search found."""

    event: Event
    span: tuple[int, int]
    """Where its best passage starts and ends in the event's text, in characters."""
    score: float
    namespace: str


@dataclass(frozen=True, slots=True)
class Conversation:
    """The events of one session, or a single event that has none."""

    session: str | None
    source_id: str
    """That of its first event, as are the next three fields, `start` and `precision`."""
    opening: str
    """The start of the text."""
    title: str | None
    project: str | None
    events: int
    start: datetime
    end: datetime
    precision: Precision
