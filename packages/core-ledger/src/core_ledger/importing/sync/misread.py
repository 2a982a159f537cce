"""What an earlier import stored of a file that it misread: as plain JSON or text, or in another code page."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from itertools import islice

import apsw

from .._model import Message, canonical
from .naming import Named
from .settling import suffix
from .target import Target

_PROBED = 64
_AT_ONCE = 1000


class Misread:
    """The right reading takes the place of these events, and what was forgotten of them stays forgotten."""

    def __init__(self, target: Target, namespace: str, misreading: Iterable[Named]) -> None:
        self._target, self._namespace = target, namespace
        self._db = apsw.Connection("")
        self._db.execute(
            "CREATE TABLE stored (id PRIMARY KEY, place); CREATE TABLE forgotten (place PRIMARY KEY); BEGIN"
        )
        messages = iter(misreading)
        self._found = self._note(list(islice(messages, _PROBED)))
        while self._found and (batch := list(islice(messages, _AT_ONCE))):
            self._note(batch)

    def close(self) -> None:
        self._db.close()

    def is_forgotten(self, place: str) -> bool:
        return self._found and bool(self._db.execute("SELECT 1 FROM forgotten WHERE place = ?", (place,)).get)

    def keep(self, source_ids: Collection[str]) -> None:
        if self._found:
            self._db.executemany("DELETE FROM stored WHERE id = ?", [(each,) for each in source_ids])

    def retire(self, refused_places: Collection[str]) -> None:
        ids = (
            each for each, place in self._db.execute("SELECT * FROM stored") if place not in refused_places
        )
        while batch := list(islice(ids, _AT_ONCE)):
            self._target.revise(self._namespace, [], batch)

    def _note(self, batch: list[Named]) -> bool:
        """Whether the ledger has ever had any of these."""
        target = self._target
        messages: dict[str, Message] = {}
        for message, source_id, former_ids in batch:
            suffixed = [f"{source_id}~{suffix(message, target.zone)}"] if message.local_id else []
            for each in (source_id, *former_ids, *suffixed):
                messages.setdefault(each, message)
        known = target.ledger.contains(self._namespace, list(messages))
        forgotten = target.forgotten(self._namespace, messages.keys() - known)
        stored = [
            (each, messages[each].place)
            for each, event in target.held(self._namespace, known).items()
            if canonical(event.text) == canonical(messages[each].text)
        ]
        self._db.executemany("INSERT OR IGNORE INTO stored VALUES (?, ?)", stored)
        places = [(place,) for each in forgotten for place in _places(messages[each])]
        self._db.executemany("INSERT OR IGNORE INTO forgotten VALUES (?)", places)
        return bool(known or forgotten)


def _places(message: Message) -> list[str]:
    """A paragraph covers all its lines, each of which may turn out to be a message."""
    if message.speaker or not message.scope:
        return [message.place]
    first = int(message.place.removeprefix("line "))
    return [f"line {first + offset}" for offset in range(message.text.count("\n") + 1)]
