"""Claude.ai's data export."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from .._model import NO_TEXT, Bad, Entry, Message, Refusal, Skipped, UnreadableError, each, excerpt
from ..sources.document import Document
from ..sources.files import Source, unpacked
from ..sources.folders import Folder
from . import chatgpt
from ._fields import label, text_of

name = "claude"
_OTHER_PARTS = "light_metadata|projects|memories|feedback|frames|design_chats|claude_code_cloud|users|account"
folder = (
    chatgpt.folder[0],
    Folder(
        r"(?P<root>.*/)conversations(-[^/]*)?(\.zip|(?<=-\d{3})/conversations\.json)",
        beside=rf"({_OTHER_PARTS})[^/]*\.zip|[a-z_]+-\d{{3}}(\.zip|/.*)|[^/]*manifest[^/]*\.json",
    ),
)

_IN_OTHER_PART = re.compile(rf"/({_OTHER_PARTS})-0\d\d\.zip/")
_ROOT = "00000000-0000-4000-8000-000000000000"
_MARKUP = re.compile(
    r"<(antThinking|antArtifact)\b(?:[^<>]*/>|.*?(?:</\1>|\Z))\s*", re.DOTALL | re.IGNORECASE
)


class _Turn(NamedTuple):
    order: tuple[float, int, bool]
    place: str
    time: object
    fields: dict[str, Any]


def recognises(document: Document) -> bool:
    is_chats = any("chat_messages" in first for first in document.sample[:1])
    return is_chats or _is_manifest(document) or bool(_IN_OTHER_PART.search(str(document.source.location)))


def read(document: Document) -> Iterable[Entry]:
    if _IN_OTHER_PART.search(str(document.source.location)):
        return [Skipped("files of projects, memories and account data")]
    return each(document.records(), partial(_listed, document) if _is_manifest(document) else conversation)


def _is_manifest(document: Document) -> bool:
    return document.has("data_files") and "conversations" in document.head


def _listed(document: Document, manifest: dict[str, Any], place: str) -> Iterator[Entry]:
    """A manifest names the zips, which the user downloads one by one."""
    names = (PurePosixPath(part["filename"]).name for part in manifest["data_files"])
    for zip_name in (part for part in names if part.startswith("conversations")):
        if not (archive := document.source.beside(zip_name)):
            yield Bad(place, f"lists {excerpt(zip_name)}, which is not beside it; download it first")
            continue
        for member in unpacked(archive, _conversations_among):
            if isinstance(member, Source):
                yield from each(Document(member, document.options).records(), conversation)
            elif isinstance(member, Refusal):
                yield Bad(zip_name, member.reason)


def _conversations_among(files: list[Source]) -> list[Source]:
    return [file for file in files if file.path.name.startswith("conversations")]


def conversation(chat: dict[str, Any], place: str) -> Iterator[Entry]:
    messages = chat["chat_messages"] or []
    if not isinstance(messages, list):
        raise UnreadableError(f"chat_messages is {excerpt(messages)}, not a list; export again")
    session = label(chat.get("uuid") or chat.get("id"), "conversation id")
    title = label(chat.get("name"), "title")
    turns, time = [], chat.get("created_at")
    said_before: Counter[tuple[float, bool]] = Counter()
    for number, fields in enumerate(messages, 1):
        where = f"{place}, message {number}"
        if not isinstance(fields, dict):
            yield Bad(where, f"the message is {excerpt(fields)}, not an object; export again")
            continue
        # The list is in any order, and older replies have the very time of their prompts.
        time = fields.get("created_at") or time
        instant, is_reply = _seconds(time), fields.get("sender") != "human"
        said_before[instant, is_reply] += 1
        rank = said_before[instant, is_reply] if fields.get("created_at") else number
        turns.append(_Turn((instant, rank, is_reply), where, time, fields))
    visible = _branch(sorted(turns, key=lambda turn: turn.order), chat.get("current_leaf_message_uuid"))
    yield Skipped("on abandoned branches", len(turns) - len(visible))
    for turn in visible:
        for entry in each([(turn.place, turn.fields)], _message):
            if isinstance(entry, Message):
                entry.session, entry.thread, entry.time, entry.editable = session, place, turn.time, True
                entry.metadata |= {"title": title} if title else {}
            yield entry


def _seconds(time: Any) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        return datetime.fromisoformat(time).timestamp()
    return 0


def _branch(turns: list[_Turn], leaf: object) -> list[_Turn]:
    """Walk up from the leaf. Where a parent is not given, the turn before stands in for it."""
    positions = {turn.fields.get("uuid"): position for position, turn in enumerate(turns)}
    positions.pop(None, None)
    parents = [positions.get(turn.fields.get("parent_message_uuid")) for turn in turns]
    if all(parent is None for parent in parents):
        return turns
    leaves = set(range(len(turns))).difference(parents)
    at = positions.get(leaf, max(leaves, default=len(turns) - 1))
    branch: dict[int, _Turn] = {}
    while at >= 0 and at not in branch:
        branch[at] = turn = turns[at]
        if turn.fields.get("parent_message_uuid") == _ROOT and turn.fields.get("sender") == "human":
            break
        parent = parents[at]
        at = at - 1 if parent is None else parent
    return list(reversed(branch.values()))


def _message(message: dict[str, Any], place: str) -> list[Entry]:
    sender = (label(message.get("sender"), "role") or "").lower() or None
    speaker = "user" if sender == "human" else sender
    uuid = label(message.get("uuid"), "message id")
    blocks = message.get("content")
    text = text_of(blocks)
    # `text` repeats reasoning and holds placeholders for tool use, so it cannot stand in for such blocks.
    if not text.strip() and not (sender == "assistant" and _has_other_blocks(blocks)):
        text = text_of(message.get("text"))
    if sender == "assistant" and _MARKUP.search(text):
        text = _MARKUP.sub("", text).strip()
    entries: list[Entry] = [Message(place, text, speaker, local_id=uuid)] if text.strip() else []
    for number, attachment in enumerate(message.get("attachments") or [], 1):
        # Long pasted text is exported as an attachment.
        pasted = text_of(attachment.get("extracted_content"))
        if pasted.strip():
            metadata = {"attachment": label(attachment.get("file_name"), "file name") or "pasted text"}
            local_id = uuid and f"{uuid}/attachment-{number}"
            entries.append(Message(place, pasted, speaker, local_id=local_id, metadata=metadata))
    return entries or [NO_TEXT]


def _has_other_blocks(blocks: object) -> bool:
    return isinstance(blocks, list) and any(
        isinstance(block, dict) and block.get("type") not in (None, "text") for block in blocks
    )
