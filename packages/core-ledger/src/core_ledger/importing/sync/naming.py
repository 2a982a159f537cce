"""Source ids that are the same on every run, so that importing again adds only what is new.

A message with no id is known by its content and by how often the file has said the same before. A chat
with no name is known by its opening.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, time, tzinfo
from itertools import chain, groupby, islice
from typing import NamedTuple

import apsw

from .._model import Message, canonical, fingerprint
from .likeness import is_masked
from .target import Target

_OPENING_MESSAGES = 16
_NAMING_MESSAGES = 6
_SAME_CHAT_SHARE = 0.75
_SAME_CHAT_MESSAGES = 3
_SORTED_JSON = json.JSONEncoder(sort_keys=True)


class Named(NamedTuple):
    message: Message
    source_id: str


def instant(moment: date | None, zone: tzinfo = UTC) -> datetime | None:
    if moment is None or isinstance(moment, datetime):
        return moment and moment.astimezone(UTC)
    return datetime.combine(moment, time(), zone).astimezone(UTC)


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
        # A temporary database counts names, so that memory does not grow with the file.
        self._seen = apsw.Connection("")
        self._seen.execute("PRAGMA cache_size = -32000")
        self._seen.execute("CREATE TABLE seen (name PRIMARY KEY, n) WITHOUT ROWID; BEGIN")

    def close(self) -> None:
        self._seen.close()

    def name(self, messages: Iterable[Message]) -> Iterator[Named]:
        for (namespace, thread), group in groupby(messages, _unnamed_chat):
            opening = list(islice(group, _OPENING_MESSAGES)) if thread else []
            session = None
            if opening:
                session = (self._continued if opening[0].provisional else self._session)(namespace, opening)
            for message in chain(opening, group):
                if session:
                    # A time tells a message apart by itself, even if a later export cuts off the opening.
                    message.session, message.scope = session, session if message.time is None else ""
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
        holders = self._target.ledger.events(namespace, source_id=list(keys))
        for session, count in Counter(event.session for event in holders).most_common(1):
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
        lengths = range(1, min(len(spoken), _NAMING_MESSAGES) + 1)
        names = [self._chat_name(spoken[:length]) for length in lengths]
        # The first message may have been refused last time, and corrected since.
        second = self._chat_name(spoken[1:2])
        stored = {name: self._stored_texts(namespace, name) for name in (*names, second)}
        continued = (name for name, texts in stored.items() if texts and _same_chat(texts, spoken))
        for name in chain(continued, (name for name in names if not stored[name])):
            if self._next(namespace, name) == name:
                return name
        return self._next(namespace, self._chat_name([*spoken, spoken[0]]))

    def _chat_name(self, opening: list[Message]) -> str:
        return (
            "chat-"
            + fingerprint(*(_content_key(each, None, self._target.zone) for each in opening)).hex()[:12]
        )

    def _stored_texts(self, namespace: str, session: str) -> set[str]:
        events = self._target.ledger.events(namespace, session=session, limit=2 * _OPENING_MESSAGES)
        return {canonical(event.text) for event in events}

    def _next(self, namespace: str | None, name: str) -> str:
        counting = "INSERT INTO seen VALUES (?, 1) ON CONFLICT DO UPDATE SET n = n + 1 RETURNING n"
        count = self._seen.execute(counting, (f"{name} {namespace}".encode(errors="replace"),)).get
        return name if count == 1 else f"{name}.{count}"


def _unnamed_chat(message: Message) -> tuple[str, str | None]:
    if message.provisional:
        return message.namespace or "", message.session
    if message.session or message.source_id or not message.speaker:
        return "", None
    undated = message.time is None and not message.local_id
    return message.namespace or "", message.thread or ("file" if undated else None)


def _same_chat(stored: set[str], opening: list[Message]) -> bool:
    offered = {canonical(message.text) for message in opening}
    shared = sum(text in offered or any(is_masked(text, each) for each in offered) for text in stored)
    return shared >= _SAME_CHAT_SHARE * min(len(stored), len(offered))
