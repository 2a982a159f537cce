"""From a tool function of any kind, sync or async, to output that can be bounded."""

import asyncio
import inspect
import json
from collections.abc import AsyncIterable, Callable, Iterable, Iterator
from functools import partial, wraps
from typing import IO, Any, cast

from core_runtime._waiting import Waiter

Output = str | bytes | bytearray | memoryview | IO[str] | IO[bytes] | Iterable[str] | Iterable[bytes]


def as_output(value: Any, waiter: Waiter) -> Output:
    """What a tool returned, as `bound` takes it. It must not fail, or the model would run the tool again."""
    if isinstance(value, AsyncIterable):
        return waiter.iterate(value)
    if hasattr(value, "read") or isinstance(value, Iterator | str | bytes | bytearray | memoryview):
        return cast(Output, value)
    try:
        return json.dumps(value, ensure_ascii=False, default=str)
    except (TypeError, ValueError):  # A key that is no text, or a cycle.
        return str(value)


def wrap(function: Callable[..., Any], bound: Callable[[str, Output], str]) -> Callable[..., Any]:
    """`function`, returning what `bound` makes of its name and its output."""
    inner = function.func if isinstance(function, partial) else function
    tool = getattr(inner, "__name__", type(inner).__name__)

    def finish(value: object, waiter: Waiter) -> str:
        return bound(tool, as_output(value, waiter))

    async def finish_later(value: object) -> str:
        value = await value if inspect.isawaitable(value) else value
        return await asyncio.to_thread(finish, value, Waiter(asyncio.get_running_loop()))

    def plain(*args: object, **kwargs: object) -> object:
        value = function(*args, **kwargs)
        return finish_later(value) if inspect.isawaitable(value) else finish(value, Waiter())

    async def awaited(*args: object, **kwargs: object) -> str:
        return await finish_later(function(*args, **kwargs))

    kinds = (inspect.iscoroutinefunction, inspect.isasyncgenfunction)
    is_async = any(kind(each) for kind in kinds for each in (inner, type(inner).__call__))
    return _returning_text(wraps(function)(awaited if is_async else plain), tool)


def _returning_text(wrapper: Any, name: str) -> Callable[..., Any]:
    """Frameworks read a tool's schema from its signature, and some hold its result to that."""
    try:
        signature = inspect.signature(wrapper, eval_str=True)
    except NameError:
        signature = inspect.signature(wrapper)
    wrapper.__name__ = name
    wrapper.__signature__ = signature.replace(return_annotation=str)
    given = {
        key: each.annotation
        for key, each in signature.parameters.items()
        if each.annotation is not each.empty
    }
    wrapper.__annotations__ = given | {"return": str}
    return cast(Callable[..., Any], wrapper)
