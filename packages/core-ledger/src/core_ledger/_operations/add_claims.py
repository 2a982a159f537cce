"""Adding claims to stored events, dropping them again, and carrying them through an export."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import apsw

from core_ledger._base.claim import (
    MAX_CLAIMS_PER_EVENT,
    MAX_NAME_CHARACTERS,
    Claim,
    Stored,
    as_claim,
    decode_claims,
    encode_claims,
    encode_stored,
    stored_forms,
)
from core_ledger._base.errors import InvalidInputError, NotFoundError
from core_ledger._base.events import EventRow, check_count, check_flag, check_name, check_text, checked
from core_ledger._base.times import clock, to_iso, to_micros
from core_ledger._claims import added, corrections
from core_ledger._claims.borrowing import Revision, revisions_without
from core_ledger._claims.index import changing, claims_of
from core_ledger._store import evidence, setbacks
from core_ledger._store.evidence import Namespace
from core_ledger._text.notes import body, under_heading

_RECORD_KEYS = frozenset({"source_id", "version", "origin", "recorded_at", "consolidated", "claims"})
_BEFORE_RETIREMENT = (
    "SELECT id FROM events WHERE successor = ?1 AND (SELECT retired FROM events WHERE id = ?1)"
)


def check_origin(origin: object) -> str:
    return check_text(check_name(origin, "origin"), "origin", MAX_NAME_CHARACTERS)


def add(
    db: apsw.Connection, name: str, source_id: str, claims: Iterable[Claim | Mapping[str, Any]], origin: str
) -> int:
    name, source_id = check_name(name, "namespace"), check_name(source_id, "source_id")
    namespace = evidence.find_namespace(db, name)
    row = evidence.row_by_source(db, namespace, source_id) if namespace else None
    if not (namespace and row and row.is_live(clock())):
        raise NotFoundError(
            f"namespace {name!r:.100} has no event {source_id!r:.100}; remember it before adding claims"
        )
    given = stored_forms(claims, checked(row, name).text)
    held = [claim for event in claims_of(db, [row]) for claim in event.claims]
    if len(held) + len(given) > MAX_CLAIMS_PER_EVENT:
        raise InvalidInputError(f"an event may carry {MAX_CLAIMS_PER_EVENT:,} claims at most")
    seen = set(map(repr, held))
    new = [claim for key, claim in {repr(claim): claim for claim in given}.items() if key not in seen]
    return store(db, namespace, [(row, new)], check_origin(origin), consolidated=False)


def store(
    db: apsw.Connection,
    namespace: Namespace,
    found: Sequence[tuple[EventRow, list[Stored]]],
    origin: str,
    *,
    consolidated: bool,
) -> int:
    now = clock()
    with changing(db, namespace, [row for row, claims in found if claims]):
        for row, claims in found:
            if claims or consolidated:
                added.insert(db, row, origin, now, consolidated, encode_stored(claims))
    setbacks.clear(db, (row.id for row, _ in found), origin)
    return sum(len(claims) for _, claims in found)


def drop(db: apsw.Connection, name: str, origin: str) -> int:
    namespace = evidence.find_namespace(db, check_name(name, "namespace"))
    if not namespace:
        return 0
    setbacks.clear(db, setbacks.failures(db, namespace, check_origin(origin)), origin)
    # Damage may have struck the origin's name itself.
    damaged = [each for each in added.of_namespace(db, namespace) if not each.is_intact]
    revise(db, namespace, [Revision(each, []) for each in damaged])
    corrected: dict[added.Addition, list[Claim]] = {}
    for addition, claim in dict.fromkeys(corrections.overruled(db, namespace)):
        corrected.setdefault(addition, []).append(claim)
    chosen = [each for each in added.of_namespace(db, namespace) if each.origin == origin]
    rows = {row.id: row for row in evidence.rows_by_id(db, {each.event for each in chosen if each.claims})}
    with changing(db, namespace, list(rows.values())):
        added.delete(db, chosen)
        for each in (each for each in chosen if each in corrected and origin != added.CORRECTED):
            claims = encode_claims(corrected[each], rows[each.event].text)
            added.insert(db, rows[each.event], added.CORRECTED, each.recorded_at, False, claims)
    return sum(len(addition.stored) for addition in chosen)


def revise(db: apsw.Connection, namespace: Namespace, revisions: Sequence[Revision]) -> None:
    if not revisions:
        return
    rows = {row.id: row for row in evidence.rows_by_id(db, {each.addition.event for each in revisions})}
    with changing(db, namespace, list(rows.values())):
        added.delete(db, (each.addition for each in revisions))
        for old, claims in (each for each in revisions if each.claims):
            is_read = old.consolidated and len(claims) == len(old.stored)
            added.insert(db, rows[old.event], old.origin, old.recorded_at, is_read, encode_stored(claims))


def carry_over(db: apsw.Connection, namespace: Namespace, successions: Sequence[tuple[int, int]]) -> None:
    """A new version with the same words keeps what was added to the old.

    So it is when an event is pinned, stands under another heading, or is back after it was retired.
    """
    for last_id, new_id in successions:
        old_id = db.execute(_BEFORE_RETIREMENT, (last_id,)).get or last_id
        if not (additions := [addition for addition in added.of_events(db, [old_id]) if addition.is_intact]):
            continue
        old, new = evidence.rows_by_id(db, [old_id, new_id])
        is_same = old.claims == new.claims if old.text == new.text else body(old.text) == body(new.text)
        if is_same and old.speaker == new.speaker:
            with changing(db, namespace, [new]):
                for each in additions:
                    kept = under_heading(decode_claims(each.claims), old.text, new.text)
                    # If a claim went with the heading, a model is to read the event again.
                    is_read = each.consolidated and len(kept) == len(each.stored)
                    if kept or is_read:
                        claims = encode_claims(kept, new.text)
                        added.insert(db, new, each.origin, each.recorded_at, is_read, claims)


def records(db: apsw.Connection, namespace: Namespace) -> Iterator[dict[str, Any]]:
    for addition in added.of_namespace(db, namespace):
        source_id, version = db.execute(
            "SELECT source_id, version FROM events WHERE id = ?", (addition.event,)
        ).get
        yield {
            "source_id": source_id,
            "version": version,
            "origin": added.checked(addition, namespace).origin,
            "recorded_at": to_iso(addition.recorded_at),
            "consolidated": addition.consolidated,
            "claims": [claim.to_json() for claim in decode_claims(addition.claims)],
        }


def restore(db: apsw.Connection, name: str, given: Iterable[Mapping[str, Any]]) -> int:
    """A record whose event is not there is passed over, as it may have been forgotten since the export."""
    if not (namespace := evidence.find_namespace(db, check_name(name, "namespace"))):
        return 0
    restored, orphaned = 0, list[Stored]()
    for record in given:
        if not isinstance(record, Mapping) or record.keys() != _RECORD_KEYS:
            raise InvalidInputError(f"added claims must be a mapping of {', '.join(sorted(_RECORD_KEYS))}")
        source_id, version = check_name(record["source_id"], "source_id"), record["version"]
        if row := evidence.row_by_source(db, namespace, source_id, check_count(version, "version")):
            restored += _restore(db, namespace, checked(row, name), record)
        elif isinstance(record["claims"], list):
            unplaced = (replace(as_claim(claim), span=None, quote=None) for claim in record["claims"])
            orphaned += stored_forms(unplaced, "")
    revise(db, namespace, revisions_without(db, namespace, orphaned))
    return restored


def _restore(db: apsw.Connection, namespace: Namespace, row: EventRow, record: Mapping[str, Any]) -> bool:
    origin, consolidated = check_origin(record["origin"]), check_flag(record["consolidated"], "consolidated")
    claims = encode_claims(record["claims"], row.text)
    for held in added.of_events(db, [row.id]):
        same_claims = decode_claims(held.claims) == decode_claims(claims) if held.is_intact else False
        if same_claims and (held.origin, held.consolidated) == (origin, consolidated):
            return False
    with changing(db, namespace, [row] if claims else []):
        added.insert(db, row, origin, to_micros(record["recorded_at"], "recorded_at"), consolidated, claims)
    return True
