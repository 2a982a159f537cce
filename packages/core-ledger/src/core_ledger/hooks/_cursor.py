"""Cursor documents no format for its transcripts, but hands each prompt, reply and action to a hook.

Each waits here, masked, in a file of its own until the ledger has it.
"""

import json
import time
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from core_ledger.hooks import _files as files
from core_ledger.hooks._conversation import Conversation
from core_ledger.hooks._settings import Settings

if TYPE_CHECKING:
    from core_ledger import Ledger

TEXT_KEYS = {
    "beforeSubmitPrompt": "prompt",
    "afterAgentResponse": "text",
    "afterShellExecution": "command",
    "afterFileEdit": "file_path",
}


def enqueue(settings: Settings, payload: dict[str, Any], session: str, folder: str) -> None:
    kind, conversation = TEXT_KEYS[payload["hook_event_name"]], Conversation.of(settings.folder, session)
    text = conversation.masked(str(payload.get(kind) or "").encode(errors="replace").decode())
    line = {"kind": kind, "text": text, "session": session, "folder": folder}
    line["time"] = datetime.now(UTC).isoformat(timespec="milliseconds")
    line["id"] = files.key(session, str(payload.get("generation_id") or line["time"]), kind, text)
    path = settings.folder / f"{time.time_ns():020}-{line['id']}.waiting"
    files.write(path, json.dumps(line).encode(), sync=True)


def waiting(settings: Settings) -> list[Path]:
    return sorted(settings.folder.glob("*.waiting"))


def capture(ledger: "Ledger", settings: Settings) -> int:
    from core_ledger.hooks._capture import Store
    from core_ledger.importing.readers.cursor import Handed

    lines, stored = list[tuple[Path, dict[str, Any]]](), 0
    for path in waiting(settings):
        try:
            lines.append((path, json.loads(path.read_bytes())))
        except (FileNotFoundError, ValueError):
            path.unlink(missing_ok=True)
    lines.sort(key=lambda pair: pair[1]["session"])
    for session, group in groupby(lines, lambda pair: pair[1]["session"]):
        own, store = list(group), Store(ledger, settings.namespace, Conversation.of(settings.folder, session))
        store.add(list(Handed().read((path.name, line) for path, line in own)), {})
        stored += store.stored
        # The last first: what a kill leaves is then the opening of a stretch that is stored.
        for path, _ in reversed(own):
            path.unlink(missing_ok=True)
    return stored
