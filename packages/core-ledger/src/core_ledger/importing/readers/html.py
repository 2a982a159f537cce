"""A web page or a document saved as HTML, which is read as a note."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from .._model import Entry, Skipped, UnreadableError
from ..sources.document import Document
from . import prose
from ._html import Page

name = "html"
edited_in_place = True

_OPENING = re.compile(r"(?:\s|<\?xml[^>]*>|<!--.*?-->)*+<(?:!doctype html|html)", re.IGNORECASE | re.DOTALL)
# Telegram's, Google's and Meta's pages. As a note, a chat would lose its speakers and times.
_CHAT_EXPORT = re.compile(r'class="(?:message default clearfix|outer-cell mdl-cell|[^"]{0,40}_a6-g)')


def recognises(document: Document) -> bool:
    if document.suffix in (".md", ".markdown"):
        return False
    is_page = document.suffix in (".html", ".htm") or bool(_OPENING.match(document.head))
    if is_page and _CHAT_EXPORT.search(document.head):
        raise UnreadableError("is a chat exported as HTML; export it as JSON, or give --format html")
    return is_page


def read(document: Document) -> Iterable[Entry]:
    if document.source.path.name == "archive_browser.html":
        return [Skipped("lists of Takeout's files")]

    def lines() -> Iterator[str]:
        return Page().lines(document.lines())

    opening = Page()
    next(opening.lines([document.head]), None)
    return prose.note(document, lines, [opening.title] if opening.title else [], opening.title)
