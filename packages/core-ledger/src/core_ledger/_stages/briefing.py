"""What to open a conversation with, when there is no question."""

from dataclasses import dataclass

import numpy as np

from core_ledger._base.times import END_OF_TIME, UNDATED
from core_ledger._claims.timing import Timing
from core_ledger._index.ids import Ids, union
from core_ledger._index.view import View
from core_ledger._ranking.match import best_places
from core_ledger._ranking.portable import log
from core_ledger._recall import speakers
from core_ledger._recall.state import Candidate, Product, RecallState
from core_ledger._text import english
from core_ledger._text.traits import Trait

_PINNED = 20.0
_CHARACTERS_PER_TOKEN, _LINE_OVERHEAD = 4, 24
_MOST_PASSAGES = 2000
_LATEST_READ = 8000


@dataclass(frozen=True, slots=True)
class Briefing:
    """What is pinned; then, in equal shares, the latest work, claims and users' accounts of themselves."""

    name: str = "brief"
    gives = frozenset({Product.CANDIDATES})

    def __call__(self, state: RecallState) -> None:
        view, passages, request = state.view, state.view.passages, state.request
        state.claims.timing = Timing("current", request.now, request.as_of)
        count = min(_MOST_PASSAGES, 8 + request.budget // 6)
        sections = {
            "pinned": _events_rows(
                state, "INDEXED BY pinned_events WHERE pinned AND successor IS NULL AND", -1
            ),
            "latest": _latest(view, count),
            "claims": _claims(state, count),
            "self": _of_themselves(view, count),
        }
        room, found = max(1, _CHARACTERS_PER_TOKEN * request.budget), dict[int, Candidate]()
        for section, rows in sections.items():
            rows = view.eligible(rows)
            # A passage's score falls with the room that its section has taken before it.
            lengths = passages.end[rows] - passages.start[rows] + _LINE_OVERHEAD
            taken = (lengths.cumsum() - lengths) / room
            scores = (_PINNED if section == "pinned" else 0) + 1 / (1 + taken)
            for row, score in zip(rows.tolist(), scores.round(6).tolist(), strict=True):
                if row not in found or score > found[row].score:
                    found[row] = Candidate(row, view.event_id(row), score, {section: score})
        state.candidates += found.values()


def _events_rows(state: RecallState, condition: str, limit: int) -> Ids:
    """The passages of the events that meet a condition, from the newest event back."""
    namespace = state.view.namespace
    cursor = state.view.db.execute(
        f"SELECT id - ?1 FROM events {condition} id BETWEEN ?1 AND ?2 ORDER BY id DESC LIMIT ?3",
        (namespace.first_id, namespace.last_id, limit),
    )
    return state.view.of_events(np.array([sequence for (sequence,) in cursor], np.intp))


def _latest(view: View, count: int) -> Ids:
    rows = union(view.between(-END_OF_TIME, END_OF_TIME, _LATEST_READ // 4), view.latest(count))
    dated = view.passages.offset[rows] != UNDATED
    rows = rows[dated] if dated.any() else rows
    return rows[np.lexsort((-rows, -view.passages.occurred_at[rows]))][:count]


def _claims(state: RecallState, count: int) -> Ids:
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


def _of_themselves(view: View, count: int) -> Ids:
    """Lasting statements before passing ones, short before long, and recent before old."""
    passages, rows = view.passages, view.latest(_LATEST_READ)
    rows = rows[passages.traits[rows] & (Trait.OF_ONESELF | Trait.ONLY_ASKS) == Trait.OF_ONESELF]
    rows = rows[~speakers.assistants(view).spoke(view, rows)]
    passing = (passages.traits[rows] & Trait.TIME != 0) * 1.0 + (passages.traits[rows] & Trait.ASKS != 0)
    length = log(passages.end[rows] - passages.start[rows] + 40)
    best: Ids = rows[best_places(np.arange(len(rows)) / max(1, len(rows)) - passing - length, count)]
    return best
