"""Storing events: check them, run any models, then append and index in one transaction."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice, repeat

import apsw

from core_ledger._base.claim import encode_stored
from core_ledger._base.drafts import make_draft
from core_ledger._base.errors import InvalidInputError
from core_ledger._base.events import SEQUENCE_MASK, Draft
from core_ledger._base.records import Receipt
from core_ledger._base.times import clock
from core_ledger._claims import Extractor, move_associations
from core_ledger._claims.extraction import EXTRACTOR, extract_claims
from core_ledger._index.vectors import Dense, EventVectors
from core_ledger._operations import add_claims, extract, projections
from core_ledger._store import appending, evidence, receipts, setbacks
from core_ledger._store.connection import Database


@dataclass(frozen=True, slots=True)
class Ingestion:
    database: Database
    dense: Dense | None
    extractor: Extractor | None
    also: Callable[[apsw.Connection], None] | None = None
    """More to write in the same transaction."""

    def run(self, name: str, events: Iterable[object], *, numbered: bool, replaces: bool) -> Receipt:
        drafts = evidence.in_batches(_drafts(events, numbered, replaces))
        batches = (self._enrich(name, batch) for batch in drafts)
        # Models are slow, so they run before the write lock is taken. Without them the events stream through.
        ready = list(batches if self.dense or self.extractor else islice(batches, 1))
        if not (ready or self.also):
            return Receipt([], 0, 0, [])
        source_ids: list[str] = []
        versions: list[int] = []
        ids: list[int] = []
        stored = 0
        with self.database.write() as db:
            if earlier := receipts.earlier(db):
                given = (draft.source_id for batch, *_ in chain(ready, batches) for draft in batch)
                return _repeated(db, given, *earlier)
            now = clock()  # read in turn, so that a later version is never recorded before an earlier
            for batch, vectors, failed in chain(ready, batches):
                namespace = evidence.ensure_namespace(db, name)
                done = appending.append(db, namespace, batch, now + stored)
                projections.add(db, namespace, list(done.added.values()))
                move_associations(db, done.successions)
                add_claims.carry_over(db, namespace, done.successions)
                setbacks.record(db, (row.id for p, row in done.added.items() if p in failed), EXTRACTOR)
                if self.dense:
                    self.dense.store(
                        db, [(row.id, vectors[p]) for p, row in done.added.items() if p in vectors]
                    )
                source_ids += (
                    row.source_id if row else draft.source_id or ""
                    for row, draft in zip(done.rows, batch, strict=True)
                )
                versions += (row.version if row else 0 for row in done.rows)
                ids += (row.id if row else 0 for row in done.rows)
                stored += len(done.added)
            if self.also:
                self.also(db)
            receipts.keep(db, [ids, versions, stored])
        if self.extractor and stored and not any(failed for _, _, failed in ready):
            extract.catch_up(self.database, name, self.extractor, extract.AFTER_A_WRITE)
        return Receipt(source_ids, stored, len(source_ids) - stored, versions)

    def _enrich(
        self, name: str, drafts: list[Draft]
    ) -> tuple[list[Draft], dict[int, EventVectors], set[int]]:
        """Give the drafts that are not stored yet their extracted claims.

        With them come their vectors, by position, and the positions at which the extractor failed.
        """
        failed: set[int] = set()
        if not (self.dense or self.extractor):
            return drafts, {}, failed
        new = self._new_positions(name, drafts)
        for position in new:
            draft = drafts[position]
            if self.extractor and draft.claims is None:
                moment = next(t for t in (draft.occurred_at, draft.recorded_at, clock()) if t is not None)
                claims = extract_claims(self.extractor, draft.text, draft.speaker, moment, draft.offset)
                if claims is None:
                    failed.add(position)
                else:
                    drafts[position] = draft._replace(claims=encode_stored(claims))
        if not (self.dense and new):
            return drafts, {}, failed
        return drafts, dict(zip(new, self.dense.embed_events([drafts[p] for p in new]), strict=True)), failed

    def _new_positions(self, name: str, drafts: list[Draft]) -> list[int]:
        """Of the searchable drafts, for no model is shown the others."""
        with self.database.read() as db:
            namespace = evidence.find_namespace(db, name)

            def is_stored(draft: Draft) -> bool:
                if draft.replaces or not (namespace and draft.source_id):
                    return False
                row = evidence.row_by_source(db, namespace, draft.source_id, draft.version)
                return row is not None and not draft.differs_from(row)

            return [p for p, draft in enumerate(drafts) if draft.searchable and not is_stored(draft)]


def many(events: Iterable[object]) -> Iterable[object]:
    if isinstance(events, str | Mapping) or not isinstance(events, Iterable):
        raise InvalidInputError(
            "events must be an iterable of mappings; use remember() or replace() for a single one"
        )
    return events


def repeated(database: Database) -> Receipt | None:
    """Inside `Ledger.once`, the receipt of an earlier try at storing events that had no source ids."""
    with database.read() as db:
        earlier = receipts.earlier(db)
        return earlier and _repeated(db, repeat(None), *earlier)


def _repeated(
    db: apsw.Connection, given: Iterable[str | None], ids: list[int], versions: list[int], stored: int
) -> Receipt:
    """What the first try returned, though its events may have been forgotten since."""
    names = {row.id: row.source_id for row in evidence.rows_by_id(db, ids)}
    source_ids = [
        source_id or names.get(event_id, f"event-{event_id & SEQUENCE_MASK}")
        for source_id, event_id in zip(given, ids, strict=False)
    ]
    return Receipt(source_ids, stored, len(ids) - stored, versions)


def _drafts(events: Iterable[object], numbered: bool, replaces: bool) -> Iterator[Draft]:
    for position, event in enumerate(events):
        try:
            yield make_draft(event, replaces=replaces)
        except InvalidInputError as error:
            if numbered:
                raise InvalidInputError(f"events[{position}]: {error}") from None
            raise
