"""The extractor protocol: claims derived from text by the user's own code."""

from collections.abc import Iterable
from datetime import datetime
from typing import Protocol

from core_ledger._base.claim import Claim, as_claim
from core_ledger._base.errors import InvalidInputError
from core_ledger._base.times import to_datetime


class Extractor(Protocol):
    """Derives claims from one event. Each must point at its words, with `span` or `quote`.

    def moves(text, *, speaker, occurred_at):
        for match in re.finditer(r"I moved to (\\w+)", text):
            yield Claim(speaker, "lives_in", match[1], span=match.span())
    """

    def __call__(self, text: str, /, *, speaker: str | None, occurred_at: datetime) -> Iterable[Claim]: ...


def extract_claims(
    extractor: Extractor, text: str, speaker: str | None, occurred_at: int, offset: int
) -> list[Claim]:
    """Runs an extractor. The spans are checked against the text when the claims are encoded."""
    found = extractor(text, speaker=speaker, occurred_at=to_datetime(occurred_at, offset))
    if not isinstance(found, Iterable):
        raise InvalidInputError(f"the extractor must give a list of claims, not {type(found).__name__}")
    claims = [as_claim(claim) for claim in found]
    for claim in claims:
        if claim.span is None and claim.quote is None:
            raise InvalidInputError(
                f"the extracted claim {claim.subject!r:.60} {claim.predicate!r:.60} has no evidence; "
                "give it the span or the quote that states it"
            )
    return claims
