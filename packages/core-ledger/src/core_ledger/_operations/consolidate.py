"""Consolidation: a model reads what it has not yet read, and points at the facts in it.

`Run` does all but call the model, so that sync and async callers share it and no lock is held during a call.
"""

from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from inspect import isawaitable
from itertools import islice
from typing import NamedTuple

import apsw

from core_ledger._base.capsule import estimate_tokens
from core_ledger._base.claim import Stored
from core_ledger._base.errors import InvalidInputError
from core_ledger._base.events import EventRow, check_count, check_flag, check_name
from core_ledger._base.facts import LLM, Consolidation
from core_ledger._base.records import Progress
from core_ledger._claims import added, prompt, unread
from core_ledger._claims.answer import Reader, UnusableAnswerError, listed_facts
from core_ledger._claims.borrowing import terms_said, terms_used
from core_ledger._claims.corrections import is_overruled
from core_ledger._claims.keys import project_of
from core_ledger._claims.prompt import Known, Message
from core_ledger._operations import add_claims
from core_ledger._store import evidence, setbacks
from core_ledger._store.connection import Database
from core_ledger._store.evidence import Namespace
from core_ledger._store.leases import Lease

_FAILURES_IN_A_ROW = 3
_MOST_MESSAGES = 200
_CHARACTERS_PER_TOKEN = 4
_ERROR_CHARACTERS = 300


class _Call(NamedTuple):
    messages: list[Message]
    known: list[Known]
    project: str | None
    epoch: int

    @property
    def ids(self) -> list[int]:
        return [message.row.id for message in self.messages]


