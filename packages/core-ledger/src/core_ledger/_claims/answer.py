"""From a model's answer to claims. Nothing in it is trusted: each claim must point at its writer's words."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import Any

from core_ledger._base.claim import ESSENTIAL, LASTING, MINOR, Claim, Stored, find_quote, stored_form
from core_ledger._base.errors import InvalidInputError
from core_ledger._base.events import Row
from core_ledger._base.times import to_datetime
from core_ledger._claims.keys import name_key, predicate_key, value_key
from core_ledger._claims.prompt import Known, own_words, writer
from core_ledger._text.english import SELF_NAMES

_LONGEST_ANSWER = 1_000_000
_LONGEST_FIELD = 500
_MOST_TOPICS = 24
_OPENING = re.compile(r'\{\s*"(?:facts|claims)"|\A\s*(?:```\w*\s*)?(?=[\[{])')


class UnusableAnswerError(ValueError):
    """A refusal, broken JSON or an answer that was cut off."""


def listed_facts(answer: object) -> list[object]:
    """The JSON may stand in a fence, among prose, or after the model's reasoning."""
    if not isinstance(answer, str):
        raise UnusableAnswerError(f"the model must return text, not {type(answer).__name__}")
    text = answer.rpartition("</think>")[2][:_LONGEST_ANSWER]
    for opening in _OPENING.finditer(text):
        start = opening.start() if opening[0].endswith('"') else opening.end()
        with suppress(ValueError, RecursionError):
            found = json.JSONDecoder(strict=False).raw_decode(text, start)[0]
            if isinstance(found, dict):
                found = found.get("facts", found.get("claims")) if found else []
            if isinstance(found, list):
                return found
    raise UnusableAnswerError(f'the answer is not the JSON {{"facts": [...]}}: {text.strip()[:80]!r}')


class Reader:
    """Turns the facts of one answer into claims, following the values in force as they change."""

    def __init__(self, rows: Sequence[Row], known: Iterable[Known]) -> None:
        self._rows = rows
        self._in_force: dict[tuple[str, str], dict[str, str]] = {}
        for fact in known:
            self._values(fact.subject, fact.predicate)[value_key(fact.value)] = fact.value
        self._stated: set[tuple[int, str, str]] = set()
        self.claims: dict[int, list[Stored]] = {row.id: [] for row in rows}
        self.dropped = 0

    def read(self, facts: Sequence[object]) -> None:
        placed = [found for fact in facts if isinstance(fact, dict) and (found := self._place(fact))]
        self.dropped += len(facts) - len(placed)
        for number, span, fact in sorted(placed, key=lambda each: each[0]):
            row = self._rows[number]
            try:
                stored = stored_form(self._claim(row, span, fact), row.text)
            except InvalidInputError:
                self.dropped += 1
                continue
            if stored not in self.claims[row.id]:
                self.claims[row.id].append(stored)

    def _place(self, fact: dict[str, Any]) -> tuple[int, tuple[int, int], dict[str, Any]] | None:
        """The message that it names or, as models miscount, the only one that has the quote."""
        quote, named = fact.get("quote"), str(fact.get("n"))
        if not (isinstance(quote, str) and any(map(str.isalnum, quote))):
            return None
        numbers = range(len(self._rows))
        for among in ([number for number in numbers if str(number + 1) == named], numbers):
            found = [(number, span) for number in among if (span := _span(quote, self._rows[number].text))]
            if len(found) == 1:
                return *found[0], fact
        return None

    def _values(self, subject: str, predicate: str) -> dict[str, str]:
        return self._in_force.setdefault((name_key(subject), predicate_key(predicate)), {})

    def _claim(self, row: Row, span: tuple[int, int], fact: Mapping[str, Any]) -> Claim:
        subject, predicate, value = (_text(fact.get(key)) for key in ("subject", "predicate", "value"))
        if name_key(subject) in SELF_NAMES:
            subject = writer(row)
        rank, topics = fact.get("rank"), fact.get("topics")
        topics = " ".join(map(str, topics)) if isinstance(topics, list) else str(topics or "")
        claim = Claim(
            subject,
            predicate,
            value,
            span=span,
            importance={str(each): each for each in (MINOR, ESSENTIAL)}.get(str(rank), LASTING),
            topics=tuple(topics[:_LONGEST_FIELD].replace(",", " ").split()[:_MOST_TOPICS]),
        )
        start, end = (_day(fact.get(key)) for key in ("from", "until"))
        match fact.get("op"):
            case "end" | "wrong" as op:
                return self._ending(claim, row, end or start, never_true=op == "wrong")
            case "set" | "add" | None as op:
                # From midnight, it would start before whatever was said earlier that day.
                claim = replace(claim, valid_from=None if start == row.day else start, valid_to=end)
                return self._stating(claim, row, alone=op == "set")
        raise InvalidInputError("unknown op")

    def _stating(self, claim: Claim, row: Row, *, alone: bool) -> Claim:
        """One new value cannot be meant to end a whole list, nor another that the same message gives."""
        values = self._values(claim.subject, claim.predicate)
        place = (row.id, name_key(claim.subject), predicate_key(claim.predicate))
        if alone := alone and len(values) < 2 and place not in self._stated:
            values.clear()
        self._stated.add(place)
        values[value_key(claim.value)] = str(claim.value)
        return replace(claim, replaces=True) if alone else replace(claim, many=True)

    def _ending(self, claim: Claim, row: Row, day: date | None, *, never_true: bool) -> Claim:
        values = self._values(claim.subject, claim.predicate)
        key = value_key(claim.value)
        alike = [other for other in values if other in key or key in other]
        if key not in values and len(alike) == 1:
            (key,) = alike
        claim = replace(claim, value=values.pop(key, claim.value))
        if never_true:
            return replace(claim, retract=True)
        is_to_come = day and row.day and day > row.day
        return replace(claim, valid_to=day if is_to_come else to_datetime(row.occurred_at))


def _span(quote: str, text: str) -> tuple[int, int] | None:
    for start, end in own_words(text):
        if found := find_quote(quote, text[start:end]):
            return start + found[0], start + found[1]
    return None


def _text(value: object) -> str:
    text = str(value).strip() if isinstance(value, str | int | float) else ""
    if not 0 < len(text) <= _LONGEST_FIELD:
        raise InvalidInputError("a field is missing or too long")
    return text


def _day(value: object) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(str(value)[:10])
    return None
