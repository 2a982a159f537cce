"""Which stored events an answer may show: one version of each source, unless it is expired or retired."""

from typing import NamedTuple

from core_ledger._base.times import END_OF_TIME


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
        return "(events.expires_at IS NULL OR events.expires_at > :now)"

    def reached(self, table: str = "events") -> str:
        """The version had been given. A first one counts before its time, as its claims may reach back."""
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
        return f"NOT events.retired AND {self.unexpired} AND {self.reached()} AND NOT {self.replaced}"
