"""Language models, as callables from a prompt to text. Any function of that shape serves as well."""

from collections.abc import Awaitable, Callable

from core_ledger.llm._command import OWN_CALL_VARIABLE, CommandModel
from core_ledger.llm._errors import ModelError, ReplyError, TooLongError
from core_ledger.llm._named import KEY_VARIABLE, open_model
from core_ledger.llm._server import ServerModel

Model = Callable[[str], str | Awaitable[str]]

__all__ = [
    "KEY_VARIABLE",
    "OWN_CALL_VARIABLE",
    "CommandModel",
    "Model",
    "ModelError",
    "ReplyError",
    "ServerModel",
    "TooLongError",
    "open_model",
]
