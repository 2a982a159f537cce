"""Mail: one message as `.eml`, or many as mbox. A thread is one session."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email import message_from_bytes, policy
from email.errors import MessageError
from email.header import decode_header, make_header
from email.message import Message as Mail
from email.utils import parseaddr, parsedate_to_datetime
from functools import partial

from .._model import MAX_RECORD_CHARS, Bad, Entry, Message, Record, Skipped, UnreadableError, each
from ..sources.document import Document
from ..sources.folders import Folder
from ._html import Page

name = "mail"
folder = Folder(r".*\.mbox/mbox")  # As Apple Mail exports a mailbox.

# Some versions of Thunderbird write neither sender nor date.
_ENVELOPE = re.compile(
    rb"(?:\xef\xbb\xbf)?From (?:(?:- ?)?\n|\S* +\w{3},? +(?:\w{3} +\d|\d+ \w{3}).*\d:\d\d)"
)
_HEADERS = re.compile(r"(?:From .*\n)?(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*+)++")
_TRANSPORT = re.compile(r"^(?:Message-ID|MIME-Version|Received|Return-Path):", re.MULTILINE | re.IGNORECASE)
_ID = re.compile(r"<([^<>\s]{1,300})>")
_UNSENT_OR_UNWANTED = re.compile(r"(?:^|,)\s*(?:Spam|Trash|Drafts?)\s*(?:,|$)")
_FORWARD = re.compile(r"\s*(?:fwd?|wg|tr|rv|enc):", re.IGNORECASE)
_REPLY = re.compile(r"\s*(?:re|aw|sv|odp):", re.IGNORECASE)
_DATED = r"(?=.*(?:\d{4}|\d[:/]\d))"
# A quotation, with the line that says who wrote it and when. That line may be wrapped.
_QUOTED = re.compile(
    rf"^(?:{_DATED}[^>\n].*(?:(?<![.!?])\n(?!{_DATED})[^>\n].{{0,80}})?: *\n+)?(?:>.*\n?)+", re.MULTILINE
)
# Outlook puts the earlier mail under a rule, or under a block of its headers: the sender, and then the date.
_EARLIER_MAIL = re.compile(
    r"^(?:-{5} ?\w+ \w+ ?-{5}\n|(?:_{20,}\n+\w+|From|Von|De|Da|Van|Od|Fra|Från|От|\w+(?=.*@)) ?: .+\n"
    r"\w+ ?: (?=.*\d{4}).{0,80}\d:\d\d.*\n\w+ ?: )",
    re.MULTILINE,
)
# Thunderbird keeps a deleted mail until the folder is compacted, and sets this bit.
_EXPUNGED = re.compile(r"\s*[0-9a-f]{3}[89a-f]\s*", re.IGNORECASE)


def recognises(document: Document) -> bool:
    headers = _HEADERS.match(document.head)
    is_mail = headers and (_TRANSPORT.search(headers[0]) or _ENVELOPE.match(headers[0].encode()))
    return document.suffix in (".eml", ".mbox") or (bool(is_mail) and document.suffix != ".md")


def read(document: Document) -> Iterator[Entry]:
    return each(_mails(document), partial(_message, encoding=document.options.encoding))


def _mails(document: Document) -> Iterator[Record]:
    """As bytes, since each part of each mail names its own encoding."""
    lines: list[bytes] = []
    number, size, is_box = 1, 0, False

    def record() -> Record:
        if size > MAX_RECORD_CHARS:
            return Bad(f"mail {number}", f"is over {MAX_RECORD_CHARS:,} bytes; remove its attachments")
        return f"mail {number}", b"".join(lines).removeprefix(b"\xef\xbb\xbf")

    # Latin-1 keeps every byte, and the wrapper knows every kind of line end.
    with io.TextIOWrapper(document.source.open(), "latin-1") as stream:
        for text in iter(partial(stream.readline, MAX_RECORD_CHARS + 1), ""):
            line = text.encode("latin-1")
            if (is_box or not size) and line.startswith((b"From ", b"\xef")) and _ENVELOPE.match(line[:500]):
                if size:
                    yield record()
                    number += 1
                lines, size, is_box = [], 0, True
            elif size or line.strip():
                size += len(line)
                is_escaped = is_box and line.startswith(b">") and line.lstrip(b">").startswith(b"From ")
                lines += [line[is_escaped:]] if size <= MAX_RECORD_CHARS else []
    if size:
        yield record()


def _message(data: bytes, place: str, encoding: str | None) -> list[Entry]:
    try:
        mail = message_from_bytes(data, policy=policy.compat32)
        parts = _body(mail)
    except RecursionError:
        raise UnreadableError("is nested too deeply to be read; save its text") from None
    headers = {key.lower(): value for key, value in reversed(list(mail.raw_items()))}
    if not headers.keys() & {"from", "date", "subject"}:
        raise UnreadableError("has no From, Date or Subject, so it is no mail; give --format text")
    labels, status = headers.get("x-gmail-labels", ""), headers.get("x-mozilla-status", "")
    if _UNSENT_OR_UNWANTED.search(labels) or _EXPUNGED.fullmatch(status):
        return [Skipped("spam, drafts and deleted mail")]
    shown, address = parseaddr(headers.get("from", ""))
    subject, sender, to = (
        _decoded(value, encoding) for value in (headers.get("subject", ""), shown, headers.get("to", ""))
    )
    earlier = _ID.findall(f"{headers.get('references')} {headers.get('in-reply-to')}")
    own = next(iter(_ID.findall(headers.get("message-id", ""))), None)
    is_reply = bool(earlier or _REPLY.match(subject)) and not _FORWARD.match(subject)
    text = "\n\n".join(filter(None, (_text(part, encoding, is_reply) for part in parts)))
    text = _EARLIER_MAIL.split(text, maxsplit=1)[0] if is_reply else text
    metadata = {"title": subject[:200], "from": _decoded(address, encoding), "to": to[:1000]}
    return [
        Message(
            place,
            f"{subject}\n\n{text}".strip(),
            sender or metadata["from"] or None,
            earlier[0] if earlier else own,
            _time(headers.get("date")),
            {key: value for key, value in metadata.items() if value},
            own,
            editable=True,
            scope="mail",
        )
    ]


def _body(part: Mail) -> list[Mail]:
    """The parts with text, of which a picture may make two. Of alternatives, the plainest that has any."""
    payload = part.get_payload()
    if part.get_content_disposition() == "attachment":
        return []
    if not isinstance(payload, list):
        return (
            [part] if part.get_content_type() in ("text/plain", "text/html") and str(payload).strip() else []
        )
    bodies = [body for each in payload if isinstance(each, Mail) and (body := _body(each))]
    if part.get_content_subtype() == "alternative":
        return min(bodies, key=lambda body: body[0].get_content_subtype() == "html", default=[])
    return [each for body in bodies for each in body]


def _text(part: Mail, encoding: str | None, is_reply: bool) -> str:
    data = part.get_payload(decode=True)
    text = _characters(data if isinstance(data, bytes) else b"", part.get_content_charset(), encoding)
    text = text.replace("\r\n", "\n")
    if part.get_content_subtype() == "html":
        text = re.sub(r"\n{3,}", "\n\n", "\n".join(Page(is_reply=is_reply).lines([text])))
    elif str(part.get_param("format")).lower() == "flowed":
        text = re.sub(r"(?<!^--) \n(?=[^>\n])", " " * (part.get_param("delsp") != "yes"), text, flags=re.M)
    return (_QUOTED.sub("", text) if is_reply else text).strip()


def _characters(data: bytes, declared: str | None, given: str | None) -> str:
    # Mail that says Latin-1 or GB2312 is written in the larger set, as browsers know.
    larger = {"iso-8859-1": "cp1252", "gb2312": "gb18030", "ks_c_5601-1987": "cp949"}.get(declared or "")
    for encoding in filter(None, (larger, declared, "utf-8", given)):
        with suppress(LookupError, ValueError):
            return data.decode(encoding)
    raise UnreadableError(f"holds bytes that are not {declared or 'utf-8'}; give --encoding")


def _decoded(header: str, encoding: str | None) -> str:
    header = _characters(header.encode(errors="surrogateescape"), None, encoding)
    with suppress(LookupError, ValueError, MessageError):
        header = str(make_header(decode_header(header)))
    return " ".join(header.split())


def _time(header: str | None) -> object:
    try:
        time: datetime = parsedate_to_datetime(header or "")
    except (ValueError, OverflowError):
        return header or None
    return time if time.tzinfo else time.replace(tzinfo=UTC)
