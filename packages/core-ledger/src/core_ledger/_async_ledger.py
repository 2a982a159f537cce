"""`AsyncLedger`: a ledger's methods, run in threads. asyncio is imported late, for the CLI's sake."""

from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Generator, Iterator
from contextlib import AbstractContextManager, AsyncExitStack
from contextvars import copy_context
from functools import partial, wraps
from inspect import isawaitable
from itertools import islice
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeAlias, TypeVar
from weakref import WeakValueDictionary

from core_ledger._base.errors import InvalidInputError
from core_ledger._base.facts import BATCH_TOKENS, LLM, MAX_CALLS, Consolidation
from core_ledger._base.records import Event, Progress
from core_ledger._ledger import Ledger
from core_ledger._operations.consolidate import Run

if TYPE_CHECKING:
    import asyncio

_P = ParamSpec("_P")
_T = TypeVar("_T")
_Method: TypeAlias = Callable[Concatenate[Ledger, _P], _T]
_Awaited: TypeAlias = Callable[Concatenate["AsyncLedger", _P], Coroutine[Any, Any, _T]]

_EVENTS_AT_ONCE = 64

# Writes queue here, by loop and ledger, and not in the threads, which a locked file would otherwise use up.
# An extractor is slow, so with one each namespace has a queue of its own; None is that of the whole ledger.
_turns: "WeakValueDictionary[tuple[object, Ledger, str | None], asyncio.Lock]" = WeakValueDictionary()


async def _in_thread(call: Callable[[], _T]) -> _T:
    import asyncio

    return await asyncio.to_thread(call)


async def _to_the_end(call: Callable[[], _T]) -> _T:
    """A thread cannot be stopped, so a cancellation waits for it: nothing happens after the caller left."""
    import asyncio

    running = asyncio.get_running_loop().run_in_executor(None, copy_context().run, call)
    cancelled = None
    while not running.done():
        try:
            await asyncio.wait([running])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled:
        raise cancelled from running.exception()
    return running.result()


