"""Codex's rollouts."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from .._model import HIDDEN, Entry, Message, Skipped, each
from ..sources.document import Document
from ..sources.folders import Folder
from ._agents import BOOKKEEPING, PromptIds, texts

name = "codex"
folder = Folder(r"(?P<root>.*?/)(archived_)?sessions/(\d+/){0,3}rollout-[^/]*\.jsonl(\.zst)?")

_SPEAKERS = {"user_message": "user", "agent_message": "assistant"}
# Codex wraps what it adds in one tag. A person's prompt of that shape still arrives, as an event.
_INJECTED = re.compile(
    r"<(\w+)[^<>]*>.*</\1>\Z|<(environment_context|user_instructions)>|</?image\b[^<>]*>\Z"
    r"|# AGENTS\.md instructions|Warning: (apply_patch was|The maximum number of unified|Your account was)",
    re.DOTALL,
)
_REQUEST = re.compile(r"\A# (Context from my IDE|Files mentioned by).*?## My request for Codex:", re.DOTALL)
_NEWER_REQUEST = re.compile(r"\A(# |<[a-z]).*?^## My request( for Codex)?:", re.DOTALL | re.MULTILINE)
_UUID7 = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-7")
_BURST_SECONDS = 1


def recognises(document: Document) -> bool:
    kinds = [record.get("type") for record in document.sample if "payload" in record]
    is_early = document.has("record_type") or document.source.path.name.startswith("rollout-")
    return (
        "session_meta" in kinds or "response_item" in kinds or (is_early and document.has("id", "timestamp"))
    )


def read(document: Document) -> Iterator[Entry]:
    """A later line can undo any earlier turn, so the messages wait for the end of the file."""
    rollout = _Rollout(document.source.path.stem)
    yield from each(document.records(), rollout.line)
    yield from rollout.messages


class _Replay:
    """A fork opens with its parent's lines, stamped anew in one burst."""

    def __init__(self, about: dict[str, Any]) -> None:
        self.is_going = bool(about.get("forked_from_id"))
        self._forked_at = _minted(about.get("id"))
        self._has_turn_ids = False
        self._last: float | None = None

    def follow(self, line: dict[str, Any], payload: dict[str, Any]) -> None:
        """A turn's id tells when it really ran. Where turns have none, a pause ends the burst."""
        if self._forked_at and (ran_at := _minted(payload.get("turn_id"))):
            self.is_going, self._has_turn_ids = ran_at < self._forked_at, True
        elif not self._has_turn_ids:
            now = datetime.fromisoformat(line["timestamp"]).timestamp()
            self.is_going, self._last = now - (self._last or now) <= _BURST_SECONDS, now


def _minted(uuid: object) -> int | None:
    """The milliseconds with which a UUID of version 7 opens."""
    found = _UUID7.match(str(uuid))
    return int(found[1] + found[2], 16) if found else None


class _Rollout:
    def __init__(self, file: str) -> None:
        self.messages: list[Message] = []
        self._file = file
        self._about: dict[str, Any] = {}
        self._replay = _Replay({})
        self._ids = PromptIds()
        self._unpaired: dict[str, tuple[object, str]] = {}
        self._turns: list[int] = []
        """Where each turn that still stands begins in `messages`."""

    def line(self, line: dict[str, Any], place: str) -> list[Entry]:
        # The earliest rollouts have no envelope, and open with the session's id.
        envelope, payload = line.get("type"), line.get("payload", line)
        if not self._about and (envelope == "session_meta" or (envelope is None and "id" in line)):
            self._about, self._replay = payload, _Replay(payload)
        if self._replay.is_going:
            self._replay.follow(line, payload)
        if payload.get("type") == "thread_rolled_back":
            self._roll_back(payload["num_turns"])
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
        if speaker not in ("user", "assistant") or (isinstance(source, dict) and "subagent" in source):
            return [HIDDEN]
        is_picture = speaker == "user" and _has_picture(payload)
        if not (text or is_picture):
            return [HIDDEN]
        if self._is_second_copy(envelope, speaker, text):
            return [Skipped("written twice")]
        if speaker == "user":
            self._turns.append(len(self.messages))
        session, project = self._about.get("id", self._file), self._about.get("cwd")
        time = line.get("timestamp") or self._about.get("timestamp")
        metadata = {"project": project} if project else {}
        local_id = self._ids.next(session, speaker, text)
        text = _NEWER_REQUEST.sub("", text).strip() if speaker == "user" else text
        message = Message(place, text, speaker, session, time, metadata, local_id, editable=True)
        message.withdrawn = "replayed by a fork" if self._replay.is_going else None
        self.messages.append(message)
        return []

    def _roll_back(self, turns: int) -> None:
        if turns > 0 and self._turns:
            for message in self.messages[self._turns[-turns:][0] :]:
                message.withdrawn = message.withdrawn or "rolled back"
            del self._turns[-turns:]
            self._unpaired.clear()

    def _is_second_copy(self, envelope: object, speaker: str, text: str) -> bool:
        """A message stands once as an event and once as a response item, in either order."""
        words = "".join(text.split())
        other, said = self._unpaired.pop(speaker, (envelope, ""))
        if other != envelope and said == words:
            return True
        self._unpaired[speaker] = envelope, words
        return False


def _has_picture(payload: dict[str, Any]) -> bool:
    """A picture with no words is a turn too, which a rollback counts."""
    blocks = payload.get("content")
    return isinstance(blocks, list) and any(
        isinstance(block, dict) and block.get("type") == "input_image" for block in blocks
    )
