"""Codex's rollouts."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from core_ledger._base.projects import without_credentials

from .._model import HIDDEN, Entry, ImportOptions, Message, Skipped, fingerprint
from ..sources.document import Document
from ..sources.folders import Folder
from ._actions import Actions
from ._agents import BOOKKEEPING, Log, source_id_of, texts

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
_SHELLS = ("shell", "shell_command", "exec_command", "container.exec")
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.MULTILINE)
_EXIT_CODE = re.compile(r'(?:^Process exited with code|^Exit code:|"exit_code":) ?(-?\d+)', re.MULTILINE)


def recognises(document: Document) -> bool:
    kinds = [record.get("type") for record in document.sample if "payload" in record]
    is_early = document.has("record_type") or document.source.path.name.startswith("rollout-")
    return (
        "session_meta" in kinds or "response_item" in kinds or (is_early and document.has("id", "timestamp"))
    )


def read(document: Document) -> Iterator[Entry]:
    """A later line can undo any earlier turn, so the messages wait for the end of the file."""
    rollout, messages = Rollout(options=document.options, file=document.source.path.stem), []
    for entry in rollout.read(document.records()):
        if isinstance(entry, Message):
            messages.append(entry)
        else:
            yield entry
    for message in messages:
        message.withdrawn = rollout.withdrawn.get(source_id_of(message))
        yield message


class Rollout(Log):
    def __init__(
        self, state: dict[str, Any] | None = None, *, options: ImportOptions | None = None, file: str = ""
    ) -> None:
        # "turns" has the source ids of each turn that still stands.
        fresh = {"id": file, "turns": [], "unpaired": {}, "is_replay": False}
        super().__init__(fresh | (state or {}), options=options)

    def line(self, line: dict[str, Any], place: str) -> list[Entry]:
        # The earliest rollouts have no envelope, and open with the session's id.
        envelope, payload, state = line.get("type"), line.get("payload", line), self._state
        if "cwd" not in state and (envelope == "session_meta" or (envelope is None and "id" in line)):
            self._open(payload)
        if state["is_replay"]:
            self._follow_replay(line, payload)
        if state.get("is_subagent"):
            return [HIDDEN]
        if envelope == "turn_context" and payload.get("cwd") not in (None, state.get("cwd")):
            # A conversation may be resumed in another folder.
            closed = self.close_actions()
            state |= {"cwd": payload["cwd"], "remote": None if state.get("cwd") else state.get("remote")}
            return [*closed, BOOKKEEPING]
        if payload.get("type") == "thread_rolled_back":
            closed = self.close_actions()
            self._roll_back(payload["num_turns"])
            return [*closed, BOOKKEEPING]
        time = line.get("timestamp") or state.get("began")
        if payload.get("type") == "message":
            speaker = payload["role"]
            blocks = [block.strip() for block in texts(payload["content"])]
            blocks = [block for block in blocks if speaker != "user" or not _INJECTED.match(block)]
        elif envelope == "event_msg" and payload.get("type") in _SPEAKERS:
            speaker = _SPEAKERS[payload["type"]]
            blocks = [payload["message"]] if payload.get("kind", "plain") == "plain" else []
        else:
            first = Actions(place, state["id"], time, state.get("cwd"), None)
            return [*([] if state["is_replay"] else self._tool_line(payload, first)), BOOKKEEPING]
        text = _REQUEST.sub("", "\n\n".join(filter(None, blocks))).strip()
        if speaker not in ("user", "assistant") or not (
            text or (speaker == "user" and _has_picture(payload))
        ):
            return [HIDDEN]
        if self._is_second_copy(envelope, speaker, text):
            return [*self.close_actions(), Skipped("written twice")]
        return self._message(Message(place, text, speaker, state["id"], time, editable=True))

    def close_actions(self) -> list[Entry]:
        if self.actions and self._state["turns"]:
            self._state["turns"][-1].append(self.actions.id)
        return super().close_actions()

    def _open(self, about: dict[str, Any]) -> None:
        source, url = about.get("source"), (about.get("git") or {}).get("repository_url")
        self._state |= {
            "id": about.get("id", self._state["id"]),
            "cwd": about.get("cwd"),
            "began": about.get("timestamp"),
            "remote": url and without_credentials(url),
            "is_subagent": isinstance(source, dict) and "subagent" in source,
            "is_replay": bool(about.get("forked_from_id")),
        }

    def _message(self, message: Message) -> list[Entry]:
        message.local_id = self._next_id(message.session, str(message.speaker), message.text)
        if message.speaker == "user":
            message.written = message.text
            message.text = _NEWER_REQUEST.sub("", message.text).strip()
        entries, turns = self._said(message, self._state.get("cwd")), self._state["turns"]
        if message.speaker == "user":
            turns.append([])
        if turns:
            turns[-1].append(source_id_of(message))
        if self._state["is_replay"]:
            self.withdrawn[source_id_of(message)] = "replayed by a fork"
        return entries

    def _tool_line(self, payload: dict[str, Any], first: Actions) -> list[Entry]:
        """Newer releases report each finished command or edit, and older ones only the model's calls."""
        kind, call, item = payload.get("type", ""), str(payload.get("call_id")), payload.get("item") or {}
        command: Any = None
        files: list[str] = []
        if kind == "item_completed":
            call, command, files = str(item.get("id")), item.get("command"), list(item.get("changes") or ())
        elif kind == "local_shell_call":
            command = payload["action"].get("command")
        elif kind in ("function_call", "custom_tool_call") and payload.get("name") in (
            *_SHELLS,
            "apply_patch",
        ):
            given = payload if kind == "custom_tool_call" else _arguments(payload)
            command = given.get("command") or given.get("cmd") or given.get("input")
        text = _command_line(command)
        files = files or (_PATCHED.findall(text) if "*** Begin Patch" in text else [])
        closed = self._called(first, call, text, files=files)
        code = _EXIT_CODE.search(str(payload.get("output"))) if kind.endswith("_output") else None
        if item.get("status") in ("failed", "declined") or (code and int(code[1])):
            self._failed(call)
        return closed

    def _follow_replay(self, line: dict[str, Any], payload: dict[str, Any]) -> None:
        """A fork opens with its parent's lines, stamped anew in one burst.

        A turn's id tells when it really ran. Where turns have none, a pause ends the burst.
        """
        state = self._state
        if (forked_at := _minted(state["id"])) and (ran_at := _minted(payload.get("turn_id"))):
            state |= {"is_replay": ran_at < forked_at, "has_turn_ids": True}
        elif not state.get("has_turn_ids"):
            now = datetime.fromisoformat(line["timestamp"]).timestamp()
            state |= {"is_replay": now - state.get("last", now) <= _BURST_SECONDS, "last": now}

    def _roll_back(self, count: int) -> None:
        if count > 0 and (turns := self._state["turns"]):
            undone = {source_id: "rolled back" for turn in turns[-count:] for source_id in turn}
            self.withdrawn |= undone | self.withdrawn
            del turns[-count:]
            self._state["unpaired"].clear()

    def _is_second_copy(self, envelope: object, speaker: str, text: str) -> bool:
        """A message stands once as an event and once as a response item, in either order."""
        words = fingerprint("".join(text.split())).hex()
        other, said = self._state["unpaired"].pop(speaker, (envelope, ""))
        if other != envelope and said == words:
            return True
        self._state["unpaired"][speaker] = envelope, words
        return False


def _minted(uuid: object) -> int | None:
    """The milliseconds with which a UUID of version 7 opens."""
    found = _UUID7.match(str(uuid))
    return int(found[1] + found[2], 16) if found else None


def _arguments(call: dict[str, Any]) -> dict[str, Any]:
    """The model wrote them, so they may be anything."""
    try:
        return dict(json.loads(call["arguments"]))
    except (KeyError, TypeError, ValueError):
        return {}


def _command_line(command: object) -> str:
    if not isinstance(command, list):
        return str(command or "")
    words = list(map(str, command))
    return (
        words[-1] if words[-2:-1] in (["-c"], ["-lc"], ["-Command"], ["apply_patch"]) else shlex.join(words)
    )


def _has_picture(payload: dict[str, Any]) -> bool:
    """A picture with no words is a turn too, which a rollback counts."""
    blocks = payload.get("content")
    return isinstance(blocks, list) and any(
        isinstance(block, dict) and block.get("type") == "input_image" for block in blocks
    )
