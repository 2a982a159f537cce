"""ChatGPT's data export."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .._model import HIDDEN, NO_TEXT, TOOL_USE, Bad, Entry, Message, Skipped, UnreadableError, each, excerpt
from ..sources.document import Document
from ..sources.folders import Folder
from ._fields import label, text_of

name = "chatgpt"
folder = (
    Folder(r"(?P<root>.*/)conversations(-\d+)?\.json"),
    # The Privacy Portal keeps uploads and account data beside the conversations.
    Folder(
        r"(?P<root>.*?/)(User Online Activity/)?Conversations_[^/]*(\.zip|/conversations(-\d+)?\.json)",
        beside=r"Files_.*|(User Online Activity|User Profile|Contact Info|Financial)/.*|report\.html",
    ),
)

_CLOCKS_APART_SECONDS = 600
_REASONING = ("thoughts", "reasoning_recap")
_HIDDEN = ("user_editable_context", "model_editable_context")
_HAS_MARKER = re.compile("[\ue200-\ue206†]")
# U+E200 opens a marker, U+E202 parts its kind and arguments, and U+E201 closes it.
_MARKER = re.compile(
    r"( ?)(?:\ue200(\w*)\ue202?([^\ue200\ue201]*)(?:\ue201|$)|【\d+(?::\d+)?†[^【】]*】)|[\ue200-\ue206]"
)


def recognises(document: Document) -> bool:
    first = document.sample[0] if document.sample else {}
    is_empty = document.source.path.name == "conversations.json" and document.head.strip() == "[]"
    return is_empty or (isinstance(first.get("mapping"), dict) and "text" not in first)


def read(document: Document) -> Iterator[Entry]:
    return each(document.records(), conversation)


def conversation(chat: dict[str, Any], place: str) -> Iterator[Entry]:
    """Read the branch that the user last saw; edits and regenerated replies leave others behind."""
    nodes = _object(chat["mapping"], "mapping")
    session = label(chat.get("conversation_id") or chat.get("id"), "conversation id")
    title = label(chat.get("title"), "title")
    branch = _branch(nodes, chat.get("current_node"))
    if branch and (lost := nodes[branch[0]].get("parent")):
        yield Bad(place, f"the node {excerpt(lost)} is missing, so earlier messages are too; export again")
    elsewhere = [nodes[key] for key in nodes.keys() - set(branch)]
    if abandoned := sum(isinstance(node, dict) and bool(node.get("message")) for node in elsewhere):
        yield Skipped("on abandoned branches", abandoned)
    time = None
    for key in branch:
        if nodes[key].get("message") is None:
            continue
        where = f"{place}, node {excerpt(key)}"
        try:
            message = _object(nodes[key]["message"], "message")
            time = _not_before(message.get("create_time") or time or chat.get("create_time"), time)
            entry = _message(message, where)
        except UnreadableError as error:
            yield Bad(where, str(error))
            continue
        if isinstance(entry, Message):
            entry.session, entry.thread, entry.local_id, entry.time = session, place, key, time
            entry.metadata = {"title": title} if title else {}
            entry.editable = True
        yield entry


def _not_before(time: Any, previous: Any) -> object:
    """Different servers stamp a prompt and its reply, and their clocks differ a little."""
    with suppress(TypeError):
        if 0 < previous - time < _CLOCKS_APART_SECONDS:
            return previous
    return time


def _branch(nodes: dict[str, Any], current: object) -> list[str]:
    if current is None:
        current = _newest_leaf(nodes)
    elif not isinstance(current, str) or current not in nodes:
        raise UnreadableError(f"current_node {excerpt(current)} is not in the mapping; export again")
    branch: dict[str, None] = {}
    while isinstance(current, str) and current in nodes:
        if current in branch:
            raise UnreadableError(f"the node {excerpt(current)} is its own ancestor; export again")
        branch[current] = None
        current = _object(nodes[current], "node").get("parent")
    return list(reversed(branch))


def _newest_leaf(nodes: dict[str, Any]) -> str | None:
    def created(key: str) -> float:
        time = _object(nodes[key].get("message"), "message").get("create_time")
        return float(time or 0)

    if not all(isinstance(node, dict) for node in nodes.values()):
        raise UnreadableError("a node of the mapping is not an object; export again")
    parents = {str(node.get("parent")) for node in nodes.values()}
    leaves = [key for key in nodes if key not in parents] or list(nodes)
    return max(reversed(leaves), key=created, default=None)


def _message(message: dict[str, Any], place: str) -> Message | Skipped:
    author = message.get("author")
    role = _role(author.get("role") if isinstance(author, dict) else author)
    metadata = _object(message.get("metadata"), "metadata")
    content = message.get("content")
    kind = content.get("content_type") if isinstance(content, dict) else None
    if (
        kind in _REASONING
        or message.get("channel") == "analysis"
        or metadata.get("is_thinking_preamble_message")
    ):
        return Skipped("reasoning")
    if kind in _HIDDEN or role == "system" or metadata.get("is_visually_hidden_from_conversation"):
        return HIDDEN
    if role == "tool" or _role(message.get("recipient")) not in (None, "all"):
        return TOOL_USE
    text = text_of(content.get("parts") or content.get("text") if isinstance(content, dict) else content)
    if role == "assistant" and _HAS_MARKER.search(text):
        text = _MARKER.sub(_shown, text)
    return Message(place, text, speaker=role) if text.strip() else NO_TEXT


def _shown(marker: re.Match[str]) -> str:
    """The words that a marker puts into the sentence: an entity's name or a link's label."""
    space, kind, arguments = marker.groups("")
    if kind in ("url", "link_title", "video"):
        return space + arguments.partition("\ue202")[0]
    if kind.endswith("entity") or kind == "product":
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            arguments = str(json.loads(arguments)[1])
        return space + arguments
    return ""


def _role(value: object) -> str | None:
    role = label(value, "role")
    return role and role.lower()


def _object(value: object, name: str) -> dict[str, Any]:
    if value is None and name in ("mapping", "metadata", "message"):
        return {}
    if not isinstance(value, dict):
        raise UnreadableError(f"the {name} is {excerpt(value)}, not an object; export again")
    return value
