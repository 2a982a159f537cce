"""Source ids that are the same on every run, so that importing again adds only what is new.

A message with no id is known by its content and by how often the file has said the same before. A chat
with no name is known by its opening.
"""

from __future__ import annotations

import hashlib
import json
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice

import apsw

from core_ledger._base.errors import InvalidInputError, NotFoundError
from core_ledger._ledger import Ledger

from ._model import Message

_OPENING_MESSAGES = 16
_NAMING_MESSAGES = 6
_SAME_CHAT_SHARE = 0.75


def canonical(text: str) -> str:
    """What is left of a text whichever system saved it."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def fingerprint(*parts: object) -> bytes:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=10).digest()


def content_key(message: Message, scope: str | None) -> bytes:
    claims = json.dumps(message.claims, sort_keys=True) if message.claims else None
    time = None if message.time is None else str(message.time)
    return fingerprint(scope, message.speaker, time, canonical(message.text), claims)


class Namer:
    """Names the messages of one file. Their times must have been read, and their namespaces settled."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        # A temporary database spills to disk, so memory does not grow with the file.
        self._tally = apsw.Connection("")
        self._tally.execute(
            "PRAGMA cache_size = -32000; CREATE TABLE seen (key BLOB PRIMARY KEY, n INT) WITHOUT ROWID; BEGIN"
        )

    def close(self) -> None:
        self._tally.close()

    def name(self, messages: Iterable[Message]) -> Iterator[tuple[str, Message]]:
        for (namespace, thread), group in groupby(messages, _unnamed_chat):
            opening = list(islice(group, _OPENING_MESSAGES)) if thread else []
            session = self._session(namespace, opening) if opening else None
            for message in chain(opening, group):
                if session:
                    message.session, message.scope = session, _scope_in_chat(message, session) or ""
                yield self._source_id(message), message

    def _source_id(self, message: Message) -> str:
        if message.source_id:
            return message.source_id
        scope = (message.session if message.scope is None else message.scope) or None
        if message.local_id:
            return _local_id(message, scope)
        key = content_key(message, scope)
        return _numbered(key.hex(), self._count(message.namespace, key))

    def _session(self, namespace: str, opening: list[Message]) -> str:
        """The session of the stored chat that this one continues, or else an unused one.

        A chat is named after its first message or, if another has that name, its first two, and so on.
        """
        spoken = [message for message in opening if message.speaker != "system"] or opening
        names = [_chat_name(spoken[:length]) for length in range(1, min(len(spoken), _NAMING_MESSAGES) + 1)]
        free = []
        for name in names:
            stored = self._stored_texts(namespace, name, spoken[0])
            if not stored:
                free.append(name)
            elif _same_chat(stored, spoken) and self._count(namespace, name) == 1:
                return name
        if len(spoken) > 1:
            # The first message may have been refused last time, and corrected since.
            name = _chat_name(spoken[1:2])
            stored = self._stored_texts(namespace, name, spoken[1])
            if stored and _same_chat(stored, spoken) and self._count(namespace, name) == 1:
                return name
        for name in free:
            if self._count(namespace, name) == 1:
                return name
        name = _chat_name([*spoken, spoken[0]])
        return _numbered(name, self._count(namespace, name))

    def _stored_texts(self, namespace: str, session: str, first: Message) -> set[str]:
        scope = _scope_in_chat(first, session)
        start = _local_id(first, scope) if first.local_id else content_key(first, scope).hex()
        try:
            events = list(islice(self._ledger.events(namespace, start=start), 2 * _OPENING_MESSAGES))
        except (NotFoundError, InvalidInputError):
            return set()
        return {canonical(event.text) for event in events if event.session == session}

    def _count(self, namespace: str | None, key: str | bytes) -> int:
        row = (fingerprint(namespace, key),)
        self._tally.execute("INSERT OR IGNORE INTO seen VALUES (?, 1)", row)
        if self._tally.changes():
            return 1
        count: int = self._tally.execute("UPDATE seen SET n = n + 1 WHERE key = ? RETURNING n", row).get
        return count


def _unnamed_chat(message: Message) -> tuple[str, str | None]:
    if message.session or message.source_id or not message.speaker:
        return "", None
    undated = message.time is None and not message.local_id
    return message.namespace or "", message.thread or ("file" if undated else None)


def _chat_name(opening: list[Message]) -> str:
    return "chat-" + fingerprint(*(content_key(message, None) for message in opening)).hex()[:12]


def _same_chat(stored: set[str], opening: list[Message]) -> bool:
    offered = {canonical(message.text) for message in opening}
    return len(stored & offered) >= _SAME_CHAT_SHARE * min(len(stored), len(offered))


def _scope_in_chat(message: Message, session: str) -> str | None:
    """A time tells a message apart by itself, even if a later export cuts off the chat's opening."""
    return session if message.time is None else None


def _local_id(message: Message, scope: str | None) -> str:
    return f"{scope}/{message.local_id}" if scope else str(message.local_id)


def _numbered(name: str, count: int) -> str:
    return name if count == 1 else f"{name}.{count}"
