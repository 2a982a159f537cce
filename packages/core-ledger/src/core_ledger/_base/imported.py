"""An entry of the record of what imported files held. Its key and detail are kept as salted hashes."""

from dataclasses import dataclass


@dataclass(slots=True)
class Imported:
    file: str
    """A random name for the file, which it keeps when it moves."""
    key: str = ""
    """One of the kinds below. Read back, it is empty unless it is among those asked for."""
    detail: str | None = None
    """A paragraph's day, or a row's text. Read back, it is empty if it is not the one asked for."""
    source_id: str | None = None
    """The event that a paragraph became, unless that was forgotten."""
    version: int = 0
    """That event's version as the import left it; negated once the paragraph has left the file."""
    forgotten: bool = False
    id: int | None = None
    """None until it is stored."""


def path_key(path: str) -> str:
    return f"file {path}"


def paragraph_key(body: str) -> str:
    return f"paragraph {body}"


def statement_key(words: str) -> str:
    """Of a sentence or line of a forgotten paragraph."""
    return f"statement {words}"


def row_key(source_id: str) -> str:
    return f"row {source_id}"
