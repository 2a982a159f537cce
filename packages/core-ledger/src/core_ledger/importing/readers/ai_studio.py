"""A chat that Google AI Studio saved to Drive. Its file has the chat's title and no suffix."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from .._model import Entry, Message, Skipped, each, numbered
from ..sources.document import Document
from ..sources.folders import Folder
from ._fields import text_of

name = "ai-studio"
folder = Folder(r".*/[^/]*ai.?studio[^/]*/(?![^/]*\.\w{2,4}$)[^/]+")


def recognises(document: Document) -> bool:
    return document.has("chunkedPrompt") or document.has("runSettings", "systemInstruction")


def read(document: Document) -> Iterator[Entry]:
    return each(document.records(), partial(_chat, title=document.source.path.name.removesuffix(".json")))


def _chat(chat: dict[str, Any], place: str, title: str) -> Iterator[Entry]:
    chunks = numbered(chat["chunkedPrompt"].get("chunks") or [], place)
    return each(chunks, partial(_chunk, thread=place, title=title))


def _chunk(chunk: dict[str, Any], place: str, thread: str, title: str) -> list[Entry]:
    if chunk.get("isThought"):
        return [Skipped("reasoning")]
    speaker = "user" if chunk["role"] == "user" else "assistant"
    text = text_of(chunk.get("text") or chunk.get("parts"))
    return [Message(place, text, speaker, None, chunk.get("createTime"), {"title": title}, thread=thread)]
