"""Any option may be a secret, whatever its name. Unless it is declared public, it is not recorded or quoted.

Not even as a hash: a password could be guessed from one, and a new key must not spoil a scorecard.
"""

import base64
import functools
import json
import os
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any
from urllib.parse import unquote, unquote_plus

HIDDEN = "(not recorded)"

_TOO_SMALL_TO_BE_SECRET = 1000
_SHORTEST = 4
_SHORTEST_ENCODED = 6
# This much of a longer secret, where a text was cut short, is hidden too.
_BEGINNING = 8
_ASSIGNED = r"=\s*['\"{]?([^\s&;'\"}]+)"
# The value of each KEY=VALUE, the last word of "Bearer TOKEN" or of a header, and each line of a key file.
_PARTS = (_ASSIGNED, r"\s(\S+)$", r"(?m)^[\w-]+:(?:.* )?(?!//)(\S+)\r?$", r"[^\r\n]{16,}")
_ORDINARY_WORD = re.compile(r"[a-z_]{1,11}|[0-9]{1,5}")
_SECRET_NAME = r"(?i:(?:KEY|TOKEN|SECRET|PASS(?:WORD|WD|PHRASE)?|_PWD|AUTH|CREDENTIAL|HEADER)S?)"
_ACCOUNT_OF_ADDRESS = r"://([^\s:/@]*):?([^\s/]*)@"
_SHORTEST_IN_ENVIRONMENT = 8
_LIKE_AN_ADDRESS = re.compile(r"@|//|:.*[/?\s]|[.:].*/|[\w-]\.\w+\s|\s--?[a-z]")
_BACKSLASHES = r"(?:\\|%(?:25)*5[Cc])"
_NEVER_ESCAPED = re.compile(r"[A-Za-z0-9]+")


def recordable(options: Mapping[str, Any], public: Collection[str] = ()) -> dict[str, Any]:
    """One system's options, with only the public ones, switches and small numbers left."""
    return {key: value if key in public or _is_harmless(value) else HIDDEN for key, value in options.items()}


def quotable(name: object) -> str:
    """What a message may show of a name that the user wrote, which could be an address in the wrong place."""
    is_address = isinstance(name, str) and _LIKE_AN_ADDRESS.search(name)
    return "(an address or command, not shown)" if is_address else repr(name)


def host_of(address: str) -> str:
    """The part of an address that is no secret, or "" if it is not clear which that is."""
    found = re.fullmatch(r"(?:\w+://)?(?:[^/?#]*@)?([\w.-]+|\[[\w:.]+\])(:[0-9]+)?(?:[/?#][^@]*)?", address)
    return found[1] + (found[2] or "") if found else ""


def private_parts(address: str) -> list[str]:
    """All of an address but its scheme and host: the account, the path and the query, whole and in pieces."""
    account, _, place = address.partition("://")[2].rpartition("@")
    path = re.sub(r"^[^/?#]*", "", place)
    user, _, password = account.partition(":")
    return [part for part in (account, user, password, path, *re.split("[/?#&;]", path)) if part]


def in_environment() -> list[str]:
    """What a system may read and then print: values named like keys, and the accounts of addresses."""
    found = []
    for name, value in os.environ.items():
        found += [value] if re.search(f"{_SECRET_NAME}(?:_|$)", name) else []
        found += re.findall(_SECRET_NAME + _ASSIGNED, value)
        found += [part for account in re.findall(_ACCOUNT_OF_ADDRESS, value) for part in account]
    return [value for value in found if len(value) >= _SHORTEST_IN_ENVIRONMENT]


