"""Which stored events an answer may show: one version of each source, unless it is expired or retired."""

from typing import NamedTuple

from core_ledger._base.times import END_OF_TIME

_OWN_EXPIRY_AHEAD = "(events.expires_at IS NULL OR events.expires_at > :now)"
# An expired version hides its source's earlier versions too, unless a new text replaced it before it expired.
UNEXPIRED = f"""({_OWN_EXPIRY_AHEAD} AND (events.successor IS NULL OR NOT EXISTS (
    SELECT 1 FROM events ending INDEXED BY expiring_versions
    WHERE ending.id >> 32 = events.id >> 32 AND ending.source_id = events.source_id
    AND ending.expires_at <= :now AND ending.version > events.version AND NOT EXISTS (
        SELECT 1 FROM events next
        WHERE next.id = ending.successor AND NOT next.retired AND next.recorded_at < ending.expires_at
    )
)))"""


class Moment(NamedTuple):
    """When a question is asked, and of when. It gives SQL conditions on `events`, which take its `values`."""

    now: int
    as_of: int | None = None
    known_at: int | None = None

    @property
    def is_present(self) -> bool:
        return self.as_of is None and self.known_at is None

    @property
    def values(self) -> dict[str, int]:
        return {name: END_OF_TIME if time is None else time for name, time in self._asdict().items()}

    @property
    def unexpired(self) -> str:
        return UNEXPIRED

    def reached(self, table: str = "events") -> str:
        """SQL: the version existed by then. A first one ignores `as_of`, as it may tell of earlier times."""
        return f"{table}.recorded_at <= :known_at AND ({table}.version = 1 OR {table}.occurred_at <= :as_of)"

    @property
    def replaced(self) -> str:
        if self.is_present:
            return "events.successor IS NOT NULL"
        return (
            "(events.successor IS NOT NULL AND EXISTS (SELECT 1 FROM events later "
            "WHERE later.id >> 32 = events.id >> 32 AND later.source_id = events.source_id "
            f"AND later.version > events.version AND {self.reached('later')}))"
        )

    @property
    def shown(self) -> str:
        unexpired = (
            _OWN_EXPIRY_AHEAD if self.is_present else UNEXPIRED
        )  # The present has no earlier versions.
        return f"NOT events.retired AND {self.reached()} AND NOT {self.replaced} AND {unexpired}"
