"""What the ledger tells of its claims, entities and episodes."""

from dataclasses import dataclass
from datetime import datetime

from core_ledger._base.claim import Value
from core_ledger._claims.timeline import Status


@dataclass(frozen=True, slots=True)
class ClaimRecord:
    """A stored claim, with its standing at the time asked about."""

    subject: str
    predicate: str
    value: Value
    status: Status
    valid_from: datetime | None
    """None when only its end is known."""
    valid_to: datetime | None
    """When it ended or was superseded; None while no end is known."""
    confidence: float
    source_id: str
    span: tuple[int, int] | None
    recorded_at: datetime
    origin: str | None = None
    """Who added it; None if it was stored with its event."""
    project: str | None = None
    """The only one in which it holds."""


@dataclass(frozen=True, slots=True)
class Entity:
    """Someone or something that claims speak of."""

    name: str
    aliases: tuple[str, ...]
    claims: tuple[ClaimRecord, ...]
    """The claims in force of which it is the subject."""
    relations: tuple[ClaimRecord, ...]
    """The claims in force that link it with another entity, in either direction."""


@dataclass(frozen=True, slots=True)
class Episode:
    """A run of one session's events with no long pause in it."""

    session: str | None
    start: datetime
    end: datetime
    source_ids: tuple[str, ...]
    speakers: tuple[str, ...]
    subjects: tuple[str, ...]
    """Whom or what its claims are about."""