async def _outcome(llm: LLM, prompt: str) -> object:
    """The model's answer, or what it raised. A sync one waits in a thread that the ledger does not need."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    thread = ThreadPoolExecutor(1)
    try:
        answer = await asyncio.wrap_future(thread.submit(copy_context().run, llm, prompt))
        return await answer if isawaitable(answer) else answer
    except Exception as error:  # The model is the user's code, and may raise anything.
        return error
    finally:
        thread.shutdown(wait=False)


def _awaited(method: _Method[_P, _T], *, writes: bool = False) -> _Awaited[_P, _T]:
    @wraps(method)
    async def call(self: "AsyncLedger", /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        bound = partial(getattr(self.sync, method.__name__), *args, **kwargs)
        namespace = args[0] if args else kwargs.get("namespace")
        own = namespace if isinstance(namespace, str) else None
        result: _T = await (self.write(bound, own) if writes else _in_thread(bound))
        return result

    return call


class Events:
    """Await it for a list, or step through it with `async for`."""

    def __init__(self, begin: Callable[[], Iterator[Event]]) -> None:
        self._begin = begin

    def __await__(self) -> Generator[Any, None, list[Event]]:
        return _in_thread(lambda: list(self._begin())).__await__()

    async def __aiter__(self) -> AsyncIterator[Event]:
        events = await _in_thread(self._begin)
        while page := await _in_thread(lambda: list(islice(events, _EVENTS_AT_ONCE))):
            for event in page:
                yield event


def _stepped(method: _Method[_P, Iterator[Event]]) -> Callable[Concatenate["AsyncLedger", _P], Events]:
    @wraps(method)
    def call(self: "AsyncLedger", /, *args: _P.args, **kwargs: _P.kwargs) -> Events:
        return Events(partial(getattr(self.sync, method.__name__), *args, **kwargs))

    return call


class Opening:
    """Await it for the ledger, or enter it with `async with`."""

    def __init__(self, opened: Callable[[], Ledger]) -> None:
        self._opened = opened

    def __await__(self) -> Generator[Any, None, "AsyncLedger"]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> "AsyncLedger":
        self._ledger = AsyncLedger(await _to_the_end(self._opened))
        return self._ledger

    def __aexit__(self, *exception: object) -> Awaitable[None]:
        return self._ledger.close()


def _opening(opened: Callable[_P, Ledger]) -> Callable[_P, Opening]:
    return wraps(opened)(lambda *args, **kwargs: Opening(partial(opened, *args, **kwargs)))


def _unbound(function: Callable[_P, _T]) -> Callable[_P, Coroutine[Any, Any, _T]]:
    return wraps(function)(lambda *args, **kwargs: _to_the_end(partial(function, *args, **kwargs)))


class AsyncLedger:
    """The methods of `Ledger`, awaited. None blocks the event loop.

    A write that is cancelled while it waits its turn never happens. One that has begun ends first.
    """

    def __init__(self, ledger: "Ledger | AsyncLedger") -> None:
        if not isinstance(ledger, Ledger | AsyncLedger):
            raise InvalidInputError(
                f"an open ledger is needed, not {type(ledger).__name__}; "
                "get one from Ledger.open(path), or await AsyncLedger.open(path)"
            )
        self.sync: Ledger = ledger.sync if isinstance(ledger, AsyncLedger) else ledger

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def write(self, steps: Callable[[], _T], namespace: str | None = None) -> _T:
        """Run several calls to `sync` as one write: in its turn, and never cut short by a cancellation.

        If they keep to one namespace, name it, so that its extractor need not wait for another's.
        """
        import asyncio

        here = (asyncio.get_running_loop(), self.sync)
        async with AsyncExitStack() as held:
            whole = _turns.setdefault((*here, None), asyncio.Lock())
            if namespace is None or not self.sync._writes_are_slow:
                await held.enter_async_context(whole)
                queues = [turn for key, turn in list(_turns.items()) if key[:2] == here and turn is not whole]
            else:
                async with whole:
                    queues = [_turns.setdefault((*here, namespace), asyncio.Lock())]
            for turn in queues:
                await held.enter_async_context(turn)
            return await _to_the_end(steps)

    async def consolidate(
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
        """As `Ledger.consolidate`. Writes go on during a call, and a cancellation keeps what was done."""
        if llm is None:  # A dry run, or a server's own model.
            options = {"origin": origin, "batch_tokens": batch_tokens, "dry_run": dry_run, "retry": retry}
            whole: Callable[..., Consolidation] = self.sync.consolidate
            return await _in_thread(partial(whole, namespace, None, max_calls, progress=progress, **options))
        run = Run(
            self.sync._database, namespace, llm, max_calls, origin, batch_tokens, dry_run, retry, progress
        )
        try:
            while (prompt := await _to_the_end(run.next_prompt)) is not None:
                if not dry_run:
                    await self.write(partial(run.take, await _outcome(llm, prompt)), namespace)
        finally:
            await _to_the_end(run.close)
        return run.report

    def once(self, key: str, request: bytes) -> AbstractContextManager[None]:
        return self.sync.once(key, request)

    open = staticmethod(_opening(Ledger.open))
    salvage = staticmethod(_unbound(Ledger.salvage))
    close = _awaited(Ledger.close, writes=True)

    remember = _awaited(Ledger.remember, writes=True)
    remember_many = _awaited(Ledger.remember_many, writes=True)
    replace = _awaited(Ledger.replace, writes=True)
    replace_many = _awaited(Ledger.replace_many, writes=True)
    retire = _awaited(Ledger.retire, writes=True)
    forget = _awaited(Ledger.forget, writes=True)
    clear_forgotten = _awaited(Ledger.clear_forgotten, writes=True)
    rollback = _awaited(Ledger.rollback, writes=True)
    reinforce = _awaited(Ledger.reinforce, writes=True)
    restore_associations = _awaited(Ledger.restore_associations, writes=True)
    add_claims = _awaited(Ledger.add_claims, writes=True)
    drop_claims = _awaited(Ledger.drop_claims, writes=True)
    restore_claims = _awaited(Ledger.restore_claims, writes=True)
    correct = _awaited(Ledger.correct, writes=True)
    record_import = _awaited(Ledger.record_import, writes=True)
    restore_hashes = _awaited(Ledger.restore_hashes, writes=True)
    restore_settings = _awaited(Ledger.restore_settings, writes=True)
    rebuild = _awaited(Ledger.rebuild, writes=True)
    mask_secrets = _awaited(Ledger.mask_secrets, writes=True)

    recall = _awaited(Ledger.recall)
    search = _awaited(Ledger.search)
    brief = _awaited(Ledger.brief)
    events = _stepped(Ledger.events)
    expand = _awaited(Ledger.expand)
    history = _awaited(Ledger.history)
    conversations = _awaited(Ledger.conversations)
    projects = _awaited(Ledger.projects)
    contains = _awaited(Ledger.contains)
    forgotten = _awaited(Ledger.forgotten)
    imported = _awaited(Ledger.imported)
    has_forgotten = _awaited(Ledger.has_forgotten)
    mark = _awaited(Ledger.mark)
    claims = _awaited(Ledger.claims)
    profile = _awaited(Ledger.profile)
    entities = _awaited(Ledger.entities)
    episodes = _awaited(Ledger.episodes)
    associations = _awaited(Ledger.associations)
    namespaces = _awaited(Ledger.namespaces)
    stats = _awaited(Ledger.stats)
    verify = _awaited(Ledger.verify)
    is_own_file = _awaited(Ledger.is_own_file)

    # These take long and let writes through meanwhile. Cancelled, they finish in the background.
    embed = _awaited(Ledger.embed)
    extract = _awaited(Ledger.extract)
    backup = _awaited(Ledger.backup)
    export = _awaited(Ledger.export)
