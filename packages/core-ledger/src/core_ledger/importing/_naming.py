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

from core_ledger._errors import InvalidInputError, NotFoundError
from core_ledger._ledger import Ledger

from ._model import Message

_OPENING_MESSAGES = 16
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
                if session and message.time is not None:
                    # Its time tells it apart, so it stays the same if the chat's opening is later cut off.
                    message.scope = ""
                message.session = message.session or session
                yield self._source_id(message), message

    def _source_id(self, message: Message) -> str:
        if message.source_id:
            return message.source_id
        scope = (message.session if message.scope is None else message.scope) or None
        if message.local_id:
            return f"{scope}/{message.local_id}" if scope else message.local_id
        key = content_key(message, scope)
        return _numbered(key.hex(), self._count(message.namespace, key))

    def _session(self, namespace: str, opening: list[Message]) -> str:
        """The session of the stored chat that this one continues, or else an unused one."""
        first = next((message for message in opening if message.speaker != "system"), opening[0])
        key = content_key(first, "opening")
        while True:
            session = _numbered(f"chat-{key.hex()[:12]}", self._count(namespace, key))
            if first.time is not None or self._fits(namespace, session, first, opening):
                return session

    def _fits(self, namespace: str, session: str, first: Message, opening: list[Message]) -> bool:
        start = f"{session}/{first.local_id}" if first.local_id else content_key(first, session).hex()
        try:
            events = list(islice(self._ledger.events(namespace, start=start), 2 * _OPENING_MESSAGES))
        except (NotFoundError, InvalidInputError):
            return True
        stored = {canonical(event.text) for event in events if event.session == session}
        offered = {canonical(message.text) for message in opening[opening.index(first) :]}
        return len(stored & offered) >= _SAME_CHAT_SHARE * min(len(stored), len(offered))

    def _count(self, namespace: str | None, key: bytes) -> int:
        count: int = self._tally.execute(
            "INSERT INTO seen VALUES (?, 1) ON CONFLICT DO UPDATE SET n = n + 1 RETURNING n",
            (fingerprint(namespace, key),),
        ).get
        return count


def _unnamed_chat(message: Message) -> tuple[str, str | None]:
    if message.session or message.source_id or not message.speaker:
        return "", None
    undated = message.time is None and not message.local_id
    return message.namespace or "", message.thread or ("file" if undated else None)


def _numbered(name: str, count: int) -> str:
    return name if count == 1 else f"{name}.{count}"
