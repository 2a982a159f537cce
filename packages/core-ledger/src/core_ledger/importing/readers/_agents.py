"""What the logs and prompt histories of coding agents have in common."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

from .._model import Skipped, canonical, fingerprint
from ._fields import text_of

COMMAND = Skipped("commands")
BOOKKEEPING = Skipped("lines that are no message")

_COMMAND = re.compile(r"!|/(?!(bin|dev|etc|home|mnt|opt|root|srv|tmp|usr|var)\s)[a-zA-Z][\w:-]*(\s|$)")


class PromptIds:
    """Ids that a session's log and the prompt history both arrive at, so a prompt is stored once."""

    def __init__(self) -> None:
        self._said: Counter[bytes] = Counter()

    def next(self, session: str | None, speaker: str, text: str) -> str:
        key = fingerprint(session, speaker, canonical(text))
        self._said[key] += 1
        return f"{key.hex()}.{self._said[key]}"


def is_command(prompt: str) -> bool:
    """A slash or shell command, and not a prompt that opens with a path."""
    return bool(_COMMAND.match(prompt))


def texts(content: Any) -> list[str]:
    """Each text block by itself, since a tool adds its own blocks to the person's."""
    return [text_of([block]) for block in (content if isinstance(content, list) else [content])]
