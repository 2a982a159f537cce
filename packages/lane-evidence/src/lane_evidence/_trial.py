"""Runs one system through one stream, and records what the gates and figures need."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from core_lanes import digest
from core_lanes.protocols.memory import Context, Event, MemoryDriver
from lane_evidence._scoring import Scorer
from lane_evidence._storage import bytes_written
from lane_evidence._stream import NAMESPACE, OTHER_NAMESPACE, Question, Round, Stream

_FAULTS_KEPT = 3
_TRACE_CHARACTERS = 4000
_PROBE_EVERY = 8
_TIGHT_BUDGETS = (1, 12, 30, 75)


@dataclass
class Check:
    """A gate's evidence from one trial."""

    checked: int = 0
    failed: int = 0
    examples: list[str] = field(default_factory=list)

    def record(self, fault: str | None) -> None:
        self.checked += 1
        if fault is not None:
            self.failed += 1
            self.examples = [*self.examples, fault][:_FAULTS_KEPT]


class Trial:
    def __init__(
        self,
        memory: MemoryDriver,
        stream: Stream,
        scorer: Scorer,
        budget: int,
        count_tokens: Callable[[str], int],
    ) -> None:
        self._memory = memory
        self._stream = stream
        self._scorer = scorer
        self._budget = budget
        self._count_tokens = count_tokens
        self.asked: list[tuple[Question, Context]] = []
        self._checks: dict[str, Check] = {}
        self._costs: dict[str, Any] = {"ingestion_ns": 0, "maintenance_ns": 0, "latencies_ns": []}
        self._costs["bytes_written"] = None if bytes_written() is None else 0

    def run(self, *, claims: bool, feedback: bool = False) -> None:
        """Insert each round, then ask its questions."""
        for batch in self._stream.rounds:
            self._insert(batch, claims=claims)
            answered = []
            for question in batch.questions:
                answered.append((question, self._ask(question, batch, self._budget)))
                self._costs["latencies_ns"].append(self._memory.elapsed_ns)
                self._note_spending("retrieval_model_tokens")
            self._probe(answered[::_PROBE_EVERY], batch)
            if feedback and self._memory.can("reinforce"):
                self._reinforce(answered)
            self.asked += answered
        if claims and self._memory.can("history"):
            self._check_revisions()

    def repeats(self, other: "Trial", *, claims: bool) -> bool:
        """Whether this fresh build answers the first round just as the one that has run did."""
        self._insert(batch := self._stream.rounds[0], claims=claims)
        asked = other.asked[: len(batch.questions)]
        return all(
            self._ask(question, batch, self._budget).text == context.text for question, context in asked
        )

    def rebuild(self) -> None:
        """Rebuild, then hash every event as the system gives it back."""
        if not (self._memory.can("rebuild") and self._memory.can("original")):
            return
        self._memory.call("rebuild")
        self._costs["rebuild_ns"] = self._memory.elapsed_ns
        for namespace, event in self._stream.events():
            kept = self._memory.original(namespace, event.source_id)
            intact = kept is not None and _sha256(kept) == _sha256(event.text)
            fault = f"{event.source_id} is {'gone' if kept is None else 'altered'}"
            self._record("digests_verified", None if intact else fault)

    def evidence(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The facts and the measures."""
        basis = self._scorer.basis((context for _, context in self.asked), rewrites=self._memory.rewrites)
        answers = [self._scorer.score(question, context, basis) for question, context in self.asked]
        facts: dict[str, Any] = {
            "basis": basis,
            "answers": answers,
            "contexts": digest([[context.text, _order(context)] for _, context in self.asked]),
            "checks": {name: vars(check) for name, check in self._checks.items()},
        }
        items = [item for _, context in self.asked for item in context.items or ()]
        if items and not any(item.trace for item in items):
            facts["checks"].pop("trace_for_every_item", None)  # Citing ids alone promises no trace.
        asked = [
            describe(question, context, traced=not answer.right)
            for (question, context), answer in zip(self.asked, answers, strict=True)
        ]
        return facts, {**self._costs, "asked": asked}

    def _insert(self, batch: Round, *, claims: bool) -> None:
        for namespace, events in ((NAMESPACE, batch.events), (OTHER_NAMESPACE, batch.other_events)):
            if events:
                self._write(
                    "ingestion", "add", namespace, list(events) if claims else _without_claims(events)
                )
        if self._memory.can("maintain"):
            self._write("maintenance", "maintain")

    def _write(self, phase: str, method: str, *arguments: object) -> None:
        before = bytes_written()
        self._memory.call(method, *arguments)
        self._costs[f"{phase}_ns"] += self._memory.elapsed_ns
        self._note_spending(f"{phase}_model_tokens")
        if before is not None and (after := bytes_written()) is not None:
            self._costs["bytes_written"] += after - before

    def _note_spending(self, cost: str) -> None:
        if self._memory.model_tokens is not None:
            self._costs[cost] = self._costs.get(cost, 0) + self._memory.model_tokens

    def _ask(self, question: Question, batch: Round, budget: int) -> Context:
        context = self._memory.context(
            NAMESPACE, question.text, budget, now=batch.now, count_tokens=self._count_tokens
        )
        tokens, leak = self._count_tokens(context.text), self._scorer.leak(question, context)
        self._record("budget_compliance", f"{tokens} tokens of {budget}" if tokens > budget else None)
        self._record("namespace_isolation", f"{question.text!r} gave away {leak!r}" if leak else None)
        for item in context.items or ():
            self._record("trace_for_every_item", None if item.trace else f"{item.source_id} has no trace")
        if context.items is not None and not context.items and self._scorer.quotes(context):
            self._record("trace_for_every_item", f"{question.text!r} was given evidence with no item")
        return context

    def _probe(self, answered: Sequence[tuple[Question, Context]], batch: Round) -> None:
        """Ask again, untimed: under a budget that is hard to keep, then just as before."""
        for place, (question, context) in enumerate(answered):
            self._ask(question, batch, min(self._budget, _TIGHT_BUDGETS[place % len(_TIGHT_BUDGETS)]))
            again = self._ask(question, batch, self._budget)
            same = (again.text, _order(again)) == (context.text, _order(context))
            self._record("stable_order", None if same else f"{question.text!r} got two answers")

    def _reinforce(self, answered: Iterable[tuple[Question, Context]]) -> None:
        """Tell the system which of the sources that it gave were of use, as a user might."""
        for question, context in answered:
            if useful := [span.source_id for span in question.gold if span.source_id in _order(context)]:
                self._write("maintenance", "reinforce", NAMESPACE, question.text, useful)

    def _check_revisions(self) -> None:
        for fact in self._stream.revisions:
            kept = self._memory.history(NAMESPACE, fact.subject, fact.predicate)
            for value in fact.values:
                fault = f"{fact.subject}'s {fact.predicate} has lost {value!r}"
                self._record("no_silent_overwrite", None if value in kept else fault)

    def _record(self, gate: str, fault: str | None) -> None:
        self._checks.setdefault(gate, Check()).record(fault)


def describe(question: Question, context: Context, *, traced: bool = True) -> dict[str, Any]:
    items = [item for item in context.items or () if item.trace and traced]
    traces = (f"{item.source_id}: {json.dumps(item.trace, default=str)}" for item in items)
    return {
        "question": question.text,
        "gold": [f"{span.id} ({span.day}) {span.quoted}" for span in question.gold],
        "context": context.text,
        "sessions": sorted({span.day for span in question.gold}),
        "trace": "\n".join(traces)[:_TRACE_CHARACTERS],
    }


def _without_claims(events: Iterable[Event]) -> list[Event]:
    return [replace(event, claims=()) if event.claims else event for event in events]


def _order(context: Context) -> list[str]:
    return [item.source_id for item in context.items or ()]


def _sha256(text: str) -> bytes:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).digest()
