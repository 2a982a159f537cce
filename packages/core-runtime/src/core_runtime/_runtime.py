"""The turn loop."""

import asyncio
import contextvars
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, Self

from numpy.typing import ArrayLike

from core_ledger import Capsule, Claim, Ledger
from core_runtime import _field
from core_runtime._bounder import Bounder, ToolResult, ToolTotals
from core_runtime._checkpoints import Document
from core_runtime._checks import moment, require_int, require_text
from core_runtime._dialogue import Exchange, ToolCall
from core_runtime._errors import CoreRuntimeError, InputError, StorageError
from core_runtime._extractive import quote_capsule
from core_runtime._forgetting import plan_erasure
from core_runtime._journal import Record
from core_runtime._lock import lock_folder
from core_runtime._memory import encode_claims
from core_runtime._outputs import Output
from core_runtime._prompt import Responder
from core_runtime._store import Store, store_errors
from core_runtime._tools import Toolbox
from core_runtime._turn import Turn, prepare, respond
from core_runtime._waiting import Waiter, running_loop

MAX_INPUT = 1_000_000
MAX_NAME = 1000

_INSIDE: contextvars.ContextVar[tuple[Toolbox, ...]] = contextvars.ContextVar("inside", default=())
"""The turns on whose behalf this code runs. Their tools may be on other threads."""


@dataclass(frozen=True)
class Forgotten:
    turn: int
    later_replies: tuple[int, ...]
    """The turns whose replies repeated it, and were removed too."""
    tool_results: int
    """How many tool results were removed."""


