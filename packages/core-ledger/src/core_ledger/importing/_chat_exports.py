"""The conversations in ChatGPT's and Claude's data exports."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ._fields import label, text_of
from ._model import Bad, Entry, Message, Skipped, UnreadableError, excerpt

_REASONING = ("thoughts", "reasoning_recap")
_HIDDEN = ("user_editable_context", "model_editable_context")


def read_chatgpt(conversation: dict[str, Any], place: str) -> Iterator[Entry]:
    """Read the branch that the user last saw; edits and regenerated replies leave others behind."""
    nodes = _object(conversation["mapping"], "mapping")
    session = label(conversation.get("conversation_id") or conversation.get("id"), "conversation id")
    title = label(conversation.get("title"), "title")
    branch = _branch(nodes, conversation.get("current_node"))
    if branch and (lost := nodes[branch[0]].get("parent")):
        yield Bad(place, f"the node {excerpt(lost)} is missing, so earlier messages are too; export again")
    elsewhere = [nodes[key] for key in nodes.keys() - set(branch)]
    if abandoned := sum(isinstance(node, dict) and bool(node.get("message")) for node in elsewhere):
        yield Skipped("on abandoned branches", abandoned)
    time = conversation.get("create_time")
    for key in branch:
        if nodes[key].get("message") is None:
            continue
        where = f"{place}, node {excerpt(key)}"
        try:
            message = _object(nodes[key]["message"], "message")
            time = message.get("create_time") or time
            entry = _chatgpt_message(message, where)
        except UnreadableError as error:
            yield Bad(where, str(error))
            continue
        if isinstance(entry, Message):
            entry.session, entry.thread, entry.local_id, entry.time = session, place, key, time
            entry.metadata = {"title": title} if title else {}
        yield entry


def read_claude(conversation: dict[str, Any], place: str) -> Iterator[Entry]:
    messages = conversation["chat_messages"] or []
    if not isinstance(messages, list):
        raise UnreadableError(f"chat_messages is {excerpt(messages)}, not a list; export again")
    session = label(conversation.get("uuid") or conversation.get("id"), "conversation id")
    title = label(conversation.get("name"), "title")
    time = conversation.get("created_at")
    for number, message in enumerate(messages, 1):
        where = f"{place}, message {number}"
        try:
            time = _object(message, "message").get("created_at") or time
            entries = list(_claude_message(message, where))
        except UnreadableError as error:
            yield Bad(where, str(error))
            continue
        for entry in entries:
            entry.session, entry.thread, entry.time = session, place, time
            if title:
                entry.metadata["title"] = title
        yield from entries
        if not entries:
            yield Skipped("with no text")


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
        return time if isinstance(time, int | float) else 0

    if not all(isinstance(node, dict) for node in nodes.values()):
        raise UnreadableError("a node of the mapping is not an object; export again")
    parents = {str(node.get("parent")) for node in nodes.values()}
    leaves = [key for key in nodes if key not in parents] or list(nodes)
    return max(reversed(leaves), key=created, default=None)


def _chatgpt_message(message: dict[str, Any], place: str) -> Message | Skipped:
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
        return Skipped("hidden")
    if role == "tool" or _role(message.get("recipient")) not in (None, "all"):
        return Skipped("tool calls and results")
    text = text_of(content.get("parts") or content.get("text") if isinstance(content, dict) else content)
    return Message(place, text, speaker=role) if text.strip() else Skipped("with no text")


def _claude_message(message: dict[str, Any], place: str) -> Iterator[Message]:
    sender = _role(message.get("sender"))
    speaker = "user" if sender == "human" else sender
    uuid = label(message.get("uuid"), "message id")
    blocks = message.get("content")
    text = text_of(blocks)
    # `text` repeats reasoning and holds placeholders for tool use, so it cannot stand in for such blocks.
    if not text.strip() and not (sender == "assistant" and _has_other_blocks(blocks)):
        text = text_of(message.get("text"))
    if text.strip():
        yield Message(place, text, speaker=speaker, local_id=uuid)
    attachments = message.get("attachments")
    for number, attachment in enumerate(attachments if isinstance(attachments, list) else [], 1):
        # Long pasted text is exported as an attachment.
        pasted = text_of(_object(attachment, "attachment").get("extracted_content"))
        if pasted.strip():
            name = label(attachment.get("file_name"), "file name") or "pasted text"
            local_id = uuid and f"{uuid}/attachment-{number}"
            yield Message(place, pasted, speaker=speaker, local_id=local_id, metadata={"attachment": name})


def _role(value: object) -> str | None:
    role = label(value, "role")
    return role and role.lower()


def _has_other_blocks(blocks: object) -> bool:
    return isinstance(blocks, list) and any(
        isinstance(block, dict) and block.get("type") not in (None, "text") for block in blocks
    )


def _object(value: object, name: str) -> dict[str, Any]:
    if value is None and name in ("mapping", "metadata", "message"):
        return {}
    if not isinstance(value, dict):
        raise UnreadableError(f"the {name} is {excerpt(value)}, not an object; export again")
    return value