class Run:
    """Ask for `next_prompt`, and hand what came of it to `take`, until there is none. Then `close`."""

    def __init__(
        self,
        database: Database,
        name: str,
        llm: LLM | None,
        max_calls: int,
        origin: str | None,
        batch_tokens: int,
        dry_run: bool,
        retry: bool,
        progress: Progress | None,
    ) -> None:
        if not (check_flag(dry_run, "dry_run") or callable(llm)):
            raise InvalidInputError(f"llm must be a function from a prompt to text, not {type(llm).__name__}")
        named = getattr(llm, "name", None)
        self._origin = add_claims.check_origin(
            origin or (named if named and isinstance(named, str) else "model")
        )
        self._database, self._name = database, check_name(name, "namespace")
        self._max_calls = check_count(max_calls, "max_calls")
        self._room = _CHARACTERS_PER_TOKEN * check_count(batch_tokens, "batch_tokens")
        self._dry_run, self._retry, self._progress = dry_run, check_flag(retry, "retry"), progress
        self._lease = Lease()
        self._namespace_id = 0
        self._waiting: dict[str | None, deque[int]] = {}
        """By project, the events that no call has had yet."""
        self._again: deque[list[int]] = deque()
        """Parts of the calls that failed."""
        self._suspects: deque[int] = deque()
        """Events that failed in an earlier run. They come last, one to a call."""
        self._seen: set[int] = set()
        self._failed_once, self._failed_twice = set[int](), set[int]()
        self._blamed: set[int] = set()
        """Events that failed twice, after which the model worked on others."""
        self._failures_in_a_row = 0
        self._call: _Call | None = None
        self.report: Consolidation = Consolidation()

    def next_prompt(self) -> str | None:
        if self.report.calls >= self._max_calls or self._failures_in_a_row >= _FAILURES_IN_A_ROW:
            return None
        if not self._hold_lease():
            return None
        with self._database.read() as db:
            namespace = self._namespace(db)
            self._call = call = self._next_call(db, namespace) if namespace else None
        if call is None:
            return None
        if self._progress:
            self._progress(self.report.events, len(self._seen))
        shown = prompt.bearing_on(call.messages, call.known, self._room // 2)
        text = prompt.prompt(call.messages, shown, call.project)
        self._count(calls=1, tokens_sent=estimate_tokens(text), events=len(call.messages) * self._dry_run)
        return text

    def take(self, outcome: object) -> None:
        """The model's answer, or the exception that it raised."""
        assert self._call
        if isinstance(outcome, Exception):
            return self._failed(self._call, f"{type(outcome).__name__}: {outcome}")
        self._count(tokens_received=estimate_tokens(outcome) if isinstance(outcome, str) else 0)
        try:
            facts = listed_facts(outcome)
        except UnusableAnswerError as error:
            return self._failed(self._call, str(error))
        self._failures_in_a_row = 0
        self._blamed |= self._failed_twice
        return self._store(self._call, facts)

    def close(self) -> None:
        if self._lease.abandon():
            with self._database.write() as db:
                self._lease.release(db)
                if namespace := self._namespace(db):
                    setbacks.record(db, unread.among(db, list(self._to_blame(db, namespace))), self._origin)
        with self._database.read() as db:
            if namespace := evidence.find_namespace(db, self._name):
                failures = setbacks.failures(db, namespace, self._origin)
                left = [event_id for event_id, _ in unread.unread_ids(db, namespace)]
                skipped = sum(failures.get(event_id, 0) >= setbacks.MOST_FAILURES for event_id in left)
                pending = max(0, len(left) - skipped - self.report.events * self._dry_run)
                self._count(pending=pending, skipped=skipped)
        if self._progress and self.report.calls:
            self._progress(self.report.events, self.report.events + self.report.pending)

    def _to_blame(self, db: apsw.Connection, namespace: Namespace) -> set[int]:
        """A failure is held against an event only if the model has shown that it works, now or earlier."""
        failed = self._failed_twice - set().union(*self._again)
        if not self.report.events:
            failed &= setbacks.failures(db, namespace, self._origin).keys()
        return failed | self._blamed

    def _count(self, **more: int) -> None:
        self.report = replace(self.report, **{key: getattr(self.report, key) + n for key, n in more.items()})

    def _namespace(self, db: apsw.Connection) -> Namespace | None:
        """None once it has been forgotten, though another be made under its name."""
        found = evidence.find_namespace(db, self._name)
        self._namespace_id = self._namespace_id or (found.id if found else 0)
        return found if found and found.id == self._namespace_id else None

    def _hold_lease(self) -> bool:
        """A run with nothing to do writes nothing."""
        with self._database.read() as db:
            namespace = self._namespace(db)
            if not (namespace and self._has_work(db, namespace)):
                return False
        if not self._dry_run:
            with self._database.write() as db:
                self.report = replace(self.report, busy=not self._lease.take(db, namespace.id))
        return not self.report.busy

    def _has_work(self, db: apsw.Connection, namespace: Namespace) -> bool:
        """When all is done, it looks for events that came meanwhile."""
        if not (self._again or self._waiting or self._suspects):
            failures = setbacks.failures(db, namespace, self._origin)
            for event_id, project in unread.unread_ids(db, namespace):
                if event_id in self._seen:
                    continue
                if event_id not in failures:
                    self._waiting.setdefault(project, deque()).append(event_id)
                elif self._retry or failures[event_id] < setbacks.MOST_FAILURES:
                    self._suspects.append(event_id)
                else:
                    continue
                self._seen.add(event_id)
        return bool(self._again or self._waiting or self._suspects)

    def _next_call(self, db: apsw.Connection, namespace: Namespace) -> _Call | None:
        messages: list[Message] = []
        while not messages and self._has_work(db, namespace):
            if self._again or not self._waiting:
                ids = self._again.popleft() if self._again else [self._suspects.popleft()]
                messages = list(self._messages(db, namespace, ids, room=None))
                continue
            project, waiting = next(iter(self._waiting.items()))
            ids = list(islice(waiting, _MOST_MESSAGES))
            messages = list(self._messages(db, namespace, ids, self._room))
            for _ in range(ids.index(messages[-1].row.id) + 1 if messages else len(ids)):
                waiting.popleft()
            if not waiting:
                del self._waiting[project]
        if not messages:
            return None
        project = project_of(messages[0].row.metadata)
        known = unread.known_facts(db, namespace, messages[0].row.occurred_at, project)
        return _Call(messages, known, project, namespace.epoch)

    def _messages(
        self, db: apsw.Connection, namespace: Namespace, ids: list[int], room: int | None
    ) -> Iterator[Message]:
        """The first of the events that are still unread: one at least, and as many as fit."""
        shown, used = set[int](), 0
        for row in unread.unread_rows(db, namespace, ids):
            message = unread.with_turns_before(db, namespace, row, shown)
            # Counted in bytes, since other scripts take more tokens for a character.
            used += len(prompt.message_lines(len(shown) + 1, message).encode())
            if shown and room is not None and used > room:
                return
            shown.add(row.id)
            yield message

    def _failed(self, call: _Call, error: str) -> None:
        """Its halves are tried next, which gets past a prompt that is too long, or one refused event."""
        self.report = replace(self.report, errors=(*self.report.errors, error[:_ERROR_CHARACTERS]))
        self._failures_in_a_row += 1
        ids, middle = call.ids, len(call.ids) // 2
        if middle:
            self._again += [ids[:middle], ids[middle:]]
        elif ids[0] not in self._failed_once:
            self._again.append(ids)
        self._failed_twice |= self._failed_once.intersection(ids)
        self._failed_once.update(ids)
        if self._failures_in_a_row == _FAILURES_IN_A_ROW - 1:
            self._try_the_latest_alone()

    def _try_the_latest_alone(self) -> None:
        """Before the run is given up, this tells a model that is down from one that refuses some events."""
        groups = (*self._again, *self._waiting.values())
        if group := max(groups, key=lambda g: (g[-1] not in self._failed_twice, g[-1]), default=None):
            latest = group.pop()
            self._again = deque([[latest], *filter(None, self._again)])
            self._waiting = {project: ids for project, ids in self._waiting.items() if ids}

    def _store(self, call: _Call, facts: list[object]) -> None:
        reader = Reader(call.messages, (fact for fact in call.known if fact.note != unread.ENDED))
        reader.read(facts)
        with self._database.write() as db:
            if not (namespace := self._namespace(db)):
                return
            still = set(unread.unread_rows(db, namespace, call.ids))
            lost = _forgotten_terms(db, namespace, call) if namespace.epoch != call.epoch else set()
            kept = []
            for row in (message.row for message in call.messages if message.row in still):
                if lost and lost & terms_used(reader.claims[row.id]) - terms_said(row):
                    self._seen.discard(row.id)
                else:
                    kept.append((row, self._news(db, row, reader.claims[row.id])))
            claims = add_claims.store(db, namespace, kept, self._origin, consolidated=True)
        self._count(events=len(kept), claims=claims, dropped=reader.dropped)

    def _news(self, db: apsw.Connection, row: EventRow, claims: list[Stored]) -> list[Stored]:
        """An event that is read again may still have claims of this model, or one that was corrected."""
        additions = [each for each in added.of_events(db, [row.id]) if each.is_intact] if claims else []
        held = [claim for each in additions if each.origin == self._origin for claim in each.stored]
        return [claim for claim in claims if not (claim in held or is_overruled(claim, additions))]


def _forgotten_terms(db: apsw.Connection, namespace: Namespace, call: _Call) -> set[str]:
    """The words that the prompt had from events and facts which were forgotten during the call."""
    shown = [row for message in call.messages for row in (*message.before, message.row)]
    left = set(evidence.rows_by_id(db, [row.id for row in shown]))
    known = unread.known_facts(db, namespace, call.messages[0].row.occurred_at, call.project)
    lost = terms_used(list(fact[:3]) for fact in set(call.known).difference(known))
    return lost.union(*(terms_said(row) for row in shown if row not in left))


def consolidate(run: Run, llm: LLM | None) -> Consolidation:
    """With no model, a dry run."""
    with closing(run), _waiter() as wait_for:
        while (text := run.next_prompt()) is not None:
            if llm is not None:
                try:
                    answer = llm(text)
                    outcome: object = wait_for(answer) if isawaitable(answer) else answer
                except Exception as error:  # The model is the user's code, and may raise anything.
                    outcome = error
                run.take(outcome)
    return run.report


@contextmanager
def _waiter() -> Iterator[Callable[[Awaitable[str]], str]]:
    """Awaits in one loop for the whole run, in a thread of its own, as the caller's may be running one."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    async def awaited(answer: Awaitable[str]) -> str:
        return await answer

    runner = asyncio.Runner()
    with ThreadPoolExecutor(1) as thread:
        try:
            yield lambda answer: thread.submit(runner.run, awaited(answer)).result()
        finally:
            thread.submit(runner.close)
