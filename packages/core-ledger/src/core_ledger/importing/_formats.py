"""Choose a file's reader from its content; the name only settles what the content leaves open."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ._decoding import Text
from ._fields import Fields
from ._json_records import read_json
from ._json_values import without_filler
from ._model import Entry, Format, ImportOptions, UnreadableError
from ._prose import read_prose
from ._table import find_header, read_table

_HEAD_CHARS = 2**18
_JSON = re.compile(r'(\[\s*){0,8}\{\s*("[^"\n]*"\s*:|\})|\[\s*\]\s*$')
_JSON_LINE = re.compile(r'^\{\s*"[^"\n]*"\s*:.*\}$', re.MULTILINE)
_HTML = re.compile(r"\s*<(!doctype html|html|\?xml)", re.IGNORECASE)


def read_entries(text: Text, options: ImportOptions) -> Iterator[Entry]:
    with text.open() as stream:
        head = stream.read(_HEAD_CHARS)
    if not head.strip() and len(head) < _HEAD_CHARS:
        return
    fields = Fields(options.fields)
    match options.format or _detect(head, text.source.path.suffix.lower(), fields):
        case "json":
            yield from read_json(text, head, fields)
        case "csv":
            yield from read_table(text, head, fields)
        case "text":
            yield from read_prose(text)


def _detect(head: str, suffix: str, fields: Fields) -> Format:
    is_markdown = suffix in (".md", ".markdown")
    if _JSON.match(head.lstrip() if is_markdown else without_filler(head)):
        return "json"
    if _HTML.match(head) and not is_markdown:
        raise UnreadableError(
            "is HTML or XML; import a chat export's conversations.json, or give --format text"
        )
    if suffix in (".csv", ".tsv"):
        return "csv"
    if is_markdown:
        return "text"
    header = find_header(head, fields)
    if header and header.recognised > 1 and header.recognised * 3 >= len(header.names) and header.line <= 5:
        return "csv"
    if suffix in (".json", ".jsonl", ".ndjson"):
        return "json"
    lines = head.split("\n", 20)[:20]
    return "json" if 2 * sum(bool(_JSON_LINE.match(line)) for line in lines) > len(lines) else "text"
