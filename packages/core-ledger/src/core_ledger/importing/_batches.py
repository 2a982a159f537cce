"""Store events in batches, so that a bad one costs only itself."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto
from typing import Any, NamedTuple

from core_ledger._base.errors import ConflictError, InvalidInputError, NotFoundError
from core_ledger._ledger import Ledger

from ._model import Refusal
from ._naming import canonical, fingerprint
from ._summary import ALREADY_STORED, Account

_BATCH_EVENTS = 4000
_BATCH_CHARACTERS = 4_000_000
# A model is slow enough that a full batch would freeze the progress bar, and be lost to an interruption.
_MODEL_BATCH_CHARACTERS = 50_000


class IdKind(Enum):
    """What it means when an event's id is taken by one that differs."""

    GIVEN = auto()
    """The user chose the id, so the event is refused."""
    LOCAL = auto()
    """Another file has the same numbering, or the message was edited: it gets a suffix."""
    DERIVED = auto()
    """The id stands for the content, so only spacing or metadata can differ: it is already stored."""
    PARAGRAPH = auto()
    """As DERIVED, unless the holder is from a file of the same name in another folder: it gets a suffix."""


class Pending(NamedTuple):
    place: str
    kind: IdKind
    event: dict[str, Any]


class Batches:
    def __init__(self, ledger: Ledger, file: str, account: Account) -> None:
        self._ledger = ledger
        self._file = file
        self._account = account
        runs_a_model = ledger._dense or ledger._extractor
        self._most_characters = _MODEL_BATCH_CHARACTERS if runs_a_model else _BATCH_CHARACTERS
        self._held: dict[str, list[Pending]] = {}
        self._pairs: dict[str, list[tuple[str, Any]]] = {}
        self._events = self._characters = 0

    def add(self, namespace: str, pending: Pending, characters: int) -> None:
        self._held.setdefault(namespace, []).append(pending)
        self._events += 1
        self._characters += characters
        if self._events >= _BATCH_EVENTS or self._characters >= self._most_characters:
            self.flush()

    def flush(self) -> None:
        held, self._held = self._held, {}
        self._events = self._characters = 0
        for namespace, batch in held.items():
            try:
                self._store(namespace, batch)
            except (ConflictError, InvalidInputError):
                self._store_in_halves(namespace, list(self._settle_ids(namespace, batch)))
        for namespace in list(self._pairs):
            self._store_pairs(namespace, self._pairs.pop(namespace))

    def associate(self, namespace: str, place: str, pair: Any) -> None:
        self._pairs.setdefault(namespace, []).append((place, pair))
        self._events += 1
        if self._events >= _BATCH_EVENTS:
            self.flush()

    def _store_pairs(self, namespace: str, pairs: list[tuple[str, Any]]) -> None:
        try:
            stored = self._ledger.restore_associations(namespace, [pair for _, pair in pairs])
        except (InvalidInputError, NotFoundError) as error:
            if len(pairs) == 1:
                self._account.refuse(Refusal(self._file, pairs[0][0], str(error)))
            else:
                self._store_pairs(namespace, pairs[: len(pairs) // 2])
                self._store_pairs(namespace, pairs[len(pairs) // 2 :])
        else:
            self._account.summary.associations += stored

    def _store(self, namespace: str, batch: list[Pending]) -> None:
        stored = self._ledger.remember_many(namespace, [pending.event for pending in batch]).stored
        self._account.summary.stored += stored
        self._account.skip(ALREADY_STORED, len(batch) - stored)

    def _store_in_halves(self, namespace: str, batch: list[Pending]) -> None:
        try:
            self._store(namespace, batch)
        except (ConflictError, InvalidInputError) as error:
            if len(batch) <= 1:
                self._account.refuse(Refusal(self._file, batch[0].place if batch else "", _reason(error)))
            else:
                self._store_in_halves(namespace, batch[: len(batch) // 2])
                self._store_in_halves(namespace, batch[len(batch) // 2 :])

    def _settle_ids(self, namespace: str, batch: list[Pending]) -> Iterator[Pending]:
        claimed: dict[str, dict[str, Any]] = {}

        def holder(source_id: str) -> dict[str, Any] | None:
            try:
                return claimed.get(source_id) or _fields(self._ledger, namespace, source_id)
            except (NotFoundError, InvalidInputError):
                return None

        for pending in batch:
            event = pending.event
            if pending.kind is not IdKind.GIVEN:
                taken = holder(event["source_id"])
                if taken and pending.kind is IdKind.LOCAL and not _same_message(event, taken):
                    event["source_id"] += "~" + fingerprint(*_identity(event, event)).hex()[:10]
                    taken = holder(event["source_id"])
                if pending.kind is IdKind.PARAGRAPH:
                    path = _path(event)
                    for folder in reversed(path[:-1]):
                        if not taken or _same_file(path, _path(taken)):
                            break
                        event["source_id"] += "~" + fingerprint(folder).hex()[:6]
                        taken = holder(event["source_id"])
                if taken:
                    self._account.skip(ALREADY_STORED)
                    continue
                claimed[event["source_id"]] = event
            yield pending


def _fields(ledger: Ledger, namespace: str, source_id: str) -> dict[str, Any]:
    event = ledger.expand(namespace, source_id)
    return {key: getattr(event, key) for key in ("text", "speaker", "session", "occurred_at")}


def _path(event: dict[str, Any]) -> list[str]:
    return str(event["session"]).casefold().split("/")


def _same_file(one: list[str], other: list[str]) -> bool:
    """A path starts at whichever folder was imported, so only the ends can be compared."""
    return all(a == b for a, b in zip(reversed(one), reversed(other), strict=False))


def _identity(event: dict[str, Any], offered: dict[str, Any]) -> tuple[object, ...]:
    """A time counts only if the file gives one, and to the second, as exports differ in precision."""
    time = event["occurred_at"] if offered["occurred_at"] else None
    return canonical(event["text"]), event["speaker"], time and int(time.timestamp())


def _same_message(offered: dict[str, Any], stored: dict[str, Any]) -> bool:
    return _identity(offered, offered) == _identity(stored, offered)


def _reason(error: Exception) -> str:
    """Drop the position in the batch, which means nothing to someone who has the place in the file."""
    return str(error).removeprefix("events[0]: ")
