"""The passages that a recall may not show: those that a filter rejects, and those not in force."""

import json
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from core_ledger._index.ids import NO_IDS, Ids, Mask, among, parsed, spanned, union
from core_ledger._index.reader import IndexReader
from core_ledger._store.moment import Moment

_KEPT_SETS = 16


class Events(NamedTuple):
    """Some events, and their passages as ranges. Events that follow one another take a single range."""

    sequences: Ids
    bounds: Ids
    """Ascending: a range's first passage id, the id past its last, the next range's first, and so on."""

    @classmethod
    def of(cls, reader: IndexReader, sequences: Ids) -> "Events":
        if not len(sequences := union(sequences)):
            return cls(NO_IDS, NO_IDS)
        breaks = np.diff(sequences) > 1
        edges = np.stack([sequences[np.append(True, breaks)], sequences[np.append(breaks, True)] + 1], 1)
        query = (
            "SELECT group_concat(ifnull((SELECT first FROM event_passages e "
            "WHERE e.id BETWEEN ?1 + value AND ?2 ORDER BY e.id LIMIT 1), ?3)) FROM json_each(?4)"
        )
        own, listed = reader.namespace, json.dumps(edges.ravel().tolist())
        bounds = reader.db.execute(query, (own.first_id, own.last_id, own.next_passage, listed)).get
        return cls(sequences, parsed(bounds))

    @property
    def nbytes(self) -> int:
        return self.sequences.nbytes + self.bounds.nbytes

    def hold(self, ids: Ids) -> Mask:
        inside: Mask = self.bounds.searchsorted(ids, "right") & 1 == 1
        return inside

    def passages(self) -> Ids:
        """Their passage ids, which may include the gaps that forgotten passages left."""
        return spanned(self.bounds[::2], self.bounds[1::2] - self.bounds[::2])


def growing(reader: IndexReader, name: str, scan: Callable[[int], Ids]) -> Events:
    """A cached set of events that new events can only enlarge.

    `scan` is given the last sequence number that the cache covers, and returns the set's members since.
    """
    sets: dict[str, tuple[int, Events]] = reader.kept.setdefault("sets", {})
    seen, held = sets.pop(name, (0, Events(NO_IDS, NO_IDS)))
    reader.other_bytes -= held.nbytes
    if seen < reader.namespace.last_sequence and len((more := Events.of(reader, scan(seen))).sequences):
        held = Events(*(np.sort(np.append(*pair), kind="stable") for pair in zip(held, more, strict=True)))
    sets[name] = reader.namespace.last_sequence, held
    reader.other_bytes += held.nbytes
    if len(sets) > _KEPT_SETS:
        reader.other_bytes -= sets.pop(next(iter(sets)))[1].nbytes
    return held


def selected(reader: IndexReader, condition: str, values: dict[str, int], after: int = 0) -> Ids:
    """The sequence numbers of the events that meet a condition, in which `:after` is an event's id."""
    namespace = reader.namespace
    given = {"first": namespace.first_id, "last": namespace.last_id, "after": namespace.first_id + after}
    query = f"SELECT group_concat(id - :first) FROM events WHERE {condition}"
    return parsed(reader.db.execute(query, given | values).get)


class Hidden:
    """The versions that are not in force at one moment, and their share of the namespace's statistics."""

    def __init__(self) -> None:
        self.key: object = None
        self.sequences = self.ids = self.sessions = NO_IDS
        self.counts: Ids = np.zeros(1, np.intp)
        """By term id, how many hidden passages hold it. The last entry is 0, and stands for higher ids."""
        self.length = 0
        self._steps: dict[str, Ids] = {}

    @classmethod
    def at(cls, reader: IndexReader, moment: Moment) -> "Hidden":
        namespace = reader.namespace
        query = "SELECT max(expires_at) FROM events WHERE id >> 32 = ? AND expires_at <= ?"
        expired = reader.db.execute(query, (namespace.id, moment.now)).get
        hidden: Hidden = reader.kept.setdefault("hidden", cls())
        if hidden.key != (key := (namespace, expired, moment.as_of, moment.known_at)):
            hidden._become(reader, _not_in_force(reader, moment))
            hidden.key = key
        return hidden

    def _become(self, reader: IndexReader, sets: list[Events]) -> None:
        ids = union(*(each.passages() for each in sets))
        ids = ids[reader.sequence[ids] > 0]
        reader.other_bytes -= self.counts.nbytes + 4 * self.ids.nbytes
        for sign, changed in ((1, ids[~among(ids, self.ids)]), (-1, self.ids[~among(self.ids, ids)])):
            for term_ids in reader.all_term_ids(changed):
                gained = np.bincount(term_ids, minlength=len(self.counts) - 1)
                self.counts = np.pad(self.counts, (0, len(gained) + 1 - len(self.counts)))
                self.counts[:-1] += sign * gained
        self.sequences, self.ids, self._steps = union(*(each.sequences for each in sets)), ids, {}
        self.length, self.sessions = int(reader.length[ids].sum()), union(reader.session[ids])
        reader.other_bytes += self.counts.nbytes + 4 * ids.nbytes

    def step_over(self, reader: IndexReader, link: str, ids: Ids) -> Ids:
        """Replace each hidden passage by the nearest one before or after it that is not hidden, or by -1."""
        if not (is_hidden := among(ids, self.ids)).any():
            return ids
        if link not in self._steps:
            self._steps[link] = steps = getattr(reader, link)[self.ids]
            while (further := among(steps, self.ids)).any():  # Each round doubles the stride.
                steps[further] = steps[self.ids.searchsorted(steps[further])]
        ids[is_hidden] = self._steps[link][self.ids.searchsorted(ids[is_hidden])]
        return ids


def _not_in_force(reader: IndexReader, moment: Moment) -> list[Events]:
    expired = "id >> 32 = :first >> 32 AND expires_at <= :now"
    if moment.is_present:
        replaced = growing(
            reader, "replaced", partial(selected, reader, "successor > :after AND successor <= :last", {})
        )
        return [replaced, Events.of(reader, selected(reader, expired, moment.values))]
    versions = "FROM events WHERE successor BETWEEN :first AND :last"
    suspects = (
        f"id IN (SELECT id {versions} UNION SELECT successor {versions} "
        f"UNION SELECT id FROM events WHERE {expired})"
    )
    if moment.known_at is not None:  # The time of recording has no index, so every event is read.
        suspects = "id BETWEEN :first AND :last"
    return [Events.of(reader, selected(reader, f"{suspects} AND NOT ({moment.shown})", moment.values))]
