"""Reads one namespace's claims as they stood at one moment."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import apsw

from core_ledger._base.claim import LASTING, Claim, decode_claim, valid_end
from core_ledger._base.times import UNDATED, clock, to_micros
from core_ledger._claims import added
from core_ledger._claims.index import ALWAYS, SUBJECT, TERM, TOPIC, VALUE, wording
from core_ledger._claims.keys import ALIAS_PREDICATES, name_key, predicate_key, project_of, value_key
from core_ledger._claims.timeline import Fact, Timeline
from core_ledger._store.evidence import Namespace
from core_ledger._store.moment import Moment
from core_ledger._text.calendar import DAWN_OF_TIME, END_OF_TIME
from core_ledger._text.traits import reports_change
from core_ledger._text.words import words

_MAX_ALIAS_CHAIN = 4
_SAMPLED_VALUES = 3
_MOST_HOLDERS = 500


class Predicate(NamedTuple):
    id: int
    name: str
    claims: int
    added: int
    """How many of them were added after their events."""


def _validity(options: dict[str, Any], said_at: int) -> tuple[int, int]:
    end = valid_end(options["valid_to"]) if "valid_to" in options else END_OF_TIME
    if "valid_from" in options:
        return to_micros(options["valid_from"]), end
    return said_at if said_at < end else DAWN_OF_TIME, end


class Knowledge:
    """Valid within one transaction. Names and predicates are given and returned as keys."""

    def __init__(
        self,
        db: apsw.Connection,
        namespace: Namespace,
        known_at: int | None = None,
        *,
        now: int | None = None,
        as_of: int | None = None,
        scope: Literal["recalled", "listed", "replaced"] = "recalled",
    ) -> None:
        """It sees the events that `filters.visible` does; if "listed", the unsearchable too.

        With "replaced" it sees the earlier versions instead.
        """
        self._db = db
        self._namespace = namespace
        moment = Moment(clock() if now is None else now, as_of, known_at)
        self._seen = {
            "recalled": f"searchable AND {moment.shown}",
            "listed": moment.shown,
            "replaced": f"{moment.unexpired} AND {moment.reached()} AND {moment.replaced}",
        }[scope]
        self._times = moment.values
        self._hides_by_request = known_at is not None or scope == "replaced"
        self._stored: dict[int, list[list[Any]]] = {}
        self._additions: dict[Fact, added.Addition] = {}
        self._name_keys: dict[str, str] = {}
        self._facts: dict[int, list[Fact]] = {}
        self._timelines: dict[tuple[str, str], Timeline] = {}
        self._owners: dict[str, list[str]] = {}
        self._names: dict[str, list[str]] = {}
        self._predicates_by_name: dict[tuple[int, str], list[str]] = {}

    @cached_property
    def _sees_all(self) -> bool:
        """Whether what the index holds needs no check against the events."""
        return (
            not (self._hides_by_request or self.has_added)
            and not self._db.execute(
                "SELECT 1 FROM events WHERE id BETWEEN ? AND ? AND claims IS NOT NULL AND "
                "(successor IS NOT NULL OR expires_at IS NOT NULL OR version > 1 OR NOT searchable) LIMIT 1",
                (self._namespace.first_id, self._namespace.last_id),
            ).get
        )

    @cached_property
    def predicates(self) -> dict[str, Predicate]:
        cursor = self._db.execute(
            "SELECT id, name, claims, added FROM predicates WHERE namespace = ? ORDER BY name",
            (self._namespace.id,),
        )
        return {row[1]: Predicate._make(row) for row in cursor}

    @cached_property
    def count(self) -> int:
        """Of all claims, seen or not."""
        return sum(predicate.claims for predicate in self.predicates.values())

    @cached_property
    def has_added(self) -> bool:
        return any(predicate.added for predicate in self.predicates.values())

    @cached_property
    def _predicate_names(self) -> dict[int, str]:
        return {predicate.id: name for name, predicate in self.predicates.items()}

    @cached_property
    def _alias_predicates(self) -> list[str]:
        return sorted(ALIAS_PREDICATES & self.predicates.keys())

    def claim(self, fact: Fact) -> Claim:
        return decode_claim(self._stored[fact.event][fact.position])

    def addition(self, fact: Fact) -> added.Addition | None:
        """None for a claim that was stored with its event."""
        return self._additions.get(fact)

    def facts_of_event(self, event_id: int, stored: str | None, said_at: int) -> list[Fact]:
        if event_id not in self._facts:
            claims = self._stored[event_id] = json.loads(stored) if stored else []
            first, said_at = self._first_version(event_id) or (None, said_at)
            facts = self._facts[event_id] = [
                self._fact(event_id, said_at, *each, is_added=False) for each in enumerate(claims)
            ]
            if facts and facts[0].is_an_ending and facts[-1].many:
                query = "SELECT metadata ->> 'correction' FROM events WHERE id = ?"
                facts[-1].stands_alone = bool(self._db.execute(query, (event_id,)).get)
            for addition in added.of_event(self._db, self._namespace, event_id) if self.has_added else ():
                for claim in addition.stored if addition.recorded_at <= self._times["known_at"] else ():
                    facts.append(self._fact(event_id, said_at, len(claims), claim, is_added=True))
                    facts[-1].stands_alone = addition.consolidated
                    claims.append(claim)
                    self._additions[facts[-1]] = addition
            for fact in facts:
                fact.first_version = first
        return self._facts[event_id]

    def _first_version(self, event_id: int) -> tuple[int, int] | None:
        """The id and time of the earliest version since which the words, claims and date are the same.

        A version that only pins an event does not say it again, so it must not undo what was said since.
        """
        found = None
        while earlier := self._db.execute(
            "SELECT old.id, old.occurred_at FROM events new CROSS JOIN events old ON old.successor = new.id "
            "WHERE new.id = ? AND new.version > 1 AND old.text = new.text AND old.claims IS new.claims "
            f"AND old.offset = new.offset AND (old.occurred_at = new.occurred_at OR new.offset = {UNDATED})",
            (found[0] if found else event_id,),
        ).get:
            found = earlier
        return found

    def _fact(self, event_id: int, said_at: int, position: int, stored: list[Any], is_added: bool) -> Fact:
        """Straight from the stored form: a long history has many claims, and few are ever shown."""
        subject, given, value, *rest = stored
        options, predicate = rest[0] if rest else {}, predicate_key(given)
        if subject not in self._name_keys:
            self._name_keys[subject] = name_key(subject)
        return Fact(
            event_id,
            position,
            self._name_keys[subject],
            predicate,
            value_key(value),
            name_key(value),
            said_at,
            *_validity(options, said_at),
            predicate in ALIAS_PREDICATES or options.get("many"),
            options.get("retract", False),
            options.get("replaces", False),
            options.get("importance", LASTING),
            self.project(event_id) if is_added or "local" in options else None,
        )

    def project(self, event_id: int) -> str | None:
        return project_of(self._db.execute("SELECT metadata FROM events WHERE id = ?", (event_id,)).get)

    def _mentioning(self, role: int, name: str, predicate: str, limit: int = -1) -> Iterator[Fact]:
        """Newest first."""
        if predicate not in self.predicates:
            return
        rows: list[Any] = self._db.execute(
            "SELECT id, claims, occurred_at FROM mentions CROSS JOIN events ON id = :first + sequence "
            "WHERE (namespace, role, name, predicate) = (:namespace, :role, :name, :predicate) "
            f"AND {self._seen} ORDER BY sequence DESC LIMIT :limit",
            {"first": self._namespace.first_id, "namespace": self._namespace.id, "role": role, "name": name,
             "predicate": self.predicates[predicate].id, "limit": limit, **self._times},
        ).fetchall()  # fmt: skip
        for row in rows:
            for fact in self.facts_of_event(*row):
                if fact.predicate == predicate and name == (fact.name if role == VALUE else fact.subject):
                    yield fact

    def timelines(self, subject: str | None = None) -> Iterator[Timeline]:
        """Those of one entity, or of all."""
        subjects = [subject] if subject else sorted({self.canonical(name) for name in self.names_from("")})
        return (self.timeline(name, each) for name in subjects for each in self.predicates_of(name))

    def timeline(self, subject: str, predicate: str) -> Timeline:
        """All that is claimed of an entity, under any of its names, for one predicate."""
        slot = self.canonical(subject), predicate
        if slot not in self._timelines:
            facts = (
                fact for name in self.names(subject) for fact in self._mentioning(SUBJECT, name, predicate)
            )
            self._timelines[slot] = Timeline(facts, self._reports_change)
        return self._timelines[slot]

    def _reports_change(self, fact: Fact) -> bool:
        claim, alone = self.claim(fact), len(self._stored[fact.event]) == 1
        text = self._db.execute("SELECT text FROM events WHERE id = ?", (fact.event,)).get
        return reports_change(
            set(words(wording(text, claim.value, claim.span, alone))) - set(fact.name.split())
        )

    def pointing_at(self, entity: str, predicate: str, limit: int = -1) -> list[Fact]:
        """Claims whose value is the entity; with `limit`, the latest so many for each of its names."""
        return [
            fact for name in self.names(entity) for fact in self._mentioning(VALUE, name, predicate, limit)
        ]

    def predicates_of(self, entity: str, role: int = SUBJECT) -> list[str]:
        return sorted({predicate for name in self.names(entity) for predicate in self._held(role, name)})

    def _held(self, role: int, name: str) -> list[str]:
        if (role, name) not in self._predicates_by_name:
            # Steps from one predicate to the next in the index, so that a much-used name costs no more.
            where = "namespace = ?1 AND role = ?2 AND name = ?3"
            cursor = self._db.execute(
                f"WITH RECURSIVE held(id) AS (SELECT min(predicate) FROM mentions WHERE {where} UNION ALL "
                f"SELECT (SELECT min(predicate) FROM mentions WHERE {where} AND predicate > held.id) "
                "FROM held WHERE id NOT NULL) SELECT id FROM held WHERE id NOT NULL",
                (self._namespace.id, role, name),
            )
            held = [self._predicate_names[row[0]] for row in cursor]
            if not self._sees_all:
                held = [predicate for predicate in held if any(self._mentioning(role, name, predicate, 1))]
            self._predicates_by_name[role, name] = held
        return self._predicates_by_name[role, name]

    def predicates_between(self, subject: str, value: str) -> list[str]:
        """The predicates by which the subject may have that value."""
        return sorted(
            set(self.predicates_of(subject)) & set(self.predicates_of(value, VALUE)) - ALIAS_PREDICATES
        )

    def sample_values(self, subject: str, predicate: str) -> list[str]:
        if predicate not in self.predicates_of(subject):
            return []
        return [fact.value for fact in self._mentioning(SUBJECT, subject, predicate, _SAMPLED_VALUES)]

    def was_recorded(self, name: str, role: int) -> bool:
        """Whether a name that the index holds stands in an event that is seen."""
        return self._sees_all or bool(self._held(role, name))

    def has_subject(self, names: Sequence[str]) -> bool:
        """Whether any of these names is a subject, whenever it was recorded."""
        return bool(
            self._db.execute(
                "SELECT 1 FROM json_each(?) CROSS JOIN mentions "
                "ON (namespace, role, name) = (?, ?, value) LIMIT 1",
                (json.dumps(names), self._namespace.id, SUBJECT),
            ).get
        )

    def name_openings(self, phrases: Sequence[str]) -> dict[tuple[int, str], bool]:
        """Those of the phrases that begin a name, by role, each with whether it is a whole name."""
        # In a key only a space sorts before "!", so the range holds the phrase and its continuations.
        rows: list[Any] = self._db.execute(
            "SELECT r.role, w.value, (SELECT min(name) FROM mentions m "
            "WHERE namespace = ?1 AND m.role = r.role AND name >= w.value AND name < w.value || '!') "
            f"FROM json_each(?2) w, (SELECT {SUBJECT} AS role UNION ALL SELECT {VALUE}) r",
            (self._namespace.id, json.dumps(phrases)),
        ).fetchall()
        return {(role, word): name == word for role, word, name in rows if name}

    def names_from(self, first: str) -> Iterator[str]:
        """The subjects in order, from `first` on, whenever they were recorded."""
        comparison = ">="
        while name := self._db.execute(
            f"SELECT min(name) FROM mentions WHERE namespace = ? AND role = ? AND name {comparison} ?",
            (self._namespace.id, SUBJECT, first),
        ).get:
            yield name
            first, comparison = name, ">"

    def subjects_containing(self, word: str, limit: int) -> list[str]:
        """Names in which a word stands, after their first."""
        rows: list[Any] = self._db.execute(
            "SELECT DISTINCT name FROM mentions WHERE namespace = ? AND role = ? "
            "AND instr(name, ?3) AND instr(name || ' ', ?3 || ' ') ORDER BY name LIMIT ?",
            (self._namespace.id, SUBJECT, f" {word}", limit),
        ).fetchall()
        return [name for (name,) in rows]

    def holders(self, terms: Iterable[str]) -> dict[str, dict[tuple[int, str], int]]:
        """For each term, the events and predicates of the claims that have it, with its role in them."""
        found: dict[str, dict[tuple[int, str], int]] = {}
        for term, role, predicate, sequence in self._db.executemany(
            "SELECT name, role, predicate, sequence FROM mentions WHERE (namespace, role, name) = (?, ?, ?) "
            f"ORDER BY sequence DESC LIMIT {_MOST_HOLDERS}",
            [(self._namespace.id, role, term) for term in terms for role in (TOPIC, TERM)],
        ):
            place = self._namespace.first_id + sequence, self._predicate_names[predicate]
            found.setdefault(term, {})[place] = role
        return found

    def events_with_essentials(self, limit: int) -> list[int]:
        """The latest first, whether or not they are seen."""
        cursor = self._db.execute(
            "SELECT DISTINCT ? + sequence FROM mentions WHERE (namespace, role) = (?, ?) "
            "ORDER BY 1 DESC LIMIT ?",
            (self._namespace.first_id, self._namespace.id, ALWAYS, limit),
        )
        return [event_id for (event_id,) in cursor]

    def events_with_claims(self, limit: int) -> list[int]:
        """The latest first, whether or not they are seen."""
        has_own = any(predicate.claims > predicate.added for predicate in self.predicates.values())
        cursor = self._db.execute(
            "SELECT event FROM added_claims WHERE claims NOT NULL AND event BETWEEN ?1 AND ?2 UNION "
            "SELECT id FROM events WHERE ?3 AND claims NOT NULL AND id BETWEEN ?1 AND ?2 "
            "ORDER BY 1 DESC LIMIT ?4",
            (self._namespace.first_id, self._namespace.last_id, has_own, limit),
        )
        return [event_id for (event_id,) in cursor]

    def stated_in(self, event_id: int) -> list[Fact]:
        """Nothing if the event is not seen."""
        row = self._db.execute(
            f"SELECT id, claims, occurred_at FROM events WHERE id = :id AND {self._seen}",
            {"id": event_id, **self._times},
        ).get
        return self.facts_of_event(*row) if row else []

    def cues(self, terms: Iterable[str]) -> Iterator[tuple[str, str, int]]:
        """For each term, the predicates that were stated with it and how often."""
        rows = self._db.execute(
            "SELECT term, predicate, claims FROM json_each(?) CROSS JOIN cues "
            "ON (namespace, term) = (?, value)",
            (json.dumps(list(terms)), self._namespace.id),
        )
        return ((term, self._predicate_names[predicate], count) for term, predicate, count in rows)

    def _standing(self, facts: Sequence[Fact]) -> Iterator[Fact]:
        """The alias claims that are not retracted. A name that has lapsed still names its owner."""
        for subject in sorted({fact.subject for fact in facts}):
            yield from Timeline(fact for fact in facts if fact.subject == subject).periods

    def owners(self, alias: str) -> list[str]:
        """The entities that go by this other name."""
        if alias not in self._owners:
            facts = [fact for p in self._alias_predicates for fact in self._mentioning(VALUE, alias, p)]
            self._owners[alias] = sorted({fact.subject for fact in self._standing(facts)} - {alias})
        return self._owners[alias]

    def canonical(self, name: str) -> str:
        """The entity that a name stands for. An alias shared by two stays a name of its own."""
        chain = [name]
        while self._alias_predicates and len(chain) <= _MAX_ALIAS_CHAIN and len(self.owners(chain[-1])) == 1:
            (owner,) = self.owners(chain[-1])
            if owner in chain:
                return min(chain[chain.index(owner) :])
            chain.append(owner)
        return chain[-1]

    def names(self, entity: str) -> list[str]:
        """An entity's canonical name, then its aliases."""
        root = self.canonical(entity)
        if root not in self._names:
            names = self._names[root] = [root]
            for name in names:
                given = {f.name for p in self._alias_predicates for f in self._mentioning(SUBJECT, name, p)}
                names.extend(alias for alias in sorted(given - set(names)) if self.canonical(alias) == root)
        return self._names[root]
