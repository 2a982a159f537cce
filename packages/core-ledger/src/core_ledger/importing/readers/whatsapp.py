"""WhatsApp's "Export chat", from Android and iOS."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby

from .._model import NOTICE, DateOrder, Entry, Message, Skipped, UnreadableError, each
from ..sources.document import Document
from ..sources.folders import Folder
from ._stamps import MARKS, STAMP, learn_order, moment

name = "whatsapp"
folder = Folder(r"(?P<root>.*/)(_chat|[^/]*WhatsApp[^/]*)\.txt", beside=r"\d{8}-[^/]*|DOC-\d{8}-WA[^/]*")

_LRM = "\u200e"
_UNMARKED = dict.fromkeys(map(ord, MARKS))
_SPEAKER = re.compile(r"([^\n]{1,80}?)[\u00a0\u202f]?:(?:\s|$)")
# Placeholders are translated, so they are known by their shape: a few words in angle brackets.
_PLACEHOLDER = (
    r"<(?=.{1,200}>)(?:[^\W\d][^<>\d=/\n]{0,60}\s[^<>\d=/\n]+|[^<>\0-\x7f]+|[^<>\n]+: ?\d{8}-[^<>\n]+)>"
)
_MEDIA = re.compile(rf"{_PLACEHOLDER}|\S+-WA\d+\S* \([^()]+\)|.+\.vcf \([^()]+\)|.+ \(file attached\)|null")
_TRAILER = re.compile(rf"(?:{_LRM}<[^<>\n]+>| (?=<(?:\S+ \S+ |[^\0-\x7f])){_PLACEHOLDER})$")
# Android marks these in no way.
_DELETED = re.compile(
    r"(This message was deleted|You deleted this message|Diese Nachricht wurde gelöscht"
    r"|Du hast diese Nachricht gelöscht|Se eliminó este mensaje|Eliminaste este mensaje"
    r"|Ce message a été supprimé|Vous avez supprimé ce message|Mensagem apagada"
    r"|Questo messaggio è stato eliminato|Dit bericht is verwijderd|Данное сообщение удалено)\.?"
)


def recognises(document: Document) -> bool:
    lines = [line for line in document.head.split("\n", 200)[:200] if line.strip()]
    if document.suffix in (".md", ".markdown") or not any(map(STAMP.match, lines[:4])):
        return False
    # A diary or a log has such lines too, but few of them name a speaker.
    spoken = [bool(_speaker(text)) for _, (stamp, text) in _stamped(lines) if stamp]
    if re.search("whatsapp|^_chat", document.source.location.name, re.IGNORECASE):
        return True
    return (
        any(spoken) and 4 * sum(spoken) >= len(spoken) and 2 * sum(spoken) > len(spoken) - spoken.index(True)
    )


def read(document: Document) -> Iterator[Entry]:
    order = document.options.date_order
    if order is None:
        days = (stamp["day"] for _, (stamp, _) in _stamped(document.lines()) if stamp)
        order = learn_order(day for day, _ in groupby(days))
    location = document.source.location
    file = location.parent if location.stem.startswith("_chat") else location
    title = re.sub(r"( ?\(\d+\))?(\.txt|\.zip)?$", "", file.name, count=1).translate(_UNMARKED) or "WhatsApp"
    return each(_stamped(document.lines()), partial(_message, order=order, title=title))


def _stamped(lines: Iterable[str]) -> Iterator[tuple[str, tuple[re.Match[str] | None, str]]]:
    """Each stamp with the text up to the next. One in another style than the first was pasted."""
    style, stamp, start = None, None, 1
    held: list[str] = []
    for number, line in enumerate(lines, 1):
        found = STAMP.match(line)
        if found and (style := style or _style(found)) == _style(found):
            if stamp or "".join(held).strip():
                yield f"line {start}", (stamp, "\n".join(held))
            stamp, start, held = found, number, [line[found.end() :].rstrip()]
        else:
            held.append(line.rstrip())
    if held:
        yield f"line {start}", (stamp, "\n".join(held))


def _style(stamp: re.Match[str]) -> tuple[str, str, bool]:
    return stamp["open"], stamp["mark"], stamp["close"][0] == ":"


def _speaker(text: str) -> re.Match[str] | None:
    """A notice can hold a colon, inside the quoted name of a group."""
    found = _SPEAKER.match(text)
    return found if found and len(re.findall('["“”„«»「」]', found[1])) % 2 == 0 else None


def _message(
    record: tuple[re.Match[str] | None, str], place: str, order: DateOrder, title: str
) -> list[Entry]:
    stamp, text = record
    if stamp is None:
        raise UnreadableError("stands before the first message; remove it, or give --format text")
    speaker = _speaker(text)
    if speaker is None:
        return [NOTICE]
    body = _TRAILER.sub("", text[speaker.end() :].strip()).rstrip()
    first, _, rest = body.partition("\n")
    if stamp["open"] and (body.startswith(_LRM) or stamp[0].startswith(_LRM)):
        # On iOS, U+200E sets the app's words off from a caption.
        body = body.partition(_LRM)[0].rstrip()
        body = "" if body.endswith("•") else body
    elif first.endswith((">", ")", "null")) and _MEDIA.fullmatch(first[:300].translate(_UNMARKED)):
        body = rest.strip()
    if not body or _DELETED.fullmatch(body):
        return [Skipped("media and notices")]
    who = " ".join(speaker[1].translate(_UNMARKED).removeprefix("~").split())
    return [Message(place, body, who, title, moment(stamp, order), provisional=True)]
