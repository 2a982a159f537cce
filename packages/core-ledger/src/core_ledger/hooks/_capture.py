"""Storing the new part of a transcript, as the events that an import of it would make."""

import json
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO

from core_ledger import ConflictError, InvalidInputError, Ledger
from core_ledger.hooks import _files as files
from core_ledger.hooks._conversation import Bookmark, Conversation
from core_ledger.importing._model import MAX_RECORD_CHARS, Bad, Entry, Message, each
from core_ledger.importing.readers import claude_code, codex
from core_ledger.importing.readers._agents import TOOL, Log, source_id_of
from core_ledger.importing.sync.likeness import is_same

_BATCH_BYTES = 4_000_000
_CHECKED_BYTES = 512
_MOST_SOURCES = 60
_ALIAS_KEY = "import_alias"


def capture(ledger: Ledger, namespace: str, conversation: Conversation, deadline: float) -> int:
    """Returns how many events were new. The bookmark moves only past what the ledger has."""
    if not (saved := conversation.load()):
        return 0
    bookmark, state = saved
    with Path(bookmark.transcript).open("rb") as file:
        if bookmark.offset and _check(file, bookmark.offset) != bookmark.check:
            bookmark, state = Bookmark(bookmark.client, bookmark.transcript), {}
        log: Log = claude_code.Transcript(state.get("log"))
        if bookmark.client == "codex":
            log = codex.Rollout(state.get("log"), file=Path(bookmark.transcript).stem)
        store = Store(ledger, namespace, conversation, state.get("prompt"), state.get("open"))
        for entries, offset, size, is_last in _batches(file, log, bookmark.offset):
            # Calls that no message has closed yet are stored as they stand, and read again next time.
            kept, unfinished = json.loads(json.dumps(log.state)), log.actions and log.actions.id
            store.add(entries + (log.close_actions() if is_last else []), log.withdrawn)
            conversation.save(
                bookmark._replace(offset=offset, size=size, check=_check(file, offset)),
                {"log": kept, "prompt": store.prompt, "open": unfinished},
            )
            if time.monotonic() > deadline:
                break
    return store.stored


def _batches(file: BinaryIO, log: Log, offset: int) -> Iterator[tuple[list[Entry], int, int, bool]]:
    """Entries, the offset from which `log.state` goes on, the bytes seen, and whether they are all."""
    entries, reached, reported = list[Entry](), offset, offset
    file.seek(offset)
    while line := file.readline(MAX_RECORD_CHARS):
        start, reached, place = reached, reached + len(line), f"byte {reached}"
        was_open = log.actions
        try:
            entries += each([(place, _parsed(line))], log.line)
        except (ValueError, RecursionError):
            if not line.endswith(b"\n") and len(line) < MAX_RECORD_CHARS:
                break  # The client is still writing it.
            entries += [Bad(place, "is not JSON")] if line.strip() else []
        if log.actions is None:
            offset = reached
        elif log.actions is not was_open:
            offset = start
        if offset - reported >= _BATCH_BYTES:
            yield entries, offset, offset, False
            entries, reported = [], offset
            file.seek(reached)
    yield entries, offset, reached, True


def _parsed(line: bytes) -> Any:
    """Half an emoji becomes U+FFFD, as in an import."""
    value = json.loads(line.decode("utf-8-sig", "replace"), strict=False)
    if b"\\ud" not in line and b"\\uD" not in line:
        return value
    written = json.dumps(value, ensure_ascii=False).encode("utf-16", "surrogatepass")
    return json.loads(written.decode("utf-16", "replace"))


def _check(file: BinaryIO, offset: int) -> str:
    file.seek(max(0, offset - _CHECKED_BYTES))
    return files.key(file.read(min(offset, _CHECKED_BYTES)).hex())


class Store:
    """Adds one conversation's messages, unless they are stored already or were forgotten."""

    def __init__(
        self,
        ledger: Ledger,
        namespace: str,
        conversation: Conversation,
        prompt: str | None = None,
        unfinished: str | None = None,
    ) -> None:
        self.stored = 0
        self.prompt = prompt
        """The source id of the last one."""
        self._ledger, self._namespace, self._conversation = ledger, namespace, conversation
        self._unfinished = unfinished

    def add(self, entries: list[Entry], withdrawn: dict[str, str]) -> None:
        if bad := [entry for entry in entries if isinstance(entry, Bad)]:
            files.log(
                "transcript", f"passed over {len(bad)} line(s); the one at {bad[0].place} {bad[0].reason}"
            )
        held = self._conversation.held()
        messages = [entry for entry in entries if isinstance(entry, Message) and entry.text.strip()]
        events = [self._fields(message, held.shown[-_MOST_SOURCES:]) for message in messages]
        self._finish(events)
        self._write([event for event in events if event["source_id"] not in withdrawn])
        if undone := self._ledger.contains(self._namespace, list(withdrawn)):
            self._ledger.retire(self._namespace, undone)
        # What was said before a compaction is no longer in the conversation, however late it is stored.
        self._conversation.hold(
            said=(e["source_id"] for e in events if not e["occurred_at"] or _seconds(e) >= held.since)
        )

    def _fields(self, message: Message, shown: list[str]) -> dict[str, Any]:
        source_id, sources = source_id_of(message), None
        if message.speaker == "user":
            self.prompt = source_id
        else:
            sources = list(filter(None, [*shown, self.prompt])) or None
        return {
            "source_id": source_id,
            "text": message.text,
            "speaker": message.speaker,
            "session": message.session,
            "occurred_at": message.time,
            "metadata": message.metadata | ({_ALIAS_KEY: message.alias} if message.alias else {}),
            "derived_from": sources,
        }

    def _write(self, events: list[dict[str, Any]], *, is_retry: bool = False) -> None:
        ledger, namespace = self._ledger, self._namespace
        names = [{event["source_id"], event["metadata"].get(_ALIAS_KEY)} - {None} for event in events]
        asked = [name for both in names for name in both]
        known = ledger.contains(namespace, asked) | ledger.forgotten(namespace, asked)
        new = [event for event, both in zip(events, names, strict=True) if known.isdisjoint(both)]
        try:
            self.stored += ledger.remember_many(namespace, new).stored
        except (ConflictError, InvalidInputError) as error:
            # Another process came first, or one event is bad and must not hold up the rest for ever.
            for event in new if len(new) > 1 or not is_retry else ():
                self._write([event], is_retry=True)
            if is_retry and isinstance(error, InvalidInputError):
                files.log("transcript", f"passed over a message: {error}")

    def _finish(self, events: list[dict[str, Any]]) -> None:
        """Bring up to date the actions that a hook or an import stored before their stretch had ended."""
        actions = {event["source_id"]: event for event in events if event["speaker"] == TOOL}
        for old in list(self._ledger.events(self._namespace, source_id=list(actions))) if actions else ():
            new = actions[old.source_id]
            has_grown = old.version == 1 and len(old.text) < len(new["text"])
            if (has_grown or old.source_id == self._unfinished) and not is_same(old.text, new["text"]):
                kept = {"metadata": old.metadata, "pinned": old.pinned, "expires_at": old.expires_at}
                self._ledger.replace_many(self._namespace, [new | kept])


def _seconds(event: dict[str, Any]) -> float:
    try:
        return datetime.fromisoformat(event["occurred_at"]).timestamp()
    except (TypeError, ValueError):
        return time.time()
