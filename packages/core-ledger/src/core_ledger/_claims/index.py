"""The projections of claims, kept in step with the evidence."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import apsw

from core_ledger._base.claim import ESSENTIAL, Stored
from core_ledger._base.events import SEQUENCE_MASK, EventRow
from core_ledger._claims import added
from core_ledger._claims.keys import name_key, predicate_key
from core_ledger._store import evidence
from core_ledger._text.english import SELF_NAMES
from core_ledger._text.passages import sentences
from core_ledger._text.words import terms

SUBJECT, VALUE, TERM, TOPIC, ALWAYS = range(5)
"""The roles of a mention: a whole subject or value; a term of the claim, or of its topics; and, with no name,
the mark of a claim that should always be known."""
MAX_VALUE_AS_NAME = 80

_SHORT_TEXT = 160
_MAX_CUE_CHARACTERS = 400


class Claimed(NamedTuple):
    """An event with its own claims, followed by those that were added."""

    row: EventRow
    claims: list[Stored]
    own: int


def claims_of(db: apsw.Connection, rows: Sequence[EventRow]) -> list[Claimed]:
    later, found = added.intact_claims(db, rows), []
    for row in rows:
        if row.claims or row.id in later:
            own = json.loads(row.claims or "[]")
            found.append(Claimed(row, own + later.get(row.id, []), len(own)))
    return found


def statement(text: str, value: object, span: Sequence[int] | None) -> tuple[int, int] | None:
    """Where the text states a claim: its span, or else the place of its value."""
    if span:
        return span[0], span[1]
    start = text.find(str(value))
    return None if start < 0 else (start, start + len(str(value)))


def wording(text: str, value: object, span: Sequence[int] | None, alone: bool) -> str:
    """The sentence that states a claim; all of a short text that states no other."""
    place = None if alone and len(text) <= _SHORT_TEXT else statement(text, value, span)
    if place is None:
        return text[:_MAX_CUE_CHARACTERS]
    offset = max(0, place[0] - _MAX_CUE_CHARACTERS // 2)
    nearby = text[offset : offset + _MAX_CUE_CHARACTERS]
    touching = (s for s in sentences(nearby) if s[0] + offset < place[1] and place[0] < s[1] + offset)
    return " ".join(nearby[start:end] for start, end in touching)


class _Projection:
    """What some events add to the tables, with predicates by name."""

    def __init__(self, events: Iterable[Claimed]) -> None:
        self.predicates: Counter[str] = Counter()
        self.added: Counter[str] = Counter()
        self.mentions: set[tuple[int, str, str, int]] = set()
        self._wordings: Counter[tuple[str, str]] = Counter()
        self._key = cache(name_key)
        for event in events:
            self._add(event)

    def _add(self, event: Claimed) -> None:
        sequence = event.row.id & SEQUENCE_MASK
        for position, (subject, given, value, *rest) in enumerate(event.claims):
            predicate, value, options = predicate_key(given), str(value), rest[0] if rest else {}
            name, is_added = self._key(subject), position >= event.own
            self.predicates[predicate] += 1
            self.added[predicate] += is_added
            self.mentions.add((SUBJECT, name, predicate, sequence))
            if len(value) <= MAX_VALUE_AS_NAME:
                self.mentions.add((VALUE, self._key(value), predicate, sequence))
            if options.get("importance") == ESSENTIAL:
                self.mentions.add((ALWAYS, "", predicate, sequence))
            # A record of many entities is reached by their names alone, which keeps its index small.
            if is_added or name in SELF_NAMES or "topics" in options:
                spelt = f"{'' if name in SELF_NAMES else subject} {predicate} {value[:_MAX_CUE_CHARACTERS]}"
                for role, text in ((TERM, spelt), (TOPIC, " ".join(options.get("topics", ())))):
                    self.mentions.update((role, term, predicate, sequence) for term in terms(text))
            said = wording(event.row.text, value, options.get("span"), len(event.claims) == 1)
            self._wordings[predicate, _without(_without(said, subject), value)] += 1

    def cues(self) -> Counter[tuple[str, str]]:
        counts: Counter[tuple[str, str]] = Counter()
        for (predicate, said), count in self._wordings.items():
            for term in set(terms(said)):
                if term.isalpha():
                    counts[term, predicate] += count
        return counts


def _without(text: str, name: str) -> str:
    # Cutting out a name as short as "I" or "Al" would mangle other words.
    return text.replace(name, " ") if len(name) > 2 else text


def _apply(db: apsw.Connection, namespace: int, projection: _Projection, sign: int) -> dict[str, int]:
    """Adds or subtracts the counts, and gives the ids of the predicates."""
    ids = {
        name: db.execute(
            "INSERT INTO predicates (namespace, name, claims, added) VALUES (?, ?, ?, ?) ON CONFLICT DO "
            "UPDATE SET claims = claims + excluded.claims, added = added + excluded.added RETURNING id",
            (namespace, name, sign * count, sign * projection.added[name]),
        ).get
        for name, count in projection.predicates.items()
    }
    db.executemany(
        "INSERT INTO cues VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET claims = claims + excluded.claims",
        sorted((namespace, term, ids[name], sign * n) for (term, name), n in projection.cues().items()),
    )
    return ids


def _mention_rows(
    namespace: int, projection: _Projection, ids: dict[str, int]
) -> list[tuple[int, int, str, int, int]]:
    return sorted(
        (namespace, role, name, ids[p], sequence) for role, name, p, sequence in projection.mentions
    )


def index_claims(db: apsw.Connection, namespace: int, rows: Sequence[EventRow]) -> None:
    if events := claims_of(db, rows):
        projection = _Projection(events)
        ids = _apply(db, namespace, projection, +1)
        db.executemany(
            "INSERT INTO mentions VALUES (?, ?, ?, ?, ?)", _mention_rows(namespace, projection, ids)
        )


def _unindex(db: apsw.Connection, namespace: int, rows: Sequence[EventRow]) -> bool:
    """False if the index did not hold what these rows give, as when another analysis wrote it."""
    if added.any_damaged(db, rows):
        return False
    if not (events := claims_of(db, rows)):
        return True
    projection = _Projection(events)
    ids = _apply(db, namespace, projection, -1)
    before = db.total_changes()
    db.executemany(
        "DELETE FROM mentions WHERE (namespace, role, name, predicate, sequence) = (?, ?, ?, ?, ?)",
        _mention_rows(namespace, projection, ids),
    )
    all_found = db.total_changes() - before == len(projection.mentions)
    left = db.executemany(
        "DELETE FROM cues WHERE (namespace, term, predicate) = (?, ?, ?) AND claims <= 0 RETURNING claims",
        [(namespace, term, ids[name]) for term, name in projection.cues()],
    ).fetchall()
    left += db.executemany(
        "DELETE FROM predicates WHERE id = ? AND claims <= 0 RETURNING claims",
        [(each,) for each in ids.values()],
    ).fetchall()
    return all_found and not any(count for (count,) in left)


def clear_claims(db: apsw.Connection, namespace: int | None) -> None:
    """Empties the projections of one namespace, or of all."""
    for table in ("predicates", "mentions", "cues"):
        if namespace is None:
            db.execute(f"DELETE FROM {table}")
        else:
            db.execute(f"DELETE FROM {table} WHERE namespace = ?", (namespace,))


@contextmanager
def changing(db: apsw.Connection, namespace: evidence.Namespace, rows: Sequence[EventRow]) -> Iterator[None]:
    """Keeps the projections in step while these events, or the claims added to them, are changed."""
    unindexed = _unindex(db, namespace.id, rows)
    yield
    if unindexed:
        index_claims(db, namespace.id, evidence.rows_by_id(db, [row.id for row in rows]))
    else:
        clear_claims(db, namespace.id)
        for batch in evidence.intact_batches(db, namespace):
            index_claims(db, namespace.id, batch)


def _fingerprint(rows: Iterable[object]) -> int:
    """The same for the same rows in any order, so that verifying needs no memory for them."""
    return sum(hash(repr(row)) for row in rows)


def _differing_tables(db: apsw.Connection, namespace: evidence.Namespace) -> Iterator[str]:
    mentions, predicates, cues = 0, Counter[str](), Counter[tuple[str, str]]()
    later = Counter[str]()
    for batch in evidence.batches(db, namespace):
        projection = _Projection(claims_of(db, batch))
        later.update(projection.added)
        mentions += _fingerprint(projection.mentions)
        predicates.update(projection.predicates)
        cues.update(projection.cues())
    joined = "t LEFT JOIN predicates p ON p.id = t.predicate WHERE t.namespace = ?"
    checks = {
        "predicates": (
            "SELECT name, claims, added FROM predicates WHERE namespace = ?",
            _fingerprint((name, count, later[name]) for name, count in predicates.items()),
        ),
        "mentions": (f"SELECT role, t.name, p.name, sequence FROM mentions {joined}", mentions),
        "cues": (
            f"SELECT term, p.name, t.claims FROM cues {joined}",
            _fingerprint((*key, count) for key, count in cues.items()),
        ),
    }
    for table, (query, expected) in checks.items():
        if _fingerprint(db.execute(query, (namespace.id,))) != expected:
            yield table


def verify_claims(db: apsw.Connection) -> list[str]:
    """Names each projection that differs from what the evidence gives. Check the evidence itself first."""
    return [
        f"the index of {table} in namespace {namespace.name[:100]!r} does not match the stored claims"
        for namespace in evidence.all_namespaces(db)
        for table in _differing_tables(db, namespace)
    ]
