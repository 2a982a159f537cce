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
_PRIVATE_TAG = r"(?i)<\s?(/?)\s?private(?:\s+[\w-]+=[^<>\n]{0,200})?\s*>"
_LONGEST_KNOWN = 300


class Masker:
    """Masks the texts of one conversation. A password that it has found once is masked wherever it recurs."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self.known = set(known)
        """Hashes of the secrets found so far."""

    def mask(self, text: str) -> str:
        hidden = _private_spans(text)
        # An agent goes on to use the password that it was told in private.
        for start, end in _merged(hidden):
            told = re.sub(_PRIVATE_TAG, "", text[start:end]).strip()
            self._learn(told, [(0, len(told)), *password_spans(told)])
        text = _replaced(text, hidden, PRIVATE)
        spans = [*_without_kingfisher(text), *_by_shape(text)]
        self._learn(text, spans)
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

    def _learn(self, text: str, spans: list[Span]) -> None:
        found = (text[start:end] for start, end in spans if 8 <= end - start <= _LONGEST_KNOWN)
        self.known.update(_hashed(each) for each in found if is_mixed(each) and " " not in each)

    def _recurring(self, text: str) -> Iterator[Span]:
        for piece in re.finditer(r"[!#-&(-\[\]-_a-~]{8,}", text) if self.known else ():
            whole = piece[0][:_LONGEST_KNOWN]
            trimmed = whole.rstrip(".,;:)"), whole.strip(".,;:!?()*"), whole.partition("=")[2]
            # It may be one field of an address, or follow an option such as -p.
            for part in {whole, *trimmed, *re.split(r"^-\w|[/:=@,;&|()<>]", whole)}:
                if len(part) >= 8 and _hashed(part) in self.known:
                    for found in re.finditer(re.escape(part), whole):
                        yield piece.start() + found.start(), piece.start() + found.end()


def mask_secrets(text: str) -> str:
    return Masker().mask(text)


def is_lost(words: Iterable[object], text: str, masked: str) -> bool:
    """Whether masking took any of these out of the text."""
    text, masked = text.casefold(), masked.casefold()
    return any(word in text and word not in masked for word in (str(each).casefold() for each in words))


def without_possible_secrets(text: str, length: int) -> str:
    """The opening of a text, for a query. It is quick, and so drops every random word but a commit's hash."""
    text = _replaced(text, _private_spans(text), PRIVATE)[:length]
    spans = [word.span() for word in _random_words(text) if not re.fullmatch("[0-9a-f]{40}", word[0])]
    return _replaced(text, [*spans, *_without_kingfisher(text)], " ")


def _private_spans(text: str) -> list[Span]:
    """A tag with no partner hides the rest of the text on its side, since a paste may fill two messages."""
    spans, opened = [], list[re.Match[str]]()
    for number, tag in enumerate(re.finditer(_PRIVATE_TAG, text) if "<" in text else ()):
        if text[tag.start() - 1 : tag.start()] == text[tag.end() : tag.end() + 1] == "`":
            continue  # Quoted as code.
        if not tag[1]:
            opened.append(tag)
        elif opened or not number:
            spans.append((opened.pop().start() if opened else 0, tag.end()))
    return [*spans, *((tag.start(), len(text)) for tag in opened if not _is_a_type(tag))]


def _is_a_type(tag: re.Match[str]) -> bool:
    """As in `PKey<Private>`."""
    before = tag.string[max(0, tag.start() - 2) : tag.start()]
    return tag[0] == "<Private>" and bool(re.search(r"(?a)(\w|::)\Z", before))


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
    for start, end in _merged(spans):
        parts += [text[reached:start], mark]
        reached = end
    return "".join([*parts, text[reached:]])


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _hashed(secret: str) -> str:
    return hashlib.blake2b(secret.encode(errors="replace"), digest_size=8).hexdigest()
