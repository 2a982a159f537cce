"""The tools. Their docstrings and annotations are what the model reads."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, field_validator

from core_ledger import InvalidInputError, Ledger, NotFoundError
from core_ledger._as_of import read_as_of
from core_ledger._base.local_time import LocalTime
from core_ledger._revising import revise
from core_ledger.mcp_server._answers import Answers
from core_ledger.mcp_server._scope import Scope

_ORIGIN = "mcp"

_T = TypeVar("_T")
_Time = Annotated[
    str | None, Field(description="ISO 8601, such as 2026-04-18, or 2026-04-18T09:30 local time")
]
_Expiry = Annotated[str | None, Field(description="ISO 8601, or never. After it, no answer shows the item")]
_Offset = Annotated[int, Field(ge=0, description="Where to go on from, as the previous answer says")]
_Budget = Annotated[int, Field(ge=1, description="The most tokens to return")]
_FactId = Annotated[str, Field(description="A fact's id, from profile")]
_Pinned = Annotated[bool | None, Field(description="Put it first in every brief")]
_AllProjects = Annotated[bool, Field(description="Look in the user's other projects too")]
_Everywhere = Annotated[bool | None, Field(description="It holds in all the user's projects, not only this")]
_Metadata = Annotated[
    dict[str, Any] | None,
    Field(description='Fields to filter by, such as {"area": "api", "tags": ["ops"]}'),
]
_Filter = Annotated[
    dict[str, Any] | None,
    Field(
        description='Only items with these fields: {"area": "api", "tags": {"$contains": "ops"}}. '
        "Also $ne, $in, $gt, $gte, $lt and $lte"
    ),
]


class _Claim(BaseModel):
    """A fact that the text states. A later value of the same subject and predicate supersedes it."""

    model_config = ConfigDict(extra="forbid", title="Claim")

    subject: str
    predicate: str
    value: str | int | float | bool
    valid_from: _Time = None
    valid_to: _Time = None
    confidence: float = 1.0
    many: bool = Field(False, description="Values of this predicate accumulate rather than supersede")
    retract: bool = Field(False, description="Withdraw this value: it was never true")
    quote: str | None = Field(None, description="The words of the text that state it")
    importance: int = Field(2, ge=1, le=3, description="1 minor, 2 lasting, 3 needed in every conversation")
    topics: list[str] = Field([], description="Words of requests that it bears on: recipe, for an allergy")

    @field_validator("valid_from", "valid_to", "quote")
    @classmethod
    def _empty_is_absent(cls, given: str | None) -> str | None:
        return given or None


class Tools:
    def __init__(
        self, ledger: Ledger, namespace: str, answers: Answers, time: LocalTime, scope: Scope
    ) -> None:
        self._ledger = ledger
        self._namespace = namespace
        self._answers = answers
        self._ids = answers.ids
        self._time = time
        self._scope = scope

    def brief(
        self,
        budget: _Budget = 800,
        speaker: str | None = None,
        session: str | None = None,
        metadata: _Filter = None,
    ) -> str:
        """What to start from: pinned items, where the latest work stopped, and what is known of the user."""
        brief = partial(
            self._ledger.brief,
            self._namespace,
            now=self._time.now(),
            speaker=speaker,
            session=session,
            metadata=self._scope.narrowed(metadata),
        )
        return self._answers.capsule(brief, budget)

    def recall(
        self,
        query: str,
        budget: _Budget = 1000,
        as_of: _Time = None,
        speaker: str | None = None,
        session: str | None = None,
        metadata: _Filter = None,
        all_projects: _AllProjects = False,
    ) -> str:
        """Find stored evidence for a question, dated and numbered, with each number's source id.

        With as_of, ask what was true at that time.
        """
        recall = partial(
            self._ledger.recall,
            self._namespace,
            query,
            as_of=read_as_of(self._ledger, self._namespace, as_of, self._time),
            timezone=self._time.zone,
            speaker=speaker,
            session=session,
            metadata=self._scope.narrowed(metadata, all_projects),
        )
        return self._answers.capsule(recall, budget)

    def list_(
        self,
        since: _Time = None,
        until: _Time = None,
        speaker: str | None = None,
        session: str | None = None,
        metadata: _Filter = None,
        pinned: Annotated[bool, Field(description="Only pinned items")] = False,
        limit: Annotated[int, Field(ge=1)] = 20,
        after: Annotated[str | None, Field(description="The last source id of the previous page")] = None,
        all_projects: _AllProjects = False,
    ) -> str:
        """List items as JSON lines, the last stored first. since and until are inclusive. Texts are cut."""
        events = self._ledger.events(
            self._namespace,
            since=self._time.read(since),
            until=self._time.read(until),
            speaker=speaker,
            session=session,
            metadata=self._scope.narrowed(metadata, all_projects),
            pinned=pinned or None,
            newest_first=True,
            after=after and self._ids.restore(after),
        )
        entries = (
            (self._answers.event(event), f"call list with after={self._ids.shorten(event.source_id)}")
            for event in events
        )
        return self._answers.page(entries, limit) or "No item matches."

    def expand(
        self,
        source_id: str,
        offset: _Offset = 0,
        version: Annotated[int | None, Field(ge=1, description="An earlier one, from history")] = None,
        all_projects: _AllProjects = False,
    ) -> str:
        """Read the whole of one stored item. A long one comes in parts."""
        event = self._ledger.expand(self._namespace, self._item(source_id, all_projects), version=version)
        return self._answers.whole(event, offset)

    def history(self, source_id: str, offset: _Offset = 0, all_projects: _AllProjects = False) -> str:
        """List the versions of one item as JSON lines, oldest first."""
        versions = self._ledger.history(self._namespace, self._item(source_id, all_projects))
        return self._from(offset, "history", versions, self._answers.event)

    def claims(
        self,
        subject: str | None = None,
        predicate: str | None = None,
        as_of: _Time = None,
        history: bool = False,
        offset: _Offset = 0,
        all_projects: _AllProjects = False,
    ) -> str:
        """List the structured facts in force now, or at as_of, as JSON lines. history adds former ones."""
        moment = read_as_of(self._ledger, self._namespace, as_of, self._time)
        found = self._ledger.claims(self._namespace, subject, predicate, as_of=moment, history=history)
        hidden = self._scope.hidden((claim.source_id for claim in found), all_projects)
        found = [claim for claim in found if claim.source_id not in hidden]
        if not found:
            return "No claim matches. recall searches the stored text."
        projects = self._scope.others(claim.source_id for claim in found[offset:])
        return self._from(
            offset, "claims", found, lambda c: self._answers.claim(c, projects.get(c.source_id))
        )

    def profile(
        self,
        subject: str | None = None,
        as_of: _Time = None,
        offset: _Offset = 0,
        all_projects: _AllProjects = False,
    ) -> str:
        """List the facts in force as JSON lines, the most important first, each with its id and sources."""
        moment = read_as_of(self._ledger, self._namespace, as_of, self._time)
        facts = self._ledger.profile(self._namespace, subject, moment)
        sources = [source_id for fact in facts for source_id in fact.source_ids]
        hidden, projects = self._scope.hidden(sources, all_projects), self._scope.others(sources)
        facts = [fact for fact in facts if not hidden.issuperset(fact.source_ids)]
        if not facts:
            return "No fact matches. recall searches the stored text."
        return self._from(
            offset, "profile", facts, lambda f: self._answers.fact(f, projects.get(f.source_ids[-1]))
        )

    def _item(self, given: str, all_projects: bool) -> str:
        self._scope.check(source_id := self._ids.restore(given), all_projects)
        return source_id

    def _from(self, offset: int, tool: str, records: list[_T], line: Callable[[_T], str]) -> str:
        if offset >= len(records):
            raise InvalidInputError(f"offset must be under {len(records)}, the number that match")
        return self._answers.page(
            (line(record), f"call {tool} with offset={following}")
            for following, record in enumerate(records[offset:], offset + 1)
        )

    def remember(
        self,
        text: Annotated[str, Field(min_length=1)],
        speaker: str | None = None,
        session: str | None = None,
        source_id: str | None = None,
        occurred_at: _Time = None,
        claims: list[_Claim] | None = None,
        metadata: _Metadata = None,
        pinned: _Pinned = None,
        expires_at: _Expiry = None,
        everywhere: _Everywhere = None,
    ) -> str:
        """Store something worth keeping, in the speaker's own words. Returns its source id."""
        if not text.strip():
            raise InvalidInputError("there is no text to remember")
        said = self._scope.masked({"text": text, "claims": self._claims(claims), "metadata": metadata})
        given = said.pop("claims") or []
        said["metadata"] = self._scope.stamped(said["metadata"], None if everywhere else False)
        stored = self._ledger.remember(
            self._namespace,
            speaker=speaker,
            session=session,
            source_id=source_id and self._item(source_id, all_projects=False),
            occurred_at=self._time.read(occurred_at),
            recorded_at=self._time.now(),
            pinned=bool(pinned),
            expires_at=self._expiry(expires_at),
            **said,
        )
        _, refusals = self._add(stored, given)
        return "\n".join([f"Stored as {self._ids.shorten(stored)}", *refusals])

    def add_claims(self, source_id: str, claims: list[_Claim], all_projects: _AllProjects = False) -> str:
        """Record the facts that a stored item states. Reuse the subjects and predicates that profile shows.

        Only what its speaker said as true: nothing guessed, hypothetical, pasted or recalled.
        """
        given = self._scope.masked({"claims": self._claims(claims) or []})["claims"]
        added, refusals = self._add(self._item(source_id, all_projects), given)
        if refusals and not added:
            raise InvalidInputError("\n".join(refusals))
        return "\n".join([f"Added {added} new.", *refusals])

    def _add(self, source_id: str, claims: list[dict[str, Any]]) -> tuple[int, list[str]]:
        """A bad claim costs neither the text nor the other claims."""
        add = partial(self._ledger.add_claims, self._namespace, source_id, origin=_ORIGIN)
        with suppress(InvalidInputError):
            return add(claims) if claims else 0, []
        added, refusals = 0, []
        for number, claim in enumerate(claims, 1):
            try:
                added += add([claim])
            except InvalidInputError as error:
                refusals.append(f"Claim {number} was left out: {error}")
        return added, refusals

    def correct(
        self,
        fact: _FactId,
        value: Annotated[str | int | float | bool | None, Field(description="The right value")] = None,
        end: Annotated[bool, Field(description="It is no longer true, and nothing takes its place")] = False,
    ) -> str:
        """Give a fact of the profile another value, or end it."""
        if end == (value is not None):
            raise InvalidInputError("give value or end: one of the two")
        facts = self._ledger.profile(self._namespace)
        predicate = next((each.predicate for each in facts if each.id == fact.strip().lower()), "")
        value = self._scope.masked({"predicate": predicate, "value": value})["value"]
        return f"Stored as {self._ids.shorten(self._ledger.correct(self._namespace, fact, value))}"

    def replace(
        self,
        source_id: str,
        text: Annotated[str | None, Field(description="The whole new text")] = None,
        if_version: Annotated[int | None, Field(ge=0, description="Refuse unless it is the latest")] = None,
        speaker: str | None = None,
        session: str | None = None,
        occurred_at: _Time = None,
        claims: list[_Claim] | None = None,
        metadata: Annotated[dict[str, Any] | None, Field(description="Merged; null removes a key")] = None,
        pinned: _Pinned = None,
        expires_at: _Expiry = None,
        everywhere: _Everywhere = None,
        all_projects: _AllProjects = False,
    ) -> str:
        """Correct, update, pin or unpin an item. The old version stays in its history only.

        What you leave out stays as it was, except that a new text has its own time and claims.
        """
        self._expiry(expires_at)
        source_id = self._item(source_id, all_projects)
        if everywhere is None and not self._ledger.contains(self._namespace, source_id):
            everywhere = False
        said = self._scope.masked({"text": text, "claims": self._claims(claims), "metadata": metadata})
        said["metadata"] = self._scope.stamped(said["metadata"], everywhere)
        said["claims"] = said["claims"] and [claim | {"local": True} for claim in said["claims"]]
        version = revise(
            self._ledger,
            self._namespace,
            source_id,
            self._time,
            if_version=if_version,
            speaker=speaker,
            session=session,
            occurred_at=occurred_at,
            pinned=pinned,
            expires_at=expires_at,
            **said,
        )
        if version == 1:
            return "Stored as version 1. There was no item with that source id, so nothing was replaced."
        return f"Stored as version {version}."

    def forget(
        self,
        source_id: str | None = None,
        fact: _FactId | None = None,
        dry_run: Annotated[bool, Field(description="Only list what would go")] = False,
        all_projects: _AllProjects = False,
    ) -> str:
        """Delete for good one item, or all that state a fact, and the replies that repeat them.

        Use it only when the user asks.
        """
        if (source_id is None) == (fact is None):
            raise InvalidInputError("give source_id or fact: one of the two")
        wanted = source_id and self._item(source_id, all_projects)
        gone = self._ledger.forget(self._namespace, source_id=wanted, fact=fact, dry_run=dry_run)
        if not gone:
            if source_id is None:
                raise NotFoundError(f"there is no fact {fact!r:.100}; profile gives their ids")
            raise NotFoundError(f"there is no item {source_id[:100]!r}; recall and list give source ids")
        if dry_run:
            return f"Would forget {len(gone)}: {' '.join(map(self._ids.shorten, gone))}"
        return "Forgotten." if gone == 1 else f"Forgotten: {gone} items."

    def _claims(self, claims: list[_Claim] | None) -> list[dict[str, Any]] | None:
        given = [claim.model_dump() for claim in claims or ()]
        ends = ("valid_from", "valid_to")
        return [claim | {end: self._time.read(claim[end]) for end in ends} for claim in given] or None

    def _expiry(self, given: str | None) -> datetime | None:
        """A model may not know today's date, and would be told that it stored what no one will ever see."""
        end, now = self._time.expiry(given), self._time.now()
        if end and end <= now:
            raise InvalidInputError(f"expires_at has passed, for it is now {now:%Y-%m-%dT%H:%M}")
        return end
