"""The tool-output-bounder protocol."""

from typing import Protocol

from core_lanes.protocols._driver import Driver

__all__ = ["Bounder", "BounderDriver"]


class Bounder(Protocol):
    """Decides what of a tool's output enters a model's context. Its factory may name `folder`.

    >>> class HeadAndTail:
    ...     def bound(self, tool, output):
    ...         return output if len(output) <= 2000 else f"{output[:900]} [...] {output[-900:]}"

    Optional, where `shown` is a text that `bound` returned. All that the model has is that text, so it
    is all that the system is given to find the output by:

    - `restore(shown) -> bytes`: the whole output as UTF-8, from the path that `shown` names.
    - `search(shown, query) -> str`: the text that enters the context for a search of the output.
    - `close()`.
    """

    def bound(self, tool: str, output: str, /) -> str:
        """The text that enters the context in place of `output`."""


class BounderDriver(Driver):
    required = ("bound",)

    def bound(self, tool: str, output: str) -> str:
        return self._text("bound", tool, output)

    def search(self, shown: str, query: str) -> str:
        return self._text("search", shown, query)

    def restore(self, shown: str) -> bytes:
        answer = self.call("restore", shown)
        if not isinstance(answer, bytes):
            raise self.nonsense("restore", answer, "bytes")
        return answer

    def _text(self, method: str, *args: str) -> str:
        answer = self.call(method, *args)
        if not isinstance(answer, str):
            raise self.nonsense(method, answer, "text")
        return answer
