"""What a reply was shown, for its `derived_from`."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple
from uuid import uuid4

from core_ledger.pipeline import Traces

HISTORY_EVENTS = 1000
"""How far back in its conversation a reply is traced."""
_COMPARED_CHARACTERS = 10_000


class Shown(NamedTuple):
    """A text in a model's view, and the sources that it stands for."""

    text: str
    source_ids: Sequence[str]


def new_source_id() -> str:
    """Made here, so that a reply can name a prompt that is stored in the same write."""
    return f"said-{uuid4().hex[:16]}"


def drawn_on(reply: str, history: Iterable[Shown]) -> list[str]:
    """The sources in a history that a reply may repeat. To name all would take room by the square."""
    marks = Traces.marks_in(reply) if len(reply) <= _COMPARED_CHARACTERS else None
    return [
        source_id
        for text, source_ids in history
        if marks is None or len(text) > _COMPARED_CHARACTERS or _traces(text).stand_in(marks)
        for source_id in source_ids
    ]


@lru_cache(maxsize=HISTORY_EVENTS)
def _traces(text: str) -> Traces:
    return Traces.of(text)
