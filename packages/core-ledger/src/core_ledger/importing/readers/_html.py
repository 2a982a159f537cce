"""The text of a page or a mail, as lines of Markdown."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from html.parser import HTMLParser
from itertools import islice

from ._markdown import row_text

_UNSHOWN = {"script", "style", "title", "template", "svg", "nav", "noscript", "select", "button", "iframe"}
_VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
# Their end tags may be left out, so nothing would say where the hidden part ends.
_SELF_ENDING = {"p", "li", "dt", "dd", "tr", "td", "th", "option", "body", "html", "head"}
_PARAGRAPHS = re.compile(
    "p|div|h[1-6]|ul|ol|dl|table|pre|blockquote|hr|section|article|header|footer|main|aside|figure|details"
)
_LINES = ("br", "li", "dt", "dd", "tr", "caption", "figcaption", "summary")
_HIDDEN_STYLE = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_QUOTED_MAIL = re.compile(r"gmail_quote|yahoo_quoted|moz-cite-prefix")
_LINES_AT_ONCE = 5000
_FENCE = "````"


class Page(HTMLParser):
    """With `is_reply`, the earlier mail that it quotes is left out."""

    def __init__(self, *, is_reply: bool = False) -> None:
        super().__init__()
        self.title = ""
        self._is_reply = is_reply
        self._done: list[str] = []
        self._words: list[str] = []
        self._mark = ""
        self._hiding = ""
        self._open: Counter[str] = Counter()
        self._open_in_hidden: Counter[str] = Counter()
        self._is_code = False
        self._is_parted = True
        """No words have come since the last blank line."""
        self._columns: list[str] = []
        self._cells: list[str] | None = None
        self._is_header = True

    def lines(self, html: Iterable[str]) -> Iterator[str]:
        pieces = iter(html)
        # The parser searches an open script again each time that it is fed.
        while many := "".join(islice(pieces, _LINES_AT_ONCE)):
            self.feed(many)
            yield from self._done
            self._done = []
        self.close()
        self._end_row()
        self._end_line()
        yield from self._done

    def parse_marked_section(self, i: int, report: int = 1) -> int:
        """Browsers take any `<![` for a comment, where the base class raises."""
        return self.parse_bogus_comment(i)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self._hiding:
            self._open_in_hidden[tag] += 1
        elif tag not in _VOID and self._is_hidden(tag, dict(attrs)):
            self._hiding, self._open_in_hidden = tag, Counter([tag])
        elif tag in ("td", "th") and self._cells is not None:
            self._cells.append(self._take())
            self._is_header &= tag == "th"
        else:
            self._open[tag] += tag not in _VOID and tag not in _SELF_ENDING
            self._break(tag)
            if tag == "tr":
                self._cells, self._is_header = [], True
            elif tag == "pre" and not self._is_code and self._cells is None:
                self._done.append(_FENCE)
                self._is_code = True
            elif tag == "li" or re.fullmatch("h[1-6]", tag):
                self._mark = "- " if tag == "li" else "#" * int(tag[1]) + " "

    def handle_endtag(self, tag: str) -> None:
        if self._hiding and (self._open_in_hidden[tag] > 0 or not self._open[tag]):
            self._open_in_hidden[tag] -= self._open_in_hidden[tag] > 0
            self._hiding = self._hiding if self._open_in_hidden[self._hiding] else ""
            return
        self._hiding = ""  # What is left open ends with the element around it.
        self._open[tag] -= self._open[tag] > 0
        if tag == "pre" and self._is_code:
            self._done += *"".join(self._words).strip("\n").split("\n"), _FENCE
            self._words, self._is_code, self._is_parted = [], False, False
        if tag != "br":
            self._break(tag)

    def handle_data(self, data: str) -> None:
        if not self._hiding:
            self._words.append(data)
        elif self._hiding == "title":
            self.title = " ".join(f"{self.title}{data}".split())[:200]

    def _is_hidden(self, tag: str, attributes: dict[str, str | None]) -> bool:
        is_quote = tag == "blockquote" or _QUOTED_MAIL.search(attributes.get("class") or "")
        is_off = attributes.get("hidden", "until-found") != "until-found" or _HIDDEN_STYLE.search(
            attributes.get("style") or ""
        )
        return tag in _UNSHOWN or (tag not in _SELF_ENDING and bool(is_off or (self._is_reply and is_quote)))

    def _break(self, tag: str) -> None:
        is_paragraph = _PARAGRAPHS.fullmatch(tag)
        if not (is_paragraph or tag in _LINES):
            return
        # With no names of columns, a table may only lay out the page, and its paragraphs are paragraphs.
        if tag in ("tr", "table") or (is_paragraph and not (self._columns or self._is_header)):
            self._end_row()
        if self._is_code or self._cells is not None:
            self._words.append("\n")
            return
        is_item = self._mark == "- " and not "".join(self._words).strip()
        self._end_line()
        if is_paragraph and not is_item and not self._is_parted:
            self._done.append("")
            self._is_parted = True
        self._mark = "- " if is_item and is_paragraph else ""
        self._columns = [] if tag == "table" else self._columns

    def _end_row(self) -> None:
        if self._cells is None:
            return
        (before, *cells), self._cells = [*self._cells, self._take()], None
        if self._is_header and len(cells) > 1:
            self._columns, cells = cells, []
        self._done += filter(None, (before, row_text(self._columns, cells)))

    def _end_line(self) -> None:
        if words := self._take():
            self._done.append(self._mark + words)

    def _take(self) -> str:
        words, self._words = " ".join("".join(self._words).split()), []
        self._is_parted &= not words
        return words
