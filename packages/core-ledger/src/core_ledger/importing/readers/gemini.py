"""Gemini's part of "My Activity" in Google Takeout: a prompt and its reply a record, newest first."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from html.parser import HTMLParser
from typing import Any

import apsw

from .._model import Bad, Entry, Message, Skipped, each
from ..sources.document import Document
from ..sources.folders import Folder

name = "gemini"
folder = Folder(r"(?P<root>.*/Takeout/[^/]+/[^/]+/)[^/]+\.json")

_KNOWN_PREFIX = r"(?:Prompted|Asked|Said|Υποβλήθηκε το ερώτημα|Hiciste la petición)\s"
_LABEL = re.compile(r"[^:：\n]{1,40}(?::\s|：)")
_CHAT = re.compile(r"gemini\.google\.com/(?:[\w/]+/)?app/(\w+)")
_BLOCKS = re.compile("p|div|br|hr|h[1-6]|li|ul|ol|tr|pre|blockquote|table")


def recognises(document: Document) -> bool:
    return any(document.has("header", "title", "time", key) for key in ("products", "safeHtmlItem"))


def read(document: Document) -> Iterator[Entry]:
    # A temporary database turns the order round on disk.
    with closing(apsw.Connection("")) as spool:
        spool.execute("CREATE TABLE records (time, place, title, record); BEGIN")
        for record in document.records():
            if isinstance(record, Bad) or not isinstance(record[1], dict):
                yield from each([record], partial(_exchange, prefix=""))
                continue
            place, fields = record
            title = str(fields.get("title")) if fields.get("safeHtmlItem") else None
            row = str(fields.get("time")).rstrip("Z"), place, title, json.dumps(fields, default=float)
            spool.execute("INSERT INTO records VALUES (?, ?, ?, ?)", row)
        prefix = _prefix(*spool.execute("SELECT min(title), max(title) FROM records").get)
        rows = spool.execute("SELECT place, record FROM records ORDER BY time, rowid DESC")
        yield from each(
            ((place, json.loads(text)) for place, text in rows), partial(_exchange, prefix=prefix)
        )


def _prefix(least: str | None, greatest: str | None) -> str:
    """The words before a prompt are translated, so they are learnt: all answered titles open with them."""
    common = os.path.commonprefix([least or "", greatest or ""])  # noqa: RUF071 - these are not paths
    found = re.match(_KNOWN_PREFIX, common) or _LABEL.match(common)
    if not found and least != greatest:
        found = re.match(r".*\s", common)
    return found[0] if found else ""


def _exchange(fields: dict[str, Any], place: str, prefix: str) -> list[Entry]:
    title, time = fields["title"].lstrip(), fields["time"]
    reply = "\n\n".join(_plain(item["html"]) for item in fields.get("safeHtmlItem") or [])
    opening = re.match(_KNOWN_PREFIX + (f"|{re.escape(prefix)}" if prefix else ""), title)
    is_gemini = re.search("Gemini|Bard", f"{fields.get('header')} {fields.get('products')}")
    if not (reply or (opening and is_gemini)):
        return [Skipped("of other activity")]
    opening = opening or _LABEL.match(title)
    chat = _CHAT.search(f"{fields.get('titleUrl')} {fields.get('details')}")
    session = f"gemini/{chat[1] if chat else time[:10]}"
    said = {"user": title[opening.end() if opening else 0 :].strip(), "assistant": reply}
    return [
        Message(place, text, speaker, session, time, local_id=f"{time}/{speaker}", scope="gemini")
        for speaker, text in said.items()
        if text
    ]


def _plain(html: str) -> str:
    parser = _Text()
    parser.feed(html)
    parser.close()
    return re.sub(r"\n{3,}", "\n\n", "".join(parser.parts).replace("\n- \n", "\n- ")).strip()


class _Text(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.parts.append("\n- " if tag == "li" else "\n" if _BLOCKS.fullmatch(tag) else "")

    def handle_endtag(self, tag: str) -> None:
        self.parts.append(
            " | " if tag in ("td", "th") else "\n" if tag != "li" and _BLOCKS.fullmatch(tag) else ""
        )

    def handle_data(self, data: str) -> None:
        if data != "\n" and self.cdata_elem is None:
            self.parts.append(data)
