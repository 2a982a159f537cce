"""Answering: with a capsule, with ranked events, or with a brief."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from core_ledger._base.capsule import Capsule, CapsuleItem, Support
from core_ledger._base.events import check_name
from core_ledger._base.records import Hit
from core_ledger._base.times import to_datetime
from core_ledger._index.reader import Readers
from core_ledger._index.view import View
from core_ledger._operations.model import Model
from core_ledger._recall.pipeline import Stage, declared, run
from core_ledger._recall.request import Request
from core_ledger._recall.state import Candidate, Product, RecallState
from core_ledger._stages.briefing import Briefing, LastConversation
from core_ledger._store import evidence, lineage
from core_ledger._store.connection import Database
from core_ledger._store.filters import Filters, OneOrMany, as_list
from core_ledger._store.moment import Moment
from core_ledger.pipeline import Diversity, Packing, Pipeline, Validity

_BRIEF = Pipeline([Briefing(), Diversity(penalty=0.3), Validity(), Packing(length_penalty=0)])
_LAST_CONVERSATION = Pipeline([LastConversation(), Validity(), Packing(length_penalty=0)])
_FOR_CAPSULES_ALONE = frozenset({Product.SELECTION, Product.STATUS, Product.SUPPORT, Product.TEXT})


@dataclass(frozen=True, slots=True)
class Retriever:
    database: Database
    model: Model
    readers: Readers

    def recall(
        self,
        namespace: OneOrMany,
        request: Request,
        filters: Filters,
        pipeline: Pipeline,
        explain: list[str] | None,
    ) -> Capsule:
        with self._states(namespace, request, filters, empty_too=explain is not None) as searched:
            states = [state for state in searched if state.view.size]
            if all(state.question.is_about_a_conversation for state in states):
                pipeline = _LAST_CONVERSATION
            elif all(state.question.is_about_the_memory for state in states):
                pipeline = _BRIEF
            stages = pipeline.stages
            return (
                _capsule(request, stages, states)
                if explain is None
                else _explained(request, stages, searched, explain)
            )

    def brief(self, namespace: OneOrMany, request: Request, filters: Filters) -> Capsule:
        with self._states(namespace, request, filters) as states:
            return _capsule(request, _BRIEF.stages, states)

    def search(
        self, namespace: OneOrMany, request: Request, filters: Filters, pipeline: Pipeline, page: slice
    ) -> list[Hit]:
        stages = [each for each in pipeline.stages if _FOR_CAPSULES_ALONE.isdisjoint(declared(each, "gives"))]
        with self._states(namespace, request, filters) as states:
            run(stages, states)
            return list(_hits(states, page))

    @contextmanager
    def _states(
        self, namespaces: OneOrMany, request: Request, filters: Filters, empty_too: bool = False
    ) -> Iterator[list[RecallState]]:
        """One for each namespace that holds something, all in one snapshot of the file."""
        is_list = isinstance(namespaces, Iterable) and not isinstance(namespaces, str)
        names = [
            check_name(name, "namespace")
            for name in (as_list(namespaces, "namespace") or [] if is_list else [namespaces])
        ]
        moment = Moment(request.now, request.as_of, request.known_at)
        with self.database.read() as db, ExitStack() as lent:
            states = []
            for found in filter(None, (evidence.find_namespace(db, name) for name in names)):
                # Caches go by the epoch, and a file that replaces this one may have the same.
                namespace = found._replace(epoch=found.epoch + (self.database.reopenings << 32))
                view = View(lent.enter_context(self.readers.lend(db, namespace)), moment, filters)
                if view.size or empty_too:
                    states.append(RecallState(request, view, self.model.dense(self.database, db)))
            yield states


def _capsule(request: Request, stages: Sequence[Stage], states: list[RecallState]) -> Capsule:
    run(stages, states)
    if not states or not (text := states[0].text):
        return Capsule("", 0, "none", (), to_datetime(request.now))
    support: Support = (
        "supported" if any(_is_supported(each, states[0].items) for each in states) else "partial"
    )
    return Capsule(
        text, request.count_tokens(text), support, tuple(states[0].items), to_datetime(request.now)
    )


def _is_supported(state: RecallState, items: list[CapsuleItem]) -> bool:
    shown = {item.source_id for item in items if item.namespace == state.view.namespace.name}
    return state.support == "supported" and all(
        any(state.view.event(event_id).source_id in shown for event_id in ground) for ground in state.grounds
    )


def _explained(
    request: Request, stages: Sequence[Stage], states: list[RecallState], source_ids: list[str]
) -> Capsule:
    from core_ledger._recall.explaining import Explainer, with_words

    explainer = Explainer(source_ids)
    capsule = _capsule(request, explainer.watching(stages), [each for each in states if each.view.size])
    items = tuple(with_words(states, item) for item in capsule.items)
    return replace(capsule, items=items, left_out=explainer.left_out(states, items))


def _hits(states: list[RecallState], page: slice) -> Iterator[Hit]:
    ranked = [(candidate, state.view) for state in states for candidate in state.ranked()]
    best: dict[int, tuple[Candidate, View]] = {}
    for candidate, view in sorted(ranked, key=lambda pair: -round(pair[0].score, 6)):
        best.setdefault(candidate.event_id, (candidate, view))
    for candidate, view in list(best.values())[page]:
        span = (int(view.passages.start[candidate.row]), int(view.passages.end[candidate.row]))
        yield Hit(
            lineage.events_of(view.db, [view.event(candidate.event_id)])[0],
            span,
            round(candidate.score, 6),
            view.namespace.name,
        )
