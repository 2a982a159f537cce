"""What each message of a batch is to the ledger: new, stored already, forgotten, or a new version.

A message's versions tell what its file said of it. The record is needed for a numbered row that was
forgotten, since another file may have the same numbers.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from itertools import pairwise
from pathlib import PurePosixPath, PureWindowsPath

from core_ledger import Event
from core_ledger._base import projects
from core_ledger._base.imported import Imported, row_key

from .._model import UPDATED_KEY, Message, canonical, fingerprint
from .._summary import ALREADY_STORED, FORGOTTEN
from .likeness import is_masked, is_same
from .merging import edited, event_fields, has_expired, is_at, merged, retirement
from .naming import Named, details_key, instant
from .target import Fields, Target

# The most by which a time can be off for having been read in the wrong zone.
_ZONES_APART_SECONDS = 26 * 3600


class MessageSync:
    def __init__(self, target: Target, namespace: str, path: str, batch: list[Named]) -> None:
        self._target, self._namespace, self._batch = target, namespace, batch
        self._new: list[Fields] = []
        self._versions: dict[str, Fields] = {}
        self._entries: list[Imported] = []
        self._claimed: dict[str, Message] = {}
        self._known: set[str] = set()
        self._forgotten: set[str] = set()
        self._standing: dict[str, Event] = {}
        self._recorded: dict[str, list[Imported]] = defaultdict(list)
        self._file = Imported("")
        if any(_is_numbered(message) or message.withdrawn for message, _ in batch):
            self._file = target.file_at(namespace, path)
        self._look_up(batch)
        aliases = [message.alias for message, _ in batch if message.alias]
        self._known |= target.ledger.contains(namespace, aliases)
        self._forgotten |= target.forgotten(namespace, aliases)
        echoes = [source_id for message, source_id in batch if message.echo]
        self._aliased = target.with_alias(namespace, echoes)

    def apply(self) -> None:
        skipped = Counter(self._settle(*named) for named in self._batch)
        entries = [self._file, *self._entries] if self._entries and self._file.id is None else self._entries
        self._target.store(self._namespace, self._new)
        self._target.change(self._namespace, list(self._versions.values()), entries)
        for reason, count in skipped.items():
            self._target.account.skip(reason or "", count if reason else 0)

    def _look_up(self, batch: Collection[Named]) -> None:
        target, namespace = self._target, self._namespace
        ids = [source_id for _, source_id in batch]
        known = target.ledger.contains(namespace, ids)
        forgotten = target.forgotten(namespace, set(ids) - known)
        self._known |= known
        self._forgotten |= forgotten
        with_ids = {each for message, each in batch if message.local_id or message.source_id}
        self._standing |= target.standing(namespace, with_ids & known)
        taken = known | forgotten
        keys = {
            row_key(each): canonical(message.text)
            for message, each in batch
            if message.echo or message.withdrawn or (_is_numbered(message) and each in taken)
        }
        for key in keys:
            self._recorded.pop(key, None)
        for entry in target.ledger.imported(namespace, keys) if keys else ():
            self._recorded[entry.key].append(entry)

    def _settle(self, message: Message, source_id: str) -> str | None:
        """Why the message is skipped, if it is."""
        is_known = source_id in self._known
        if message.withdrawn:
            return self._withdraw(message, source_id)
        if message.source_id and is_known:
            # Other text under a given id is for the ledger to refuse.
            history = self._history(source_id)
            is_untouched = history[-1].version == 1 and not has_expired(history[-1])
            is_untouched &= not is_masked(history[-1].text, message.text)
            if not is_untouched and (_with_text(history, message) or _has_gaps(history)):
                return ALREADY_STORED
        elif message.local_id and not message.source_id:
            if not is_known and (source_id in self._aliased or message.alias in self._known):
                return ALREADY_STORED
            if not is_known and message.alias in self._forgotten:
                return FORGOTTEN
            if not is_known and message.echo and self._recorded[row_key(source_id)]:
                return "withdrawn"
            return self._settle_local(message, source_id)
        elif is_known:
            return ALREADY_STORED
        return FORGOTTEN if source_id in self._forgotten else self._store(message, source_id)

    def _settle_local(self, message: Message, source_id: str) -> str | None:
        """Another file may have the same numbering, so a taken id gets a suffix, and then another."""
        earlier: list[Event] | None = None
        for attempt in range(3):
            if attempt:
                by_details = attempt == 2 and details_key(_scalars(message))
                source_id += f"~{by_details or _suffix(message, self._target.zone)}"
                self._look_up([Named(message, source_id)])
            if rival := self._claimed.get(source_id):
                if (_suffix(rival, UTC), _scalars(rival)) == (_suffix(message, UTC), _scalars(message)):
                    return ALREADY_STORED
            elif source_id in self._forgotten:
                if self._may_have_held(source_id, message):
                    return FORGOTTEN
            elif source_id in self._known:
                history = self._history(source_id)
                is_older = message.editable and _updated(message) < max(map(_updated, history))
                if is_older or any(self._is_same(version, message) for version in history):
                    self._record(message, source_id)
                    return ALREADY_STORED
                is_edit = any(_is_edit(version, message) for version in history)
                if _has_gaps(history) and not (is_edit and _with_text(history, message)):
                    if self._may_have_held(source_id, message):
                        return FORGOTTEN
                elif is_edit:
                    earlier = earlier or history
            else:
                break
        return self._revise(message, earlier) if earlier else self._store(message, source_id)

    def _may_have_held(self, source_id: str, message: Message) -> bool:
        """Whether what was forgotten under that id is this message, or cannot be shown to be another."""
        entries = self._recorded[row_key(source_id)] if _is_numbered(message) else []
        return not entries or any(entry.detail or entry.file == self._file.file for entry in entries)

    def _revise(self, message: Message, history: list[Event]) -> str | None:
        latest, version = history[-1], None
        if not (latest.retired or has_expired(latest) or latest.source_id in self._versions):
            if then := _with_text(_since_reworded(history), message):
                now = replace(message, metadata=_news(message, then))
                now.time = now.time or (then.occurred_at if then.day else None)
                version = merged(then, now, latest, self._target.zone)
            else:
                version = edited(message, latest)
        if version is None:
            return ALREADY_STORED
        self._versions[latest.source_id] = version
        return None

    def _withdraw(self, message: Message, source_id: str) -> str | None:
        self._record(message, source_id)
        latest = self._standing.get(source_id)
        if not latest or has_expired(latest) or not _with_text([latest], message):
            return message.withdrawn
        self._versions[source_id] = retirement(latest)
        return None

    def _store(self, message: Message, source_id: str) -> str | None:
        self._claimed[source_id] = message
        self._new.append(event_fields(message, source_id))
        self._record(message, source_id)
        return None

    def _record(self, message: Message, source_id: str) -> None:
        if message.withdrawn or _is_numbered(message):
            key = row_key(source_id)
            if not any(entry.detail for entry in self._recorded.get(key, ())):
                self._entries.append(Imported(self._file.file, key, canonical(message.text)))

    def _history(self, source_id: str) -> list[Event]:
        return self._target.history(self._namespace, source_id, self._standing.get(source_id))

    def _is_same(self, event: Event, message: Message) -> bool:
        if message.echo:
            return True
        project = _news(message, event).get(projects.KEY)
        return (
            is_same(event.text, message.text)
            and event.speaker == message.speaker
            and (message.time is None or is_at(event, message.time, self._target.zone))
            and _has_details(event, _scalars(message))
            and (not message.editable or message.metadata.keys() <= event.metadata.keys())
            and (not message.editable or project in (None, event.metadata.get(projects.KEY)))
            and (not message.editable or _updated(message) == _updated(event))
            and (not message.provisional or event.session == message.session)
        )


def _is_numbered(message: Message) -> bool:
    """Its id is a file's own, and not one that an app gives to this message alone."""
    is_the_apps = message.editable or message.echo or message.scope or message.source_id
    return bool(message.local_id) and not is_the_apps


