"""The `Ledger` methods that answer: with a capsule, with ranked events, or with a brief."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import tzinfo
from typing import Any

from core_ledger._base.capsule import Capsule, Support
from core_ledger._base.events import check_count, check_name
from core_ledger._base.records import Event, Hit
from core_ledger._base.times import TimeLike, to_datetime
from core_ledger._index.cache import LayoutCache
from core_ledger._index.filters import Filters, OneOrMany, as_list, visible
from core_ledger._index.vectors import Model
from core_ledger._index.view import View
from core_ledger._recall.pipeline import Stage, run
from core_ledger._recall.request import Request
from core_ledger._recall.state import Candidate, Product, RecallState
from core_ledger._stages.briefing import Briefing
from core_ledger._store import evidence
from core_ledger._store.connection import Database
from core_ledger.pipeline import Diversity, Packing, Pipeline, Validity

_BRIEF = Pipeline([Briefing(), Diversity(penalty=0.3), Validity(), Packing(length_penalty=0)])
_FOR_CAPSULES_ALONE = frozenset({Product.SELECTION, Product.STATUS, Product.SUPPORT, Product.TEXT})


class RecallMethods:
    pipeline: Pipeline
    _database: Database
    _layouts: LayoutCache
    _model: Model

    def recall(
        self,
        namespace: OneOrMany,
        query: str,
        budget: int = 1000,
        *,
        now: TimeLike | None = None,
        timezone: str | tzinfo | None = None,
        as_of: TimeLike | None = None,
        known_at: TimeLike | None = None,
        count_tokens: Callable[[str], int] | None = None,
        speaker: OneOrMany | None = None,
        session: OneOrMany | None = None,
        metadata: Mapping[str, Any] | None = None,
        pipeline: Pipeline | None = None,
    ) -> Capsule:
        """The evidence most likely to answer `query`, as text of at most `budget` tokens. Never writes.

        A query with no word to search for, or about the memory itself, gets the brief.
        """
        request = Request.checked(query, budget, count_tokens, now, as_of, known_at, timezone)
        with self._states(namespace, request, Filters.checked(speaker, session, metadata)) as states:
            is_open = all(state.question.is_about_the_memory for state in states)
            return _capsule(request, (_BRIEF if is_open else pipeline or self.pipeline).stages, states)

    def brief(
        self,
        namespace: OneOrMany,
        budget: int = 500,
        *,
        now: TimeLike | None = None,
        count_tokens: Callable[[str], int] | None = None,
    ) -> Capsule:
        """What is pinned, where work stopped, the claims in force, and what users said of themselves."""
        request = Request.checked("", budget, count_tokens, now)
        with self._states(namespace, request, Filters(), with_model=False) as states:
            return _capsule(request, _BRIEF.stages, states)

    def search(
        self,
        namespace: OneOrMany,
        query: str,
        limit: int = 10,
        offset: int = 0,
        *,
        now: TimeLike | None = None,
        timezone: str | tzinfo | None = None,
        as_of: TimeLike | None = None,
        known_at: TimeLike | None = None,
        speaker: OneOrMany | None = None,
        session: OneOrMany | None = None,
        metadata: Mapping[str, Any] | None = None,
        pipeline: Pipeline | None = None,
    ) -> list[Hit]:
        """The events that bear on `query`, best first, each once. Never writes."""
        end = check_count(offset, "offset") + check_count(limit, "limit")
        request = Request.checked(query, 0, None, now, as_of, known_at, timezone, hits=max(1, end))
        stages = (pipeline or self.pipeline).stages
        with self._states(namespace, request, Filters.checked(speaker, session, metadata)) as states:
            run(
                [stage for stage in stages if _FOR_CAPSULES_ALONE.isdisjoint(getattr(stage, "gives", ()))],
                states,
            )
            return list(_hits(states, offset, end))

    @contextmanager
    def _states(
        self, namespaces: OneOrMany, request: Request, filters: Filters, *, with_model: bool = True
    ) -> Iterator[list[RecallState]]:
        """One for each namespace that holds something, all in one snapshot of the file."""
        is_list = isinstance(namespaces, Iterable) and not isinstance(namespaces, str)
        names = [
            check_name(name, "namespace")
            for name in (as_list(namespaces, "namespace") or [] if is_list else [namespaces])
        ]
        with self._database.read() as db:
            states = []
            for name in names:
                found = evidence.find_namespace(db, name)
                if layout := self._layouts.get(db, found) if found else None:
                    view = View(db, layout)
                    allowed = visible(view, filters, request.now, request.as_of, request.known_at)
                    dense = self._model.dense(self._database, db) if with_model else None
                    states.append(RecallState(request, view, allowed, dense))
            yield states


def _capsule(request: Request, stages: Sequence[Stage], states: list[RecallState]) -> Capsule:
    run(stages, states)
    if not states or not (text := states[0].text):
        return Capsule("", 0, "none", (), to_datetime(request.now))
    support: Support = "supported" if any(state.support == "supported" for state in states) else "partial"
    return Capsule(
        text, request.count_tokens(text), support, tuple(states[0].items), to_datetime(request.now)
    )


def _hits(states: list[RecallState], start: int, end: int) -> Iterator[Hit]:
    ranked = [(candidate, state.view) for state in states for candidate in state.ranked()]
    best: dict[int, tuple[Candidate, View]] = {}
    for candidate, view in sorted(ranked, key=lambda pair: -round(pair[0].score, 6)):
        best.setdefault(candidate.event_id, (candidate, view))
    for candidate, view in list(best.values())[start:end]:
        span = (int(view.layout.start[candidate.row]), int(view.layout.end[candidate.row]))
        yield Hit(
            Event._from_row(view.event(candidate.event_id)),
            span,
            round(candidate.score, 6),
            view.namespace.name,
        )
