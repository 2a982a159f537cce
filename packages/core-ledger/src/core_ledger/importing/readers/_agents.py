"""What the logs and prompt histories of coding agents have in common."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import Any

from core_ledger._base import projects
from core_ledger._base.capsule import HOOK_PREAMBLE, HOOK_TAG
from core_ledger._claims.prompt import OPENING
from core_ledger._text import secrets, standing_rules

from .._model import Entry, ImportOptions, Message, Record, Skipped, canonical, each, fingerprint
from ._actions import Actions, only_looks
from ._fields import text_of

COMMAND = Skipped("commands")
BOOKKEEPING = Skipped("lines that are no message")
PRIVATE = Skipped("private")
_OWN_CALL = Skipped("calls for consolidation")
TOOL = "tool"
"""The speaker of what an agent did."""

_MOST_CALLS = 12
# What a hook gave. Stored again, it would outlive a forget, and its rules would pass for new ones.
_RECALLED = re.compile(rf"(?s)<{HOOK_TAG}>\s+{HOOK_PREAMBLE}.{{0,20000}}?</{HOOK_TAG}>")
_COMMAND = re.compile(r"!|/(?!(bin|dev|etc|home|mnt|opt|root|srv|tmp|usr|var)\s)[a-zA-Z][\w:-]*(\s|$)")


class Log(ABC):
    """Reads an agent's log a line at a time, so that an import and a hook make the same events of it.

    `state` is JSON and holds none of the log's text. Given to a new `Log`, it goes on from the line that
    opened `actions`, or else from the next. So a line that changes the state must close the actions.
    """

    def __init__(self, state: dict[str, Any] | None = None, *, options: ImportOptions | None = None) -> None:
        self.actions: Actions | None = None
        self.withdrawn: dict[str, str] = {}
        """Why messages no longer count, by `source_id_of`."""
        self._state: dict[str, Any] = {"said": {}, "secrets": []} | (state or {})
        self._masker = secrets.Masker(self._state["secrets"])
        options = options or ImportOptions()
        here = partial(projects.find_project, record=not options.dry_run)
        self._project = cache(projects.project_elsewhere if options.relative_to else here)

    @property
    def state(self) -> dict[str, Any]:
        return self._state | {"secrets": sorted(self._masker.known)}

    @abstractmethod
    def line(self, line: dict[str, Any], place: str) -> list[Entry]: ...

    def read(self, records: Iterable[Record]) -> Iterator[Entry]:
        yield from each(records, self.line)
        yield from self.close_actions()

    def close_actions(self) -> list[Entry]:
        actions, self.actions = self.actions, None
        if not (actions and (text := actions.text(self._masker.mask))):
            return []
        message = Message(
            actions.place, text, TOOL, actions.session, actions.time, self._metadata(actions.folder)
        )
        message.local_id, message.scope, message.editable = actions.id, "", True
        return [message]

    def _called(
        self, first: Actions, call: str, command: str = "", purpose: str = "", files: Iterable[str] = ()
    ) -> list[Entry]:
        """Note a command or an edit. `first` opens a stretch, if none is open."""
        files = list(files)
        if not files and only_looks(command):
            return []
        is_full = self.actions and len(self.actions.calls) >= _MOST_CALLS and call not in self.actions.calls
        closed = self.close_actions() if is_full else []
        self.actions = self.actions or first
        if files:
            self.actions.changed(call, files)
        else:
            self.actions.ran(call, command, purpose)
        return closed

    def _failed(self, call: object) -> None:
        if self.actions and call in self.actions.calls:
            self.actions.calls[str(call)].failed = True

    def _said(self, message: Message, folder: str | None) -> list[Entry]:
        """The message as it may be stored, after what was done before it."""
        closed = self.close_actions()
        # Where the agent's own command is the model that consolidates, it logs those calls too.
        if message.speaker == "user":
            self._state["is_own_call"] = message.text.startswith(OPENING)
        if self._state.get("is_own_call"):
            return [_OWN_CALL]
        message.written = message.written or message.text
        if _RECALLED.search(message.text):
            message.text = _RECALLED.sub("", message.text).strip()
        message.text, message.metadata = self._masker.mask(message.text), self._metadata(folder)
        if message.speaker == "user" and standing_rules.standing_rules(message.text):
            message.metadata[standing_rules.KEY] = True
        return [*closed, PRIVATE if message.text.strip() == secrets.PRIVATE else message]

    def _metadata(self, folder: str | None) -> dict[str, Any]:
        """Some logs name no folder. With no project at all, their text would count as true everywhere."""
        return {projects.KEY: self._project(folder or "unknown", remote=self._state.get("remote")).name}

    def _next_id(self, session: str | None, speaker: str, text: str) -> str:
        """An id that a session's log and the prompt history both arrive at, so a prompt is stored once."""
        key, said = fingerprint(session, speaker, canonical(text)).hex(), self._state["said"]
        said[key] = said.get(key, 0) + 1
        return f"{key}.{said[key]}"


def source_id_of(message: Message) -> str:
    """As an import derives it."""
    scope = message.session if message.scope is None else message.scope
    return f"{scope}/{message.local_id}" if scope else str(message.local_id)


def is_command(prompt: str) -> bool:
    """A slash or shell command, and not a prompt that opens with a path."""
    return bool(_COMMAND.match(prompt))


def texts(content: Any) -> list[str]:
    """Each text block by itself, since a tool adds its own blocks to the person's."""
    return [text_of([block]) for block in (content if isinstance(content, list) else [content])]
