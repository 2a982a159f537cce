"""Grok's data export."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from .._model import Entry, each
from ..sources.document import Document
from ..sources.folders import Folder
from . import claude

name = "grok"
folder = Folder(r"(?P<root>.*/)prod-grok-backend\.json", beside="prod-.*")

_CITATION = re.compile(r"<grok:render\b(?:[^<>]*/>|.*?(?:</grok:render>|\Z))", re.DOTALL)


def recognises(document: Document) -> bool:
    chats = document.sample[0].get("conversations") if document.sample else None
    if chats == [] and document.source.path.name == "prod-grok-backend.json":
        return True
    return isinstance(chats, list) and any(
        isinstance(chat, dict) and chat.keys() >= {"conversation", "responses"} for chat in chats
    )


def read(document: Document) -> Iterator[Entry]:
    for export in document.holders("conversations"):
        chats = enumerate(export["conversations"], 1)
        yield from each(((f"conversation {number}", chat) for number, chat in chats), _conversation)


def _conversation(chat: dict[str, Any], place: str) -> Iterator[Entry]:
    """It is a tree of turns, as Claude's is."""
    about = chat["conversation"]
    as_claude = {
        "uuid": about.get("id") or about.get("conversation_id"),
        "name": about.get("title"),
        "created_at": _time(about.get("create_time")),
        "current_leaf_message_uuid": about.get("leaf_response_id"),
        "chat_messages": [_turn(each.get("response", each)) for each in chat["responses"] or []],
    }
    return claude.conversation(as_claude, place)


def _turn(response: dict[str, Any]) -> dict[str, Any]:
    is_human = str(response.get("sender")).lower() in ("human", "user")
    text = response.get("message") or ""
    return {
        "uuid": response.get("_id") or response.get("response_id"),
        "parent_message_uuid": response.get("parent_response_id"),
        "sender": "human" if is_human else "assistant",
        "text": text if is_human else _CITATION.sub("", text),
        "created_at": _time(response.get("create_time")),
    }


def _time(value: Any) -> object:
    """MongoDB writes a time as `{"$date": {"$numberLong": milliseconds}}`."""
    while isinstance(value, dict):
        value = value.get("$date") or value.get("$numberLong")
    is_number = re.fullmatch(r"\d{12,13}", str(value))
    return datetime.fromtimestamp(int(value) / 1000, UTC).isoformat() if is_number else value
