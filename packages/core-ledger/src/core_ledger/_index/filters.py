"""The caller's filters, and the mask of the passages that a recall may show."""

from collections.abc import Iterable, Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from core_ledger._base import conditions
from core_ledger._base.conditions import Condition
from core_ledger._base.errors import InvalidInputError
from core_ledger._base.events import SEQUENCE_MASK, check_text
from core_ledger._index import labels
from core_ledger._index.layout import Mask, Rows, rows_of_events
from core_ledger._index.records import label_key
from core_ledger._index.view import View
from core_ledger._store.moment import Moment

OneOrMany: TypeAlias = str | Iterable[str]


def as_list(value: OneOrMany | None, name: str) -> list[str] | None:
    """Each name once."""
    if value is None:
        return None
    if not isinstance(value, Iterable):
        raise InvalidInputError(f"{name} must be a string or a list of strings, not {type(value).__name__}")
    return list(
        dict.fromkeys(check_text(item, name) for item in ([value] if isinstance(value, str) else value))
    )


class Filters(NamedTuple):
    speakers: list[str] | None = None
    sessions: list[str] | None = None
    metadata: tuple[Condition, ...] = ()

    @classmethod
    def checked(
        cls, speaker: OneOrMany | None, session: OneOrMany | None, metadata: Mapping[str, Any] | None
    ) -> "Filters":
        return cls(as_list(speaker, "speaker"), as_list(session, "session"), conditions.parse(metadata))


def visible(view: View, filters: Filters, now: int, as_of: int | None, known_at: int | None) -> Mask | None:
    """The rows that pass the filters, have not expired, and are of the version in force; None for all.

    A source's first version is left in though it came after `as_of`, since its claims may reach back.
    """
    layout = view.layout
    masks = [
        np.isin(keys, [label_key(name) for name in names])
        for keys, names in ((layout.speaker_key, filters.speakers), (layout.session_key, filters.sessions))
        if names is not None
    ]
    if filters.metadata:
        rows = layout.scanned(repr(filters.metadata), partial(_meeting, view, filters.metadata))
        masks.append(view.mask(rows)[:-1])
    if layout.earliest_expiry <= now:
        masks.append(layout.expires_at > now)
    if known_at is not None:
        masks.append(layout.recorded_at <= known_at)
    if as_of is not None or known_at is not None:
        if len(rows := _other_versions(view, Moment(now, as_of, known_at))):
            masks.append(~view.mask(rows)[:-1])
    elif layout.any_replaced:
        masks.append(~layout.replaced)
    if not masks:
        return None
    mask: Mask = np.logical_and.reduce(masks)
    return None if mask.all() else mask


def _other_versions(view: View, moment: Moment) -> Rows:
    versioned = "FROM events WHERE successor BETWEEN :first AND :last"
    cursor = view.db.execute(
        f"SELECT id & {SEQUENCE_MASK} FROM events WHERE id IN (SELECT id {versioned} "
        f"UNION SELECT successor {versioned}) AND NOT ({moment.shown})",
        {"first": view.namespace.first_id, "last": view.namespace.last_id, **moment.values},
    )
    return rows_of_events(view.layout.sequence, [sequence for (sequence,) in cursor])


def _meeting(view: View, wanted: tuple[Condition, ...], after: int) -> Rows:
    """The rows after some sequence number whose metadata meets the conditions."""
    bounds = (view.namespace.first_id + after + 1, view.namespace.last_id)
    holds = lru_cache(maxsize=1024)(partial(conditions.all_hold, wanted))
    keys = labels.keys_for(wanted)
    if keys is None:
        found = view.db.execute("SELECT id, metadata FROM events WHERE id BETWEEN ? AND ?", bounds)
    else:
        found = view.db.executemany(
            "SELECT id, metadata FROM labels JOIN events ON id = event "
            "WHERE key = ? AND event BETWEEN ? AND ?",
            [(key, *bounds) for key in keys],
        )
    sequences = sorted(event_id & SEQUENCE_MASK for event_id, stored in found if holds(stored))
    return rows_of_events(view.layout.sequence, sequences)
