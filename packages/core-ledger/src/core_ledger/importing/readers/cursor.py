"""What Cursor has handed to the hooks. No file of Cursor's has this form, so no import looks for it."""

from __future__ import annotations

from typing import Any

from .._model import Entry, Message
from ._actions import Actions
from ._agents import Log

_SPEAKERS = {"prompt": "user", "text": "assistant"}


class Handed(Log):
    def line(self, line: dict[str, Any], place: str) -> list[Entry]:
        kind, text, session, time = line["kind"], line["text"], line["session"], line["time"]
        if kind in _SPEAKERS:
            return self._said(
                Message(place, text, _SPEAKERS[kind], session, time, local_id=line["id"]), line["folder"]
            )
        first = Actions(place, session, time, line["folder"], None)
        if kind == "command":
            return self._called(first, line["id"], text)
        return self._called(first, line["id"], files=[text] if text else [])
