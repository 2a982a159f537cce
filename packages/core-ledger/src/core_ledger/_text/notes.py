"""Imported notes: the names that one goes by, and what a paragraph is known by."""

import json
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from pathlib import PurePosixPath

from core_ledger._base.claim import Claim
from core_ledger._text.passages import Span, sentences

FILE_KEY = "file"
ALIASES_KEY = "aliases"

_MOST_NAMES = 20
_HEADINGS = re.compile(r"(?:\s*+(?:#{1,6}[ \t].*|.+\n {0,3}===+)\n)*+\s*+")
_LIST_MARK = re.compile(r"(?:(?:[-*+>]|\d+[.)]|\[.\]) +)*")
_WORD = re.compile(r"[^\W_]+")
_LEAST_TELLING_CHARACTERS = 4


def note_names(session: str | None, metadata: str | None) -> tuple[str, ...]:
    """The name of the file that an event was imported from, and its aliases. A date or a number is none."""
    return _names(session, metadata) if session and metadata and f'"{FILE_KEY}"' in metadata else ()


@lru_cache(maxsize=64)
def _names(session: str, metadata: str) -> tuple[str, ...]:
    fields = json.loads(metadata)
    file, aliases = fields.get(FILE_KEY), fields.get(ALIASES_KEY)
    if not (isinstance(file, str) and file.removesuffix(".gz").removesuffix(".zst").endswith(session)):
        return ()
    path = PurePosixPath(session)
    # A JSON file's name says what program keeps it, and not what it is about.
    stem = "" if "json" in path.suffix else path.stem
    names = (stem, *(aliases[:_MOST_NAMES] if isinstance(aliases, list) else ()))
    return tuple(name[:200] for name in names if isinstance(name, str) and any(map(str.isalpha, name)))


def canonical(text: str) -> str:
    """What is left of a text whichever system saved it."""
    text = unicodedata.normalize("NFC", text)
    # Every space but the plain one is unprintable, so most texts need no splitting.
    return text.strip() if text.isprintable() and "  " not in text else " ".join(text.split())


def body_start(paragraph: str) -> int:
    """Where the headings above it end."""
    found = _HEADINGS.match(paragraph)
    return found.end() if found and found.end() < len(paragraph) else 0


def body(paragraph: str) -> str:
    """What a paragraph is known by, under any heading."""
    return canonical(paragraph[body_start(paragraph) :])


def under_heading(claims: Iterable[Claim], old: str, new: str) -> list[Claim]:
    """The claims of a text that hold for its next version: none, if more than its heading has changed.

    One that quotes the old heading, or takes its subject or value from there, does not.
    """
    if old == new:
        return list(claims)
    was, now = body_start(old), body_start(new)
    if old[was:] != new[now:]:
        return []
    lost = set(_WORD.findall(old[:was].casefold())) - set(_WORD.findall(new.casefold()))
    return [
        replace(claim, span=claim.span and (max(claim.span[0], was) + now - was, claim.span[1] + now - was))
        for claim in claims
        if not (claim.span and claim.span[1] <= was)
        and lost.isdisjoint(_WORD.findall(f"{claim.subject} {claim.value}".casefold()))
    ]


def statements(paragraph: str) -> list[tuple[Span, str]]:
    """Its sentences and lines, each with its words alone, which a tick or a new bullet does not change."""
    found, offset = [], body_start(paragraph)
    for start, end in sentences(paragraph[offset:]):
        line = canonical(paragraph[offset + start : offset + end])
        words = " ".join(_WORD.findall(_LIST_MARK.sub("", line, count=1).casefold()))
        if len(words) >= _LEAST_TELLING_CHARACTERS and not line.startswith(("```", "~~~")):
            found.append(((offset + start, offset + end), words))
    return found
