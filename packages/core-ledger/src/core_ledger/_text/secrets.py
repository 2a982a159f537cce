"""Masking keys, passwords and private text. Nothing here calls a service.

Kingfisher's rules know some 480 kinds of key by their shapes. A password has none: see `passwords`.
Patterns are compiled when a text first needs them, since a prompt's hook comes this way.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from core_ledger._text.passwords import Span, is_mixed, looks_random, password_spans

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

MASK = "[secret]"
PRIVATE = "[private]"

_PRIVATE_KEY = (
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    # Lines may be escaped, indented or quoted, and a paste may be cut short.
    r"""(?:(?:\\+[rn]|[\s"',>#+-])*+"""
    r"(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info|Version|Comment):.{0,80}))++"
    r"(?:.{0,40}\s*+.{0,20}\s*+-----END [A-Z0-9 ]{0,40}-----)?"
)
_AWS_KEY = r"(?<![A-Za-z0-9])A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])"
# Looked for only beside the former. Hexadecimal of that length is a commit.
_AWS_SECRET = r"(?<![\w+/])(?![0-9a-f]{40})[A-Za-z0-9+/]{40}(?![\w+/=])"
_WORD = r"(?a)(?<![A-Za-z0-9])[A-Za-z0-9][\w.+/=-]{14,}(?<!\.)"
# Kingfisher wants the exact length, and keys are cut short and change their form.
_CALLS_ITSELF_A_KEY = (
    r"(?a)(?<![A-Za-z0-9])(?:(?:[sr]k|pat|whsec|gh[pousr]|github_pat|glpat|xox[a-z]|hf|GOCSPX)[_-][\w-]{20,}"
    r"|(?:AIza|hv[sb]\.)[\w-]{30,}|\d{8,10}:AA[\w-]{33}|(?<![_-])eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]+)"
)
_LONGEST_KNOWN = 300


class Masker:
    """Masks the texts of one conversation. A password that it has found once is masked wherever it recurs."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self.known = set(known)
        """Hashes of the secrets found so far."""

    def mask(self, text: str) -> str:
        text = without_private(text)
        spans = [*_without_kingfisher(text), *_by_shape(text)]
        found = (text[start:end] for start, end in spans if 8 <= end - start <= _LONGEST_KNOWN)
        self.known.update(map(_hashed, filter(is_mixed, found)))
        return _replaced(text, [*spans, *self._recurring(text)], MASK)

    def mask_within(self, value: Any, name: str = "") -> Any:
        """The texts in a JSON value. One under a key such as "password" is read as an assignment."""
        if isinstance(value, dict):
            name = str(value.get("predicate") or "").partition(" (")[0]
            return {k: self.mask_within(v, name if name and k == "value" else k) for k, v in value.items()}
        if isinstance(value, list):
            return [self.mask_within(each, name) for each in value]
        if not isinstance(value, str):
            return value
        assigned = f'{name}="{value}"'
        if len(value) <= _LONGEST_KNOWN and (len(name) + 2, len(assigned) - 1) in password_spans(assigned):
            self.mask(assigned)
            return MASK
        return self.mask(value)

    def _recurring(self, text: str) -> Iterator[Span]:
        for piece in re.finditer(r"[!#-&(-\[\]-_a-~]{8,}", text) if self.known else ():
            whole = piece[0][:_LONGEST_KNOWN]
            for part in {whole, whole.rstrip(".,;:)"), whole.strip(".,;:!?()*"), whole.partition("=")[2]}:
                if _hashed(part) in self.known:
                    start = piece.start() + whole.find(part)
                    yield start, start + len(part)


def mask_secrets(text: str) -> str:
    return Masker().mask(text)


def without_possible_secrets(text: str, length: int) -> str:
    """The opening of a text, for a query. It is quick, and so drops every random word but a commit's hash."""
    text = without_private(text)[:length]
    spans = [word.span() for word in _random_words(text) if not re.fullmatch("[0-9a-f]{40}", word[0])]
    return _replaced(text, [*spans, *_without_kingfisher(text)], " ")


def without_private(text: str) -> str:
    """A tag that is never closed hides all that follows, unless it is quoted as code."""
    spans, opened = [], list[int]()
    for tag in re.finditer(r"(?i)<(/?)private\s*>", text) if "<" in text else ():
        if not tag[1]:
            if not text[tag.start() - 1 : tag.start()] == text[tag.end() : tag.end() + 1] == "`":
                opened.append(tag.start())
        elif opened:
            spans.append((opened.pop(), tag.end()))
    return _replaced(text, [*spans, *((start, len(text)) for start in opened)], PRIVATE)


def prepare() -> None:
    """Compile Kingfisher's rules. That takes seconds once, and is then kept in the user's cache folder."""
    _scanner()


@cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Scanner

    return Scanner(base64=False)


def _without_kingfisher(text: str) -> Iterator[Span]:
    yield from password_spans(text)
    if "PRIVATE KEY" in text:
        yield from (found.span() for found in re.finditer(_PRIVATE_KEY, text))
    if ("AKIA" in text or "ASIA" in text) and re.search(_AWS_KEY, text):
        yield from (each.span() for each in re.finditer(f"{_AWS_KEY}|{_AWS_SECRET}", text))


def _by_shape(text: str) -> Iterator[Span]:
    words = {word[0] for word in _random_words(text)}
    if not words:
        return  # Most texts end here, and never load the rules.
    yield from (found.span() for found in re.finditer(_CALLS_ITSELF_A_KEY, text) if looks_random(found[0]))
    # Many rules want a space or a quote after the key, and a sentence may put anything there.
    scanned = "\n\n".join([text, *sorted(words), ""]).encode(errors="replace")
    for secret in {each.secret for each in _scanner().scan(scanned) if each.visible}:
        if len(secret) >= 12 and MASK not in secret:
            yield from (found.span() for found in re.finditer(re.escape(secret), text))


def _random_words(text: str) -> Iterator[re.Match[str]]:
    return (word for word in re.finditer(_WORD, text) if looks_random(word[0]))


def _replaced(text: str, spans: list[Span], mark: str) -> str:
    parts, reached = list[str](), 0
    for start, end in sorted(spans):
        if start > reached or not parts:
            parts += [text[reached:start], mark]
        reached = max(reached, end)
    return "".join([*parts, text[reached:]])


def _hashed(secret: str) -> str:
    return hashlib.blake2b(secret.encode(errors="replace"), digest_size=8).hexdigest()
