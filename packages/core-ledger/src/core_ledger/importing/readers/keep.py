"""Google Keep's part of Takeout: a JSON file a note."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from core_ledger._text.notes import ALIASES_KEY

from .._model import Entry, Message, Skipped, each
from ..sources.document import Document
from ..sources.folders import Folder
from ._markdown import paragraphs

name = "keep"
edited_in_place = True
# The folder's name is translated. Each note stands in it a second time, as a page.
folder = Folder(r"(?P<root>.*/)[^/]+\.json", beside=r"[^/]+\.html|Labels\.txt")


def recognises(document: Document) -> bool:
    times = ("userEditedTimestampUsec", "createdTimestampUsec")
    return any(document.has(key) for key in times) or document.has("isTrashed", "isPinned", "isArchived")


def read(document: Document) -> Iterator[Entry]:
    return each(document.records(), _note)


def _note(note: dict[str, Any], place: str) -> list[Entry]:
    if note.get("isTrashed"):
        return [Skipped("in the bin")]
    title = (note.get("title") or "").strip()
    items = (item for item in note.get("listContent") or [] if (item.get("text") or "").strip())
    lines = (note.get("textContent") or "").splitlines()
    lines += [f"- [{'x' if item.get('isChecked') else ' '}] {item['text']}" for item in items]
    texts = ["\n".join(paragraph.lines) for paragraph in paragraphs(lines)] or [title]
    time = note.get("createdTimestampUsec") or note.get("userEditedTimestampUsec") or None
    found = {
        ALIASES_KEY: [title] if title else [],
        "labels": [tag["name"] for tag in note.get("labels") or []],
    }
    return [Message(place, text, time=time, metadata={k: v for k, v in found.items() if v}) for text in texts]
