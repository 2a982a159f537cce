"""Any option may be a secret, whatever its name. None is recorded, and none is quoted back.

Not even as a hash: a password could be guessed from one, and a new key must not spoil a scorecard.
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote

HIDDEN = "(not recorded)"

_TOO_SMALL_TO_BE_SECRET = 1000
_SHORTEST = 4
# The password of an address, the value of each KEY=VALUE, and the last word of "Bearer TOKEN".
_PARTS = (r"://[^:/@]*:(.+)@", r"://([^:/@]+)@", r"=\s*['\"{]?([^\s&;'\"}]+)", r"\s(\S+)$")
_ORDINARY_WORD = re.compile(r"[a-z_]{1,11}|[0-9]{1,5}")


def recordable(options: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    """Each system's options, with only their switches and small numbers left."""
    return {
        system: {key: value if _is_harmless(value) else HIDDEN for key, value in own.items()}
        for system, own in options.items()
    }


class Secrets:
    """Removes the values of options from what a system says."""

    def __init__(self, *options: object) -> None:
        found = {form for value in _leaves(options) for form in _forms(value) if len(form) >= _SHORTEST}
        self._all = _any_of(found)
        self._unusual = _any_of({form for form in found if not _ORDINARY_WORD.fullmatch(form)})

    def from_error(self, text: str) -> str:
        return self._all.sub(HIDDEN, text) if self._all else text

    def from_data(self, value: Any) -> Any:
        """Leaves a value such as "english" or 2024, which the data may well hold in its own right."""
        if not self._unusual:
            return value
        if isinstance(value, dict):
            return {key: self.from_data(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.from_data(item) for item in value]
        return self._unusual.sub(HIDDEN, value) if isinstance(value, str) else value


def _is_harmless(value: object) -> bool:
    return value is None or (isinstance(value, int | float) and abs(value) < _TOO_SMALL_TO_BE_SECRET)


def _leaves(value: object) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(item)
    elif not _is_harmless(value):
        yield str(value)


def _forms(value: str) -> Iterator[str]:
    """As given and in parts, in each spelling that an error message may use."""
    for part in (value, *(part for pattern in _PARTS for part in re.findall(pattern, value))):
        for text in (part, unquote(part)):
            yield from (
                text,
                quote(text, safe="", errors="replace"),
                repr(text)[1:-1],
                json.dumps(text)[1:-1],
            )


def _any_of(texts: set[str]) -> re.Pattern[str] | None:
    return re.compile("|".join(map(re.escape, sorted(texts, key=len, reverse=True)))) if texts else None
