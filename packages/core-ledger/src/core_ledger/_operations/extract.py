"""Catching up on the events that were stored while the extractor failed."""

from core_ledger._base.events import checked
from core_ledger._base.times import clock
from core_ledger._claims.extraction import EXTRACTOR, Extractor, extract_claims
from core_ledger._operations import add_claims
from core_ledger._store import evidence, setbacks
from core_ledger._store.connection import Database

AFTER_A_WRITE = 4
"""How many a write takes on once the extractor works again, so that none is held up for long."""


def catch_up(database: Database, name: str, extractor: Extractor, limit: int | None = None) -> int:
    """Returns how many events were extracted. With a limit, it passes over those that have failed often."""
    with database.read() as db:
        if not (namespace := evidence.find_namespace(db, name)):
            return 0
        failures = setbacks.failures(db, namespace, EXTRACTOR)
    done = 0
    for event_id in [e for e, n in failures.items() if limit is None or n < setbacks.MOST_FAILURES][:limit]:
        with database.read() as db:
            rows = evidence.rows_by_id(db, [event_id])
        for row in (checked(row, name) for row in rows):
            is_live = row.is_live(clock())
            claims = (
                extract_claims(extractor, row.text, row.speaker, row.occurred_at, row.offset)
                if is_live
                else []
            )
            with database.write() as db:
                if evidence.rows_by_id(db, [event_id]) != rows or not setbacks.has(db, event_id, EXTRACTOR):
                    continue  # It was forgotten meanwhile, or another caught up on it.
                if claims is None:
                    setbacks.record(db, [event_id], EXTRACTOR)
                else:
                    add_claims.store(db, namespace, [(row, claims)], EXTRACTOR, consolidated=False)
                    done += is_live
    return done
