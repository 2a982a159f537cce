"""What mem0's `get_all` returns, saved as JSON. Each user's memories go to a namespace of that name."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._model import UPDATED_KEY, Entry, Message, each, numbered
from ..sources.document import Document
from ..sources.json_stream import with_floats
from ._fields import label, text_of

name = "mem0"

_LISTS = ("results", "memories")
_OWNERS = ("user_id", "agent_id", "app_id", "run_id")
_KEPT = (*_OWNERS, "categories", UPDATED_KEY)


def recognises(document: Document) -> bool:
    lists = [top[key] for top in document.sample[:1] for key in _LISTS if isinstance(top.get(key), list)]
    return any(
        isinstance(record, dict) and record.keys() >= {"id", "memory"} and record.keys() & {*_OWNERS, "hash"}
        for record in (lists[0] if lists else document.sample)
    )


def read(document: Document) -> Iterator[Entry]:
    key = next((key for key in _LISTS if document.has(key)), None)
    if key and not (document.is_array or document.one_a_line):
        for top in document.holders(key):
            yield from each(numbered(top[key], key), _record)
    else:
        yield from each(document.records(), _record)


def _record(record: dict[str, Any], place: str) -> Iterator[Entry]:
    if key := next((key for key in _LISTS if key in record), None):
        yield from each(numbered(record[key], place), _record)
        return
    yield Message(
        place,
        text_of(record["memory"]),
        label(record.get("actor_id"), "speaker"),
        label(record.get("run_id"), "session"),
        record.get("created_at"),
        with_floats((record.get("metadata") or {}) | {key: record[key] for key in _KEPT if record.get(key)}),
        label(record.get("id"), "id"),
        editable=True,
        scope="",
        namespace=next(filter(None, (label(record.get(key), "namespace") for key in _OWNERS)), None),
        expires_at=record.get("expiration_date"),
    )
