"""What to open a conversation with, when there is no question."""

from dataclasses import dataclass

import numpy as np

from core_ledger._base.claim import ESSENTIAL, LASTING
from core_ledger._base.times import END_OF_TIME, SECOND, UNDATED
from core_ledger._claims.timeline import Fact
from core_ledger._claims.timing import Timing
from core_ledger._index.ids import Ids, union
from core_ledger._index.view import View
from core_ledger._recall import speakers
from core_ledger._recall.portrait import self_portrait
from core_ledger._recall.state import Candidate, Product, RecallState
from core_ledger._text.passages import sentences

_PINNED, _ESSENTIAL = 20.0, 0.5
_LATEST = -1e-5
"""Where only one line fits, it is not the latest talk."""
_CHARACTERS_PER_TOKEN, _LINE_OVERHEAD = 4, 24
_SHARES = {"latest": 0.2}
"""Of the room, beside the 1 of any other section."""
_MOST_PASSAGES = 2000
_LATEST_EVENTS = 2000
_PAUSE = 1800 * SECOND


@dataclass(frozen=True, slots=True)
class Briefing:
    """What is pinned, then the essential facts.

    The rest goes to other facts and to users' accounts of themselves, and a little to the latest work.
    """

    name: str = "brief"
    gives = frozenset({Product.CANDIDATES})

    def __call__(self, state: RecallState) -> None:
        view, passages, request = state.view, state.view.passages, state.request
        state.claims.timing = Timing("current", request.now, request.as_of)
        count = min(_MOST_PASSAGES, 8 + request.budget // 6)
        facts = state.claims.leading_facts(count) if state.claims.knowledge.predicates else []
        lasting = _quotes(state, [fact for fact in facts if fact.importance == LASTING])
        essential = _quotes(state, [fact for fact in facts if fact.importance == ESSENTIAL])
        sections: list[tuple[str, float, Ids, dict[int, tuple[int, int]]]] = [
            ("pinned", _PINNED, _pinned(view), {}),
            ("facts", _ESSENTIAL, np.fromiter(essential, np.intp), essential),
            ("latest", _LATEST, _up_to_date(state, _latest(view, count)), {}),
            ("facts", 0, np.fromiter(lasting, np.intp), lasting),
            ("self", 0, _unclaimed(state, self_portrait(state)[:count]), {}),
        ]
        room, found = max(1, _CHARACTERS_PER_TOKEN * request.budget), dict[int, Candidate]()
        for section, lead, rows, spans in sections:
            rows = view.eligible(rows)
            # A passage's score falls with the room that its section has taken before it.
            lengths = passages.end[rows] - passages.start[rows] + _LINE_OVERHEAD
            scores = lead + 1 / (1 + (lengths.cumsum() - lengths) / room / _SHARES.get(section, 1))
            for row, score in zip(rows.tolist(), scores.round(6).tolist(), strict=True):
                if row not in found or score > found[row].score:
                    found[row] = Candidate(
                        row, view.event_id(row), score, {section: score}, span=spans.get(row)
                    )
        state.candidates += found.values()


@dataclass(frozen=True, slots=True)
class LastConversation:
    """Its last turns first, and people's before an assistant's. While one goes on, the one before leads."""

    name: str = "conversation"
    gives = frozenset({Product.CANDIDATES})

    def __call__(self, state: RecallState) -> None:
        view, passages = state.view, state.view.passages
        if not len(rows := _latest(view, _MOST_PASSAGES)):
            return
        sessions = passages.session[rows]
        goes_on = state.request.now - int(passages.occurred_at[rows[0]]) < _PAUSE
        wanted = list(dict.fromkeys(sessions.tolist()))[: 1 + goes_on]
        for lead, session in enumerate(wanted):
            own = rows[sessions == session][: 8 + state.request.budget // 4]
            scores = (
                2 * lead - speakers.assistants(view).spoke(view, own) / 2 - np.arange(len(own)) / len(own)
            )
            for row, score in zip(own.tolist(), scores.round(6).tolist(), strict=True):
                state.candidates.append(Candidate(row, view.event_id(row), score, {self.name: score}))


def _pinned(view: View) -> Ids:
    """From the newest event back."""
    cursor = view.db.execute(
        "SELECT id - ?1 FROM events INDEXED BY pinned_events "
        "WHERE pinned AND successor IS NULL AND id BETWEEN ?1 AND ?2 ORDER BY id DESC",
        (view.namespace.first_id, view.namespace.last_id),
    )
    return view.of_events(np.array([sequence for (sequence,) in cursor], np.intp))


def _latest(view: View, count: int) -> Ids:
    rows = union(view.between(-END_OF_TIME, END_OF_TIME, _LATEST_EVENTS), view.latest(count))
    dated = view.passages.offset[rows] != UNDATED
    rows = rows[dated] if dated.any() else rows
    return rows[np.lexsort((-rows, -view.passages.occurred_at[rows]))][:count]


def _quotes(state: RecallState, facts: list[Fact]) -> dict[int, tuple[int, int]]:
    """By passage, the sentences that hold the facts' quotes; all of it for a claim that has none."""
    view, found = state.view, dict[int, tuple[int, int]]()
    for fact in facts:
        quote = state.claims.knowledge.claim(fact).span
        for row in state.claims.rows_stating(fact):
            start, end = int(view.passages.start[row]), int(view.passages.end[row])
            spans = [(start + first, start + last) for first, last in sentences(view.text(row))]
            kept = [span for span in spans if quote and span[0] < quote[1] and quote[0] < span[1]]
            edges = [edge for span in kept or [(start, end)] for edge in span] + list(found.get(row, ()))
            found[row] = min(edges), max(edges)
    return found


def _up_to_date(state: RecallState, rows: Ids) -> Ids:
    """Without the passages that state an outdated fact. Their other facts come in by their quotes."""
    claims, knowledge, outdated = state.claims, state.claims.knowledge, set[int]()
    for event_id in set(map(state.view.event_id, rows.tolist())) if knowledge.predicates else ():
        for fact in knowledge.stated_in(event_id):
            status = claims.timing.statuses(knowledge.timeline(fact.subject, fact.predicate))[fact]
            if status in ("superseded", "expired", "retracted") and not fact.is_an_ending:
                outdated.update(claims.rows_stating(fact))
    return rows[[row not in outdated for row in rows.tolist()]]


def _unclaimed(state: RecallState, rows: Ids) -> Ids:
    """An event with claims has had its say through them."""
    knowledge = state.claims.knowledge
    if not knowledge.predicates:
        return rows
    return rows[[not knowledge.stated_in(state.view.event_id(row)) for row in rows.tolist()]]
