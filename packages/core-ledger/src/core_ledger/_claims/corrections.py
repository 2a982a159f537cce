"""Keeping a correction in force when the text that it corrects is read again, perhaps in other words."""

from collections.abc import Iterator, Sequence

import apsw

from core_ledger._base.claim import Claim, Stored, decode_claim
from core_ledger._claims import added
from core_ledger._claims.knowledge import Knowledge
from core_ledger._store.evidence import Namespace
from core_ledger._text.words import terms


def overruled(db: apsw.Connection, namespace: Namespace) -> Iterator[tuple[added.Addition, Claim]]:
    """The added claims that a correction has changed or ended."""
    knowledge = Knowledge(db, namespace, scope="listed")
    cursor = db.execute(
        "SELECT id FROM events WHERE id BETWEEN ? AND ? AND claims NOT NULL AND metadata ->> 'correction'",
        (namespace.first_id, namespace.last_id),
    )
    for correction in [fact for (event_id,) in list(cursor) for fact in knowledge.stated_in(event_id)]:
        timeline = knowledge.timeline(correction.subject, correction.predicate)
        for fact, period in timeline.periods.items():
            is_ended = period.end == correction.said_at or timeline.ended_by.get(fact) is correction
            if is_ended and (addition := knowledge.addition(fact)):
                yield addition, knowledge.claim(fact)


def is_overruled(stored: Stored, additions: Sequence[added.Addition]) -> bool:
    """Whether it takes the same value from the same words as a corrected claim of its event."""
    corrected = (c for each in additions if each.origin == added.CORRECTED for c in each.stored)
    return any(_are_alike(decode_claim(stored), decode_claim(claim)) for claim in corrected)


def _are_alike(one: Claim, other: Claim) -> bool:
    if one.span and other.span and (one.span[1] <= other.span[0] or other.span[1] <= one.span[0]):
        return False
    shorter, longer = sorted((set(terms(str(claim.value))) for claim in (one, other)), key=len)
    return shorter <= longer if shorter else one.value == other.value
