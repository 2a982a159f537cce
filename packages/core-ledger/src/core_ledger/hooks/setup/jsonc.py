"""Editing JSON that may have comments and trailing commas, and leaving every other character as it is."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

Place = Sequence[str | int]

_STRING = r'"(?:[^"\\]|\\.)*+"'
_COMMENT = r"//[^\n]*|/\*.*?\*/"
_TOKEN = re.compile(rf'{_STRING}|{_COMMENT}|[\[\]{{}}:,]|[^\s\[\]{{}}:,"/]+', re.DOTALL)
_NOT_JSON = re.compile(rf"({_STRING})|{_COMMENT}|,(?=(?:\s|{_COMMENT})*+[\]}}])", re.DOTALL)


@dataclass
class _Node:
    start: int
    """Of its key, if it has one."""
    opened: int = 0
    end: int = 0
    comma: int | None = None
    """Where the one after it stands."""
    children: dict[str | int, "_Node"] = field(default_factory=dict)


def loads(text: str) -> Any:
    """Raises `ValueError`, naming the line."""
    return json.loads(_NOT_JSON.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text))


def add(text: str, place: Place, key: str | None, value: object) -> str:
    """Put a member, or with no key an item, last in the object or list at `place`."""
    parent, newline = _find(text, place), "\r\n" if "\r\n" in text else "\n"
    indented = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    step = indented[1] if indented else "  "
    written = json.dumps(value, indent=step, ensure_ascii=False)
    written = written if key is None else f"{json.dumps(key)}: {written}"
    written = f"\n{written}".replace("\n", newline + step * (len(place) + 1))
    inside = parent.opened + len(text[parent.opened : parent.end - 1].rstrip())
    if "\n" not in text[inside : parent.end]:
        written += newline + step * len(place)
    last = next(reversed(parent.children.values()), None)
    if last is None or last.comma is not None:
        return text[:inside] + written + text[inside:]
    return f"{text[: last.end]},{text[last.end : inside]}{written}{text[inside:]}"


def remove(text: str, place: Place) -> str:
    siblings = list(_find(text, place[:-1]).children.values())
    node = _find(text, place)
    before = siblings[[each.start for each in siblings].index(node.start) - 1]
    start = len(text[: node.start].rstrip())
    if "\n" not in text[node.end : node.end + 3]:
        start = node.start  # The line break before it may be what ends a comment.
    comma = node.comma if node.comma is not None or len(siblings) == 1 else before.comma
    for low, high in sorted([(start, node.end), *([(comma, comma + 1)] if comma else [])], reverse=True):
        text = text[:low] + text[high:]
    return text


def _find(text: str, place: Place) -> _Node:
    """The text must have passed `loads`."""
    stack, last = [_Node(0)], _Node(0)
    key: re.Match[str] | None = None
    for token in _TOKEN.finditer(text):
        parent, word = stack[-1], token[0]
        if word[0] in "/:":
            continue
        if word == ",":
            last.comma = token.start()
        elif word in "]}":
            last = stack.pop()
            last.end = token.end()
        elif key is None and len(stack) > 1 and text[parent.opened] == "{":
            key = token
        else:
            last = _Node((key or token).start(), token.start(), token.end())
            name = json.loads(key[0]) if key else len(parent.children)
            parent.children.pop(name, None)  # Of two members with one name, the last counts.
            parent.children[name], key = last, None
            if word in "[{":
                stack.append(last)
    node = stack[0].children[0]
    for name in place:
        node = node.children[name]
    return node
