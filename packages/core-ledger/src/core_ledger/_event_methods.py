"""The `Ledger` methods that store, read and remove events."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from core_ledger import _browse, _forget
from core_ledger._base.claim import Claim
from core_ledger._base.errors import InvalidInputError
from core_ledger._base.events import SEQUENCE_MASK, check_count, check_flag, check_name
from core_ledger._base.records import Event, Receipt
from core_ledger._base.times import TimeLike, clock, to_micros
from core_ledger._index.filters import Filters, OneOrMany, as_list
from core_ledger._index.selection import Bound, Selection
from core_ledger._store import evidence, forgotten
from core_ledger._store.connection import Database


def _now(now: TimeLike | None) -> int:
    return clock() if now is None else to_micros(now, "now")


def _many(events: Iterable[object]) -> Iterable[object]:
    if isinstance(events, str | Mapping) or not isinstance(events, Iterable):
        raise InvalidInputError(
            "events must be an iterable of mappings; use remember() or replace() for a single one"
        )
    return events


class EventMethods(ABC):
    _database: Database

    @abstractmethod
    def _ingest(
        self, namespace: str, events: Iterable[object], *, numbered: bool, replaces: bool = False
    ) -> Receipt: ...

    def remember(
        self,
        namespace: str,
        text: str,
        *,
        source_id: str | None = None,
        speaker: str | None = None,
        session: str | None = None,
        occurred_at: TimeLike | None = None,
        recorded_at: TimeLike | None = None,
        metadata: Mapping[str, Any] | None = None,
        claims: Iterable[Claim | Mapping[str, Any]] | None = None,
        pinned: bool = False,
        expires_at: TimeLike | None = None,
        searchable: bool = True,
    ) -> str:
        """Store one event durably, and return its source id. `occurred_at` may be "undated"."""
        event = {
            "text": text, "source_id": source_id, "speaker": speaker, "session": session,
            "occurred_at": occurred_at, "recorded_at": recorded_at, "metadata": metadata, "claims": claims,
            "pinned": pinned, "expires_at": expires_at, "searchable": searchable,
        }  # fmt: skip
        return self._ingest(namespace, [event], numbered=False).source_ids[0]

    def remember_many(self, namespace: str, events: Iterable[Mapping[str, Any]]) -> Receipt:
        """Store all of the events or, on any error, none. Each has `text` and any of `remember`'s keys."""
        return self._ingest(namespace, _many(events), numbered=True)

    def replace(
        self,
        namespace: str,
        source_id: str,
        text: str,
        *,
        if_version: int | None = None,
        speaker: str | None = None,
        session: str | None = None,
        occurred_at: TimeLike | None = None,
        recorded_at: TimeLike | None = None,
        metadata: Mapping[str, Any] | None = None,
        claims: Iterable[Claim | Mapping[str, Any]] | None = None,
        pinned: bool = False,
        expires_at: TimeLike | None = None,
        searchable: bool = True,
    ) -> int:
        """Store a source's next version, or its first, and return its number. No field carries over.

        With `if_version`, raise `ConflictError` unless that is the version that `expand` gives, or 0 if none.
        """
        event = {
            "text": text, "source_id": source_id, "speaker": speaker, "session": session,
            "occurred_at": occurred_at, "recorded_at": recorded_at, "metadata": metadata, "claims": claims,
            "pinned": pinned, "expires_at": expires_at, "searchable": searchable, "if_version": if_version,
        }  # fmt: skip
        return self._ingest(namespace, [event], numbered=False, replaces=True).versions[0]

    def replace_many(self, namespace: str, events: Iterable[Mapping[str, Any]]) -> Receipt:
        """`replace` all or none. A mapping `{"source_id": ..., "retired": True}` does what `retire` does.

        The key `if_sha256` is as `if_version`, but also fails if the source was forgotten and stored anew.
        """
        return self._ingest(namespace, _many(events), numbered=True, replaces=True)

    def retire(self, namespace: str, source_id: OneOrMany, *, occurred_at: TimeLike | None = None) -> int:
        """End sources, so that only `history`, `as_of` and `known_at` reach them. Returns how many stood."""
        ends = [
            {"source_id": each, "retired": True, "occurred_at": occurred_at}
            for each in as_list(source_id, "source_id") or ()
        ]
        return self._ingest(namespace, ends, numbered=False, replaces=True).stored

    def expand(
        self, namespace: str, source_id: str, *, version: int | None = None, now: TimeLike | None = None
    ) -> Event:
        """A whole event, checked against its digest: the latest version, or the one asked for."""
        version = None if version is None else check_count(version, "version")
        return _browse.expand(self._database, namespace, source_id, version, _now(now))

    def history(self, namespace: str, source_id: str, *, now: TimeLike | None = None) -> list[Event]:
        """Every version of a source that has not expired, oldest first."""
        return _browse.history(self._database, namespace, source_id, _now(now))

    def events(
        self,
        namespace: str,
        *,
        source_id: OneOrMany | None = None,
        session: OneOrMany | None = None,
        speaker: OneOrMany | None = None,
        metadata: Mapping[str, Any] | None = None,
        pinned: bool | None = None,
        since: TimeLike | None = None,
        until: TimeLike | None = None,
        newest_first: bool = False,
        start: str | None = None,
        after: str | None = None,
        offset: int = 0,
        limit: int | None = None,
        now: TimeLike | None = None,
    ) -> Iterator[Event]:
        """The latest versions that pass every filter, in order of arrival or its reverse.

        The list begins at the source id `start`, or just past `after`: the last id of the page before.
        """
        selection = Selection(
            Filters.checked(speaker, session, metadata),
            as_list(source_id, "source_id"),
            None if pinned is None else check_flag(pinned, "pinned"),
            Bound.of(since, "since"),
            Bound.of(until, "until"),
        )
        offset = min(check_count(offset, "offset"), SEQUENCE_MASK)
        end = None if limit is None else min(offset + check_count(limit, "limit"), SEQUENCE_MASK)
        found = _browse.events(
            self._database,
            check_name(namespace, "namespace"),
            selection,
            start=start,
            after=after,
            newest_first=check_flag(newest_first, "newest_first"),
            wanted=end,
            now=_now(now),
        )
        return islice(found, offset, end)

    def forget(
        self,
        namespace: str,
        *,
        source_id: OneOrMany | None = None,
        session: OneOrMany | None = None,
        metadata: Mapping[str, Any] | None = None,
        before: TimeLike | None = None,
        expired: bool = False,
        everything: bool = False,
    ) -> int:
        """Remove the events that meet every choice, and every trace of them. Returns how many there were.

        A source goes with all its versions. Where only earlier ones are chosen, only they go.
        """
        selection = Selection(
            Filters.checked(None, session, metadata),
            as_list(source_id, "source_id"),
            before=Bound.of(before, "before"),
            expired_by=clock() if check_flag(expired, "expired") else None,
        )
        if (selection == Selection(Filters())) != (everything is True):
            raise InvalidInputError(
                "say what to forget with source_id=, session=, metadata=, before= or expired=True, "
                "or else with everything=True alone"
            )
        return _forget.forget(
            self._database, check_name(namespace, "namespace"), None if everything is True else selection
        )

    def contains(self, namespace: str, source_id: OneOrMany) -> set[str]:
        """Those of some source ids that have a stored version, though it be retired or expired."""
        with self._database.read() as db:
            found = evidence.find_namespace(db, check_name(namespace, "namespace"))
            return evidence.among(db, found, as_list(source_id, "source_id") or ()) if found else set()

    def forgotten(self, namespace: str, source_id: OneOrMany) -> set[str]:
        """Those of some source ids that were forgotten, and have not been stored again."""
        with self._database.read() as db:
            found = evidence.find_namespace(db, check_name(namespace, "namespace"))
            marked = forgotten.among(db, namespace, as_list(source_id, "source_id") or ())
            return {each for each in marked if not (found and evidence.version_ids(db, found, each))}

    def has_forgotten(self, namespace: str) -> bool:
        """Whether the record of forgotten sources holds any of this namespace."""
        with self._database.read() as db:
            return forgotten.has_any(db, check_name(namespace, "namespace"))

    def clear_forgotten(self, namespace: str, source_id: OneOrMany | None = None) -> int:
        """Drop the record that these sources, or any, were forgotten. Returns how many it held."""
        source_ids = as_list(source_id, "source_id")
        with self._database.write() as db:
            return forgotten.clear(db, check_name(namespace, "namespace"), source_ids)

    def mark(self, namespace: str) -> int:
        """How far a namespace has got, for `rollback`."""
        with self._database.read() as db:
            found = evidence.find_namespace(db, check_name(namespace, "namespace"))
        return found.last_sequence if found else 0

    def rollback(self, namespace: str, mark: int) -> int:
        """Remove the events stored since `mark`; returns how many. Only for a namespace's sole writer."""
        return _forget.rollback(self._database, check_name(namespace, "namespace"), check_count(mark, "mark"))
