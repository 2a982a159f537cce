"""What each message of a batch is to the ledger: new, stored already, forgotten, or a new version."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from datetime import UTC, tzinfo

from core_ledger import Event

from .._model import Message, canonical, fingerprint
from .._summary import ALREADY_STORED, FORGOTTEN
from .naming import Named, details_key, instant
from .target import ALIAS_KEY, Fields, Target, event_fields, next_version

_RETIRED = "retired"
# The most by which a time can be off for having been read in the wrong zone.
_ZONES_APART_SECONDS = 26 * 3600


class Settlement:
    def __init__(self, target: Target, namespace: str, batch: list[Named]) -> None:
        self.new: list[Fields] = []
        self.versions: list[Fields] = []
        self.skipped: Counter[str] = Counter()
        self.matched: list[str] = []
        """The ids of the stored events that the batch's messages turned out to be."""
        self._target, self._namespace = target, namespace
        self._claimed: dict[str, Message] = {}
        self._known: set[str] = set()
        self._forgotten: set[str] = set()
        self._held: dict[str, Event] = {}
        ids = [each.source_id for each in batch]
        others = [other for each in batch for other in (*each.former_ids, each.message.alias) if other]
        compared = [each.source_id for each in batch if each.message.local_id]
        self._look_up(ids + others, compared + others)
        echoes = [each.source_id for each in batch if each.message.echo]
        logged = target.ledger.events(namespace, metadata={ALIAS_KEY: {"$in": echoes}}) if echoes else ()
        self._aliased = {event.metadata[ALIAS_KEY] for event in logged}
        for named in batch:
            if reason := self._settle(named):
                self.skipped[reason] += 1

    def _look_up(self, ids: list[str], compared: Collection[str]) -> None:
        known = self._target.ledger.contains(self._namespace, ids)
        self._known |= known
        self._held |= self._target.held(self._namespace, known.intersection(compared))
        self._forgotten |= self._target.forgotten(self._namespace, set(ids) - known)

    def _settle(self, named: Named) -> str | None:
        """Why the message is skipped, if it is."""
        message, source_id, former_ids = named
        if message.source_id:
            return FORGOTTEN if source_id in self._forgotten else self._store(message, source_id)
        if message.local_id:
            if source_id in self._aliased or (message.alias in self._known and source_id not in self._known):
                return ALREADY_STORED
            if message.alias in self._forgotten and source_id not in self._known:
                return FORGOTTEN
            return self._settle_local(message, source_id)
        for each in (source_id, *former_ids):
            held = self._held.get(each)
            if each in self._known and (not held or held.version > 1 or _has_details(held, message.details)):
                self.matched.append(each)
                return ALREADY_STORED
        return (
            FORGOTTEN
            if self._forgotten.intersection((source_id, *former_ids))
            else self._store(message, source_id)
        )

    def _settle_local(self, message: Message, source_id: str) -> str | None:
        """Another file may have the same numbering, so a taken id gets a suffix, and then another."""
        edited: Event | None = None
        for attempt in range(3):
            if attempt:
                source_id += "~" + (
                    details_key(_scalars(message)) if attempt == 2 else suffix(message, self._target.zone)
                )
                self._look_up([source_id], [source_id])
            if source_id in self._forgotten:
                return FORGOTTEN
            if rival := self._claimed.get(source_id):
                if (suffix(rival, UTC), _scalars(rival)) == (suffix(message, UTC), _scalars(message)):
                    return ALREADY_STORED
            elif held := self._held.get(source_id):
                history = (
                    self._target.ledger.history(self._namespace, source_id) if held.version > 1 else [held]
                )
                if any(self._is_same(version, message) for version in history):
                    self.matched.append(source_id)
                    return ALREADY_STORED
                edited = edited or (held if _is_edit(held, message) else None)
            elif source_id in self._known and not self._target.options.restore_forgotten:
                return _RETIRED
            else:
                break
        if edited is None:
            return self._store(message, source_id)
        self.matched.append(edited.source_id)
        self.versions.append(next_version(message, edited))
        return None

    def _store(self, message: Message, source_id: str) -> str | None:
        self._claimed[source_id] = message
        self.new.append(event_fields(message, source_id))
        return None

    def _is_same(self, event: Event, message: Message) -> bool:
        if message.echo:
            return True
        # A time counts only if the file gives one, and to the second, as exports differ in precision.
        times = (instant(message.time, zone) for zone in (UTC, self._target.zone))
        return (
            (event.text == message.text or canonical(event.text) == canonical(message.text))
            and event.speaker == message.speaker
            and any(
                time is None or int(time.timestamp()) == int(event.occurred_at.timestamp()) for time in times
            )
            and _has_details(event, _scalars(message), exactly=False)
            and (not message.editable or message.metadata.keys() <= event.metadata.keys())
            and (not message.provisional or event.session == message.session)
        )


def suffix(message: Message, zone: tzinfo) -> str:
    if message.provisional:
        return fingerprint(message.session).hex()[:10]
    time = instant(message.time, zone)
    return fingerprint(canonical(message.text), message.speaker, time and int(time.timestamp())).hex()[:10]


def _is_edit(event: Event, message: Message) -> bool:
    if not message.editable or (message.provisional and event.session != message.session):
        return False
    time = instant(message.time)
    apart = abs((time - event.occurred_at).total_seconds()) if time else 0
    return apart <= _ZONES_APART_SECONDS or canonical(event.text) == canonical(message.text)


def _scalars(message: Message) -> dict[str, object]:
    """Under an id, lists and objects such as reactions change from one export to the next."""
    return {key: value for key, value in message.details.items() if not isinstance(value, list | dict)}


def _has_details(event: Event, details: dict[str, object], *, exactly: bool = True) -> bool:
    """Exactly, or as far as both have the same columns."""
    stored = {key: value for key, value in event.metadata.items() if key != "title" or key in details}
    if not exactly:
        shared = stored.keys() & details.keys()
        stored, details = {key: stored[key] for key in shared}, {key: details[key] for key in shared}
    return stored == details or details_key(stored) == details_key(details)
