"""Claims as callers give them, and their stored form."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, fields
from itertools import islice
from typing import Any, TypeAlias

from core_ledger._base.errors import InvalidInputError
from core_ledger._base.events import check_text
from core_ledger._base.times import TimeLike, to_iso, to_micros

Value: TypeAlias = str | int | float | bool
Stored: TypeAlias = list[Any]
"""A claim as it is stored: `[subject, predicate, value, options?]`."""

MAX_NAME_CHARACTERS = 1_000
MAX_VALUE_CHARACTERS = 100_000
MAX_CLAIMS_PER_EVENT = 10_000
MAX_TOPICS = 100
MINOR, LASTING, ESSENTIAL = 1, 2, 3
"""The degrees of a claim's importance."""
_MAX_INTEGER_BITS = 1_000
_MAX_LOOSE_QUOTE = 5_000
_QUOTED_UNIT = re.compile(r"[^\W_]")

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
    """The words that state it. They must stand in the text, but for case, spacing and punctuation."""
    replaces: bool = False
    """Ends every value stated before it, whatever `many` says of those."""
    importance: int = LASTING
    """1 for a minor fact, 2 for a lasting one, 3 for one that should always be known."""
    topics: tuple[str, ...] = ()
    """Words of the requests that it bears on: "recipe" and "restaurant", for an allergy."""
    local: bool = False
    """It holds only in the `project` of its event's metadata, as every added claim does."""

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
    if claim.replaces:
        options["replaces"] = True
    if claim.importance != LASTING:
        options["importance"] = claim.importance
    if claim.topics:
        options["topics"] = list(claim.topics)
    if claim.local:
        options["local"] = True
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
    flags = (claim.retract, claim.replaces, claim.local)
    if not isinstance(claim.many, bool | None) or set(map(type, flags)) != {bool}:
        raise InvalidInputError("a claim's many, retract, replaces and local must be True or False")
    if type(claim.importance) is not int or not MINOR <= claim.importance <= ESSENTIAL:
        raise InvalidInputError(f"importance must be 1, 2 or 3, not {claim.importance!r:.60}")
    if not isinstance(claim.topics, tuple | list) or len(claim.topics) > MAX_TOPICS:
        raise InvalidInputError(f"a claim's topics must be a list of at most {MAX_TOPICS} words or phrases")
    for topic in claim.topics:
        _check_filled(topic, "a claim's topic", MAX_NAME_CHARACTERS)
    _check_times(claim)


def _check_times(claim: Claim) -> None:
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


def find_quote(quote: str, text: str) -> tuple[int, int] | None:
    """Where the text has the quote: exactly, or else with the same letters and digits in the same order."""
    if quote.strip() and (start := text.find(quote)) >= 0:
        return start, start + len(quote)
    units = _QUOTED_UNIT.findall(quote) if len(quote) <= _MAX_LOOSE_QUOTE else []
    found = units and re.search(r"[\W_]{0,20}+".join(units), text, re.IGNORECASE)
    return found.span() if found else None


def _says(text: str, quote: str) -> bool:
    return _QUOTED_UNIT.findall(text.lower()) == _QUOTED_UNIT.findall(quote.lower())


def _located(claim: Claim, text: str) -> list[int]:
    """The claim's span, checked against the text."""
    quote = None if claim.quote is None else check_text(claim.quote, "a claim's quote")
    if claim.span is None:
        if not (found := find_quote(quote or "", text)):
            raise InvalidInputError(f"the quote {quote!r:.80} is not in the event's text; quote it exactly")
        return list(found)
    span = list(claim.span) if isinstance(claim.span, tuple | list) else []
    if [type(edge) for edge in span] != [int, int] or not 0 <= span[0] < span[1] <= len(text):
        raise InvalidInputError(
            f"span {claim.span!r:.60} must be (start, end) with 0 <= start < end <= {len(text)}, "
            "counted in characters of the event's text"
        )
    if quote is not None and not _says(text[span[0] : span[1]], quote):
        raise InvalidInputError(
            f"span {claim.span} holds {text[span[0] : span[1]]!r:.80}, not the quote {quote!r:.80}; "
            "count in characters, or give the quote alone"
        )
    return span


def stored_form(given: object, text: str) -> Stored:
    """Checks a claim against the text of its event."""
    claim = as_claim(given)
    _check(claim)
    span = None if claim.span is None and claim.quote is None else _located(claim, text)
    options = _options(claim) | ({"span": span} if span else {})
    return [claim.subject, claim.predicate, claim.value, *([options] if options else [])]


def stored_forms(claims: Iterable[Claim | Mapping[str, Any]], text: str) -> list[Stored]:
    if type(claims) is not list and (isinstance(claims, str | Mapping) or not isinstance(claims, Iterable)):
        raise InvalidInputError(f"claims must be a list of claims, not {type(claims).__name__}")
    rows = [stored_form(given, text) for given in islice(claims, MAX_CLAIMS_PER_EVENT + 1)]
    if len(rows) > MAX_CLAIMS_PER_EVENT:
        raise InvalidInputError(f"an event may carry {MAX_CLAIMS_PER_EVENT:,} claims at most; split it")
    return rows


def encode_stored(rows: list[Stored]) -> str | None:
    return _JSON.encode(rows) if rows else None


def encode_claims(claims: Iterable[Claim | Mapping[str, Any]] | None, text: str) -> str | None:
    return None if claims is None else encode_stored(stored_forms(claims, text))


def decode_claim(stored: Stored) -> Claim:
    subject, predicate, value, *rest = stored
    options = rest[0] if rest else {}
    tuples = {name: tuple(options[name]) for name in ("span", "topics") if name in options}
    return Claim(subject, predicate, value, **options | tuples)


def decode_claims(stored: str | None) -> list[Claim]:
    return list(map(decode_claim, json.loads(stored or "[]")))
