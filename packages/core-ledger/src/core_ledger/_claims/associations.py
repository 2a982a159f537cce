"""Links between events that proved useful together. Only `reinforce` writes them."""

from collections.abc import Iterable, Sequence
from itertools import permutations
from typing import Any

import apsw

from core_ledger._base.events import SEQUENCE_BITS, SEQUENCE_MASK

_FOLLOWED_PER_EVENT = 8


def strengthen(db: apsw.Connection, event_ids: Sequence[int], weight: float, *, add: bool = True) -> int:
    """Adds `weight` to each pair, or without `add` raises it to that weight. Returns the pairs changed."""
    update = "weight + excluded.weight" if add else "excluded.weight WHERE weight < excluded.weight"
    before = db.total_changes()
    db.executemany(
        f"INSERT INTO associations VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET weight = {update}",
        [(event, other, weight) for event, other in permutations(event_ids, 2)],
    )
    return (db.total_changes() - before) // 2


def associates(db: apsw.Connection, event_id: int) -> list[tuple[int, float]]:
    """The events most strongly linked to one, with their weights."""
    cursor = db.execute(
        "SELECT other, weight FROM associations WHERE event = ? ORDER BY weight DESC, other DESC LIMIT ?",
        (event_id, _FOLLOWED_PER_EVENT),
    )
    return [(other, weight) for other, weight in cursor]


def move_associations(db: apsw.Connection, moves: Iterable[tuple[int, int]]) -> None:
    """Hands each event's links on to another version of it."""
    for old, new in moves:
        moved = db.execute("UPDATE associations SET event = ?2 WHERE event = ?1 RETURNING other", (old, new))
        db.executemany(
            "UPDATE associations SET other = ? WHERE event = ? AND other = ?",
            [(new, other, old) for (other,) in moved.fetchall()],
        )


def drop_associations(db: apsw.Connection, event_ids: Iterable[int]) -> None:
    for event_id in event_ids:
        others = db.execute("DELETE FROM associations WHERE event = ? RETURNING other, event", (event_id,))
        db.executemany("DELETE FROM associations WHERE event = ? AND other = ?", others.fetchall())


def export_associations(db: apsw.Connection, namespace: int) -> list[dict[str, Any]]:
    cursor = db.execute(
        "SELECT a.source_id, b.source_id, weight FROM associations "
        "JOIN events a ON a.id = event JOIN events b ON b.id = other "
        "WHERE event BETWEEN ? AND ? AND event < other ORDER BY event, other",
        _id_range(namespace),
    )
    return [{"source_ids": [first, second], "weight": weight} for first, second, weight in cursor]


def _id_range(namespace: int) -> tuple[int, int]:
    return namespace << SEQUENCE_BITS, namespace << SEQUENCE_BITS | SEQUENCE_MASK
