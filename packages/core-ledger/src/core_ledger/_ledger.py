"""The `Ledger` class: the public face of the operations."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from datetime import timedelta, tzinfo
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TextIO

from core_ledger import _operations as operations
from core_ledger._base.capsule import Capsule
from core_ledger._base.claim import Claim, Value
from core_ledger._base.errors import InvalidInputError, NotFoundError
from core_ledger._base.events import SEQUENCE_MASK, check_count, check_flag, check_name
from core_ledger._base.facts import BATCH_TOKENS, LLM, MAX_CALLS, Consolidation, Fact, FactChoice
from core_ledger._base.imported import Imported
from core_ledger._base.records import Conversation, Event, Hit, Progress, Receipt, Salvage, Stats
from core_ledger._base.times import TimeLike, clock, now_or
from core_ledger._claims import ClaimRecord, Entity, Episode, Extractor
from core_ledger._index.reader import Readers
from core_ledger._index.vectors import Dense
from core_ledger._operations.model import EmbedderChoice, Model
from core_ledger._operations.recall import Retriever
from core_ledger._recall.request import Request
from core_ledger._store import receipts
from core_ledger._store.connection import Database
from core_ledger._store.filters import Filters, OneOrMany, as_list
from core_ledger._store.selection import Bound, Selection
from core_ledger.pipeline import Pipeline, Rerank

if TYPE_CHECKING:
    from core_ledger.embedding import Reranker


class Ledger:
    """Long-term memory in one SQLite file, which threads and processes may share. See `Ledger.open`."""

    def __init__(
        self, database: Database, model: Model, extractor: Extractor | None, pipeline: Pipeline
    ) -> None:
        self.pipeline = pipeline
        self._database = database
        self._model = model
        self._extractor = extractor
        self._retriever = Retriever(database, model, Readers())

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        embedder: EmbedderChoice = "stored",
        *,
        reranker: "Reranker | None" = None,
        extractor: Extractor | None = None,
        pipeline: Pipeline | None = None,
        create: bool = True,
        timeout: float = 30.0,
    ) -> Self:
        """Open a ledger, or ":memory:". A write waits up to `timeout` seconds for another writer.

        Left out, `embedder` is the model that the file records, loaded when first needed. None uses no model.
        """
        model = Model(embedder)
        pipeline = pipeline or Pipeline.default()
        if reranker is not None:
            pipeline = pipeline.insert_after("fusion", Rerank(reranker))
        database = Database(path, operations.projections.indexer(), create=create, timeout=timeout)
        try:
            model.attach(database)
        except BaseException:
            database.close()
            raise
        return cls(database, model, extractor, pipeline)

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def is_own_file(self, path: str | os.PathLike[str]) -> bool:
        """Whether `path` is the ledger or its journal, which this process must not open a second way."""
        return self._database.is_own_file(Path(path))

    # Storing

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
        derived_from: OneOrMany | None = None,
    ) -> str:
        """Store one event durably, and return its source id. `occurred_at` may be "undated".

        For a reply, `derived_from` names the sources that its writer was shown: see `forget`.
        """
        event = {
            "text": text, "source_id": source_id, "speaker": speaker, "session": session,
            "occurred_at": occurred_at, "recorded_at": recorded_at, "metadata": metadata, "claims": claims,
            "pinned": pinned, "expires_at": expires_at, "searchable": searchable,
            "derived_from": derived_from,
        }  # fmt: skip
        return self._ingest(namespace, [event], numbered=False).source_ids[0]

    def remember_many(self, namespace: str, events: Iterable[Mapping[str, Any]]) -> Receipt:
        """Store all of the events or, on any error, none. Each has `text` and any of `remember`'s keys."""
        return self._ingest(namespace, operations.ingest.many(events), numbered=True)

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
        derived_from: OneOrMany | None = None,
    ) -> int:
        """Store a source's next version, or its first, and return its number. No field carries over.

        With `if_version`, raise `ConflictError` unless that is the version that `expand` gives, or 0 if none.
        """
        event = {
            "text": text, "source_id": source_id, "speaker": speaker, "session": session,
            "occurred_at": occurred_at, "recorded_at": recorded_at, "metadata": metadata, "claims": claims,
            "pinned": pinned, "expires_at": expires_at, "searchable": searchable, "if_version": if_version,
            "derived_from": derived_from,
        }  # fmt: skip
        return self._ingest(namespace, [event], numbered=False, replaces=True).versions[0]

    def replace_many(self, namespace: str, events: Iterable[Mapping[str, Any]]) -> Receipt:
        """`replace` all or none. A mapping `{"source_id": ..., "retired": True}` does what `retire` does.

        The key `if_sha256` is as `if_version`, but also fails if the source was forgotten and stored anew.
        """
        return self._ingest(namespace, operations.ingest.many(events), numbered=True, replaces=True)

    def retire(self, namespace: str, source_id: OneOrMany, *, occurred_at: TimeLike | None = None) -> int:
        """End sources, so that only `history`, `as_of` and `known_at` reach them. Returns how many stood."""
        ends = [
            {"source_id": each, "retired": True, "occurred_at": occurred_at}
            for each in as_list(source_id, "source_id") or ()
        ]
        return self._ingest(namespace, ends, numbered=False, replaces=True).stored

    def once(self, key: str, request: bytes) -> AbstractContextManager[None]:
        """A block whose writes, if it is run again within a day, only return what they did the first time.

        `request` tells what the block is to do. The same key with another raises `ConflictError`.
        """
        return receipts.once(check_name(key, "key"), request)

    # Answering

    def recall(
        self,
        namespace: OneOrMany,
        query: str,
        budget: int = 1000,
        *,
        now: TimeLike | None = None,
        timezone: str | tzinfo | None = None,
        as_of: TimeLike | None = None,
        known_at: TimeLike | None = None,
        count_tokens: Callable[[str], int] | None = None,
        speaker: OneOrMany | None = None,
        session: OneOrMany | None = None,
        metadata: Mapping[str, Any] | None = None,
        exclude: OneOrMany | None = None,
        explain: OneOrMany | None = None,
        pipeline: Pipeline | None = None,
    ) -> Capsule:
        """The evidence most likely to answer `query`, as text of at most `budget` tokens. Never writes.

        A query with no word to search for, or about the memory itself, gets the brief. With `explain`, which
        may be empty, traces name the words that matched, and `left_out` says why those sources are missing.
        """
        request = Request.checked(query, budget, count_tokens, now, as_of, known_at, timezone)
        filters = Filters.checked(speaker, session, metadata, exclude)
        return self._retriever.recall(
            namespace, request, filters, pipeline or self.pipeline, as_list(explain, "explain")
        )

    def brief(
        self,
        namespace: OneOrMany,
        budget: int = 500,
        *,
        now: TimeLike | None = None,
        count_tokens: Callable[[str], int] | None = None,
        speaker: OneOrMany | None = None,
        session: OneOrMany | None = None,
        metadata: Mapping[str, Any] | None = None,
        exclude: OneOrMany | None = None,
    ) -> Capsule:
        """What is pinned, where work stopped, the claims in force, and what users said of themselves."""
        filters = Filters.checked(speaker, session, metadata, exclude)
        return self._retriever.brief(namespace, Request.checked("", budget, count_tokens, now), filters)

    def search(
        self,
        namespace: OneOrMany,
        query: str,
        limit: int = 10,
        offset: int = 0,
        *,
        now: TimeLike | None = None,
        timezone: str | tzinfo | None = None,
        as_of: TimeLike | None = None,
        known_at: TimeLike | None = None,
        speaker: OneOrMany | None = None,
        session: OneOrMany | None = None,
        metadata: Mapping[str, Any] | None = None,
        pipeline: Pipeline | None = None,
    ) -> list[Hit]:
        """The events that bear on `query`, best first, each once. Never writes."""
        end = check_count(offset, "offset") + check_count(limit, "limit")
        request = Request.checked(query, 0, None, now, as_of, known_at, timezone, hits=max(1, end))
        filters = Filters.checked(speaker, session, metadata)
        return self._retriever.search(
            namespace, request, filters, pipeline or self.pipeline, slice(offset, end)
        )

    # Listing

    def expand(
        self, namespace: str, source_id: str, *, version: int | None = None, now: TimeLike | None = None
    ) -> Event:
        """A whole event, checked against its digest: the latest version, or the one asked for."""
        version = None if version is None else check_count(version, "version")
        return operations.browse.expand(self._database, namespace, source_id, version, now_or(now))

    def history(self, namespace: str, source_id: str, *, now: TimeLike | None = None) -> list[Event]:
        """Every version of a source that has not expired, oldest first."""
        return operations.browse.history(self._database, namespace, source_id, now_or(now))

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
        found = operations.browse.events(
            self._database,
            check_name(namespace, "namespace"),
            selection,
            start=start,
            after=after,
            newest_first=check_flag(newest_first, "newest_first"),
            wanted=end,
            now=now_or(now),
        )
        return islice(found, offset, end)

    def conversations(
        self, namespace: str, *, project: str | None = None, limit: int = 50, offset: int = 0
    ) -> list[Conversation]:
        """Each session, and each event that has none, the latest first."""
        return operations.conversations.conversations(self._database, namespace, project, limit, offset)

    def projects(self, namespace: str) -> list[str]:
        """The values of `project` in events' metadata, sorted."""
        return operations.conversations.projects(self._database, namespace)

    def contains(self, namespace: str, source_id: OneOrMany) -> set[str]:
        """Those of some source ids that have a stored version, though it be retired or expired."""
        return operations.browse.contains(self._database, namespace, source_id)

    def namespaces(self, prefix: str = "") -> list[str]:
        """The names of the namespaces that hold events, sorted."""
        return operations.browse.namespaces(self._database, prefix)

    def stats(self, namespace: str | None = None) -> Stats:
        return operations.browse.stats(self._database, namespace)

    # Claims

    def claims(
        self,
        namespace: str,
        subject: str | None = None,
        predicate: str | None = None,
        *,
        as_of: TimeLike | None = None,
        known_at: TimeLike | None = None,
        history: bool = False,
    ) -> list[ClaimRecord]:
        """The claims in force at `as_of` (by default, now), among those recorded by `known_at`.

        With `history`, every revision in order of valid time, each with its status at `as_of`.
        """
        return operations.claims.claims(
            self._database, namespace, subject, predicate, as_of, known_at, history
        )

    def entities(
        self,
        namespace: str,
        name: str | None = None,
        *,
        as_of: TimeLike | None = None,
        known_at: TimeLike | None = None,
    ) -> list[Entity]:
        """Every subject of a claim, or those that go by `name`, with their aliases and relations."""
        return operations.claims.entities(self._database, namespace, name, as_of, known_at)

    def episodes(
        self, namespace: str, *, session: str | None = None, pause: timedelta = timedelta(hours=6)
    ) -> list[Episode]:
        """Each session's events, split wherever more than `pause` goes by between two."""
        return operations.claims.episodes(self._database, namespace, session, pause)

    def reinforce(self, namespace: str, source_ids: Iterable[str], *, weight: float = 1.0) -> None:
        """Record that these events were useful together, so that recalling one brings up the others."""
        self._write(operations.associations.reinforce, namespace, source_ids, weight)

    def associations(self, namespace: str) -> list[dict[str, Any]]:
        """What `reinforce` has recorded, as JSON-ready pairs: `{"source_ids": [a, b], "weight": w}`."""
        return operations.associations.pairs(self._database, namespace)

    def restore_associations(self, namespace: str, pairs: Iterable[Mapping[str, Any]]) -> int:
        """Store what `associations` gave, and count the pairs that were new. Doing it twice adds nothing."""
        return self._write(operations.associations.restore, namespace, pairs)

    # Facts

    def add_claims(
        self,
        namespace: str,
        source_id: str,
        claims: Iterable[Claim | Mapping[str, Any]],
        *,
        origin: str = "caller",
    ) -> int:
        """Add claims to a stored event, which stays as it was, and return how many were new."""
        return self._write(operations.add_claims.add, namespace, source_id, claims, origin)

    def drop_claims(self, namespace: str, origin: str) -> int:
        """Remove the claims that one origin added, and count them. What a model had read is unread again."""
        return self._write(operations.add_claims.drop, namespace, origin)

    def restore_claims(self, namespace: str, records: Iterable[Mapping[str, Any]]) -> int:
        """Store the `added_claims` of an export, and count those that were new. Twice adds nothing."""
        return self._write(operations.add_claims.restore, namespace, records)

    def consolidate(
        self,
        namespace: str,
        llm: LLM | None,
        max_calls: int = MAX_CALLS,
        *,
        origin: str | None = None,
        batch_tokens: int = BATCH_TOKENS,
        dry_run: bool = False,
        retry: bool = False,
        progress: Progress | None = None,
    ) -> Consolidation:
        """Have a model, sync or async, add claims to the events that none has read. Failures are reported.

        `origin` names the claims for `drop_claims`: by default `llm.name`, or "model".
        """
        run = operations.consolidate.Run(
            self._database, namespace, llm, max_calls, origin, batch_tokens, dry_run, retry, progress
        )
        return operations.consolidate.consolidate(run, None if dry_run else llm)

    def extract(self, namespace: str) -> int:
        """Run the extractor again on every event on which it failed, and return on how many it worked."""
        if self._extractor is None:
            raise InvalidInputError("this ledger has no extractor; give Ledger.open one")
        return operations.extract.catch_up(
            self._database, check_name(namespace, "namespace"), self._extractor
        )

    def profile(
        self, namespace: str, subject: str | None = None, as_of: TimeLike | None = None
    ) -> list[Fact]:
        """The facts in force at `as_of` (by default, now), the most important first."""
        return operations.profile.profile(self._database, namespace, subject, as_of)

    def correct(self, namespace: str, fact: FactChoice, value: Value | None) -> str:
        """Give a fact another value from now on, or with None end it. Returns the new event's source id."""
        try:
            event = operations.profile.correction(self._database, namespace, fact, value)
        except NotFoundError:
            if repeated := operations.ingest.repeated(self._database):  # Its own first try ended the fact.
                return repeated.source_ids[0]
            raise
        return self._ingest(namespace, [event], numbered=False).source_ids[0]

    # Erasing

    def forget(
        self,
        namespace: str,
        *,
        source_id: OneOrMany | None = None,
        session: OneOrMany | None = None,
        metadata: Mapping[str, Any] | None = None,
        before: TimeLike | None = None,
        expired: bool = False,
        fact: FactChoice | None = None,
        everything: bool = False,
        dry_run: bool = False,
    ) -> Any:
        """Remove the events that meet every choice, and every trace of them. Returns how many there were.

        A source goes with all its versions. Where only earlier ones are chosen, only they go. So does
        a reply that is `derived_from` one and repeats it. `dry_run` removes nothing, and returns their ids.
        """
        source_ids = as_list(source_id, "source_id")
        if fact is not None:
            stating = operations.profile.sources_stating(self._database, namespace, fact)
            source_ids = [each for each in stating if source_ids is None or each in source_ids]
        selection = Selection(
            Filters.checked(None, session, metadata),
            source_ids,
            before=Bound.of(before, "before"),
            expired_by=clock() if check_flag(expired, "expired") else None,
        )
        if (selection == Selection(Filters())) != (everything is True):
            raise InvalidInputError(
                "say what to forget with source_id=, session=, metadata=, before=, fact= or expired=True, "
                "or else with everything=True alone"
            )
        run = operations.forget.would_forget if check_flag(dry_run, "dry_run") else operations.forget.forget
        return run(
            self._database, check_name(namespace, "namespace"), None if everything is True else selection
        )

    def forgotten(self, namespace: str, source_id: OneOrMany) -> set[str]:
        """Those of some source ids that were forgotten, and have not been stored again."""
        return operations.forget.forgotten_among(self._database, namespace, source_id)

    def has_forgotten(self, namespace: str) -> bool:
        """Whether the record of forgotten sources holds any of this namespace."""
        return operations.forget.has_forgotten(self._database, namespace)

    def clear_forgotten(self, namespace: str, source_id: OneOrMany | None = None) -> int:
        """Drop the record that these sources, or any, were forgotten. Returns how many it held."""
        return self._write(operations.forget.clear_forgotten, namespace, source_id)

    def mark(self, namespace: str) -> int:
        """How far a namespace has got, for `rollback`."""
        return operations.forget.mark_of(self._database, namespace)

    def rollback(self, namespace: str, mark: int) -> int:
        """Remove the events stored since `mark`; returns how many. Only for a namespace's sole writer."""
        return operations.forget.rollback(
            self._database, check_name(namespace, "namespace"), check_count(mark, "mark")
        )

    # What `core_ledger.importing` builds on

    def imported(
        self, namespace: str, keys: Mapping[str, str | None], *, file: str | None = None
    ) -> list[Imported]:
        """Entries of the record of imports: a file's paragraphs, or else a few for each key.

        `keys` gives each key's detail. The record holds hashes, so an entry shows only what is asked for.
        """
        return operations.imports.find(self._database, namespace, keys, file)

    def record_import(
        self,
        namespace: str,
        events: Iterable[Mapping[str, Any]],
        entries: Iterable[Imported | Mapping[str, Any]],
        dropped: Iterable[int] = (),
    ) -> Receipt:
        """`replace_many`, and in the same transaction write some entries and drop others by their ids."""
        also = operations.imports.recording(check_name(namespace, "namespace"), entries, dropped)
        ingestion = operations.ingest.Ingestion(
            self._database, self._dense if events else None, self._extractor, also
        )
        return ingestion.run(namespace, operations.ingest.many(events), numbered=True, replaces=True)

    def restore_hashes(self, namespace: str | None, lines: Iterable[Mapping[str, Any]]) -> None:
        """Store the `hashes` of an export, after its events. Twice adds nothing."""
        operations.imports.restore_hashes(self._database, namespace, lines)

    def restore_settings(self, recorded: Mapping[str, str]) -> bool:
        """Take the `settings` of an export, where the file has none. Returns whether the salts agree."""
        return operations.imports.restore_settings(
            self._database, recorded, with_embedder=self._model.follows_the_file
        )

    # Upkeep

    def embed(
        self,
        embedder: EmbedderChoice = None,
        *,
        replace: bool = False,
        progress: Progress | None = None,
    ) -> int:
        """Embed the events that lack vectors, or with `replace` all of them, and return how many.

        An embedder given here is used from now on. After an interruption, resume without `replace`.
        """
        return operations.embed.embed(self._database, self._model, embedder, replace, progress)

    def backup(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a verified copy of the file, while others go on using it."""
        operations.backup.backup(self._database, path, overwrite)

    def export(
        self,
        destination: str | os.PathLike[str] | TextIO,
        namespace: str | None = None,
        *,
        overwrite: bool = False,
    ) -> int:
        """Write one namespace, or all, as JSON Lines that import again with nothing lost."""
        return operations.export.export(self._database, destination, namespace, overwrite)

    @staticmethod
    def salvage(
        path: str | os.PathLike[str], destination: str | os.PathLike[str], *, overwrite: bool = False
    ) -> Salvage:
        """Copy every intact event of a damaged file, which need not open, to a new ledger; name the rest."""
        return operations.salvage.salvage(path, destination, overwrite)

    def verify(self, *, progress: Progress | None = None) -> int:
        """Check all evidence and indexes, and return the number of events. Raises `DamageError`."""
        with self._database.read() as db:
            return operations.verify.verify(db, progress)

    def mask_secrets(self, namespace: str | None = None, *, dry_run: bool = False) -> dict[str, list[str]]:
        """Mask keys, passwords and private text in every stored version, and wipe their bytes from the file.

        Returns the source ids of what held any, by namespace. `embed` gives those their vectors again.
        """
        return operations.mask.mask(self._database, namespace, check_flag(dry_run, "dry_run"))

    def rebuild(self, *, progress: Progress | None = None) -> None:
        """Make the indexes again from the evidence, in one transaction. Damaged evidence is refused."""
        operations.verify.rebuild(self._database, progress)

    @property
    def _writes_are_slow(self) -> bool:
        return self._extractor is not None

    @property
    def _dense(self) -> Dense | None:
        return self._model.dense(self._database)

    def _write(self, operation: Callable[..., int], *arguments: object) -> int:
        """Run it in one transaction. Within `once`, a repeat only gives the first count."""
        with self._database.write() as db:
            if (count := receipts.earlier(db)) is None:
                receipts.keep(db, count := operation(db, *arguments))
            return int(count)

    def _ingest(
        self, namespace: str, events: Iterable[object], *, numbered: bool, replaces: bool = False
    ) -> Receipt:
        ingestion = operations.ingest.Ingestion(self._database, self._dense, self._extractor)
        return ingestion.run(check_name(namespace, "namespace"), events, numbered=numbered, replaces=replaces)
