"""The caller's filters, as a mask over a namespace's passages."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from core_ledger._base.errors import InvalidInputError
from core_ledger._base.events import check_text, encode_metadata
from core_ledger._index import labels
from core_ledger._index.layout import Mask, rows_of_events
from core_ledger._index.records import label_key
from core_ledger._index.view import View

OneOrMany: TypeAlias = str | Iterable[str]


def as_list(value: OneOrMany, name: str) -> list[str]:
    if not isinstance(value, Iterable):
        raise InvalidInputError(f"{name} must be a string or a list of strings, not {type(value).__name__}")
    return [check_text(item, name) for item in ([value] if isinstance(value, str) else value)]


class Filters(NamedTuple):
    speakers: list[str] | None
    sessions: list[str] | None
    metadata: dict[str, Any]
    known_at: int | None

    @classmethod
    def checked(
        cls,
        speaker: OneOrMany | None,
        session: OneOrMany | None,
        metadata: Mapping[str, Any] | None,
        known_at: int | None,
    ) -> "Filters":
        return cls(
            None if speaker is None else as_list(speaker, "speaker"),
            None if session is None else as_list(session, "session"),
            json.loads(encode_metadata(metadata) or "{}"),
            known_at,
        )

    def mask(self, view: View) -> Mask | None:
        """The rows that pass every filter, or None if there is no filter."""
        layout = view.layout
        masks = [
            np.isin(keys, [label_key(label) for label in names])
            for keys, names in ((layout.speaker_key, self.speakers), (layout.session_key, self.sessions))
            if names is not None
        ]
        if self.known_at is not None:
            masks.append(layout.recorded_at <= self.known_at)
        for key, value in self.metadata.items():
            masks.append(np.zeros(len(layout), bool))
            first, last = view.namespace.first_id, view.namespace.last_id
            events = labels.events_with(view.db, labels.metadata_key(key, value), first, last)
            masks[-1][rows_of_events(layout.sequence, [event - first for event in events])] = True
        return np.logical_and.reduce(masks) if masks else None
