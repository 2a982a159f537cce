"""The profile: listing the facts in force, correcting one, and finding the events that state one."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import apsw

from core_ledger._base.claim import Claim, Value, stored_form
from core_ledger._base.errors import InvalidInputError, NotFoundError
from core_ledger._base.events import Row, check_name, check_text, checked
from core_ledger._base.facts import Fact
from core_ledger._base.times import TimeLike, clock, to_datetime, to_micros
from core_ledger._claims.catalogue import datetime_or_none
from core_ledger._claims.index import SUBJECT, claims_of, wording
from core_ledger._claims.keys import name_key, predicate_key, value_key
from core_ledger._claims.knowledge import Knowledge
from core_ledger._claims.profile import Standing, fact_id, most_important_first, standing
from core_ledger._claims.unread import project_of
from core_ledger._store import evidence
from core_ledger._store.connection import Database
from core_ledger._store.evidence import Namespace
from core_ledger._text.calendar import Period
from core_ledger._text.english import SELF_NAMES
from core_ledger._text.words import words

FactChoice: TypeAlias = Fact | str | Mapping[str, Any]
"""A fact, its id, or its JSON."""

_WORDS_BESIDE_THE_VALUE = 2


def profile(database: Database, name: str, subject: str | None, as_of: TimeLike | None) -> list[Fact]:
    first = last = clock()
    if as_of is not None:
        first, last = to_micros(as_of, "as_of"), to_micros(as_of, "as_of", end_of_day=True)
    key = None if subject is None else name_key(check_name(subject, "subject"))
    with database.read() as db:
        if not (namespace := evidence.find_namespace(db, check_name(name, "namespace"))):
            return []
        knowledge = Knowledge(db, namespace, as_of=None if as_of is None else last, scope="listed")
        found = most_important_first(_in_force(knowledge, key, Period(first, last + 1)))
        return [_described(db, namespace, knowledge, each) for each in found]


def _in_force(knowledge: Knowledge, subject: str | None, when: Period) -> Iterator[Standing]:
    for timeline in knowledge.timelines(subject):
        yield from standing(timeline, timeline.statuses(timeline.last_instant(when)))


def _described(db: apsw.Connection, namespace: Namespace, knowledge: Knowledge, found: Standing) -> Fact:
    ids = dict.fromkeys(fact.event for fact in found.statements)
    rows = {row.id: checked(row, namespace.name) for row in evidence.rows_by_id(db, ids)}
    claim, text = knowledge.claim(found.latest), rows[found.latest.event].text
    periods = [found.timeline.periods[fact] for fact in found.statements]
    return Fact(
        fact_id(*_keys(knowledge, claim.subject, claim.predicate, claim.value)),
        claim.subject,
        claim.predicate,
        claim.value,
        datetime_or_none(min(period.start for period in periods)),
        datetime_or_none(max(period.end for period in periods)),
        tuple(rows[event_id].source_id for event_id in ids),
        text[slice(*claim.span)] if claim.span else wording(text, claim.value, None, alone=True),
        found.importance,
        found.disputed,
    )


def _keys(knowledge: Knowledge, subject: str, predicate: str, value: Value) -> tuple[str, str, str]:
    return knowledge.canonical(name_key(subject)), predicate_key(predicate), value_key(value)


def _chosen(knowledge: Knowledge, fact: FactChoice) -> tuple[str, str, str] | None:
    """The keys of a fact; None for an id that no claim has."""
    if isinstance(fact, str):
        every = (
            (knowledge.canonical(each.subject), each.predicate, each.value)
            for timeline in knowledge.timelines()
            for each in timeline.facts
        )
        return next((keys for keys in every if fact_id(*keys) == fact.strip().lower()), None)
    fields = fact.to_json() if isinstance(fact, Fact) else fact
    if not (isinstance(fields, Mapping) and isinstance(fields.get("value"), Value)):
        raise InvalidInputError("fact must be one that profile() gave, its id, or its to_json()")
    subject, predicate = (check_text(fields.get(key), f"a fact's {key}") for key in ("subject", "predicate"))
    return _keys(knowledge, subject, predicate, fields["value"])


def correction(database: Database, name: str, fact: FactChoice, value: Value | None) -> dict[str, Any]:
    """The event that changes or ends a fact."""
    now = clock()
    with database.read() as db:
        namespace = evidence.find_namespace(db, check_name(name, "namespace"))
        knowledge = Knowledge(db, namespace, now=now, scope="listed") if namespace else None
        keys = _chosen(knowledge, fact) if knowledge else None
        timeline = knowledge.timeline(*keys[:2]) if knowledge and keys else None
        values = (
            {each.latest.value: each for each in standing(timeline, timeline.statuses(now))}
            if timeline
            else {}
        )
        if not (knowledge and keys and keys[2] in values):
            raise NotFoundError(
                f"that fact is not in force in namespace {name!r:.100}; read the profile again"
            )
        found = values[keys[2]]
        old, (source,) = knowledge.claim(found.latest), evidence.rows_by_id(db, [found.latest.event])
    alone = (
        found.disputed
        or (len(values) == 1 and not found.timeline.many)
        or (len(values) == 1 and old.replaces)
    )
    kept = Claim(old.subject, old.predicate, old.value, importance=found.importance, topics=old.topics)
    claims = []
    if value is None or not (alone or value_key(value) == keys[2]):
        claims.append(replace(kept, valid_to=to_datetime(now), replaces=alone and len(values) == 1))
    if value is not None:
        claims.append(
            replace(kept, value=value, replaces=True) if alone else replace(kept, value=value, many=True)
        )
        stored_form(claims[-1], "")
    whose = "my" if keys[0] in SELF_NAMES else f"{old.subject}'s"
    change = [f"now {value}" if claim.valid_to is None else f"no longer {old.value}" for claim in claims]
    text = f"Correction: {whose} {old.predicate.replace('_', ' ')}: {', '.join(change)}."
    project = project_of(source.metadata)
    return {
        "text": text,
        "speaker": "user",
        "occurred_at": to_datetime(now),
        "metadata": {"correction": True} | ({"project": project} if project else {}),
        "claims": [replace(claim, span=(0, len(text))) for claim in claims],
    }


def sources_stating(database: Database, name: str, fact: FactChoice) -> list[str]:
    """Every source with a version that claims the value, or that repeats a sentence which does."""
    with database.read() as db:
        if not (namespace := evidence.find_namespace(db, check_name(name, "namespace"))):
            return []
        knowledge = Knowledge(db, namespace, scope="listed")
        keys = _chosen(knowledge, fact)
        if not keys or keys[1] not in knowledge.predicates:
            return []
        sources, sentences = set(), set()
        for row, claims, _ in claims_of(db, _claiming(db, namespace, knowledge, *keys[:2])):
            for subject, predicate, value, *rest in claims:
                if _keys(knowledge, subject, predicate, value) == keys:
                    sources.add(row.source_id)
                    said = wording(row.text, value, rest[0].get("span") if rest else None, alone=False)
                    if _speaks_for_itself(said, value):
                        sentences.add((row.speaker, said))
        repeats = db.executemany(
            "SELECT source_id FROM events WHERE id BETWEEN ? AND ? AND speaker IS ? AND instr(text, ?)",
            [(namespace.first_id, namespace.last_id, *each) for each in sentences],
        )
        return sorted(sources.union(source_id for (source_id,) in repeats))


def _claiming(
    db: apsw.Connection, namespace: Namespace, knowledge: Knowledge, subject: str, predicate: str
) -> list[Row]:
    """Replaced and expired events too."""
    cursor = db.executemany(
        "SELECT sequence FROM mentions WHERE (namespace, role, name, predicate) = (?, ?, ?, ?)",
        [
            (namespace.id, SUBJECT, each, knowledge.predicates[predicate].id)
            for each in knowledge.names(subject)
        ],
    )
    return evidence.rows_by_id(db, [namespace.first_id + sequence for (sequence,) in cursor])


def _speaks_for_itself(sentence: str, value: Value) -> bool:
    """Unlike "Yes, I do" or "Porto", which may mean something else in another place."""
    extra = len(words(sentence)) - len(words(str(value)))
    return value_key(value) in value_key(sentence) and extra >= _WORDS_BESIDE_THE_VALUE
