"""Calls a system for a lane: times each call, and pins every fault on the system by name."""

import contextlib
import inspect
import reprlib
import sys
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

from core_lanes._base import activity
from core_lanes._base.errors import NotCoveredError, SystemFaultError, UsageError
from core_lanes._base.secrets import Secrets, in_environment
from core_lanes._model.system import System, accepted

if TYPE_CHECKING:
    import asyncio

_SHOWN = 160
_WHOLE_TEXTS = reprlib.Repr()
_WHOLE_TEXTS.maxstring = _WHOLE_TEXTS.maxother = sys.maxsize


class Driver:
    """Builds a system and closes it again: `with MemoryDriver(system, folder=path) as memory: ...`.

    The factory gets those of `offered` that it names. If it raises `NotImplementedError`, the case
    is listed as not covered. The factory and the methods may be `async`; they share one event loop.
    A factory that is a context manager or a generator is entered, and does its own closing.
    """

    required: ClassVar[tuple[str, ...]] = ()
    """The methods of the protocol's required core."""
    resets: ClassVar[bool] = False
    """Whether a system's optional `reset()` is called once it is built, to empty a server."""

    def __init__(self, system: System | None, **offered: object) -> None:
        if system is None:
            raise ValueError("this case has no system; pass one as Case(system=...)")
        self.name = system.name
        self.elapsed_ns = 0
        """How long the last call took, without the driver's own checks."""
        self._system = system
        self._calls = Counter[str]()
        self._closed = False
        self._leave: Callable[[], object] | None = None
        self._runner: asyncio.Runner | None = None
        try:
            self._build(system, offered)
            self._note_version()
            if self.resets and self.takes("reset", arguments=0):
                self._reset()
        except BaseException:
            with contextlib.suppress(SystemFaultError):
                self._release()
            raise

    def _build(self, system: System, offered: dict[str, object]) -> None:
        activity.note("its factory")
        try:
            built = system.build(**offered)
            self._target = self._entered(self._wait_for(built) if inspect.iscoroutine(built) else built)
        except NotImplementedError as error:
            raise NotCoveredError(f"{self.name}: {str(error) or 'does not support this case'}") from error
        except (UsageError, NotCoveredError, KeyboardInterrupt):
            raise
        except BaseException as error:
            raise self._raised("its factory", error) from error
        if lacking := [method for method in self.required if not self.can(method)]:
            raise SystemFaultError(
                f"{self.name} lacks {', '.join(lacking)}; the protocol needs {', '.join(self.required)}"
            )

    def _note_version(self) -> None:
        version = self.declared("version")
        if isinstance(version, str | int | float) and (versions := activity.versions.get()) is not None:
            versions.setdefault(self.name, str(version))

    def _entered(self, built: Any) -> Any:
        manager = built
        if inspect.isgenerator(built):
            manager = contextlib.contextmanager(lambda: built)()
        elif inspect.isasyncgen(built):
            manager = contextlib.asynccontextmanager(lambda: built)()
        if isinstance(manager, contextlib.AbstractContextManager):
            target = manager.__enter__()
            self._leave = lambda: manager.__exit__(None, None, None)
        elif isinstance(manager, contextlib.AbstractAsyncContextManager):
            target = self._wait_for(manager.__aenter__())
            self._leave = lambda: self._wait_for(manager.__aexit__(None, None, None))
        else:
            return built
        # An adapter may have an `__enter__` for other ends, which gives nothing or its connection.
        speaks = self.required and all(hasattr(built, method) for method in self.required)
        return built if speaks or target is None else target

    def _reset(self) -> None:
        if not activity.alone.get():
            raise UsageError(f"{self.name} has reset(), so its cases share one store; run it with --jobs 1")
        self.call("reset")

    def can(self, capability: str) -> bool:
        """Whether the system has this optional method or attribute."""
        return self.attribute(capability) is not None

    def takes(self, method: str, *, arguments: int) -> bool:
        """Whether it has this optional method, and not one of its own that only shares the name."""
        try:
            inspect.signature(self.attribute(method)).bind(*[None] * arguments)
        except (TypeError, ValueError):
            return False
        return True

    def declared(self, name: str) -> Any:
        """An attribute of the system, or else of its factory."""
        value = self.attribute(name)
        return self._system.declared(name) if value is None else value

    def attribute(self, name: str, default: Any = None) -> Any:
        try:
            return getattr(self._target, name, default)
        except Exception as error:
            raise self._raised(name, error) from error

    def call(self, method: str, /, *args: object, **offered: object) -> Any:
        """Call a method with `args`, and with those of `offered` that it names."""
        function = self.attribute(method)
        if not callable(function):
            raise self.nonsense(method, function, "a method")
        keywords = accepted(function, offered) if offered else {}
        self._calls[method] += 1
        activity.note(place := self._place(method, args))
        try:
            started = time.perf_counter_ns()
            answer = function(*args, **keywords)
            self.elapsed_ns = time.perf_counter_ns() - started
            if inspect.isawaitable(answer):
                answer = self._wait_for(answer)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # A Rust panic or a cancelled task is no `Exception`.
            raise self._raised(place, error) from error
        return answer

    def _place(self, method: str, args: Sequence[Any]) -> str:
        """Where a fault came, for its message."""
        return f"{method}() (call {self._calls[method]:,})" if self._calls[method] > 1 else f"{method}()"

    def nonsense(self, method: str, answer: object, expected: str) -> SystemFaultError:
        """The error to raise for an answer that breaks the protocol."""
        # Hidden before it is shortened, since half of a secret would no longer be recognised.
        shown = Secrets(self._system.private_values(), in_environment()).from_error(_WHOLE_TEXTS.repr(answer))
        shown = shown if len(shown) <= _SHOWN else f"{shown[:_SHOWN]}..."
        return SystemFaultError(f"{self.name}: {method} gave {shown}; expected {expected}")

    def close(self) -> None:
        """Call the system's `close`, if it has one, once."""
        if not self._closed:
            self._closed = True
            try:
                if not self._leave and self.can("close"):
                    self.call("close")
            finally:
                self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            self.close()
        except SystemFaultError:
            if error is None:  # Otherwise the first fault is the one to report.
                raise

    def _wait_for(self, answer: Awaitable[Any]) -> Any:
        import asyncio  # Slow to import, and most systems never need it.

        async def timed() -> Any:
            started = time.perf_counter_ns()
            result = await answer
            self.elapsed_ns += time.perf_counter_ns() - started
            return result

        self._runner = self._runner or asyncio.Runner()
        return self._runner.run(timed())

    def _release(self) -> None:
        try:
            if self._leave:
                activity.note("its factory's ending")
                self._leave()
        except Exception as error:
            raise self._raised("its factory's ending", error) from error
        finally:
            if self._runner:
                self._runner.close()

    def _raised(self, place: str, error: BaseException) -> SystemFaultError:
        cause = ": ".join(filter(None, [type(error).__name__, str(error)]))
        return SystemFaultError(f"{self.name}: {place} raised {cause}")
