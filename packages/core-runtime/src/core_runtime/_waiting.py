"""Lets a turn, which is plain blocking code, wait for coroutines.

They run on the caller's event loop under `aturn`, and otherwise on one that the process shares, so that
an async tool's clients and locks stay usable from turn to turn.
"""

import asyncio
import functools
import inspect
import os
import threading
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeVar

from core_runtime._errors import InputError

T = TypeVar("T")
_END = object()


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


@functools.cache
def _shared_loop(process: int) -> asyncio.AbstractEventLoop:
    """One for each process, since a fork leaves the loop's thread behind."""
    loop = asyncio.new_event_loop()

    def serve() -> None:
        while True:
            with suppress(KeyboardInterrupt, SystemExit):  # A tool's: its own turn raises it.
                loop.run_forever()

    threading.Thread(target=serve, name="core-runtime loop", daemon=True).start()
    return loop


def outcome(future: Future[T]) -> T:
    """The future's own `CancelledError` is an `Exception`, and would pass for a tool's failure."""
    with suppress(Exception):
        future.exception()
    if future.cancelled():
        raise asyncio.CancelledError
    return future.result()


class Waiter:
    """One turn's link to an event loop and to `on_text`, which is called where its caller runs."""

    def __init__(
        self, loop: asyncio.AbstractEventLoop | None = None, on_text: Callable[[str], object] | None = None
    ) -> None:
        if on_text is not None and not callable(on_text):
            raise InputError(f"on_text must be a callable that takes text, not {on_text!r:.80}")
        self.streams = on_text is not None
        self.has_spoken = False
        self._callers_loop = loop
        self._on_text = on_text
        self._thread: int | None = None
        self._inbox: SimpleQueue[str] = SimpleQueue()
        """Text for `on_text`. An empty piece only wakes the turn's thread."""
        self._running: set[Future[Any]] = set()
        self._cancelled = False

    def begin(self) -> None:
        """Make this thread the turn's."""
        self._thread = threading.get_ident()
        self.check()

    def cancel(self) -> None:
        self._cancelled = True
        for future in self._running.copy():
            future.cancel()

    def check(self) -> None:
        if self._cancelled:
            raise asyncio.CancelledError

    def start(self, awaitable: Awaitable[T]) -> Future[T]:
        async def run() -> T:
            return await awaitable

        loop = self._callers_loop or _shared_loop(os.getpid())
        if loop is running_loop():
            if inspect.iscoroutine(awaitable):
                awaitable.close()
            raise InputError("this call would block its own event loop; make it with asyncio.to_thread")
        future = asyncio.run_coroutine_threadsafe(run(), loop)
        self._running.add(future)
        future.add_done_callback(self._running.discard)
        if self._cancelled:
            future.cancel()
        return future

    def wait(self, awaitable: Awaitable[T]) -> T:
        return outcome(next(self.as_completed([self.start(awaitable)])))

    def as_completed(self, futures: Iterable[Future[T]]) -> Iterator[Future[T]]:
        """Each once it is done, passing on text meanwhile. Off the turn's thread, just each in order."""
        waiting = list(futures)
        if threading.get_ident() != self._thread:
            yield from waiting
            return
        for future in waiting:
            future.add_done_callback(lambda _: self._inbox.put(""))
        while waiting:
            if done := next((future for future in waiting if future.done()), None):
                self.flush()
                waiting.remove(done)
                yield done
            else:
                self._deliver(self._inbox.get())

    def iterate(self, stream: AsyncIterable[T]) -> Iterator[Any]:
        pieces = aiter(stream)
        while (piece := self.wait(anext(pieces, _END))) is not _END:
            yield piece

    def say(self, text: str) -> None:
        """Any thread may call it."""
        self.has_spoken |= bool(text)
        self._inbox.put(text)
        if threading.get_ident() == self._thread:
            self.flush()

    def flush(self) -> None:
        while not self._inbox.empty():
            self._deliver(self._inbox.get())

    def _deliver(self, text: str) -> None:
        if not (text and (on_text := self._on_text)):
            return

        async def on_the_loop() -> None:
            if inspect.isawaitable(answer := on_text(text)):
                await answer

        if self._callers_loop:
            outcome(self.start(on_the_loop()))
        elif inspect.isawaitable(answer := on_text(text)):
            outcome(self.start(answer))
