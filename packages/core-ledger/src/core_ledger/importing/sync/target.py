"""The ledger as an import reads and writes it, and what the import's files share."""

import secrets
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, cached_property
from typing import Any

from core_ledger import Event, Ledger
from core_ledger._base.imported import Imported, path_key

from .._model import ImportOptions
from .._summary import ALREADY_STORED, Account
from ..readers._times import zone_of

UNDATED = "undated"
ALIAS_KEY = "import_alias"
"""In an event's metadata: a second source id, which `Ledger.forget` records with the first."""

Fields = dict[str, Any]

_BEFORE_ANY_EXPIRY = datetime(1900, 1, 1, tzinfo=UTC)


@dataclass
class Target:
    _given: Ledger | Callable[[], Ledger]
    namespace: str | None
    options: ImportOptions
    account: Account
    batch_characters: int = 50_000

    def __post_init__(self) -> None:
        self.zone, restores = zone_of(self.options), self.options.restore_forgotten
        self.has_forgotten = cache(lambda name: not restores and self.ledger.has_forgotten(name))

    @cached_property
    def ledger(self) -> Ledger:
        return self._given() if callable(self._given) else self._given

    def rehearse(self, namespace: str, event: Fields) -> None:
        """An event that no ledger would take should not be the cause of a new file."""
        if callable(self._given) and "ledger" not in vars(self):
            with Ledger.open(":memory:") as trial:
                trial.remember_many(namespace, [event])

    def standing(self, namespace: str, source_ids: Collection[str]) -> dict[str, Event]:
        """The latest versions of those that are not retired, though they have expired."""
        if not source_ids:
            return {}
        events = self.ledger.events(namespace, source_id=list(source_ids), now=_BEFORE_ANY_EXPIRY)
        return {event.source_id: event for event in events}

    def history(self, namespace: str, source_id: str, standing: Event | None) -> list[Event]:
        if standing and standing.version == 1:
            return [standing]
        return self.ledger.history(namespace, source_id, now=_BEFORE_ANY_EXPIRY)

    def forgotten(self, namespace: str, source_ids: Collection[str]) -> set[str]:
        is_worth_asking = source_ids and self.has_forgotten(namespace)
        return self.ledger.forgotten(namespace, list(source_ids)) if is_worth_asking else set()

    def with_alias(self, namespace: str, aliases: list[str]) -> set[str]:
        """Those that some event has as its second id, though it has expired."""
        wanted = {ALIAS_KEY: {"$in": aliases}}
        events = self.ledger.events(namespace, metadata=wanted, now=_BEFORE_ANY_EXPIRY) if aliases else ()
        return {event.metadata[ALIAS_KEY] for event in events}

    def file_at(self, namespace: str, path: str) -> Imported:
        """The entry that says which file this is; a new one, with no id, if none does."""
        found = self.ledger.imported(namespace, {path_key(path): None})
        return found[0] if found else Imported(secrets.token_hex(8), path_key(path))

    def store(self, namespace: str, events: list[Fields]) -> None:
        """Events that may be there already."""
        if self.options.dry_run:
            known = self.ledger.contains(namespace, [event["source_id"] for event in events])
            stored = sum(event["source_id"] not in known for event in events)
        else:
            stored = self.ledger.remember_many(namespace, events).stored if events else 0
        self._count_stored(events, stored)
        self.account.skip(ALREADY_STORED, len(events) - stored)

    def change(
        self, namespace: str, versions: list[Fields], entries: Sequence[Imported], dropped: Sequence[int] = ()
    ) -> None:
        """Versions that say which they follow, and the record of them: all or none."""
        if not self.options.dry_run and (versions or entries or dropped):
            self.ledger.record_import(namespace, versions, entries, dropped)
        new = [each for each in versions if not each.get("retired") and each.get("if_version") == 0]
        retired = sum("retired" in each for each in versions)
        self._count_stored(new, len(new))
        self.account.summary.retired += retired
        self.account.summary.updated += len(versions) - len(new) - retired

    def _count_stored(self, events: list[Fields], stored: int) -> None:
        self.account.summary.stored += stored
        undated = sum(each.get("occurred_at") == UNDATED for each in events)
        self.account.summary.undated += min(stored, undated)
