"""Codex's rollouts."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from .._model import HIDDEN, Entry, Message, Skipped, each
from ..sources.document import Document
from ..sources.folders import Folder
from ._agents import BOOKKEEPING, PromptIds, texts

name = "codex"
folder = Folder(r"(?P<root>.*?/)(archived_)?sessions/(\d+/){0,3}rollout-[^/]*\.jsonl")

_SPEAKERS = {"user_message": "user", "agent_message": "assistant"}
# Codex wraps what it adds in one tag. A person's prompt of that shape still arrives, as an event.
_INJECTED = re.compile(
    r"<(\w+)[^<>]*>.*</\1>\Z|<(environment_context|user_instructions)>|</?image\b[^<>]*>\Z"
    r"|# AGENTS\.md instructions|Warning: (apply_patch was|The maximum number of unified|Your account was)",
    re.DOTALL,
)
_REQUEST = re.compile(r"\A# (Context from my IDE|Files mentioned by).*?## My request for Codex:", re.DOTALL)


def recognises(document: Document) -> bool:
    kinds = [record.get("type") for record in document.sample if "payload" in record]
    is_early = document.has("record_type") or document.source.path.name.startswith("rollout-")
    return (
        "session_meta" in kinds or "response_item" in kinds or (is_early and document.has("id", "timestamp"))
    )


def read(document: Document) -> Iterator[Entry]:
    return each(document.records(), _Rollout(document.source.path.stem).line)


class _Rollout:
    def __init__(self, file: str) -> None:
        self._file = file
        self._about: dict[str, Any] = {}
        self._ids = PromptIds()
        self._unpaired: dict[str, tuple[object, str]] = {}

    def line(self, line: dict[str, Any], place: str) -> list[Entry]:
        # The earliest rollouts have no envelope, and open with the session's id.
        envelope, payload = line.get("type"), line.get("payload", line)
        if envelope == "session_meta" or (envelope is None and "id" in line):
            self._about = self._about or payload
            return [BOOKKEEPING]
        if payload.get("type") == "message":
            speaker = payload["role"]
            blocks = [block.strip() for block in texts(payload["content"])]
            blocks = [block for block in blocks if speaker != "user" or not _INJECTED.match(block)]
        elif envelope == "event_msg" and payload.get("type") in _SPEAKERS:
            speaker = _SPEAKERS[payload["type"]]
            blocks = [payload["message"]] if payload.get("kind", "plain") == "plain" else []
        else:
            return [BOOKKEEPING]
        text = _REQUEST.sub("", "\n\n".join(filter(None, blocks))).strip()
        source = self._about.get("source")
        if (
            not text
            or speaker not in ("user", "assistant")
            or (isinstance(source, dict) and "subagent" in source)
        ):
            return [HIDDEN]
        if self._is_second_copy(envelope, speaker, text):
            return [Skipped("written twice")]
        session, project = self._about.get("id", self._file), self._about.get("cwd")
        time = line.get("timestamp") or self._about.get("timestamp")
        metadata = {"project": project} if project else {}
        local_id = self._ids.next(session, speaker, text)
        return [Message(place, text, speaker, session, time, metadata, local_id, editable=True)]

    def _is_second_copy(self, envelope: object, speaker: str, text: str) -> bool:
        """A message stands once as an event and once as a response item, in either order."""
        words = "".join(text.split())
        other, said = self._unpaired.pop(speaker, (envelope, ""))
        if other != envelope and said == words:
            return True
        self._unpaired[speaker] = envelope, words
        return False
