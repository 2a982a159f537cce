"""Reading the times that a user types, as in the CLI: in one time zone, by default the machine's."""

from datetime import UTC, datetime, time, tzinfo

from core_ledger._base.errors import InvalidInputError
from core_ledger._base.times import parse_time, to_zone


def _machine_zone() -> tzinfo:
    import tzlocal  # Slow to import, and not needed where a zone is named.

    try:
        return tzlocal.reload_localzone()
    except (LookupError, ValueError):  # TZ is a rule such as "JST-9", and not a zone's name.
        return datetime.now().astimezone().tzinfo or UTC


class LocalTime:
    def __init__(self, zone: str | tzinfo | None = None) -> None:
        self.zone = _machine_zone() if zone is None else to_zone(zone)

    def now(self) -> datetime:
        return datetime.now(self.zone)

    def read(self, text: str | None) -> datetime | str | None:
        """Gives a time of day its zone. All else is left for the ledger to read, or to refuse."""
        try:
            moment = parse_time(text or "", "time")
        except InvalidInputError:
            return text
        return self._zoned(moment) if isinstance(moment, datetime) else text

    def deadline(self, text: str | None, name: str) -> datetime | None:
        """A bare date is that day's last instant."""
        if text is None:
            return None
        moment = parse_time(text, name)
        end = self._zoned(moment if isinstance(moment, datetime) else datetime.combine(moment, time.max))
        return min(end, datetime.max.replace(tzinfo=UTC))  # People write 9999-12-31 for never.

    def expiry(self, text: str | None) -> datetime | None:
        return None if text == "never" else self.deadline(text, "the expiry")

    def _zoned(self, moment: datetime) -> datetime:
        return moment if moment.tzinfo else moment.replace(tzinfo=self.zone)
