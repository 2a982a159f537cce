"""The ledger as an import writes to it, and what the import's files share."""

from __future__ import annotations

from collections.abc import Collection
from functools import lru_cache
from typing import Any

from core_ledger import Event, Ledger

from .._model import DEFAULT_NAMESPACE, ImportOptions, Message
from .._summary import ALREADY_STORED, Account
from ..readers._times import zone_of

ALIAS_KEY = "import_alias"
"""In an event's metadata: a second source id, which `Ledger.forget` records with the first."""
UNDATED = "undated"

Fields = dict[str, Any]


class Target:
    def __init__(
        self, ledger: Ledger, namespace: str | None, options: ImportOptions, account: Account
    ) -> None:
        self.ledger = ledger
        self.namespace = namespace
        self.options = options
        self.account = account
        self.zone = zone_of(options)
        self._has_forgotten = lru_cache(ledger.has_forgotten)
        self.has_past = self._has_forgotten(namespace or DEFAULT_NAMESPACE) or bool(ledger.namespaces())
        """Whether an earlier import may have stored these files, perhaps under other ids."""
        self.files_seen: set[str] = set()
        self.batch_characters = 50_000

    def held(self, namespace: str, source_ids: Collection[str]) -> dict[str, Event]:
        events = self.ledger.events(namespace, source_id=list(source_ids)) if source_ids else ()
        return {event.source_id: event for event in events}

    def forgotten(self, namespace: str, source_ids: Collection[str]) -> set[str]:
        if self.options.restore_forgotten or not self._has_forgotten(namespace):
            return set()
        return self.ledger.forgotten(namespace, list(source_ids))

    def store(self, namespace: str, events: list[Fields]) -> None:
        summary = self.account.summary
        if self.options.dry_run:
            known = self.ledger.contains(namespace, [event["source_id"] for event in events])
            stored = sum(event["source_id"] not in known for event in events)
        else:
            stored = self.ledger.remember_many(namespace, events).stored
        summary.stored += stored
        summary.undated += min(stored, sum(event.get("occurred_at") == UNDATED for event in events))
        self.account.skip(ALREADY_STORED, len(events) - stored)

    def revise(self, namespace: str, versions: list[Fields], retired: Collection[str] = ()) -> None:
        if not self.options.dry_run:
            ends = [{"source_id": source_id, "retired": True} for source_id in retired]
            self.ledger.replace_many(namespace, versions + ends)
        self.account.summary.updated += len(versions)
        self.account.summary.retired += len(retired)


def event_fields(message: Message, source_id: str) -> Fields:
    return {
        "source_id": source_id,
        "text": message.text,
        "speaker": message.speaker,
        "session": message.session,
        "occurred_at": message.time or (None if message.recorded_at else UNDATED),
        "recorded_at": message.recorded_at,
        "metadata": message.metadata | {ALIAS_KEY: message.alias} if message.alias else message.metadata,
        "claims": message.claims or None,
    }


def next_version(message: Message, old: Event) -> Fields:
    """What the user added to an event outlasts a change in its file."""
    fields = event_fields(message, old.source_id)
    kept = {key: value for key, value in old.metadata.items() if key not in ("heading", ALIAS_KEY)}
    return fields | {
        "metadata": kept | fields["metadata"],
        "claims": (old.claims if old.text == message.text else None) or fields["claims"],
        "pinned": old.pinned,
        "expires_at": old.expires_at,
        "searchable": old.searchable,
    }