class Runtime:
    """One life, kept in one folder. A call that has returned is committed; threads take turns.

    Get one from `Runtime.open`.
    """

    def __init__(
        self,
        folder: Path,
        open_store: Callable[[], Store],
        responder: Responder,
        bounder: Bounder,
        budget: int,
    ) -> None:
        self._folder = folder
        self._open_store = open_store
        self._responder = responder
        self._bounder = bounder
        self._budget = budget
        self._writer = threading.Lock()
        """Held for a whole turn."""
        self._busy = threading.RLock()
        """Held only while the store is in use, so reading never waits for a model."""
        self._worker = ThreadPoolExecutor(1, "core-runtime turn")
        self._awaiting: list[asyncio.AbstractEventLoop] = []
        """The loop of each `aturn` under way."""
        self._toolbox: Toolbox | None = None
        self._closed = False
        self._unlock = lock_folder(folder)
        self._store: Store | None = None
        try:
            self._current_store()
        except BaseException:
            self._unlock()
            raise

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        *,
        responder: Responder | None = None,
        namespace: str | None = None,
        budget: int = 1000,
        embedder: Any = None,
        tool_threshold: int = 50_000,
        tool_limit: int = 2000,
        reproject_interval: int | None = None,
        on_cut_point: Callable[[str], object] | None = None,
    ) -> Self:
        """Begin a life in the folder `path`, or resume the one there from its last commit.

        `namespace` is fixed at the start ("default" if left out). `budget` is the capsule's, in tokens.
        `embedder` goes to the ledger and `reproject_interval` to the vault. `on_cut_point` is called with
        each of `CUT_POINTS` and `TOOL_CUT_POINTS` as a commit passes it, for crash tests.
        """
        folder = Path(path).expanduser().resolve()
        if namespace is not None:
            require_text("namespace", namespace, MAX_NAME)
        if reproject_interval is not None:
            require_int("reproject_interval", reproject_interval, 0)
        if responder is not None and not callable(responder):
            raise InputError(f"responder must be a callable that takes a Prompt, not {responder!r:.80}")
        open_ledger = partial(Ledger.open, embedder=embedder)
        return cls(
            folder,
            partial(Store, folder, namespace, open_ledger, reproject_interval, on_cut_point),
            quote_capsule if responder is None else responder,
            Bounder(folder, threshold=tool_threshold, limit=tool_limit),
            require_int("budget", budget, 0),
        )

    def turn(
        self,
        text: str,
        *,
        at: datetime | str | None = None,
        speaker: str = "user",
        claims: Iterable[Claim] = (),
        on_text: Callable[[str], object] | None = None,
    ) -> Turn:
        """Hear `text`, reply, and commit both. `at` is the clock by default; `claims` are what it states.

        `on_text`, sync or async, is given the reply piece by piece, before it is committed.
        """
        return self._turn(_heard(text, speaker, claims), at, Waiter(None, on_text))

    async def aturn(
        self,
        text: str,
        *,
        at: datetime | str | None = None,
        speaker: str = "user",
        claims: Iterable[Claim] = (),
        on_text: Callable[[str], object] | None = None,
    ) -> Turn:
        """`turn`, without blocking the event loop. Cancelled, the turn is whole or absent.

        `on_text`, requests and whatever is async run on this loop; all else on a thread of the runtime's.
        """
        self._refuse_inside_responder("aturn")
        self._require_open()
        loop = asyncio.get_running_loop()
        waiter = Waiter(loop, on_text)
        work = self._worker.submit(
            contextvars.copy_context().run, self._turn, _heard(text, speaker, claims), at, waiter
        )
        done = asyncio.wrap_future(work)
        self._awaiting.append(loop)
        try:
            return await asyncio.shield(done)
        except asyncio.CancelledError:
            waiter.cancel()
            if not work.cancel():  # A commit or a sync tool cannot be stopped half way.
                await asyncio.gather(done, return_exceptions=True)
            raise
        finally:
            self._awaiting.remove(loop)

    def tool_result(self, tool: str, output: Output) -> ToolResult:
        """Bound a tool's output (see `Bounder.bound`) and commit it. The next turn is handed the result."""
        return self._use_tools("tool_result", lambda toolbox: toolbox.result(tool, output))

    def read_result(
        self, path: str | os.PathLike[str], offset: int = 0, length: int | None = None
    ) -> ToolResult:
        """A range of a stored result (see `Bounder.read`), committed as a tool result itself."""
        return self._use_tools("read_result", lambda toolbox: toolbox.read(path, offset, length))

    def search_result(self, path: str | os.PathLike[str], query: str, offset: int = 0) -> ToolResult:
        """Matches in a stored result (see `Bounder.search`), committed as a tool result itself."""
        return self._use_tools("search_result", lambda toolbox: toolbox.search(path, query, offset))

    def forget(self, turn: int | Turn) -> Forgotten:
        """Remove a turn's text from every file, with its tool results and the replies that repeated it."""
        number = require_int("turn", turn.number if isinstance(turn, Turn) else turn, 1)
        with self._exclusive("forget"), self._session() as store:
            if number > store.journal.turn_count:
                raise InputError(f"there is no turn {number}; the last is {store.journal.turn_count}")
            erasure = plan_erasure(store.journal, number)
            if erasure.parts:
                self._write(store, partial(store.erase, number, erasure))
        return Forgotten(number, tuple(erasure.later_replies), erasure.tool_results)

    def recall(self, query: str, *, at: datetime | str | None = None, budget: int | None = None) -> Capsule:
        """The capsule that a turn would be handed. It writes nothing."""
        require_text("the query", query, MAX_INPUT)
        with self._session() as store:
            tokens = self._budget if budget is None else budget
            return store.memory.capsule(store.dialogue.query_for(query), moment(at), tokens)

    def recall_by_field(self, field: ArrayLike, top_k: int = 5) -> list[int]:
        """The numbers of the turns whose field was most like `field`, nearest first."""
        require_int("top_k", top_k, 0)
        with self._session() as store:
            return _field.like_turns(store.vault, field, top_k, store.journal.forgotten)

    @property
    def turn_count(self) -> int:
        with self._session() as store:
            return store.journal.turn_count

    @property
    def trace_hash(self) -> str | None:
        """The end of the chain; None until something is committed."""
        with self._session() as store:
            return store.journal.head

    @property
    def field(self) -> _field.Versor:
        with self._session() as store:
            return store.state.field_now.copy()

    @property
    def anchor(self) -> _field.Versor:
        with self._session() as store:
            return store.state.anchor.copy()

    @property
    def dialogue(self) -> tuple[Exchange, ...]:
        with self._session() as store:
            return store.dialogue.exchanges

    @property
    def referents(self) -> tuple[str, ...]:
        with self._session() as store:
            return store.dialogue.referents

    @property
    def interrupted_calls(self) -> tuple[ToolCall, ...]:
        """The tool calls since the last committed turn, of which the next turn will be told."""
        with self._session() as store:
            return store.dialogue.interrupted

    @property
    def tool_totals(self) -> Mapping[str, ToolTotals]:
        """Per tool, over the whole life."""
        with self._session() as store:
            return dict(store.state.totals)

    @property
    def vault_entries(self) -> int:
        with self._session() as store:
            return len(store.vault)

    @property
    def reprojection_cycles(self) -> int:
        with self._session() as store:
            return store.vault.reprojection_cycles

    def close(self) -> None:
        """Let go of the folder. It may be called twice, and nothing is lost without it."""
        with self._exclusive("close"), self._busy:
            if not self._closed:
                self._closed = True
                self._worker.shutdown(wait=False)
                try:
                    if self._store:
                        with store_errors(self._folder):
                            self._store.close()
                finally:
                    self._unlock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @contextmanager
    def _session(self) -> Iterator[Store]:
        with self._busy, store_errors(self._folder):
            yield self._current_store()

    def _require_open(self) -> None:
        if self._closed:
            raise InputError(f"the runtime of {self._folder} is closed; open it again")

    def _current_store(self) -> Store:
        self._require_open()
        if self._store is None:
            with store_errors(self._folder):
                self._store = self._open_store()
        return self._store

    @contextmanager
    def _exclusive(self, method: str) -> Iterator[None]:
        self._refuse_inside_responder(method)
        if running_loop() in self._awaiting:
            raise InputError(
                f"{method}() would block the event loop that an aturn() needs; await that turn first, "
                "or make this call with asyncio.to_thread"
            )
        with self._writer:
            yield

    def _refuse_inside_responder(self, method: str) -> None:
        if self._toolbox in _INSIDE.get():
            raise InputError(
                f"{method}() cannot be called by a responder or a tool; call it once the turn is over"
            )

    def _turn(self, heard: Document, at: datetime | str | None, waiter: Waiter) -> Turn:
        with self._exclusive("turn"):
            waiter.begin()
            with self._session() as store:
                draft = prepare(store, heard, moment(at), self._budget)
            with self._tool_calls(store, waiter) as toolbox:
                record, usage = respond(self._responder, draft, store, toolbox, waiter)
            self._write(store, partial(store.commit, [*toolbox._records, record], draft.field))
            return draft.committed(record, usage)

    def _use_tools(self, method: str, use: Callable[[Toolbox], ToolResult]) -> ToolResult:
        if (toolbox := self._toolbox) and toolbox in _INSIDE.get():  # It belongs to the turn under way.
            return use(toolbox)
        with self._exclusive(method):
            with self._busy:
                store = self._current_store()
            with self._tool_calls(store, Waiter()) as toolbox:  # No session: a stream's error is its own.
                result = use(toolbox)
            self._write(store, partial(store.commit, toolbox._records))
            return result

    @contextmanager
    def _tool_calls(self, store: Store, waiter: Waiter) -> Iterator[Toolbox]:
        def commit(toolbox: Toolbox, record: Record) -> None:
            with self._busy:
                toolbox._require_open()
                self._write(store, partial(store.commit_call, record))

        self._toolbox = toolbox = Toolbox(self._bounder, store.journal.turn_count + 1, commit, waiter)
        inside = _INSIDE.set((*_INSIDE.get(), toolbox))
        try:
            yield toolbox
        except BaseException:
            with self._busy, suppress(OSError):  # Opening sweeps again.
                if store is self._store:
                    store.sweep_results()
            raise
        finally:
            _INSIDE.reset(inside)
            waiter.cancel()
            with self._busy:
                toolbox._end(store.journal.stored)
                self._toolbox = None

    def _write(self, store: Store, change: Callable[[], None]) -> None:
        """A write that fails is treated as a crash: the folder is recovered as a new process would."""
        with self._busy:
            if store is not self._store:
                raise StorageError(f"a write to {self._folder} failed earlier in this turn; take it again")
            try:
                with store_errors(self._folder):
                    change()
            except BaseException:
                self._store = None
                # If the disk still refuses, the next call tries again.
                with suppress(CoreRuntimeError), store_errors(self._folder):
                    store.close()
                    self._store = self._open_store()
                raise


def _heard(text: str, speaker: str, claims: Iterable[Claim]) -> Document:
    return {
        "text": require_text("the input", text, MAX_INPUT),
        "speaker": require_text("speaker", speaker, MAX_NAME),
        "claims": encode_claims(claims),
    }
