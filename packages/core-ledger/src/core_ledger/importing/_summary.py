"""The account of an import."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from ._model import Refusal

MAX_REFUSALS_KEPT = 1000
ALREADY_STORED = "already stored"


@dataclass
class ImportSummary:
    stored: int = 0
    refused: int = 0
    associations: int = 0
    """Links between events that were restored from an export."""
    skipped_by_reason: dict[str, int] = field(default_factory=dict)
    refusals: list[Refusal] = field(default_factory=list)
    """The first 1,000. `on_refusal` is told of every one."""
    notes: list[str] = field(default_factory=list)
    """Choices made for the user, such as an encoding or a column kept as metadata."""

    @property
    def skipped(self) -> int:
        return sum(self.skipped_by_reason.values())

    def to_mapping(self) -> dict[str, Any]:
        return {"skipped": self.skipped} | asdict(self)

    def __str__(self) -> str:
        reasons = ", ".join(f"{count} {reason}" for reason, count in sorted(self.skipped_by_reason.items()))
        skipped = f"{self.skipped} ({reasons})" if reasons else "0"
        linked = f"; restored {self.associations} association(s)" if self.associations else ""
        return f"stored {self.stored}, skipped {skipped}, refused {self.refused}{linked}"


class Account:
    """Adds to a summary as the import goes."""

    def __init__(self, on_refusal: Callable[[Refusal], None] | None) -> None:
        self.summary = ImportSummary()
        self._on_refusal = on_refusal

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
