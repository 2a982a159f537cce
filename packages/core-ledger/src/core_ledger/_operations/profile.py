"""The profile: listing the facts in force, correcting one, and finding the events that state one."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import apsw

from core_ledger._base.claim import Claim, Value, stored_form
from core_ledger._base.errors import InvalidInputError, NotFoundError
from core_ledger._base.events import EventRow, check_name, check_text, checked
from core_ledger._base.facts import Fact, FactChoice
from core_ledger._base.times import TimeLike, clock, to_datetime, to_micros
from core_ledger._claims.catalogue import datetime_or_none
from core_ledger._claims.index import SUBJECT, claims_of, wording
from core_ledger._claims.keys import name_key, predicate_key, project_of, value_key
from core_ledger._claims.knowledge import Knowledge
from core_ledger._claims.profile import Keys, Standing, most_important_first, standing
from core_ledger._claims.unread import BY_A_MACHINE
from core_ledger._store import evidence
from core_ledger._store.connection import Database
from core_ledger._store.evidence import Namespace
from core_ledger._text.calendar import Period
from core_ledger._text.english import SELF_NAMES
from core_ledger._text.repeats import Traces
from core_ledger._text.words import words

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
        _keys(knowledge, claim.subject, claim.predicate, claim.value, found.latest.project).id,
        claim.subject,
        claim.predicate,
        claim.value,
        datetime_or_none(min(period.start for period in periods)),
        datetime_or_none(max(period.end for period in periods)),
        tuple(rows[event_id].source_id for event_id in ids),
        text[slice(*claim.span)] if claim.span else wording(text, claim.value, None, alone=True),
        found.importance,
        found.disputed,
        found.latest.project,
    )


def _keys(knowledge: Knowledge, subject: str, predicate: str, value: Value, project: str | None) -> Keys:
    return Keys(knowledge.canonical(name_key(subject)), predicate_key(predicate), value_key(value), project)


def _chosen(knowledge: Knowledge, fact: FactChoice) -> Keys | None:
    """The keys of a fact; None for an id that no claim has."""
    if isinstance(fact, str):
        every = (
            Keys(knowledge.canonical(each.subject), each.predicate, *each.held)
            for timeline in knowledge.timelines()
            for each in timeline.facts
        )
        return next((keys for keys in every if keys.id == fact.strip().lower()), None)
    fields = fact.to_json() if isinstance(fact, Fact) else fact
    if not (isinstance(fields, Mapping) and isinstance(fields.get("value"), Value)):
        raise InvalidInputError("fact must be one that profile() gave, its id, or its to_json()")
    subject, predicate = (check_text(fields.get(key), f"a fact's {key}") for key in ("subject", "predicate"))
    project = None if fields.get("project") is None else check_text(fields["project"], "a fact's project")
    return _keys(knowledge, subject, predicate, fields["value"], project)


def correction(database: Database, name: str, fact: FactChoice, value: Value | None) -> dict[str, Any]:
    """The event that changes or ends a fact."""
    now = clock()
    with database.read() as db:
        namespace = evidence.find_namespace(db, check_name(name, "namespace"))
        knowledge = Knowledge(db, namespace, now=now, scope="listed") if namespace else None
        keys = _chosen(knowledge, fact) if knowledge else None
        found = _in_force_or_planned(knowledge, keys, now) if knowledge and keys else None
        if not (knowledge and keys and found):
            raise NotFoundError(
                f"that fact is not in force in namespace {name!r:.100}; read the profile again"
            )
        old, project = knowledge.claim(found.latest), knowledge.project(found.latest.event)
        count = len(_values_beside(knowledge, keys, now))
    is_a_plan = found.latest.start > now
    alone = not is_a_plan and (found.disputed or (count == 1 and (old.replaces or not found.timeline.many)))
    # Without the topics, which may be another event's words. Recall comes here by way of the old claim.
    kept = Claim(old.subject, old.predicate, old.value, importance=found.importance)
    claims = []
    if value is None or not (alone or value_key(value) == keys.value):
        claims.append(replace(kept, valid_to=to_datetime(now), replaces=alone and count == 1))
    if value is not None:
        if is_a_plan:
            claims.append(replace(old, value=value, topics=()))
        else:
            claims.append(replace(kept, value=value, replaces=alone, many=None if alone else True))
        stored_form(replace(claims[-1], span=None), "")
    whose = "my" if keys.subject in SELF_NAMES else f"{old.subject}'s"
    change = [f"no longer {old.value}"] * (len(claims) - (value is not None))
    if value is not None:
        change.append(
            f"from {to_datetime(found.latest.start).date()} {value}" if is_a_plan else f"now {value}"
        )
    text = f"Correction: {whose} {old.predicate.replace('_', ' ')}: {', '.join(change)}."
    return {
        "text": text,
        "speaker": "user",
        "occurred_at": to_datetime(now),
        "metadata": {"correction": True} | ({"project": project} if project else {}),
        "claims": [replace(claim, span=(0, len(text)), local=bool(keys.project)) for claim in claims],
    }


def _in_force_or_planned(knowledge: Knowledge, keys: Keys, now: int) -> Standing | None:
    timeline = knowledge.timeline(keys.subject, keys.predicate)
    starts = (fact.start for fact in timeline.facts if fact.value == keys.value and fact.start > now)
    found = (_values_beside(knowledge, keys, instant).get(keys.value) for instant in (now, *starts))
    return next(filter(None, found), None)


def _values_beside(knowledge: Knowledge, keys: Keys, now: int) -> dict[str, Standing]:
    """Those in force for the same subject and predicate, in the same project."""
    timeline = knowledge.timeline(keys.subject, keys.predicate)
    found = standing(timeline, timeline.statuses(now))
    return {each.latest.value: each for each in found if each.latest.project == keys.project}


def sources_stating(database: Database, name: str, fact: FactChoice) -> list[str]:
    """Every source with a version that claims the value, or that repeats a sentence which does."""
    with database.read() as db:
        if not (namespace := evidence.find_namespace(db, check_name(name, "namespace"))):
            return []
        knowledge = Knowledge(db, namespace, scope="listed")
        keys = _chosen(knowledge, fact)
        if not keys or keys.predicate not in knowledge.predicates:
            return []
        sources, sentences = set(), set()
        for row, claims, _ in claims_of(db, _claiming(db, namespace, knowledge, *keys[:2])):
            for subject, predicate, value, *rest in claims:
                if _keys(knowledge, subject, predicate, value, _within(keys, row.metadata)) == keys:
                    sources.add(row.source_id)
                    span = rest[0].get("span") if rest else None
                    said = wording(row.text, value, span, alone=False)
                    sources.update(
                        _replies_repeating(db, row, row.text[slice(*span)] if span else str(value))
                    )
                    if _speaks_for_itself(said, value):
                        sentences.add((row.speaker, said))
        repeats = db.executemany(
            "SELECT source_id, metadata FROM events "
            "WHERE id BETWEEN ? AND ? AND speaker IS ? AND instr(text, ?)",
            [(namespace.first_id, namespace.last_id, *each) for each in sentences],
        )
        sources.update(source for source, metadata in repeats if _within(keys, metadata) == keys.project)
        return sorted(sources)


def _replies_repeating(db: apsw.Connection, row: EventRow, quote: str) -> list[str]:
    """Imported replies have no `derived_from`, but they were shown the conversation so far."""
    cursor = db.execute(
        "SELECT source_id, text FROM events WHERE id >> 32 = ?1 >> 32 AND session = ?2 AND id > ?1 "
        f"AND {BY_A_MACHINE} AND NOT EXISTS (SELECT 1 FROM derivations WHERE event = events.id)",
        (row.id, row.session),
    )
    traces = Traces.of(quote)
    return [source_id for source_id, text in cursor if traces.stand_in(Traces.marks_in(text))]


def _within(keys: Keys, metadata: str | None) -> str | None:
    """A project's fact is erased from that project alone. One that holds everywhere is erased from all."""
    return keys.project and project_of(metadata)


def _claiming(
    db: apsw.Connection, namespace: Namespace, knowledge: Knowledge, subject: str, predicate: str
) -> list[EventRow]:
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
    """Whether a sentence means the same anywhere. "Yes, I do" and "Porto" do not."""
    extra = len(words(sentence)) - len(words(str(value)))
    return value_key(value) in value_key(sentence) and extra >= _WORDS_BESIDE_THE_VALUE
