"""Telegram Desktop's JSON export of a chat or of an account."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, timezone
from functools import partial
from typing import Any

from .._model import NOTICE, Entry, Message, each, numbered
from ..sources.document import Document
from ..sources.folders import Folder
from ._fields import label

name = "telegram"
folder = Folder(r"(?P<root>.*/)result\.json", beside=r"(chats|contacts|files|lists|stickers)/.*")

_CHATS = ("", "chats.list.item", "left_chats.list.item")
_WORDS = ("text", "title", "caption", "markdown", "expression")
_KINDS = ("_chat", "group", "_channel", "saved_messages", "replies", "verification_codes")


def recognises(document: Document) -> bool:
    if document.is_array or not document.sample:
        return False
    top = document.sample[0]
    if "messages" in top:
        from_telegram = any(f'"{key}"' in document.head for key in ("from_id", "actor_id", "date_unixtime"))
        return "id" in top and (from_telegram or str(top.get("type")).endswith(_KINDS))
    chats = top.get("chats")
    return (isinstance(chats, dict) and "list" in chats) or (
        "Telegram" in str(top.get("about")) and not document.one_a_line
    )


def read(document: Document) -> Iterator[Entry]:
    for chat in document.holders("messages", _CHATS):
        yield from each(numbered(chat["messages"], f"chat {chat.get('id')}"), partial(_message, chat=chat))


def _message(fields: dict[str, Any], place: str, chat: dict[str, Any]) -> list[Entry]:
    if fields.get("type") == "service":
        return [NOTICE]
    pieces = fields.get("text") or ""
    text = pieces if isinstance(pieces, str) else "".join(map(_piece, pieces))
    text = text or _rich(fields.get("rich_message")).strip()
    metadata = {"title": chat.get("name"), "forwarded_from": fields.get("forwarded_from")}
    return [
        Message(
            place,
            text,
            label(fields.get("from") or fields.get("from_id"), "speaker"),
            label(chat.get("id") or chat.get("name"), "chat id"),
            _time(fields.get("date"), fields.get("date_unixtime")),
            {key: value for key, value in metadata.items() if value},
            label(fields.get("id"), "id"),
            editable=True,
        )
    ]


def _piece(piece: Any) -> Any:
    return piece if isinstance(piece, str) else piece["text"]


def _rich(node: object, between: str = "\n") -> str:
    """The words of a formatted message: a tree of blocks, in which a `text` may be a list of pieces."""
    if isinstance(node, list):
        return between.join(filter(None, (_rich(each, between) for each in node)))
    if not isinstance(node, dict):
        return node if isinstance(node, str) else ""
    parts = (
        _rich(value, "" if key == "text" else " | " if key == "cells" else between and "\n")
        for key, value in node.items()
        if key in _WORDS or isinstance(value, list | dict)
    )
    is_ticked = node.get("checked") or node.get("is_checked") or node.get("task_state") == "checked"
    return ("[x] " if is_ticked else "") + "\n".join(filter(None, parts))


def _time(local: Any, unix: Any) -> object:
    """The instant, in the offset by which the exporting computer's clock differs from it."""
    if not (local and unix):
        return unix or local
    try:
        instant = datetime.fromtimestamp(int(unix), UTC)
        offset = datetime.fromisoformat(local).replace(tzinfo=UTC) - instant
    except (ValueError, OverflowError, OSError):
        return unix
    is_zone = abs(offset) <= timedelta(hours=14) and not offset % timedelta(minutes=15)
    return instant.astimezone(timezone(offset)) if is_zone else instant
