"""Recognise the parts of a message by the names that people give to columns and keys."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Any

from .._model import NO_TEXT, TOOL_USE, Bad, Entry, Message, Note, Skipped, UnreadableError, excerpt
from ..sources.json_stream import with_floats
from ._times import DayAndClock

# The best name comes first. Case, spaces and punctuation do not count.
_NAMES = {
    "text": "text content message body messagetext messagecontent msg utterance note memory comment parts",
    "speaker": "speaker role sender author from speakername sendername authorname username user name who",
    "session": "session sessionid conversationid conversation threadid thread chatid chat channel",
    "time": "occurredat timestamp datetime createdat createtime sentat date time created sent ts when",
    "id": "id messageid uuid",
    "source_id": "sourceid",
    "recorded_at": "recordedat",
    "namespace": "namespace",
    "metadata": "metadata",
    "claims": "claims",
}
CHOOSABLE = ("text", "speaker", "session", "time", "id", "namespace")

_NO_VALUE = {"", "n/a", "#n/a", "na", "nan", "nat", "null", "none", "-"}
_UNSPOKEN_BLOCK = re.compile("think|thought|reason|summary|tool|function|image")
# Messengers cut one sentence into pieces wherever its formatting changes.
_INLINE_BLOCK = re.compile(
    "plain|bold|italic|underline|strikethrough|spoiler|code|pre|blockquote|(text_)?link|mention(_name)?"
    "|hashtag|cashtag|email|phone|bank_card|bot_command|custom_emoji"
)


@dataclass(frozen=True)
class Layout:
    """Which key holds each part."""

    parts: dict[str, str]
    clock: str | None
    """The time of day, where it stands apart from the date."""
    extra: tuple[str, ...]


class Fields:
    def __init__(self, chosen: Mapping[str, str]) -> None:
        self._chosen = {part: _plain(name) for part, name in chosen.items()}
        self._noted: set[str] = set()
        self.layout = lru_cache(maxsize=256)(self._layout)

    def missing(self, keys: tuple[str, ...]) -> list[str]:
        """The parts that the user named and that are not among `keys`."""
        return [part for part in self._chosen if part not in self.layout(keys).parts]

    def read(self, record: Mapping[str, Any], place: str) -> Iterator[Entry]:
        layout = self.layout(tuple(record))
        try:
            entry = _message(record, layout, place)
        except UnreadableError as error:
            yield Bad(place, str(error))
            return
        if isinstance(entry, Message) and not self._noted.issuperset(layout.extra) and len(self._noted) < 20:
            new = [key for key in layout.extra if key not in self._noted]
            self._noted.update(new)
            yield Note(f"kept as metadata: {_listed(new)}; --field can name one as speaker, session or time")
        yield entry

    def _layout(self, keys: tuple[str, ...]) -> Layout:
        free: dict[str, str] = {}
        for key in keys:
            free.setdefault(_plain(key), key)
        parts = {part: free.pop(name) for part, name in self._chosen.items() if name in free}
        for part, names in _NAMES.items():
            name = next((name for name in names.split() if name in free), None)
            if name is not None and part not in self._chosen:
                parts[part] = free.pop(name)
        clock = free.get("time") if "date" in _plain(parts.get("time", "")) else None
        used = {*parts.values(), clock}
        return Layout(parts, clock, tuple(key for key in keys if key not in used))


def label(value: object, part: str) -> str | None:
    """A speaker, session or id as text, spelled one way."""
    if value is None:
        return None
    if isinstance(value, dict):
        return label(
            next((value[key] for key in ("name", "username", "role", "id") if value.get(key)), None), part
        )
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip()) or None
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return str(value).removesuffix(".0")
    raise UnreadableError(f"the {part} is {excerpt(value)}; give a name or a number")


def text_of(content: object) -> str:
    """The words of a message whose content is a string or a list of blocks, less reasoning and tool use."""
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list) and len(content) == 1 and isinstance(content[0], str):
        return content[0]
    if isinstance(content, int | float | Decimal) and not isinstance(content, bool):
        return str(content)
    if isinstance(content, dict) and isinstance(content.get("parts"), list):
        content = content["parts"]
    elif isinstance(content, dict) and isinstance(content.get("text"), str):
        content = [content]
    if not isinstance(content, list):
        raise UnreadableError(f"the text is {excerpt(content)}; give a string or a list of text blocks")
    if any(_INLINE_BLOCK.fullmatch(_block_type(block)) for block in content):
        return "".join(map(_block_text, content))
    return "\n\n".join(words for block in content if (words := _block_text(block)).strip())


def _block_type(block: object) -> str:
    return str(block.get("type", block.get("content_type"))).lower() if isinstance(block, dict) else ""


def _block_text(block: object) -> str:
    if isinstance(block, dict) and not _UNSPOKEN_BLOCK.search(_block_type(block)):
        block = None if block.get("thought") else block.get("text")
    return block if isinstance(block, str) else ""


def _message(record: Mapping[str, Any], layout: Layout, place: str) -> Message | Skipped:
    values = {part: record[key] for part, key in layout.parts.items()}
    if "text" not in values:
        if "tool_calls" in record or "function_call" in record:
            return TOOL_USE
        raise UnreadableError(
            f"has no text (its keys: {_listed(list(record)) or 'none'}); "
            "call the key text or content, or name it with --field text=KEY"
        )
    text = text_of(values["text"])
    if not text.strip():
        return NO_TEXT
    metadata = {key: with_floats(record[key]) for key in layout.extra if record[key] not in (None, "")}
    if "metadata" in values and (own := with_floats(_embedded_json(values["metadata"]))) is not None:
        metadata.update(own if isinstance(own, dict) else {"metadata": own})
    return Message(
        place,
        text,
        speaker=label(values.get("speaker"), "speaker"),
        session=label(values.get("session"), "session"),
        time=_time(_present(values.get("time")), _present(record[layout.clock]) if layout.clock else None),
        recorded_at=_present(values.get("recorded_at")),
        source_id=label(values.get("source_id"), "source id"),
        local_id=label(values.get("id"), "id"),
        namespace=label(values.get("namespace"), "namespace"),
        metadata=metadata,
        details=dict(metadata),
        claims=with_floats(_embedded_json(values["claims"])) if "claims" in values else None,
    )


def _time(date: object, clock: object) -> object:
    if date is None or clock is None:
        return clock if date is None else date
    return DayAndClock(date, clock)


def _present(value: object) -> object:
    return None if isinstance(value, str) and value.strip().lower() in _NO_VALUE else value


def _embedded_json(value: object) -> object:
    """A table's cell can hold an object only as JSON text."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value) if value.startswith(("{", "[")) else value or None
    except (ValueError, RecursionError):
        return value


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold())).removesuffix("utc")


def _listed(keys: list[str]) -> str:
    return ", ".join(map(excerpt, keys[:8])) + (", ..." if len(keys) > 8 else "")
