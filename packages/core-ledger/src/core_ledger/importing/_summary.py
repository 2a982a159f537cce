"""The account of an import."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from ._model import Message, Refusal

MAX_REFUSALS_KEPT = 1000
ALREADY_STORED = "already stored"
FORGOTTEN = "forgotten"

_PREVIEW_EVENTS = 5
_PREVIEW_CHARS = 200


@dataclass
class ImportSummary:
    stored: int = 0
    refused: int = 0
    updated: int = 0
    """Events that got a new version."""
    retired: int = 0
    """Events that their file no longer holds."""
    undated: int = 0
    """Those of the stored that have no time."""
    associations: int = 0
    """Links between events that were restored from an export."""
    claims: int = 0
    """Added claims that were restored from an export."""
    embedder: str | None = None
    """The identity of the model that an exported ledger had."""
    skipped_by_reason: dict[str, int] = field(default_factory=dict)
    refusals: list[Refusal] = field(default_factory=list)
    """The first 1,000. `on_refusal` is told of every one."""
    notes: list[str] = field(default_factory=list)
    """Choices made for the user, such as an encoding or a column kept as metadata."""
    formats: dict[str, int] = field(default_factory=dict)
    """How many files each reader took."""
    first_day: str | None = None
    last_day: str | None = None
    preview: list[dict[str, str | None]] = field(default_factory=list)
    """The first few messages that were read, cut short."""

    @property
    def skipped(self) -> int:
        return sum(self.skipped_by_reason.values())

    def to_mapping(self) -> dict[str, Any]:
        return {"skipped": self.skipped} | asdict(self)

    def __str__(self) -> str:
        reasons = ", ".join(f"{count} {reason}" for reason, count in sorted(self.skipped_by_reason.items()))
        skipped = f"{self.skipped} ({reasons})" if reasons else "0"
        others = {
            "updated {}": self.updated,
            "retired {}": self.retired,
            "restored {} association(s)": self.associations,
            "restored {} added claim(s)": self.claims,
            "{} stored with no time": self.undated,
        }
        rest = "".join(f"; {phrase.format(count)}" for phrase, count in others.items() if count)
        return f"stored {self.stored}, skipped {skipped}, refused {self.refused}{rest}"


class Account:
    """Adds to a summary as the import goes."""

    def __init__(self, on_refusal: Callable[[Refusal], None] | None) -> None:
        self.summary = ImportSummary()
        self._on_refusal = on_refusal

    def read(self, message: Message) -> None:
        summary, time = self.summary, message.time
        day = time.date() if isinstance(time, datetime) else time
        if day:
            summary.first_day = min(summary.first_day or str(day), str(day))
            summary.last_day = max(summary.last_day or str(day), str(day))
        if len(summary.preview) < _PREVIEW_EVENTS:
            shown = {"time": time and time.isoformat(), "session": message.session}
            summary.preview.append(
                shown | {"speaker": message.speaker, "text": message.text[:_PREVIEW_CHARS]}
            )

    def skip(self, reason: str, count: int = 1) -> None:
        if count:
            self.summary.skipped_by_reason[reason] = self.summary.skipped_by_reason.get(reason, 0) + count

    def refuse(self, refusal: Refusal) -> None:
        self.summary.refused += 1
        if len(self.summary.refusals) < MAX_REFUSALS_KEPT:
            self.summary.refusals.append(refusal)
        if self._on_refusal:
            self._on_refusal(refusal)

    def note(self, file: str, text: str) -> None:
        note = f"{file}: {text}"
        if len(self.summary.notes) < MAX_REFUSALS_KEPT and note not in self.summary.notes:
            self.summary.notes.append(note)
