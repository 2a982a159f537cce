"""What a responder is handed, and what it gives back."""

from dataclasses import dataclass
from typing import Protocol

from core_ledger import Capsule
from core_runtime._bounder import ToolResult
from core_runtime._dialogue import Exchange
from core_runtime._tools import Toolbox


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


@dataclass(frozen=True)
class Reply:
    text: str
    quotes: tuple[str, ...] | None = None
    """Source ids, for a reply that says nothing but what those sources say.

    Such a reply is an echo: it is remembered but never recalled as evidence, and it is forgotten with
    its sources. Leave None for a reply with words of its own, as a model's has.
    """


class Responder(Protocol):
    """Any callable will do: `Runtime.open(folder, responder=lambda prompt: prompt.capsule.text)`."""

    def __call__(self, prompt: Prompt, /) -> str | Reply: ...
