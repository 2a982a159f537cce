"""Passages as the items of an outside store, which keeps a text and some JSON fields for each."""

from collections.abc import Iterator, Mapping
from typing import Any

from core_lanes.protocols.memory import Event
from core_lanes_systems.memory._packing import Excerpt, Hit, excerpt_of
from core_ledger.pipeline import embedded_text, passages


def items_of(sequence: int, event: Event) -> Iterator[tuple[int, str, dict[str, Any]]]:
    """For each passage: its start, the text to embed, and the fields that `hit_of` needs."""
    for start, end in passages(event.text):
        excerpt = excerpt_of(sequence, event)._replace(start=start, text="")
        fields = {"excerpt": list(excerpt), "length": end - start}
        yield start, embedded_text(event.speaker, event.text[start:end]), fields


def hit_of(text: str, fields: Mapping[str, Any], score: float | None) -> Hit:
    return Hit([Excerpt(*fields["excerpt"])._replace(text=text[-fields["length"] :])], {"score": score})
