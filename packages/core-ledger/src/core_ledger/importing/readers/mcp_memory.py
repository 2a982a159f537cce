"""The knowledge graph of the MCP reference memory server: an event for each observation and relation."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._model import Entry, Message, each
from ..sources.document import Document

name = "mcp-memory"
edited_in_place = True


def recognises(document: Document) -> bool:
    return document.has("name", "entityType", "observations") or document.has("from", "to", "relationType")


def read(document: Document) -> Iterator[Entry]:
    return each(document.records(), _line)


def _line(line: dict[str, Any], place: str) -> list[Entry]:
    if "relationType" in line:
        text = f"{line['from']} {line['relationType'].replace('_', ' ')} {line['to']}"
        return [Message(place, text, metadata={"entity": line["from"]})]
    # An observation seldom names its subject.
    subject = line["name"] + (f" ({line['entityType']})" if line.get("entityType") else "")
    observations = line.get("observations") or []
    said = [observations] if isinstance(observations, str) else observations
    texts = [subject + ": " + observation for observation in said] or [subject]
    return [Message(place, text, metadata={"entity": line["name"]}) for text in texts]
