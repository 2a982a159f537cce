"""Facebook Messenger's and Instagram's JSON exports, and that of end-to-end encrypted chats."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from .._model import NOTICE, Entry, Message, each, numbered
from ..sources.document import Document
from ..sources.folders import Folder

name = "messenger"
folder = Folder(
    r"((?P<root>.*?/)(your_\w+_activity/)?messages/[^/]+/[^/]+/|.*/)message_\d+\.json", newest_first=True
)

_NOT_SPEECH = ("Call", "Subscribe", "Unsubscribe", "placeholder")
# Instagram gives its notices no type. In each pattern, the sender's name has become "You".
_NOTICE = re.compile(
    r"(You )?([Ll]iked a message|[Rr]eacted \S{1,12} to (your|\S+'s) message)\.?"
    r"|You (sent an attachment|shared a (story|post|reel)|(started|missed) an? (audio|video) (call|chat))\.?"
    r"|You (changed the (theme to .{1,40}|group photo)|named the group .+|left the group)\."
    r"|You (set (the|your|their own) nickname (for .+ )?to .+|added .+ to the group)\."
    r"|(Audio call|Video chat) ended|\S.{0,60} wasn't notified about this message because .{1,40}"
)


def recognises(document: Document) -> bool:
    marks = ('"timestamp_ms"', '"thread_path"', '"threadName"')
    return document.has("participants") and any(mark in document.head for mark in marks)


def read(document: Document) -> Iterator[Entry]:
    return each(document.records(), _chat)


def _chat(chat: dict[str, Any], place: str) -> Iterator[Entry]:
    title = _repaired(chat.get("title") or chat.get("threadName") or "")
    # The first part of the path changes when a chat is archived.
    session = _repaired(chat.get("thread_path", "")).rpartition("/")[2] or title or None
    records = list(numbered(chat["messages"], place))
    oldest_first = records if "threadName" in chat else reversed(records)
    return each(oldest_first, partial(_message, session=session, title=title))


def _message(fields: dict[str, Any], place: str, session: str | None, title: str) -> list[Entry]:
    is_unsent = fields.get("is_unsent") or fields.get("isUnsent")
    if is_unsent or "call_duration" in fields or fields.get("type") in _NOT_SPEECH:
        return [NOTICE]
    text = _repaired(fields.get("content") or "") or fields.get("text") or ""
    speaker = _repaired(fields.get("sender_name") or "") or fields.get("senderName")
    time = fields.get("timestamp_ms") or fields["timestamp"]
    metadata = {"title": title} if title else {}
    # An earlier import may have stored the notice as speech.
    withdrawn = NOTICE.reason if _is_notice(text.strip(), speaker or "", fields) else None
    return [Message(place, text, speaker, session, time, metadata, str(time), withdrawn=withdrawn)]


def _is_notice(text: str, speaker: str, fields: dict[str, Any]) -> bool:
    names = (name for name in (speaker, *speaker.split()[:1]) if name and text.startswith(f"{name} "))
    if name := next(names, None):
        # In any language, a share's notice is a short sentence about its sender.
        link = str((fields.get("share") or {}).get("link"))
        if "instagram.com/" in link and link not in text and text.endswith(".") and len(text.split()) < 9:
            return True
        text = "You" + text.removeprefix(name)
    return bool(_NOTICE.fullmatch(text))


def _repaired(text: str) -> str:
    """The export escapes each byte of UTF-8 as if it were a character."""
    try:
        return text.encode("latin-1").decode()
    except UnicodeError:
        return text
