"""What a responder is handed, and what it gives back."""

from collections.abc import Awaitable, Callable
from dataclasses import astuple, dataclass
from typing import Protocol

from core_ledger import Capsule
from core_runtime._bounder import ToolResult
from core_runtime._dialogue import Exchange, ToolCall
from core_runtime._tools import Toolbox


@dataclass(frozen=True)
class Usage:
    """Tokens, as a model's server counted them."""

    prompt_tokens: int = 0
    completion_tokens: int = 0
    reasoning_tokens: int = 0
    """Those of the completion that were thought."""
    cached_tokens: int = 0
    """Those of the prompt that the server had cached."""

    @property
    def total_tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class Prompt:
    text: str
    speaker: str
    at: str
    """The turn's time, as ISO 8601 in UTC."""
    capsule: Capsule
    dialogue: tuple[Exchange, ...]
    """The last few turns, oldest first."""
    referents: tuple[str, ...]
    """The names in those turns, the latest turn's first."""
    tool_results: tuple[ToolResult, ...]
    """Those given to the runtime since the last turn."""
    tools: Toolbox
    interrupted_calls: tuple[ToolCall, ...] = ()
    """What ran, or may have, in attempts at this turn that failed or were killed."""
    on_text: Callable[[str], None] | None = None
    """Takes the reply piece by piece. None unless the caller wants it streamed."""
    add_usage: Callable[[Usage], None] = lambda usage: None
    """Adds to `turn.usage`."""


@dataclass(frozen=True)
class Reply:
    text: str
    quotes: tuple[str, ...] | None = None
    """Source ids, for a reply that says nothing but what those sources say.

    Such a reply is an echo: it is remembered but never recalled as evidence, and it is forgotten with
    its sources. Leave None for a reply with words of its own, as a model's has.
    """


class Responder(Protocol):
    """Any callable, sync or async: `Runtime.open(folder, responder=lambda prompt: prompt.capsule.text)`."""

    def __call__(self, prompt: Prompt, /) -> str | Reply | Awaitable[str | Reply]: ...
