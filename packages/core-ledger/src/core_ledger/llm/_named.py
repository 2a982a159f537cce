"""The model that the command line's `--llm` and `--model` name."""

import os

from core_ledger._base.errors import InvalidInputError
from core_ledger.llm._command import CommandModel
from core_ledger.llm._limits import DEFAULT_TIMEOUT
from core_ledger.llm._server import ServerModel

KEY_VARIABLE = "CORE_LEDGER_LLM_KEY"
"""Holds the server's API key, which on a command line every user of the machine could read."""


def open_model(
    llm: str, model: str | None = None, *, timeout: float = DEFAULT_TIMEOUT
) -> ServerModel | CommandModel:
    """`llm` is a server's address, or `cmd:COMMAND`. For a command, `model` is only the name to record."""
    llm = llm.strip()
    if llm.startswith("cmd:"):
        command = CommandModel(llm.removeprefix("cmd:"), timeout=timeout)
        command.name = model or command.name
        return command
    if not llm.lower().startswith(("http://", "https://")):
        raise InvalidInputError("--llm takes a server's address, such as http://HOST/v1, or 'cmd:COMMAND'")
    return ServerModel(llm, model or "", api_key=os.environ.get(KEY_VARIABLE), timeout=timeout)
