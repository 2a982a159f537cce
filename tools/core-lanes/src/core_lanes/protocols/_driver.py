"""Calls a system for a lane: times each call, and pins every fault on the system by name."""

import inspect
import reprlib
import time
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any, ClassVar, Self

from core_lanes._errors import NotCoveredError, SystemFaultError, UsageError
from core_lanes._system import System, accepted

if TYPE_CHECKING:
    import asyncio


class Driver:
    """Builds a system and closes it again: `with MemoryDriver(system, folder=path) as memory: ...`.

    The factory gets those of `offered` that it names. If it raises `NotImplementedError`, the case
    is listed as not covered. The factory and the methods may be `async`; they share one event loop.
    """

    required: ClassVar[tuple[str, ...]] = ()
    """The methods of the protocol's required core."""

    def __init__(self, system: System | None, **offered: object) -> None:
        if system is None:
            raise ValueError("this case has no system; pass one as Case(system=...)")
        self.name = system.name
        self.elapsed_ns = 0
        """How long the last call took, without the driver's own checks."""
        self._closed = False
        self._runner: asyncio.Runner | None = None
        try:
            self._build(system, offered)
        except BaseException:
            self._close_loop()
            raise

    def _build(self, system: System, offered: dict[str, object]) -> None:
        try:
            built = system.build(**offered)
            self._target = self._wait_for(built) if inspect.iscoroutine(built) else built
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

    def can(self, capability: str) -> bool:
        """Whether the system has this optional method or attribute."""
        return self.attribute(capability) is not None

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
        try:
            started = time.perf_counter_ns()
            answer = function(*args, **keywords)
            self.elapsed_ns = time.perf_counter_ns() - started
            if inspect.isawaitable(answer):
                answer = self._wait_for(answer)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # A Rust panic or a cancelled task is no `Exception`.
            raise self._raised(f"{method}()", error) from error
        return answer

    def nonsense(self, method: str, answer: object, expected: str) -> SystemFaultError:
        """The error to raise for an answer that breaks the protocol."""
        return SystemFaultError(f"{self.name}: {method} gave {reprlib.repr(answer)}; expected {expected}")

    def close(self) -> None:
        """Call the system's `close`, if it has one, once."""
        if not self._closed:
            self._closed = True
            try:
                if self.can("close"):
                    self.call("close")
            finally:
                self._close_loop()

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

    def _close_loop(self) -> None:
        if self._runner:
            self._runner.close()

    def _raised(self, place: str, error: BaseException) -> SystemFaultError:
        cause = ": ".join(filter(None, [type(error).__name__, str(error)]))
        return SystemFaultError(f"{self.name}: {place} raised {cause}")
