"""A crash-safe, replayable turn loop that bounds tool output."""

from core_runtime._bounder import Bounder, ToolResult, ToolTotals
from core_runtime._chat import ChatResponder, Tool
from core_runtime._checkpoints import CUT_POINTS, TOOL_CUT_POINTS
from core_runtime._dialogue import Exchange, ToolCall
from core_runtime._errors import (
    CoreRuntimeError,
    InputError,
    ResponderError,
    StateDamagedError,
    StateLockedError,
    StateVersionError,
    StorageError,
)
from core_runtime._extractive import quote_capsule
from core_runtime._prompt import Prompt, Reply, Responder, Usage
from core_runtime._replay import Replay, replay
from core_runtime._runtime import Forgotten, Runtime
from core_runtime._tools import Toolbox
from core_runtime._turn import Turn

__all__ = [
    "CUT_POINTS",
    "TOOL_CUT_POINTS",
    "Bounder",
    "ChatResponder",
    "CoreRuntimeError",
    "Exchange",
    "Forgotten",
    "InputError",
    "Prompt",
    "Replay",
    "Reply",
    "Responder",
    "ResponderError",
    "Runtime",
    "StateDamagedError",
    "StateLockedError",
    "StateVersionError",
    "StorageError",
    "Tool",
    "ToolCall",
    "ToolResult",
    "ToolTotals",
    "Toolbox",
    "Turn",
    "Usage",
    "quote_capsule",
    "replay",
]
