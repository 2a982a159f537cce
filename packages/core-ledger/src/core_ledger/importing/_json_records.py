"""Tell what each JSON record is: a message, a conversation, or a line of the ledger's own export."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from core_ledger._export import FORMAT_KEY

from ._chat_exports import read_chatgpt, read_claude
from ._decoding import Text
from ._fields import Fields, label
from ._json_values import LIST_KEYS, read_values
from ._model import Bad, Entry, Exported, Message, UnreadableError, excerpt

MAX_LIST_DEPTH = 8


@dataclass(frozen=True)
class _Parent:
    """What a conversation hands down to its messages."""

    thread: str | None = None
    session: str | None = None
    time: object = None
    title: str | None = None
    namespace: str | None = None
    depth: int = 0


def read_json(text: Text, head: str, fields: Fields) -> Iterator[Entry]:
    top = _Parent()
    for found in read_values(text, head):
        if isinstance(found, Bad):
            yield found
        else:
            yield from _read(found[1], found[0], top, fields)


def _read(value: Any, place: str, parent: _Parent, fields: Fields) -> Iterator[Entry]:
    try:
        if isinstance(value, list):
            yield from _read_list(value, place, parent, fields)
        elif not isinstance(value, dict):
            raise UnreadableError(f'is {excerpt(value)}, not a message; write it as {{"text": "..."}}')
        elif FORMAT_KEY in value:
            yield Exported(place, value)
        elif "mapping" in value and "text" not in value:
            yield from read_chatgpt(value, place)
        elif "chat_messages" in value:
            yield from read_claude(value, place)
        elif key := _list_key(value, fields):
            yield from _read_list(value[key], place, _conversation(value, parent, fields), fields)
        else:
            yield from _read_message(value, place, parent, fields)
    except UnreadableError as error:
        yield Bad(error.place or place, str(error))


def _list_key(record: dict[str, Any], fields: Fields) -> str | None:
    has_text = "text" in fields.layout(tuple(record)).parts
    keys = ("messages",) if has_text else LIST_KEYS
    return next((key for key in keys if key in record and isinstance(record[key], list | Iterator)), None)


def _conversation(record: dict[str, Any], parent: _Parent, fields: Fields) -> _Parent:
    scalars = {key: value for key, value in record.items() if isinstance(value, str | int | float)}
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
    for number, item in enumerate(items, 1):
        yield from _read(item, f"{place}, item {number}", inner, fields)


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
