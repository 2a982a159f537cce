"""Slack's workspace export: a folder for each channel, and in it a file for each day."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from .._model import NOTICE, Bad, Entry, Message, Note, each
from ..sources.document import Document
from ..sources.folders import Folder

name = "slack"
folder = Folder(
    r"(?P<root>.*/)[^/]+/\d{4}-\d\d-\d\d\.json",
    beside=r"[^/]+\.json|(FC:[^/]*|__uploads)/.*",
    marker="users.json",
)

_SPEECH = (
    None,
    "bot_message",
    "me_message",
    "thread_broadcast",
    "reply_broadcast",
    "file_share",
    "file_comment",
)
_MARKUP = re.compile(r"<((?:[@#!]|[\w+.-]+:)[^<>|]+)(?:\|([^<>]*))?>")


def recognises(document: Document) -> bool:
    return document.is_array and any(
        record.get("type") == "message" and re.fullmatch(r"\d+\.\d+", str(record.get("ts")))
        for record in document.sample
    )


def read(document: Document) -> Iterator[Entry]:
    location = document.source.location
    key = ("slack", location.parent.parent)
    if key not in document.source.shared:
        document.source.shared[key] = dict(_directory(document))
        if not document.source.shared[key]:
            yield Note("no users.json stands beside its folder, so some people are known only by their ids")
    names = document.source.shared[key]
    yield from each(document.records(), partial(_message, channel=location.parent.name, names=names))


def _directory(document: Document) -> Iterator[tuple[str, str]]:
    for file in ("org_users", "users", "channels", "groups"):
        listing = document.beside(f"../{file}.json")
        for record in listing.records() if listing else ():
            if not isinstance(record, Bad) and isinstance(record[1], dict):
                yield str(record[1].get("id")), _name(record[1])


def _name(fields: dict[str, Any]) -> str:
    both = fields | (fields.get("profile") or {})
    return str(next(filter(None, map(both.get, ("real_name", "display_name", "name"))), ""))


def _message(fields: dict[str, Any], place: str, channel: str, names: dict[str, str]) -> list[Entry]:
    if fields.get("subtype") not in _SPEECH:
        return [NOTICE]
    user = fields.get("user") or fields.get("bot_id") or ""
    if not names.get(user) and fields.get("user_profile"):
        names[user] = _name(fields["user_profile"])
    speaker = fields.get("username") or names.get(user) or _name(fields.get("bot_profile") or {}) or user
    # Bots often say all that they have to say in attachments.
    attached = (part.get("text") or part.get("fallback") or "" for part in fields.get("attachments") or [])
    text = _MARKUP.sub(partial(_shown, names=names), fields.get("text") or "\n".join(attached))
    text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    metadata = {"thread": fields["thread_ts"]} if fields.get("thread_ts") else {}
    # Without the channel in the id, one that is renamed is not stored again.
    local_id = f"{user}/{fields['ts']}"
    return [
        Message(place, text, speaker, channel, fields["ts"], metadata, local_id, editable=True, scope="slack")
    ]


def _shown(markup: re.Match[str], names: dict[str, str]) -> str:
    target, label = markup.groups("")
    if target[0] in "@#":
        return target[0] + (names.get(target[1:]) or label or target[1:])
    if target[0] == "!":
        return label or "@" + target[1:]
    return f"{label} ({target})" if label and label not in target else label or target
