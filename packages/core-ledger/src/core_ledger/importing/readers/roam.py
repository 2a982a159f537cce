"""Roam's JSON export: an event for each block, with its page as the session."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from .._model import NO_TEXT, UPDATED_KEY, Entry, Message, each
from ..sources.document import Document
from ._fields import label

name = "roam"

_TASK = re.compile(r"\{\{(?:\[\[)?(TODO|DONE)(?:\]\])?\}\}")
_ONLY_A_REFERENCE = re.compile(r"\s*(?:\(\([\w-]+\)\)|\{\{[^{}]*\}\})?\s*")


def recognises(document: Document) -> bool:
    is_outline = document.has("title", "children") and '"string"' in document.head
    return document.is_array and (is_outline or document.has("title", "edit-time"))


def read(document: Document) -> Iterator[Entry]:
    return each(document.records(), _page)


def _page(page: dict[str, Any], place: str) -> Iterator[Entry]:
    title = label(page["title"], "title")
    waiting = list(reversed(page.get("children") or []))
    while waiting:
        block = waiting.pop()
        waiting += reversed(block.get("children") or [])
        text = _TASK.sub(lambda task: "[x]" if task[1] == "DONE" else "[ ]", block.get("string") or "")
        if _ONLY_A_REFERENCE.fullmatch(text):
            yield NO_TEXT
            continue
        edited = block.get("edit-time")
        is_time = isinstance(edited, int) and 0 < edited < 10**13
        # A block seldom names what its page is about.
        yield Message(
            f"{place}, block {block.get('uid')}",
            f"{title}: {text}" if title else text,
            session=title,
            time=block.get("create-time") or block.get("edit-time") or page.get("create-time"),
            metadata={UPDATED_KEY: datetime.fromtimestamp(edited / 1000, UTC).isoformat()} if is_time else {},
            local_id=label(block.get("uid"), "id"),
            editable=True,
            scope="roam",
        )
