"""JSON and JSON Lines of any origin: messages, lists of them, and lines of the ledger's own export."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from typing import Any

from .._model import Entry, Exported, Message, Record, UnreadableError, each, excerpt, numbered
from ..sources.document import Document
from ..sources.json_stream import with_floats
from . import chatgpt, claude
from ._fields import Fields, label

name = "json"

EXPORT_KEY = "ledger_export"
MAX_LIST_DEPTH = 8

_LIST_KEYS = (
    *("messages", "conversations", "conversation", "events", "history", "turns"),
    *("items", "data", "results", "memories"),
)
_READ_WHOLE_BYTES = 2**22


@dataclass(frozen=True)
class _Parent:
    """What a conversation hands down to its messages."""

    thread: str | None = None
    session: str | None = None
    time: object = None
    title: str | None = None
    namespace: str | None = None
    depth: int = 0


def recognises(document: Document) -> bool:
    return document.is_json or document.suffix in (".json", ".jsonl", ".ndjson")


def read(document: Document) -> Iterator[Entry]:
    fields = Fields(document.options.fields)
    return each(_records(document, fields), partial(_read, parent=_Parent(), fields=fields))


def _records(document: Document, fields: Fields) -> Iterable[Record]:
    """An object that wraps a whole large file has its list streamed."""
    if document.source.size > _READ_WHOLE_BYTES and not (document.is_array or document.one_a_line):
        key = _list_key(document.sample[0], fields) if document.sample else None
        if key:
            return ((f"item {number}", holder) for number, holder in enumerate(document.holders(key), 1))
    return document.records()


def _read(value: Any, place: str, parent: _Parent, fields: Fields) -> Iterable[Entry]:
    if isinstance(value, list):
        return _read_list(value, place, parent, fields)
    if not isinstance(value, dict):
        raise UnreadableError(f'is {excerpt(value)}, not a message; write it as {{"text": "..."}}')
    if EXPORT_KEY in value:
        return [Exported(place, with_floats(value))]
    if "mapping" in value and "text" not in value:
        return chatgpt.conversation(value, place)
    if "chat_messages" in value:
        return claude.conversation(value, place)
    if key := _list_key(value, fields):
        return _read_list(value[key], place, _conversation(value, parent, fields), fields)
    return _read_message(value, place, parent, fields)


def _list_key(record: dict[str, Any], fields: Fields) -> str | None:
    has_text = "text" in fields.layout(tuple(record)).parts
    keys = ("messages",) if has_text else _LIST_KEYS
    return next((key for key in keys if key in record and isinstance(record[key], list | Iterator)), None)


def _conversation(record: dict[str, Any], parent: _Parent, fields: Fields) -> _Parent:
    scalars = {key: value for key, value in record.items() if isinstance(value, str | int | float | Decimal)}
    values = {part: scalars[key] for part, key in fields.layout(tuple(scalars)).parts.items()}
    return replace(
        parent,
        session=label(values.get("session", values.get("id")), "session") or parent.session,
        time=values.get("time") or parent.time,
        title=label(scalars.get("title"), "title"),
        namespace=label(values.get("namespace"), "namespace") or parent.namespace,
    )


def _read_list(items: Iterable[Any], place: str, parent: _Parent, fields: Fields) -> Iterator[Entry]:
    if parent.depth == MAX_LIST_DEPTH:
        raise UnreadableError(f"lists are nested more than {MAX_LIST_DEPTH} deep; flatten them")
    inner = replace(parent, thread=place, depth=parent.depth + 1)
    return each(numbered(items, place), partial(_read, parent=inner, fields=fields))


def _read_message(record: dict[str, Any], place: str, parent: _Parent, fields: Fields) -> Iterator[Entry]:
    if "from" in record and "value" in record:  # ShareGPT's spelling of role and content
        record = {"content" if key == "value" else key: value for key, value in record.items()}
    if isinstance(inner := record.get("message"), dict) and "content" in inner:  # a log's envelope
        record = inner | {key: value for key, value in record.items() if key != "message"}
    for entry in fields.read(record, place):
        if isinstance(entry, Message):
            entry.session = entry.session or parent.session
            entry.namespace = entry.namespace or parent.namespace
            entry.time = parent.time if entry.time is None else entry.time
            if entry.speaker:
                entry.thread = parent.thread or ("file" if "role" in record else None)
            if parent.title:
                entry.metadata.setdefault("title", parent.title)
        yield entry
