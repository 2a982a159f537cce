"""Source ids that are the same on every run, so that importing again adds only what is new.

A message with no id is known by its content and by how often the file has said the same before. A chat
with no name is known by its opening.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, time, tzinfo
from itertools import chain, groupby, islice
from typing import NamedTuple

import apsw

from .._model import Message, canonical, fingerprint
from .target import Target

_OPENING_MESSAGES = 16
_NAMING_MESSAGES = 6
_SAME_CHAT_SHARE = 0.75
_SAME_CHAT_MESSAGES = 3
_TALLIED_IN_MEMORY = 50_000
_SORTED_JSON = json.JSONEncoder(sort_keys=True)


class Named(NamedTuple):
    message: Message
    source_id: str


def instant(moment: date | None, zone: tzinfo = UTC) -> datetime | None:
    if moment is None:
        return None
    return (moment if isinstance(moment, datetime) else datetime.combine(moment, time(), zone)).astimezone(
        UTC
    )


def details_key(details: dict[str, object]) -> str:
    fields = {key.casefold(): canonical(v) if isinstance(v, str) else v for key, v in details.items()}
    return fingerprint(_SORTED_JSON.encode(fields)).hex()[:10]


def _content_key(message: Message, scope: str | None, zone: tzinfo = UTC) -> bytes:
    claims = json.dumps(message.claims, sort_keys=True) if message.claims else None
    said_at = message.time and str(instant(message.time, zone))
    return fingerprint(scope, message.speaker, said_at, canonical(message.written or message.text), claims)


def content_id(message: Message, scope: str | None) -> str:
    return _content_key(message, scope).hex()


def _wall_clock_key(message: Message) -> str:
    """The same whichever zone the user names, and whether or not the phone writes seconds."""
    return fingerprint(message.speaker, str(message.time)[:16], canonical(message.text)).hex()


class Namer:
    """Names the messages of one file. Their times must have been read, and their namespaces settled."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._zone = target.zone
        self._tally = _Tally()

    def close(self) -> None:
        self._tally.close()

    def name(self, messages: Iterable[Message]) -> Iterator[Named]:
        for (namespace, thread), group in groupby(messages, _unnamed_chat):
            opening = list(islice(group, _OPENING_MESSAGES)) if thread else []
            session = None
            if opening:
                session = (self._continued if opening[0].provisional else self._session)(namespace, opening)
            for message in chain(opening, group):
                if session:
                    message.session, message.scope = session, _scope_in_chat(message, session) or ""
                yield self._named(message)

    def _named(self, message: Message) -> Named:
        if message.source_id:
            return Named(message, message.source_id)
        namespace = message.namespace
        if message.provisional:
            message.local_id, message.editable = self._next(namespace, _wall_clock_key(message)), True
        scope = (message.session if message.scope is None else message.scope) or None
        if message.local_id:
            return Named(message, f"{scope}/{message.local_id}" if scope else message.local_id)
        key = content_id(message, scope)
        key += f"~{details_key(message.details)}" if message.details else ""
        return Named(message, self._next(namespace, key))

    def _continued(self, namespace: str, opening: list[Message]) -> str:
        """The session that holds these messages already, or else the file's name, unless others have it."""
        title, keys = str(opening[0].session), set(map(_wall_clock_key, opening))
        holders = Counter(
            event.session for event in self._target.ledger.events(namespace, source_id=list(keys))
        )
        for session, count in holders.most_common(1):
            if session and count >= min(_SAME_CHAT_MESSAGES, max(2, len(keys))):
                return session
        speakers = {message.speaker for message in opening}
        others = {event.speaker for event in self._target.ledger.events(namespace, session=title, limit=200)}
        if len(speakers & others) >= min(2, len(speakers), len(others)):
            return title
        return f"{title} ({_wall_clock_key(opening[0])[:6]})"

    def _session(self, namespace: str, opening: list[Message]) -> str:
        """The session of the stored chat that this one continues, or else an unused one.

        A chat is named after its first message or, if another has that name, its first two, and so on.
        """
        spoken = [message for message in opening if message.speaker != "system"] or opening
        names = [
            self._chat_name(spoken[:length]) for length in range(1, min(len(spoken), _NAMING_MESSAGES) + 1)
        ]
        free = []
        for name in names:
            stored = self._stored_texts(namespace, name)
            if not stored:
                free.append(name)
            elif _same_chat(stored, spoken) and self._tally.count(namespace, name) == 1:
                return name
        if len(spoken) > 1:
            # The first message may have been refused last time, and corrected since.
            name = self._chat_name(spoken[1:2])
            stored = self._stored_texts(namespace, name)
            if stored and _same_chat(stored, spoken) and self._tally.count(namespace, name) == 1:
                return name
        for name in free:
            if self._tally.count(namespace, name) == 1:
                return name
        return self._next(namespace, self._chat_name([*spoken, spoken[0]]))

    def _chat_name(self, opening: list[Message]) -> str:
        return "chat-" + fingerprint(*(_content_key(each, None, self._zone) for each in opening)).hex()[:12]

    def _stored_texts(self, namespace: str, session: str) -> set[str]:
        events = self._target.ledger.events(namespace, session=session, limit=2 * _OPENING_MESSAGES)
        return {canonical(event.text) for event in events}

    def _next(self, namespace: str | None, name: str) -> str:
        count = self._tally.count(namespace, name)
        return name if count == 1 else f"{name}.{count}"


class _Tally:
    """Counts names. It spills into a temporary database, so memory does not grow with the file."""

    def __init__(self) -> None:
        self._recent: dict[str, int] = {}
        self._spilt: apsw.Connection | None = None

    def close(self) -> None:
        if self._spilt:
            self._spilt.close()

    def count(self, namespace: str | None, name: str) -> int:
        key = f"{name} {namespace}"
        before = self._recent.get(key, 0)
        if not before and self._spilt:
            before = self._spilt.execute("SELECT n FROM seen WHERE key = ?", (key,)).get or 0
        self._recent[key] = before + 1
        if len(self._recent) >= _TALLIED_IN_MEMORY:
            if self._spilt is None:
                self._spilt = apsw.Connection("")
                self._spilt.execute(
                    "PRAGMA cache_size = -16000; CREATE TABLE seen (key PRIMARY KEY, n) WITHOUT ROWID; BEGIN"
                )
            self._spilt.executemany("INSERT OR REPLACE INTO seen VALUES (?, ?)", sorted(self._recent.items()))
            self._recent.clear()
        return before + 1


def _unnamed_chat(message: Message) -> tuple[str, str | None]:
    if message.provisional:
        return message.namespace or "", message.session
    if message.session or message.source_id or not message.speaker:
        return "", None
    undated = message.time is None and not message.local_id
    return message.namespace or "", message.thread or ("file" if undated else None)


def _same_chat(stored: set[str], opening: list[Message]) -> bool:
    offered = {canonical(message.text) for message in opening}
    return len(stored & offered) >= _SAME_CHAT_SHARE * min(len(stored), len(offered))


def _scope_in_chat(message: Message, session: str) -> str | None:
    """A time tells a message apart by itself, even if a later export cuts off the chat's opening."""
    return session if message.time is None else None
