"""Words that a model took from one event and wrote into the claims of another.

"Doc upped me to 100" gets its drug's name from an earlier event. When that is forgotten, the name must go.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

import apsw

from core_ledger._base.claim import Stored
from core_ledger._base.events import EventRow, is_intact
from core_ledger._claims import added
from core_ledger._claims.index import TERM, TOPIC, claims_of
from core_ledger._claims.keys import name_key, predicate_key
from core_ledger._index import terms as dictionary
from core_ledger._store import evidence
from core_ledger._store.evidence import Namespace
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
        found.update(_telling(labels))
    return found


def _telling(label: str) -> list[str]:
    return [term for term in terms(label) if not is_everyday(term)]


def terms_said(row: EventRow) -> set[str]:
    return set(terms(f"{row.speaker or ''} {row.text}"))


class Revision(NamedTuple):
    """What stays of an addition. If a claim has gone, the event is unread again."""

    addition: added.Addition
    claims: list[Stored]


class Loans:
    """Made before some events are removed, and asked for its `revisions` afterwards."""

    def __init__(self, db: apsw.Connection, namespace: Namespace, going: Sequence[int]) -> None:
        self._db, self._namespace = db, namespace
        self._models = set[str]()
        self._said, self._stated = set[str](), set[str]()
        self._lent: dict[int, set[str]] = {}
        gone = set(going)
        has_added = db.execute("SELECT 1 FROM predicates WHERE namespace = ? AND added", (namespace.id,)).get
        for event_id in going if has_added and len(going) < namespace.events else ():
            self._models.update(each.origin for each in added.of_events(db, [event_id]) if each.consolidated)
            row = evidence.unchecked_row(db, event_id)
            self._said |= (said := terms_said(row))
            for event in claims_of(db, [row if is_intact(row) else row._replace(claims=None)]):
                self._stated |= terms_used(event.claims) & said
            for later in set(_turns_after(db, namespace, row)) - gone:
                self._lent.setdefault(later, set()).update(
                    said - terms_said(evidence.unchecked_row(db, later))
                )

    def revisions(self) -> list[Revision]:
        """A word goes if it stated a fact, or if no text has it now; unless a claim's own event says it."""
        unsaid = self._said - dictionary.find(self._db, self._namespace, self._said).keys()
        lent = _unsupported(self._db, self._namespace, self._stated | unsaid)
        for event_id, said_before in self._lent.items():
            lent.setdefault(event_id, set()).update(said_before - self._stated)
        return _revisions(self._db, self._namespace, lent, self._models)


def revisions_without(db: apsw.Connection, namespace: Namespace, claims: Iterable[Stored]) -> list[Revision]:
    """The same for events that are gone already, and of which an old export still has the claims."""
    return _revisions(db, namespace, _unsupported(db, namespace, terms_used(claims)), set())


def _unsupported(db: apsw.Connection, namespace: Namespace, wanted: set[str]) -> dict[int, set[str]]:
    """By event, those of the terms that its claims use, and that none of the events which use them says."""
    lent: dict[int, set[str]] = {}
    for term in wanted:
        users = _using(db, namespace, term)
        if not any(term in terms_said(evidence.unchecked_row(db, event_id)) for event_id in users):
            for event_id in users:
                lent.setdefault(event_id, set()).add(term)
    return lent


def _revisions(
    db: apsw.Connection, namespace: Namespace, lent: dict[int, set[str]], models: set[str]
) -> list[Revision]:
    """Only of what a model wrote in consolidation. A caller's own claims cannot be made again."""

    @cache
    def is_a_model(origin: str) -> bool:
        query = (
            "SELECT 1 FROM added_claims WHERE event BETWEEN ? AND ? AND consolidated AND origin = ? LIMIT 1"
        )
        bounds = namespace.first_id, namespace.last_id
        return origin in (*models, added.CORRECTED) or bool(db.execute(query, (*bounds, origin)).get)

    revised = (
        Revision(each, [kept for claim in each.stored if (kept := _without(claim, lent[each.event]))])
        for each in added.of_events(db, lent)
        if each.is_intact
    )
    return [
        each for each in revised if each.claims != each.addition.stored and is_a_model(each.addition.origin)
    ]


def _without(claim: Stored, lost: set[str]) -> Stored | None:
    """A claim can do without a topic."""
    if lost & terms_used([claim[:3]]):
        return None
    options: dict[str, Any] = dict(*claim[3:])
    if topics := options.get("topics"):
        options["topics"] = [topic for topic in topics if lost.isdisjoint(_telling(topic))]
    return [*claim[:3], options] if options else claim


def _using(db: apsw.Connection, namespace: Namespace, term: str) -> list[int]:
    cursor = db.execute(
        "SELECT DISTINCT sequence FROM mentions WHERE namespace = ? AND role IN (?, ?) AND name = ?",
        (namespace.id, TERM, TOPIC, term),
    )
    return [namespace.first_id + sequence for (sequence,) in cursor]


def _turns_after(db: apsw.Connection, namespace: Namespace, row: EventRow) -> list[int]:
    cursor = db.execute(
        "SELECT id FROM events WHERE id >> 32 = ? AND session IS ? AND successor IS NULL "
        "AND id > ? AND id <= ? ORDER BY id LIMIT ?",
        (namespace.id, row.session, row.id, namespace.last_id, TURNS_SHOWN_BEFORE),
    )
    return [event_id for (event_id,) in cursor]
