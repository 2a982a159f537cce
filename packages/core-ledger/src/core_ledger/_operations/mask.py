"""Masking the secrets that are already stored. Each event keeps its id, its place and its versions."""

import json
from collections.abc import Iterator
from typing import Any

import apsw

from core_ledger._base.claim import Stored, encode_stored
from core_ledger._base.events import EventRow, check_name, checked, digest, encode_metadata
from core_ledger._claims import added
from core_ledger._index import vectors
from core_ledger._operations import forget, projections
from core_ledger._store import evidence
from core_ledger._store.connection import Database
from core_ledger._store.evidence import Namespace
from core_ledger._text.secrets import Masker, is_lost


def mask(database: Database, name: str | None, dry_run: bool) -> dict[str, list[str]]:
    """The source ids of what held a secret, by namespace. The search holds no lock that writers wait for."""
    name = None if name is None else check_name(name, "namespace")
    with database.read() as db:
        chosen = [namespace for namespace in evidence.all_namespaces(db) if name in (None, namespace.name)]
        found = [
            (namespace, masker, list(_holders(db, namespace, masker)))
            for namespace in chosen
            for masker in [Masker()]
        ]
    if not dry_run:
        with database.write() as db:
            for namespace, masker, holders in found:
                for event_id, _ in holders:
                    for row in evidence.rows_by_id(db, [event_id]):
                        _rewrite(db, checked(row, namespace.name), masker)
            if any(holders for _, _, holders in found):
                projections.rebuild(db)
                forget.note_removal(db)
        forget.scrub(database, "command")
    return {
        namespace.name: list(dict.fromkeys(source_id for _, source_id in holders))
        for namespace, _, holders in found
        if holders
    }


def _holders(db: apsw.Connection, namespace: Namespace, masker: Masker) -> Iterator[tuple[int, str]]:
    """The events that hold a secret. A second pass finds a password used before it was called one."""
    holders: dict[int, str] = {}
    for _ in range(2):
        for rows in evidence.batches(db, namespace):
            claims = added.intact_claims(db, rows)
            for row in rows:
                masked, later = _masked(checked(row, namespace.name), masker), claims.get(row.id, [])
                if masked != row or _masked_claims(later, row.text, masked.text, masker) != later:
                    holders[row.id] = row.source_id
        if not masker.known:
            break
    return iter(sorted(holders.items()))


def _masked(row: EventRow, masker: Masker) -> EventRow:
    new = row._replace(text=masker.mask(row.text))
    if row.metadata and (metadata := masker.mask_within(json.loads(row.metadata))) != json.loads(
        row.metadata
    ):
        new = new._replace(metadata=encode_metadata(metadata))
    old = json.loads(row.claims or "[]")
    if (claims := _masked_claims(old, row.text, new.text, masker)) != old:
        new = new._replace(claims=encode_stored(claims))
    return row if new == row else new._replace(sha256=digest(new[1:-2], new.text))


def _masked_claims(claims: list[Stored], old: str, new: str, masker: Masker) -> list[Stored]:
    """A claim goes if the words that it rests on have gone, as in private text."""
    kept = []
    for subject, predicate, value, *rest in claims:
        options: dict[str, Any] = dict(*rest)
        span = options.pop("span", None)
        claim = masker.mask_within({"subject": subject, "predicate": predicate, "value": value, **options})
        stated = [claim.pop("subject"), claim.pop("predicate"), claim.pop("value")]
        if span and old != new:
            quote = masker.mask(old[span[0] : span[1]])
            if (start := new.find(quote)) < 0:
                continue
            span = [start, start + len(quote)]
        claim |= {"span": span} if span else {}
        if not is_lost(stated, old, new):
            kept.append([*stated, *([claim] if claim else [])])
    return kept


def _rewrite(db: apsw.Connection, old: EventRow, masker: Masker) -> None:
    new = _masked(old, masker)
    additions = added.of_events(db, [old.id])
    db.execute(
        "UPDATE events SET metadata = ?, claims = ?, sha256 = ?, text = ? WHERE id = ?",
        (new.metadata, new.claims, new.sha256, new.text, new.id),
    )
    added.delete(db, additions)
    for addition in (each for each in additions if each.is_intact):
        claims = encode_stored(_masked_claims(addition.stored, old.text, new.text, masker))
        added.insert(db, new, addition.origin, addition.recorded_at, addition.consolidated, claims)
    if new.text != old.text:
        vectors.remove(db, [old.id])
