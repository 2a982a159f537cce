"""From a model's answer to claims. Nothing in it is trusted: each claim must point at its writer's words."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from itertools import islice
from typing import Any

from core_ledger._base.claim import ESSENTIAL, LASTING, MINOR, Claim, Stored, find_quote, stored_form
from core_ledger._base.errors import InvalidInputError
from core_ledger._base.events import EventRow
from core_ledger._base.times import to_datetime
from core_ledger._claims.keys import name_key, predicate_key, value_key
from core_ledger._claims.prompt import CLOSING, Known, Message, own_words, writer
from core_ledger._text.english import SELF_NAMES
from core_ledger._text.words import words

_LONGEST_ANSWER = 1_000_000
_MOST_OPENINGS, _MOST_FACTS = 100, 2_000
_LONGEST_FIELD = 500
_MOST_TOPICS = 24
_OPENING = re.compile(r'\{\s*"(?:facts|claims)"|\A\s*(?:```\w*\s*)?(?=[\[{])')
_WORKED_OUT = re.compile(r"\b(?:19|20)\d\d\b|\d:\d\d")
"""A year or a time of day, which a model is asked to work out."""


class UnusableAnswerError(ValueError):
    """A refusal, broken JSON or an answer that was cut off."""


def listed_facts(answer: object) -> list[object]:
    """The last listing. It may stand in a fence, among prose, or after reasoning or an echo of the prompt."""
    if not isinstance(answer, str):
        raise UnusableAnswerError(f"the model must return text, not {type(answer).__name__}")
    text = answer.rpartition(f"\n{CLOSING}")[2].rpartition("</think>")[2]
    if len(text) > _LONGEST_ANSWER:
        raise UnusableAnswerError(f"the answer is over {_LONGEST_ANSWER:,} characters long")
    listed, end = None, 0
    for opening in islice(_OPENING.finditer(text), _MOST_OPENINGS):
        if (start := opening.start() if opening[0].endswith('"') else opening.end()) < end:
            continue
        try:
            found, end = json.JSONDecoder(strict=False).raw_decode(text, start)
        except (ValueError, RecursionError):
            found = None
        if isinstance(found, dict):
            found = found.get("facts", found.get("claims")) if found else []
        is_a_listing = isinstance(found, list) and (not found or any(type(each) is dict for each in found))
        # Prose may mention an empty listing, before one that was cut off or after the real one.
        listed = (found if is_a_listing else None) or listed or ([] if is_a_listing else None)
    if listed is None:
        raise UnusableAnswerError(f'the answer is not the JSON {{"facts": [...]}}: {text.strip()[:80]!r}')
    if len(listed) > _MOST_FACTS:
        raise UnusableAnswerError(f"the answer lists over {_MOST_FACTS:,} facts")
    return listed


class Reader:
    """Turns the facts of one answer into claims, following the values in force as they change."""

    def __init__(self, messages: Sequence[Message], known: Iterable[Known]) -> None:
        self._rows = [message.row for message in messages]
        self._own = [own_words(row.text) for row in self._rows]
        self._before = {message.row.id: message.before for message in messages}
        self._in_force: dict[tuple[str, str], dict[str, str]] = {}
        for fact in known:
            self._values(fact.subject, fact.predicate)[value_key(fact.value)] = fact.value
        self._stated: set[tuple[int, str, str]] = set()
        self.claims: dict[int, list[Stored]] = {row.id: [] for row in self._rows}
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
            found = [(number, span) for number in among if (span := self._span(quote, number))]
            if len(found) == 1:
                return *found[0], fact
        return None

    def _span(self, quote: str, number: int) -> tuple[int, int] | None:
        for start, end in self._own[number]:
            if found := find_quote(quote, self._rows[number].text[start:end]):
                return start + found[0], start + found[1]
        return None

    def _values(self, subject: str, predicate: str) -> dict[str, str]:
        return self._in_force.setdefault((name_key(subject), predicate_key(predicate)), {})

    def _claim(self, row: EventRow, span: tuple[int, int], fact: Mapping[str, Any]) -> Claim:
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
                is_over = end and row.day and end < row.day
                return replace(claim, many=True) if is_over else self._stating(claim, row, alone=op == "set")
        raise InvalidInputError("unknown op")

    def _stating(self, claim: Claim, row: EventRow, *, alone: bool) -> Claim:
        """One new value cannot be meant to end a whole list, nor another that the same message gives."""
        values = self._values(claim.subject, claim.predicate)
        if value_key(claim.value) not in values and self._has_another_number(claim, row):
            raise InvalidInputError("the value's number is not the quote's")
        place = (row.id, name_key(claim.subject), predicate_key(claim.predicate))
        if alone := alone and len(values) < 2 and place not in self._stated:
            values.clear()
        self._stated.add(place)
        values[value_key(claim.value)] = str(claim.value)
        return replace(claim, replaces=True) if alone else replace(claim, many=True)

    def _has_another_number(self, claim: Claim, row: EventRow) -> bool:
        """As when "upped me to 100" gives "200 mg". A number that was said in words cannot be checked."""
        value, quote = str(claim.value), row.text[slice(*claim.span or (0, 0))]
        if _WORKED_OUT.search(value) or not (_numbers(value) and _numbers(quote)):
            return False
        return all(_numbers(value).isdisjoint(_numbers(each.text)) for each in (row, *self._before[row.id]))

    def _ending(self, claim: Claim, row: EventRow, day: date | None, *, never_true: bool) -> Claim:
        values = self._values(claim.subject, claim.predicate)
        key = value_key(claim.value)
        alike = [other for other in values if _is_within(other, key) or _is_within(key, other)]
        if key not in values and len(alike) == 1:
            (key,) = alike
        claim = replace(claim, value=values.pop(key, claim.value))
        if never_true:
            return replace(claim, retract=True)
        is_to_come = day and row.day and day > row.day
        return replace(claim, valid_to=day if is_to_come else to_datetime(row.occurred_at))


def _numbers(text: str) -> set[str]:
    """The number "1,500" counts whole and in parts, and "50k" also as 50000."""
    joined = re.sub(r"(?<=\d)[kK]\b", "000", re.sub("[.,]", "", text))
    found = re.findall(r"\d+", f"{text} {joined}")
    return {"".join(str(int(digit)) for digit in number).lstrip("0") for number in found} - {""}


def _is_within(part: str, whole: str) -> bool:
    """By whole words: "oboe" is within "the oboe", but "50 mg" is not within "150 mg"."""
    return part in whole and set(words(part)) <= set(words(whole))


def _text(value: object) -> str:
    text = str(value).strip() if isinstance(value, str | int | float) else ""
    if not 0 < len(text) <= _LONGEST_FIELD:
        raise InvalidInputError("a field is missing or too long")
    return text


def _day(value: object) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(str(value)[:10])
    return None
