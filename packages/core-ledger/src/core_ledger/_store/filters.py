"""The caller's filters on events."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from core_ledger._base import conditions
from core_ledger._base.conditions import Condition
from core_ledger._base.errors import InvalidInputError
from core_ledger._base.events import check_text

OneOrMany: TypeAlias = str | Iterable[str]


def as_list(value: OneOrMany | None, name: str) -> list[str] | None:
    """Each name once."""
    if value is None:
        return None
    if not isinstance(value, Iterable):
        raise InvalidInputError(f"{name} must be a string or a list of strings, not {type(value).__name__}")
    return list(
        dict.fromkeys(check_text(item, name) for item in ([value] if isinstance(value, str) else value))
    )


class Filters(NamedTuple):
    speakers: list[str] | None = None
    sessions: list[str] | None = None
    metadata: tuple[Condition, ...] = ()
    excluded: list[str] | None = None
    """Source ids."""

    @classmethod
    def checked(
        cls,
        speaker: OneOrMany | None,
        session: OneOrMany | None,
        metadata: Mapping[str, Any] | None,
        exclude: OneOrMany | None = None,
    ) -> "Filters":
        names = as_list(speaker, "speaker"), as_list(session, "session")
        return cls(*names, conditions.parse(metadata), as_list(exclude, "exclude") or None)
