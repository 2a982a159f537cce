"""Markdown and plain text: one event for each paragraph, so that an edit leaves the others as they were."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from itertools import islice

from core_ledger._text.notes import ALIASES_KEY

from .._model import Entry, Message, Note, UnreadableError, excerpt
from ..sources.document import Document
from ._markdown import MAX_FRONT_MATTER_LINES, front_matter, paragraphs
from ._times import AmbiguousDatesError, Times, find_day

name = "text"
edited_in_place = True

_RULE = re.compile(r"[\s*_=-]*")
_MARKUP = re.compile(r"\s*(<\?xml|\{\\rtf)", re.IGNORECASE)
_FRONT_MATTER_DAY = re.compile(r"^(?:date|created):(.*)", re.MULTILINE | re.IGNORECASE)
_MOST_ALIASES = 20


def recognises(document: Document) -> bool:
    if _MARKUP.match(document.head) and document.suffix not in (".md", ".markdown"):
        raise UnreadableError("is XML or RTF; export it as JSON or text, or give --format text")
    return True


def read(document: Document) -> Iterator[Entry]:
    matter = "".join(front_matter(list(islice(document.lines(), MAX_FRONT_MATTER_LINES)))[:-1])
    stated = _FRONT_MATTER_DAY.search(matter)
    return note(document, document.lines, _aliases(matter), stated[1] if stated else "")


def note(
    document: Document, lines: Callable[[], Iterable[str]], aliases: list[str], dated: str = ""
) -> Iterator[Entry]:
    """A date in a heading dates the paragraphs under it. One in `dated` or the file's name dates the rest."""
    stem = document.source.path.stem

    def titles() -> list[str]:
        return [stem, *(title for each in paragraphs(lines()) for _, title in each.headings)]

    times = Times(document.options, lambda: map(find_day, titles()))
    open_dates: list[str] = []

    def day_in(title: str) -> date | None:
        try:
            return times.read(find_day(title))
        except AmbiguousDatesError:
            open_dates.append(title)
        except UnreadableError:
            pass
        return None

    day = day_in(dated) or day_in(stem)
    outline: list[tuple[int, str, date | None]] = []
    for paragraph in paragraphs(lines()):
        text, written = ("\n".join(each).strip("\n") for each in (paragraph.lines, paragraph.written))
        for level, title in paragraph.headings:
            outline = [*(above for above in outline if above[0] < level), (level, title, day_in(title))]
        if not _RULE.fullmatch(text):
            time = next(filter(None, (its_day for _, _, its_day in reversed(outline))), day)
            found = {"heading": outline[-1][1][:200] if outline else None, ALIASES_KEY: aliases}
            metadata = {key: value for key, value in found.items() if value}
            yield Message(f"line {paragraph.line}", text, time=time, metadata=metadata, written=written)
    if open_dates:
        yield Note(
            f"day and month are open in {excerpt(open_dates[0])}, so it dates nothing; see --date-order"
        )


def _aliases(matter: str) -> list[str]:
    """The other names that the front matter gives a note. Front matter that is not YAML gives none."""
    if not re.search(r"^(alias|aliases|title):", matter, re.MULTILINE | re.IGNORECASE):
        return []
    import yaml  # Most notes have no other names.

    try:
        fields = {key.casefold(): value for key, value in yaml.load(matter, yaml.BaseLoader).items()}
    except (yaml.YAMLError, AttributeError, RecursionError):
        return []
    given = fields.get("aliases") or fields.get("alias") or []
    names = [fields.get("title"), *(given.split(",") if isinstance(given, str) else given)]
    return [each.strip()[:200] for each in names if isinstance(each, str) and each.strip()][:_MOST_ALIASES]
