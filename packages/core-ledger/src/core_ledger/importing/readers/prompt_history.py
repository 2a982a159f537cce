"""The `history.jsonl` of Claude Code and of Codex, which outlives the logs of the sessions."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from .._model import Entry, Message
from ..sources.document import Document
from ..sources.folders import Folder
from ._agents import COMMAND, Log, is_command

name = "prompt-history"
folder = Folder(r"(?P<root>.*/\.(claude|codex)/)history\.jsonl|.*/history\.jsonl")

_PASTE = re.compile(r"\[Pasted text #(\d+)(?: \+\d+ lines?)?\]")


def recognises(document: Document) -> bool:
    is_codex = any(record.keys() == {"session_id", "ts", "text"} for record in document.sample)
    return document.has("display", "timestamp", "project") or (
        is_codex and "history" in document.source.path.name
    )


def read(document: Document) -> Iterator[Entry]:
    return _History(document).read(document.records())


class _History(Log):
    def __init__(self, document: Document) -> None:
        super().__init__(options=document.options)
        self._document = document

    def line(self, line: dict[str, Any], place: str) -> list[Entry]:
        def pasted(placeholder: re.Match[str]) -> str:
            paste = (line.get("pastedContents") or {}).get(placeholder[1], {})
            digest = paste.get("contentHash", "")
            cached = self._document.beside(f"paste-cache/{digest}.txt") if digest.isalnum() else None
            return paste.get("content") or ("".join(cached.lines()) if cached else placeholder[0])

        typed = line["text"] if "text" in line else line["display"]
        if is_command(typed):
            return [COMMAND]
        text, folder = _PASTE.sub(pasted, typed).strip(), line.get("project")
        session = line.get("sessionId") or line.get("session_id")
        message = Message(place, text, "user", session or folder, line.get("timestamp") or line.get("ts"))
        if session:
            message.local_id, message.echo = self._next_id(session, "user", text), True
        return self._said(message, folder)