class Secrets:
    """Removes the given values, in each of their usual encodings, from what a system says."""

    def __init__(self, *values: object) -> None:
        found = {form for value in _leaves(values) for form in _forms(value) if len(form) >= _SHORTEST}
        self._all = sorted(found, key=lambda form: (-len(form), form))
        # Looking for these first spares most texts the slow patterns.
        self._plain = {form: max(_NEVER_ESCAPED.findall(form), key=len, default="") for form in found}
        self._unusual = [form for form in self._all if not _ORDINARY_WORD.fullmatch(form)]
        # A path or an address begins as many others do.
        tokens = (form for form in self._unusual if not re.search(r"^/|://|\s", form))
        self._beginnings = {form[:_BEGINNING] for form in tokens if len(form) > _BEGINNING}

    def from_error(self, text: str) -> str:
        return self._without(text, self._all, cut_at=r"""(?=[\s'"]|\Z)""")

    def from_data(self, value: Any) -> Any:
        """Leaves a value such as "english" or 2024, which the data may well hold in its own right."""
        if not self._unusual:
            return value
        if isinstance(value, dict):
            return {key: self.from_data(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.from_data(item) for item in value]
        return self._without(value, self._unusual, cut_at=r"\Z") if isinstance(value, str) else value

    def _without(self, text: str, forms: list[str], cut_at: str) -> str:
        if present := [_pattern(form) for form in forms if self._plain[form] in text]:
            text = re.sub("|".join(present), HIDDEN, text)
        for beginning in sorted(each for each in self._beginnings if each in text):
            text = re.sub(rf"""{re.escape(beginning)}[^\s'"]*{cut_at}""", self._hidden_if_cut, text)
        return text

    def _hidden_if_cut(self, match: re.Match[str]) -> str:
        unescaped = match[0][:_BEGINNING] + re.split(r"[\\%&]", match[0][_BEGINNING:])[0].rstrip(".…")
        return HIDDEN if any(form.startswith(unescaped) for form in self._unusual) else match[0]


def _is_harmless(value: object) -> bool:
    return value is None or (isinstance(value, int | float) and abs(value) < _TOO_SMALL_TO_BE_SECRET)


def _leaves(value: object) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(item)
    elif not _is_harmless(value):
        yield str(value)


def _forms(value: str) -> Iterator[str]:
    """As given and in parts, and each of those in hex and base64."""
    parts = [value, *private_parts(value), *(part for each in _PARTS for part in re.findall(each, value))]
    for text in {*parts, *map(unquote, parts), *map(unquote_plus, parts)}:
        yield text
        data = text.encode(errors="replace")
        encoded = (data.hex(), data.hex().upper(), *_in_base64(data))
        yield from (form for form in encoded if len(form) >= _SHORTEST_ENCODED and len(data) >= _SHORTEST)


@functools.lru_cache(maxsize=4096)
def _pattern(form: str) -> str:
    """Encoders differ in which characters they escape, so each may be spelt in any way."""
    return re.sub(
        r"(\\+)|[^A-Za-z0-9]", lambda m: f"{_BACKSLASHES}{{1,64}}+" if m[1] else _spellings(m[0]), form
    )


def _spellings(character: str) -> str:
    """As it is, or escaped for a URL, JSON, Python or HTML, once or several times over."""
    code, data = ord(character), character.encode(errors="replace")
    # Possessive, or a text of many backslashes would take exponential time.
    backslashes = f"{_BACKSLASHES}{{0,7}}+"
    escapes = (
        "".join(rf"(?:%(?:25)*|{backslashes}x){byte:02x}" for byte in data),
        "" if " " <= character <= "~" else json.dumps(character)[2:-1].replace("\\", backslashes),
        f"(?:u0*|x){code:02x}",
        rf"(?:&|u0026|%26)(?:amp;)*(?:#0*{code}|#x0*{code:x}|[a-z]+)(?:;|%3B)",
        r"\+|%2B" if character == " " else "",
    )
    return rf"{backslashes}(?:(?i:{'|'.join(filter(None, escapes))})|{re.escape(character)})"


def _in_base64(data: bytes) -> Iterator[str]:
    """Alone, and inside longer data, where its letters depend on its offset in a group of three bytes."""
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(data).decode()
        for offset, shared in enumerate((0, 2, 3)):
            yield encode(bytes(offset) + data).decode()[shared : (offset + len(data)) * 4 // 3]
