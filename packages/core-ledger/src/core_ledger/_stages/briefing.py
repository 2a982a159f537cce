"""What to open a conversation with, when there is no question."""

from dataclasses import dataclass

import numpy as np

from core_ledger._base.times import UNDATED
from core_ledger._claims.timing import Timing
from core_ledger._index.layout import Mask, Rows, rows_of_events
from core_ledger._index.writer import Kind
from core_ledger._recall.match import best_rows
from core_ledger._recall.state import Candidate, Product, RecallState
from core_ledger._text import english
from core_ledger._text.traits import Trait

_PINNED = 20.0
_CHARACTERS_PER_TOKEN, _LINE_OVERHEAD = 4, 24
_MOST_PASSAGES = 2000


@dataclass(frozen=True, slots=True)
class Briefing:
    """What is pinned; then, in equal shares, the latest work, claims and users' accounts of themselves."""

    name: str = "brief"
    gives = frozenset({Product.CANDIDATES})

    def __call__(self, state: RecallState) -> None:
        view, layout, request = state.view, state.view.layout, state.request
        state.claims.timing = Timing("current", request.now, request.as_of)
        shown = np.ones(len(layout), bool) if state.eligible is None else state.eligible
        count = min(_MOST_PASSAGES, 8 + request.budget // 6)
        sections = {
            "pinned": _events_rows(
                state, "INDEXED BY pinned_events WHERE pinned AND successor IS NULL AND", -1
            ),
            "latest": _latest(state, shown, count),
            "claims": _claims(state, count),
            "self": _of_themselves(state, shown, count),
        }
        room, found = max(1, _CHARACTERS_PER_TOKEN * request.budget), dict[int, Candidate]()
        for section, rows in sections.items():
            rows = rows[shown[rows]]
            # A passage's score falls with the room that its section has taken before it.
            lengths = layout.end[rows] - layout.start[rows] + _LINE_OVERHEAD
            taken = (lengths.cumsum() - lengths) / room
            scores = (_PINNED if section == "pinned" else 0) + 1 / (1 + taken)
            for row, score in zip(rows.tolist(), scores.round(6).tolist(), strict=True):
                if row not in found or score > found[row].score:
                    found[row] = Candidate(row, view.event_id(row), score, {section: score})
        state.candidates += found.values()


def _events_rows(state: RecallState, condition: str, limit: int) -> Rows:
    """The passages of the events that meet a condition, from the newest event back."""
    namespace = state.view.namespace
    cursor = state.view.db.execute(
        f"SELECT id - ?1 FROM events {condition} id BETWEEN ?1 AND ?2 ORDER BY id DESC LIMIT ?3",
        (namespace.first_id, namespace.last_id, limit),
    )
    return rows_of_events(state.view.layout.sequence, [sequence for (sequence,) in cursor])


def _latest(state: RecallState, shown: Mask, count: int) -> Rows:
    layout = state.view.layout
    dated = shown & (layout.offset != UNDATED)
    rows = np.flatnonzero(dated if dated.any() else shown)
    if len(rows) > count:
        times = layout.occurred_at[rows]
        rows = rows[times >= np.partition(times, -count)[-count]]
    return rows[np.lexsort((-rows, -layout.occurred_at[rows]))][:count]


def _claims(state: RecallState, count: int) -> Rows:
    """Those on the asker first. `Validity` drops what no longer holds."""
    claims = state.claims
    if not claims.knowledge.predicates:
        return np.empty(0, np.intp)
    own = [
        row
        for name in english.SELF_NAMES
        for fact in claims.profile(name)
        for row in claims.rows_stating(fact)
    ]
    latest = _events_rows(state, "WHERE claims IS NOT NULL AND successor IS NULL AND", 4 * count)
    return np.array(list(dict.fromkeys([*own, *latest.tolist()])), np.intp)


def _of_themselves(state: RecallState, shown: Mask, count: int) -> Rows:
    """Lasting statements before passing ones, short before long, and recent before old."""
    view, layout = state.view, state.view.layout
    own = shown & ~view.mask(view.any_of(english.ASSISTANTS, Kind.SPEAKER))[:-1]
    own &= layout.traits & (Trait.OF_ONESELF | Trait.ONLY_ASKS) == Trait.OF_ONESELF
    rows = np.flatnonzero(own)
    passing = (layout.traits[rows] & Trait.TIME != 0) * 1.0 + (layout.traits[rows] & Trait.ASKS != 0)
    length = np.log(layout.end[rows] - layout.start[rows] + 40)
    return rows[best_rows(20 - passing - length + rows / len(layout), count)]
