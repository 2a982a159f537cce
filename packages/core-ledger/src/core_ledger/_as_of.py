"""`as_of` as the user of a way in means it: a bare date is a day in their zone."""

from datetime import UTC, date, datetime, time, timedelta

from core_ledger import Ledger
from core_ledger._base.local_time import LocalTime
from core_ledger._base.times import parse_time


def read_as_of(ledger: Ledger, namespace: str, text: str | None, local: LocalTime) -> datetime | str | None:
    """What to hand the ledger, which by itself reads a bare date in UTC."""
    if text is None or isinstance(day := parse_time(text, "as_of"), datetime) or day == date.max:
        return local.read(text)
    end = datetime.combine(day, time.max, local.zone)
    # What has a date and no time begins at midnight in UTC, which further west is still the day before.
    midnight = datetime.combine(day + timedelta(days=1), time.min, UTC)
    if not end.utcoffset() or (end >= midnight and _turns_at(ledger, namespace, midnight)):
        return text
    return end


def _turns_at(ledger: Ledger, namespace: str, midnight: datetime) -> bool:
    events = ledger.events(namespace, since=midnight.date(), until=midnight.date())
    return any(event.precision == "day" for event in events) or any(
        midnight in (claim.valid_from, claim.valid_to) for claim in ledger.claims(namespace, history=True)
    )
