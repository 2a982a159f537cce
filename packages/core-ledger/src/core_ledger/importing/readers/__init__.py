"""One reader a format. Another package adds one through the entry point group `core_ledger.readers`."""

from __future__ import annotations

from collections.abc import Iterable
from importlib.metadata import entry_points
from typing import Protocol, runtime_checkable

from core_ledger import InvalidInputError

from .._model import Entry
from ..sources.document import Document
from . import (
    ai_studio,
    chatgpt,
    claude,
    claude_code,
    codex,
    gemini,
    grok,
    html,
    keep,
    mail,
    mcp_memory,
    mem0,
    messenger,
    prompt_history,
    prose,
    records,
    roam,
    slack,
    table,
    telegram,
    whatsapp,
)

GROUP = "core_ledger.readers"


@runtime_checkable
class Reader(Protocol):
    """A module or an object that reads one format.

    It may also have a `folder` (a `Folder` or a tuple of them), and `edited_in_place = True` if a file holds
    the present state of things rather than a history, so that what has left the file should leave the memory.
    """

    name: str

    def recognises(self, document: Document) -> bool: ...

    def read(self, document: Document) -> Iterable[Entry]: ...


GENERAL: tuple[Reader, ...] = (html, table, records, prose)
"""These take what no reader of a particular app does."""
_APPS: tuple[Reader, ...] = (
    mail,
    chatgpt,
    claude,
    grok,
    ai_studio,
    claude_code,
    codex,
    prompt_history,
    gemini,
    mcp_memory,
    mem0,
    keep,
    roam,
    telegram,
    messenger,
    slack,
    whatsapp,
)


def all_readers() -> list[Reader]:
    """In the order in which they are asked: other packages' first."""
    added = []
    for entry in sorted(entry_points(group=GROUP), key=lambda entry: entry.name):
        try:
            reader = entry.load()
        except Exception as error:
            raise InvalidInputError(
                f"the reader {entry.name!r} ({entry.value}) fails to load: {error}; upgrade or remove it"
            ) from error
        if not isinstance(reader, Reader):
            raise InvalidInputError(
                f"the reader {entry.name!r} ({entry.value}) lacks name, recognises or read"
            )
        added.append(reader)
    return [*added, *_APPS, *GENERAL]


def choose(readers: Iterable[Reader], document: Document) -> Reader:
    if document.options.format:
        return next(reader for reader in readers if reader.name == document.options.format)
    if document.options.fields or document.has(records.EXPORT_KEY):
        readers = GENERAL
    return next(reader for reader in readers if reader.recognises(document))
