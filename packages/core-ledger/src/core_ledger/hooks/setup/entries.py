"""Our entries in each kind of settings file: finding them, putting them in and taking them out."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import tomlkit
from tomlkit.items import InlineTable

from core_ledger.hooks.setup import jsonc

SERVER = "core-ledger"
_OURS = re.compile(r"""core[-_]ledger(\.exe)?['"]? hook\b""", re.IGNORECASE)

Entries = dict[str, Any]
"""By the event's name, or the server's."""


class SettingsFile(Protocol):
    """Its methods raise `ValueError` for a text that the client could not read either."""

    @property
    def path(self) -> Path: ...

    def found(self, text: str) -> Entries: ...

    def added(self, text: str, entries: Entries) -> str: ...

    def removed(self, text: str) -> str: ...


@dataclass(frozen=True)
class Hooks:
    path: Path
    is_grouped: bool = True
    """Claude Code and Codex list groups of commands under an event, and Cursor the commands themselves."""

    def found(self, text: str) -> Entries:
        return {str(place[1]): hook for place, hook in self._ours(text)}

    def added(self, text: str, entries: Entries) -> str:
        text = _document(text)
        if not self.is_grouped and "version" not in jsonc.loads(text):
            text = jsonc.add(text, [], "version", 1)
        text = _with_member(text, [], "hooks", {})
        for event, hook in entries.items():
            text = _with_member(text, ["hooks"], event, [])
            text = jsonc.add(text, ["hooks", event], None, {"hooks": [hook]} if self.is_grouped else hook)
        return text

    def removed(self, text: str) -> str:
        for place, _ in reversed(list(self._ours(text))):
            text = _without(text, place)
        return text

    def _ours(self, text: str) -> Iterator[tuple[list[str | int], Any]]:
        for event, listed in _member(jsonc.loads(_document(text)), "hooks", {}).items():
            for number, item in enumerate(listed if isinstance(listed, list) else ()):
                place: list[str | int] = ["hooks", event, number]
                hooks = [(place, item)]
                if isinstance(item, dict) and isinstance(item.get("hooks"), list):
                    hooks = [([*place, "hooks", n], hook) for n, hook in enumerate(item["hooks"])]
                yield from (
                    pair
                    for pair in hooks
                    if isinstance(pair[1], dict) and _OURS.search(str(pair[1].get("command")))
                )


@dataclass(frozen=True)
class JsonServers:
    path: Path
    key: str = "mcpServers"

    def found(self, text: str) -> Entries:
        servers = _member(jsonc.loads(_document(text)), self.key, {})
        return {SERVER: servers[SERVER]} if SERVER in servers else {}

    def added(self, text: str, entries: Entries) -> str:
        return jsonc.add(_with_member(_document(text), [], self.key, {}), [self.key], SERVER, entries[SERVER])

    def removed(self, text: str) -> str:
        return _without(text, [self.key, SERVER]) if self.found(text) else text


@dataclass(frozen=True)
class TomlServers:
    path: Path

    def found(self, text: str) -> Entries:
        servers = _member(tomllib.loads(text), "mcp_servers", {})
        return {SERVER: servers[SERVER]} if SERVER in servers else {}

    def added(self, text: str, entries: Entries) -> str:
        document, newline = tomlkit.parse(text), "\r\n" if "\r\n" in text else "\n"
        if isinstance(servers := document.get("mcp_servers"), InlineTable):
            servers[SERVER] = entries[SERVER]
            return tomlkit.dumps(document)
        # At the end, since tomlkit would put it between the next table and that table's comment.
        gap = "" if not text else "\n" if text.endswith("\n") else "\n\n"
        return text + f"{gap}{tomlkit.dumps({'mcp_servers': entries})}".replace("\n", newline)

    def removed(self, text: str) -> str:
        if not self.found(text):
            return text
        # A comment below the table belongs to it in tomlkit's eyes, and would go with it.
        table = rf"(?m)^\r?\n?\[mcp_servers\.{SERVER}[.\]].*(?:\n(?![ \t]*\[).*)*\n?"
        cut = re.sub(table, lambda found: "".join(re.findall(r"(?m)^[ \t]*#.*\n?", found[0])), text)
        document: Any = tomlkit.parse(text)
        del document["mcp_servers"][SERVER]
        if not document["mcp_servers"]:
            del document["mcp_servers"]
        return cut if tomllib.loads(cut) == document.unwrap() else tomlkit.dumps(document)


def _document(text: str) -> str:
    """A file with nothing in it, or only comments, stands for an empty object."""
    try:
        return text if jsonc.loads(f"[{text}\n]") else f"{text.rstrip()}\n{{}}\n".lstrip()
    except ValueError:
        return text


def _member(parent: object, key: str, empty: Any) -> Any:
    if not isinstance(parent, dict):
        raise ValueError("it does not hold an object")
    if not isinstance(value := parent.get(key, empty), type(empty)):
        raise ValueError(f"{key!r} is not {'a list' if empty == [] else 'an object'}")
    return value


def _at(text: str, place: jsonc.Place) -> Any:
    value = jsonc.loads(text)
    for name in place:
        value = value[name]
    return value


def _with_member(text: str, place: jsonc.Place, key: str, empty: Any) -> str:
    parent = _at(text, place)
    _member(parent, key, empty)
    return text if key in parent else jsonc.add(text, place, key, empty)


def _without(text: str, place: jsonc.Place) -> str:
    """With any list or object that held nothing else."""
    while len(place) > 1 and len(_at(text, place[:-1])) == 1:
        place = place[:-1]
    return jsonc.remove(text, place)
