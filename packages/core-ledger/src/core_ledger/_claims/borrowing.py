"""Words that a model took from one event and wrote into the claims of another.

"Doc upped me to 100" gets its drug's name from an earlier event. When that is forgotten, the name must go.
"""

from collections.abc import Iterable, Sequence

import apsw

from core_ledger._base.claim import Stored
from core_ledger._base.events import Row, is_intact
from core_ledger._claims import added
from core_ledger._claims.index import TERM, TOPIC, claims_of
from core_ledger._claims.keys import name_key, predicate_key
from core_ledger._store import evidence
from core_ledger._text.english import SELF_NAMES
from core_ledger._text.related import is_everyday
from core_ledger._text.words import terms

TURNS_SHOWN_BEFORE = 2


def terms_used(claims: Iterable[Stored]) -> set[str]:
    """An everyday word in a predicate or a topic, such as "lives", gives nothing away."""
    found = set()
    for subject, predicate, value, *rest in claims:
        found.update(terms(f"{'' if name_key(subject) in SELF_NAMES else subject} {value}"))
        labels = " ".join([predicate_key(predicate), *(rest[0].get("topics", ()) if rest else ())])
        found.update(term for term in terms(labels) if not is_everyday(term))
    return found


def terms_said(row: Row) -> set[str]:
    return set(terms(f"{row.speaker or ''} {row.text}"))


def borrowers(
    db: apsw.Connection, namespace: evidence.Namespace, going: Sequence[Row]
) -> list[added.Addition]:
    """A model's readings of other events that hold words which only the events about to go had said."""
    if not db.execute("SELECT 1 FROM predicates WHERE namespace = ? AND added", (namespace.id,)).fetchall():
        return []
    gone = {row.id for row in going}
    stated = {
        term for row, claims, _ in claims_of(db, going) for term in terms_used(claims) & terms_said(row)
    }
    lent = _unsupported(db, namespace, stated, gone)
    for row in going:
        for event_id in set(_turns_after(db, namespace, row)) - gone:
            lent.setdefault(event_id, set()).update(terms_said(row) - stated - _said_in(db, event_id))
    return _readings(db, lent)


def borrowers_of_claims(
    db: apsw.Connection, namespace: evidence.Namespace, claims: Iterable[Stored]
) -> list[added.Addition]:
    """The same for events that are gone already, and of which an old export still has the claims."""
    return _readings(db, _unsupported(db, namespace, terms_used(claims), set()))


def _unsupported(
    db: apsw.Connection, namespace: evidence.Namespace, wanted: set[str], gone: set[int]
) -> dict[int, set[str]]:
    """By event, those of the terms that its claims use, and that none of the events which use them says."""
    lent: dict[int, set[str]] = {}
    for term in wanted:
        users = [event_id for event_id in _using(db, namespace, term) if event_id not in gone]
        if not any(term in _said_in(db, event_id) for event_id in users):
            for event_id in users:
                lent.setdefault(event_id, set()).add(term)
    return lent


def _readings(db: apsw.Connection, lent: dict[int, set[str]]) -> list[added.Addition]:
    return [
        addition
        for addition in added.of_events(db, lent)
        if addition.consolidated and addition.is_intact and lent[addition.event] & terms_used(addition.stored)
    ]


def _using(db: apsw.Connection, namespace: evidence.Namespace, term: str) -> list[int]:
    cursor = db.execute(
        "SELECT DISTINCT sequence FROM mentions WHERE namespace = ? AND role IN (?, ?) AND name = ?",
        (namespace.id, TERM, TOPIC, term),
    )
    return [namespace.first_id + sequence for (sequence,) in cursor]


def _turns_after(db: apsw.Connection, namespace: evidence.Namespace, row: Row) -> list[int]:
    cursor = db.execute(
        "SELECT id FROM events WHERE id >> 32 = ? AND session IS ? AND successor IS NULL "
        "AND id > ? AND id <= ? ORDER BY id LIMIT ?",
        (namespace.id, row.session, row.id, namespace.last_id, TURNS_SHOWN_BEFORE),
    )
    return [event_id for (event_id,) in cursor]


def _said_in(db: apsw.Connection, event_id: int) -> set[str]:
    stored = db.execute(f"SELECT {evidence.RAW_COLUMNS} FROM events WHERE id = ?", (event_id,)).get
    return terms_said(row) if stored and is_intact(row := evidence.decoded(stored)) else set()