def _with_text(history: list[Event], message: Message) -> Event | None:
    texts = message.text, message.written
    return next((version for version in history if any(is_same(version.text, text) for text in texts)), None)


def _updated(of: Message | Event) -> float:
    """When its app last changed it, if the app says. That tells an older export from a newer."""
    with suppress(LookupError, TypeError, ValueError, OverflowError):
        return datetime.fromisoformat(of.metadata[UPDATED_KEY]).timestamp()
    return 0


def _since_reworded(history: list[Event]) -> list[Event]:
    """The versions from the app's last change of the words, since it may go back to earlier ones."""
    steps = enumerate(pairwise(history), 1)
    changes = (n for n, (old, new) in steps if new.text != old.text and _updated(new) > _updated(old))
    return history[max(changes, default=0) :]


def _has_gaps(history: list[Event]) -> bool:
    return len(history) < history[-1].version


def _news(message: Message, event: Event) -> Fields:
    """The metadata, less a project that is known only by its folder now that the folder is gone."""
    project = message.metadata.get(projects.KEY)
    differs = isinstance(project, str) and project != event.metadata.get(projects.KEY, project)
    if differs and any(path(str(project)).is_absolute() for path in (PurePosixPath, PureWindowsPath)):
        return message.metadata | {projects.KEY: event.metadata[projects.KEY]}
    return message.metadata


def _suffix(message: Message, zone: tzinfo) -> str:
    if message.provisional:
        return fingerprint(message.session).hex()[:10]
    time = instant(message.time, zone)
    return fingerprint(canonical(message.text), message.speaker, time and int(time.timestamp())).hex()[:10]


def _is_edit(event: Event, message: Message) -> bool:
    if not message.editable or event.retired or (message.provisional and event.session != message.session):
        return False
    time = instant(message.time)
    apart = abs((time - event.occurred_at).total_seconds()) if time else 0
    return apart <= _ZONES_APART_SECONDS or bool(_updated(message)) or is_same(event.text, message.text)


def _scalars(message: Message) -> dict[str, object]:
    """Under an id, lists and objects such as reactions change from one export to the next."""
    return {key: value for key, value in message.details.items() if not isinstance(value, list | dict)}


def _has_details(event: Event, details: dict[str, object]) -> bool:
    """As far as both have the same columns."""
    shared = event.metadata.keys() & details.keys()
    return all(is_same(event.metadata[key], details[key]) for key in shared)
