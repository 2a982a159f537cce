"""The extractor protocol: claims derived from text by the user's own code."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import Protocol

from core_ledger._base.claim import MAX_CLAIMS_PER_EVENT, Claim, Stored, as_claim, stored_form
from core_ledger._base.errors import InvalidInputError
from core_ledger._base.times import to_datetime

EXTRACTOR = "extractor"
"""The origin of the claims that an extractor gave at a later try."""


class Extractor(Protocol):
    """Derives claims from one event. Each must point at its words, with `span` or `quote`.

    def moves(text, *, speaker, occurred_at):
        for match in re.finditer(r"I moved to (\\w+)", text):
            yield Claim(speaker, "lives_in", match[1], span=match.span())
    """

    def __call__(self, text: str, /, *, speaker: str | None, occurred_at: datetime) -> Iterable[Claim]: ...


def extract_claims(
    extractor: Extractor, text: str, speaker: str | None, occurred_at: int, offset: int
) -> list[Stored] | None:
    """None if the extractor fails. That, and each claim that is dropped, is logged."""
    try:
        found = list(extractor(text, speaker=speaker, occurred_at=to_datetime(occurred_at, offset)))
    except Exception as error:  # It is the user's code, and the evidence must be stored whatever it does.
        _warn(f"the extractor failed, and will be tried again: {type(error).__name__}: {error}")
        return None
    claims = []
    for given in found[:MAX_CLAIMS_PER_EVENT]:
        try:
            claims.append(_pointing(as_claim(given), text))
        except InvalidInputError as error:
            _warn(f"an extracted claim was dropped: {error}")
    return claims


def _pointing(claim: Claim, text: str) -> Stored:
    if claim.span is None and claim.quote is None:
        raise InvalidInputError("it has no evidence; give it the span or the quote that states it")
    try:
        return stored_form(claim, text)
    except InvalidInputError:
        if claim.quote is None:
            raise
    return stored_form(replace(claim, span=None), text)  # Models miscount characters.


def _warn(message: str) -> None:
    import logging

    logging.getLogger("core_ledger").warning(message)
