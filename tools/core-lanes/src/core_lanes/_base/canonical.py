"""Canonical JSON, and the digests made from it."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path


def digest(value: object) -> str:
    """SHA-256 of `value` as canonical JSON: sorted keys, no spaces, ASCII, no NaN."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode("ascii")).hexdigest()


def file_digest(path: Path) -> str:
    """SHA-256 of a file, read in pieces."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def find_float(value: object, place: str) -> str | None:
    """The place of the first float inside `value`, if it holds one."""
    if isinstance(value, float):
        return place
    if isinstance(value, Mapping):
        children = value.items()
    elif isinstance(value, list | tuple):
        children = dict(enumerate(value)).items()
    else:
        return None
    for key, child in children:
        if not isinstance(child, int | str) and (found := find_float(child, f"{place}[{key!r}]")):
            return found
    return None
