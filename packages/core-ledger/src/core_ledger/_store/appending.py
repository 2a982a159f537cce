"""Adding events: what is new, what is there already, and what becomes a source's next version."""

from collections.abc import Sequence
from typing import NamedTuple

import apsw

from core_ledger._base.errors import ConflictError
from core_ledger._base.events import Draft, EventRow, digest
from core_ledger._store import evidence, lineage
from core_ledger._store.evidence import Namespace

INSERT = f"INSERT INTO events ({evidence.COLUMNS}) VALUES ({','.join('?' * len(EventRow._fields))})"


class Appended(NamedTuple):
    rows: list[EventRow | None]
    """For each draft, the row that holds it, new or not; None where there was nothing to retire."""
    added: dict[int, EventRow]
    """The new rows, by the position of their drafts."""
    successions: list[tuple[int, int]]
    """The id of each version that was replaced, with that of the next."""


def append(db: apsw.Connection, namespace: Namespace, drafts: Sequence[Draft], now: int) -> Appended:
    """Store the drafts that are new.

    Events with no time get `now` and the microseconds after it, so that a later one supersedes an earlier.
    """
    done = Appended([], {}, [])
    newest: dict[str, EventRow] = {}
    added: dict[tuple[str, int], EventRow] = {}

    def latest(source_id: str) -> EventRow | None:
        return newest.get(source_id) or evidence.row_by_source(db, namespace, source_id)

    for position, draft in enumerate(drafts):
        sequence = namespace.last_sequence + len(added) + 1
        source_id, previous = draft.source_id, None
        if source_id is None:
            source_id = f"event-{sequence}"
            while latest(source_id):
                source_id += "+"
        else:
            previous = latest(source_id)
        if previous and draft.version is not None and draft.version <= previous.version:
            same = added.get((source_id, draft.version)) or evidence.row_by_source(
                db, namespace, source_id, draft.version
            )
            if field := draft.differs_from(same) if same else "versions":
                raise _taken(source_id, namespace, field)
            done.rows.append(same)
        elif _is_news(draft, previous, namespace, now):
            version = draft.version or (previous.version + 1 if previous else 1)
            row = _make_row(namespace.first_id + sequence, source_id, version, draft, now + len(added))
            done.added[position] = added[source_id, version] = newest[source_id] = row
            done.rows.append(row)
            if previous:
                done.successions.append((previous.id, row.id))
        else:
            done.rows.append(previous)

    if added:
        db.executemany(INSERT, added.values())
        for position, row in done.added.items():
            if drafts[position].derived_from:
                lineage.add(db, row.id, drafts[position].derived_from)
        db.executemany("UPDATE events SET successor = ?2 WHERE id = ?1", done.successions)
        db.execute(
            "UPDATE namespaces SET last_sequence = last_sequence + ?1, events = events + ?1 WHERE id = ?2",
            (len(added), namespace.id),
        )
    return done


def _is_news(draft: Draft, previous: EventRow | None, namespace: Namespace, now: int) -> bool:
    """Whether a draft is to be stored after the source's latest version. Raises if it may not be."""
    standing = previous.version if previous and previous.is_live(now) else 0
    if draft.if_version not in (None, standing):
        found = f"is at version {standing}" if standing else "does not exist"
        raise ConflictError(
            f"source id {draft.source_id!r:.100} in namespace {namespace.name!r:.100} {found}, and "
            f"if_version is {draft.if_version}; read it again and decide anew"
        )
    if draft.if_sha256 not in (None, previous.sha256.hex() if previous and standing else ""):
        raise ConflictError(f"source id {draft.source_id!r:.100} no longer has that digest; read it again")
    if draft.version is not None:
        return True
    if draft.retired:
        return previous is not None and not previous.retired
    if previous is None or draft.replaces:
        return True
    field = draft.differs_from(previous)
    if field and standing:
        raise _taken(previous.source_id, namespace, field)
    return bool(field)


def _taken(source_id: str, namespace: Namespace, field: str) -> ConflictError:
    return ConflictError(
        f"source id {source_id[:100]!r} in namespace {namespace.name[:100]!r} is already stored with other "
        f"{field}; evidence is never overwritten, so use a new id, or replace the event with a new version"
    )


def _make_row(event_id: int, source_id: str, version: int, draft: Draft, now: int) -> EventRow:
    recorded_at = now if draft.recorded_at is None else draft.recorded_at
    occurred_at = recorded_at if draft.occurred_at is None else draft.occurred_at
    head = (source_id, draft.speaker, draft.session, occurred_at, recorded_at, draft.metadata, draft.claims)
    flags = (int(draft.pinned), draft.expires_at, int(draft.searchable), int(draft.retired))
    fields = (*head, draft.offset, version, *flags)
    return EventRow(event_id, *fields, digest(fields, draft.text), draft.text)
