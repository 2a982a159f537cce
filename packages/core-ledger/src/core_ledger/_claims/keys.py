"""When two subjects, predicates, values or projects are the same."""

import json
import re
import unicodedata
from functools import lru_cache

from core_ledger._base.claim import Value
from core_ledger._text.words import words

ALIAS_PREDICATES = frozenset({"alias", "aka", "also known as"})

_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w.-]*\w")

_SPELT_OUT = str.maketrans({"@": " at ", ".": " dot ", "-": " dash ", "_": " underscore ", "+": " plus "})
_PLUS = re.compile(r"(?<=[A-Za-z])\+(?![\w+])")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


def spelt_out(text: str) -> str:
    """So that A and A+ stay apart, and so do e-mail addresses that differ in a sign."""
    if "@" in text:
        text = _EMAIL.sub(lambda address: address[0].translate(_SPELT_OUT), text)
    return _PLUS.sub(" plus", text) if "+" in text else text


def name_words(text: str) -> list[str]:
    return words(spelt_out(text))


def name_key(name: Value) -> str:
    """Case, accents and punctuation do not tell entities apart."""
    return " ".join(name_words(str(name))) or value_key(name)


@lru_cache(maxsize=4096)
def predicate_key(predicate: str) -> str:
    """`lives_in`, `livesIn` and "Lives in" are one predicate."""
    return name_key(_CAMEL_HUMP.sub(" ", predicate))


def value_key(value: Value) -> str:
    """Only case and spacing are ignored: -5 and 5, or $5 and €5, are different values."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())


def project_of(metadata: str | None) -> str | None:
    """From an event's metadata, as it is stored."""
    project = json.loads(metadata).get("project") if metadata and '"project"' in metadata else None
    return project if isinstance(project, str) else None
