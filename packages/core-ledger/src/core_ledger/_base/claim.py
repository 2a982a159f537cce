"""Claims as callers give them, and their stored form."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, TypeAlias

from core_ledger._base.errors import InvalidInputError
from core_ledger._base.events import check_text
from core_ledger._base.times import TimeLike, to_iso, to_micros

Value: TypeAlias = str | int | float | bool

MAX_NAME_CHARACTERS = 1_000
MAX_VALUE_CHARACTERS = 100_000
MAX_CLAIMS_PER_EVENT = 10_000
_MAX_INTEGER_BITS = 1_000

_JSON = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


@dataclass(frozen=True, slots=True)
class Claim:
    """A fact that an event states: `Claim("Ana", "lives_in", "Porto")`.

    It holds from `valid_from` (by default the event's time) up to `valid_to`. A date with no time covers its
    whole day, at either end.
    """

    subject: str
    predicate: str
    value: Value
    valid_from: TimeLike | None = None
    valid_to: TimeLike | None = None
    confidence: float = 1.0
    _: KW_ONLY
    many: bool | None = None
    """True if values of this predicate accumulate, False if a later one replaces an earlier.

    Left out, a later value replaces one only where its text reports a change.
    """
    retract: bool = False
    """Withdraws what was said of this value so far: it was never true."""
    span: tuple[int, int] | None = None
    """The characters of the event's text that state the claim."""
    quote: str | None = None
    """The words that state it. They must stand in the text, at `span` if that is given."""

    def to_json(self) -> dict[str, Any]:
        """The claim as a JSON-ready mapping, which `remember` also accepts."""
        return {"subject": self.subject, "predicate": self.predicate, "value": self.value} | _options(self)


_KEYS = frozenset(field.name for field in fields(Claim))


def valid_end(valid_to: TimeLike) -> int:
    """The first instant at which a claim no longer holds."""
    last = to_micros(valid_to, "valid_to", end_of_day=True)
    return last if last == to_micros(valid_to, "valid_to") else last + 1


def _time_text(value: TimeLike, name: str) -> str:
    start = to_micros(value, name)
    is_date = to_micros(value, name, end_of_day=True) != start
    return to_iso(start)[:10] if is_date else to_iso(start)


def _options(claim: Claim) -> dict[str, Any]:
    """The fields that differ from their defaults."""
    options: dict[str, Any] = {}
    if claim.valid_from is not None:
        options["valid_from"] = _time_text(claim.valid_from, "valid_from")
    if claim.valid_to is not None:
        options["valid_to"] = _time_text(claim.valid_to, "valid_to")
    if claim.confidence != 1:
        options["confidence"] = float(claim.confidence)
    if claim.many is not None:
        options["many"] = claim.many
    if claim.retract:
        options["retract"] = True
    if claim.span is not None:
        options["span"] = list(claim.span)
    return options


def as_claim(given: object) -> Claim:
    if isinstance(given, Claim):
        return given
    if not isinstance(given, Mapping):
        raise InvalidInputError(
            f"a claim must be a Claim or a mapping of its fields, not {type(given).__name__}"
        )
    if unknown := sorted(repr(key) for key in given if key not in _KEYS):
        raise InvalidInputError(f"a claim has no field {unknown[0][:60]}; it has {', '.join(sorted(_KEYS))}")
    stated = {key: value for key, value in given.items() if value is not None}
    if missing := [key for key in ("subject", "predicate", "value") if key not in stated]:
        raise InvalidInputError(f"a claim needs a {missing[0]!r}")
    return Claim(**stated)


def _check_filled(text: object, name: str, limit: int) -> None:
    if not check_text(text, name, limit).strip():
        raise InvalidInputError(f"{name} must not be blank")


def _check(claim: Claim) -> None:
    _check_filled(claim.subject, "a claim's subject", MAX_NAME_CHARACTERS)
    _check_filled(claim.predicate, "a claim's predicate", MAX_NAME_CHARACTERS)
    if isinstance(claim.value, str):
        _check_filled(claim.value, "a claim's value", MAX_VALUE_CHARACTERS)
    elif isinstance(claim.value, int) and claim.value.bit_length() > _MAX_INTEGER_BITS:
        raise InvalidInputError("a claim's value is too large a number; give it as text")
    elif not (isinstance(claim.value, int | float) and abs(claim.value) < math.inf):
        raise InvalidInputError(
            f"a claim's value must be text, a finite number or a boolean, not {claim.value!r:.60}; "
            "for several values give one claim each, with many=True"
        )
    if not (isinstance(claim.confidence, int | float) and 0 <= claim.confidence <= 1):
        raise InvalidInputError(f"confidence must be a number from 0 to 1, not {claim.confidence!r:.60}")
    if not (isinstance(claim.many, bool | None) and isinstance(claim.retract, bool)):
        raise InvalidInputError("a claim's many and retract must be True or False")
    if claim.valid_from is None and claim.valid_to is None:
        return
    if claim.retract:
        raise InvalidInputError(
            "a retraction has no valid time; to say that a value ended, give valid_to alone"
        )
    if claim.valid_from is None or claim.valid_to is None:
        return
    if valid_end(claim.valid_to) <= to_micros(claim.valid_from, "valid_from"):
        raise InvalidInputError(
            f"valid_to ({claim.valid_to}) must come after valid_from ({claim.valid_from})"
        )


def _located(claim: Claim, text: str) -> list[int]:
    """The claim's span, checked against the text."""
    quote = None if claim.quote is None else check_text(claim.quote, "a claim's quote")
    if claim.span is None:
        if not quote or quote not in text:
            raise InvalidInputError(f"the quote {quote!r:.80} is not in the event's text; quote it exactly")
        return [text.index(quote), text.index(quote) + len(quote)]
    span = list(claim.span) if isinstance(claim.span, tuple | list) else []
    if [type(edge) for edge in span] != [int, int] or not 0 <= span[0] < span[1] <= len(text):
        raise InvalidInputError(
            f"span {claim.span!r:.60} must be (start, end) with 0 <= start < end <= {len(text)}, "
            "counted in characters of the event's text"
        )
    if quote is not None and text[span[0] : span[1]] != quote:
        raise InvalidInputError(
            f"span {claim.span} holds {text[span[0] : span[1]]!r:.80}, not the quote {quote!r:.80}; "
            "count in characters, or give the quote alone"
        )
    return span


def encode_claims(claims: Iterable[Claim | Mapping[str, Any]] | None, text: str) -> str | None:
    """Checks an event's claims and gives them as stored: `[[subject, predicate, value, options?], ...]`."""
    if claims is None:
        return None
    if type(claims) is not list and (isinstance(claims, str | Mapping) or not isinstance(claims, Iterable)):
        raise InvalidInputError(f"claims must be a list of claims, not {type(claims).__name__}")
    rows: list[list[object]] = []
    for given in claims:
        claim = as_claim(given)
        _check(claim)
        span = None if claim.span is None and claim.quote is None else _located(claim, text)
        options = _options(claim) | ({"span": span} if span else {})
        rows.append([claim.subject, claim.predicate, claim.value, *([options] if options else [])])
        if len(rows) > MAX_CLAIMS_PER_EVENT:
            raise InvalidInputError(f"an event may carry {MAX_CLAIMS_PER_EVENT:,} claims at most; split it")
    return _JSON.encode(rows) if rows else None


def decode_claim(stored: list[Any]) -> Claim:
    subject, predicate, value, *rest = stored
    options = rest[0] if rest else {}
    span = {"span": tuple(options["span"])} if "span" in options else {}
    return Claim(subject, predicate, value, **options | span)


def decode_claims(stored: str | None) -> list[Claim]:
    return list(map(decode_claim, json.loads(stored or "[]")))
