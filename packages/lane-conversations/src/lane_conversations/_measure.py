"""One case: a system stores one conversation and is asked its questions."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from core_lanes import Bench, Case, Evidence, digest
from core_lanes.coverage import MIN_RUN
from core_lanes.protocols.memory import Context, MemoryDriver
from core_lanes.seeded import Seeded
from core_lanes.tokens import token_counter
from lane_conversations._attribution import Attribution
from lane_conversations._datasets import sampled, scored_questions
from lane_conversations._forgetting import Forgetting
from lane_conversations._isolation import PROBES, Decoy, holds_decoy
from lane_conversations._model import Conversation, Question
from lane_conversations._official import rankings
from lane_conversations._oracle import line_of
from lane_conversations._reader.answering import answer_all, grade_labelled
from lane_conversations._reader.movies import Movies
from lane_conversations._reader.review import Labelled
from lane_conversations._repeating import repeats_itself
from lane_conversations._scoring import Scorer, answer_stands_in, normalise, within_budget
from lane_conversations._settings import CONTROLS, ORACLE, Settings, context_label
from lane_conversations._tasks import task_of

_TRACE_CHARACTERS = 4000
_YES_OR_NO = {"yes", "no"}
_WINDOWS = 8


@dataclass(frozen=True)
class Payload:
    conversation: Conversation
    labelled: tuple[Labelled, ...] = ()
    """Answers that people have labelled, for the judge to grade too. One case of a run carries them."""
    movies: Movies | None = None


def measure(case: Case, bench: Bench[Settings]) -> Evidence:
    with MemoryDriver(case.system, folder=bench.folder) as memory:
        trial = _Trial(case, bench, memory)
        evidence = trial.run()
    # A server keeps its data elsewhere, and its size is then unknown.
    evidence.measures["stored_bytes"] = _size(bench.folder) or None
    if case.params["probed"] and case.system and not (case.system.reproducible or case.params["ablation_of"]):
        count, folder = token_counter(bench.settings.tokenizer).count, bench.folder / "again"
        evidence.measures["steady"] = repeats_itself(
            case.system, case.payload.conversation, folder, case.params["headline"], count
        )
    if bench.settings.reader:
        data_format, movies = case.payload.conversation.format, case.payload.movies
        evidence.measures["answers"] = answer_all(bench.settings, data_format, trial.for_reader, movies)
        evidence.measures["calibration"] = grade_labelled(bench.settings, case.payload.labelled)
    return evidence


class _Trial:
    def __init__(self, case: Case, bench: Bench[Settings], memory: MemoryDriver) -> None:
        self._conversation: Conversation = case.payload.conversation
        self._settings = bench.settings
        self._labels = (bench.seed, self._conversation.id)
        self._memory = memory
        self._budgets: list[int] = case.params["budgets"]
        self._headline: int = case.params["headline"]
        self._namespace = f"c{digest(case.id)[:12]}"  # A conversation's own id can give its kind away.
        self._counter = token_counter(bench.settings.tokenizer)
        self._events = {event.source_id: event for event in self._conversation.events}
        self._scorer = Scorer(self._conversation)
        self._sources = self._scorer.sources
        self._attribution = Attribution(self._conversation.events, self._sources)
        self._questions = sampled(
            scored_questions(self._conversation), self._settings.max_questions, Seeded("asked", *self._labels)
        )
        self._keeps_contexts = memory.name not in CONTROLS and not case.params["ablation_of"]
        self._rewrites = memory.rewrites
        self._contexts_hash = hashlib.sha256()
        self._facts: dict[str, Any] = {
            "rewrites": self._rewrites,
            "cites": False,
            "asked": 0,
            "over_budget": [],
            "leaks": [],
            "windows": {"sampled": 0, "verbatim": 0},
            "contexts": {},
            "ranks": [],
        }
        self._measures: dict[str, Any] = {"ingest_ns": None, "latency_ns": []}
        self._measures["fitted_on"] = memory.fitted_on
        self._kept: dict[str, dict[str, Any]] = {}
        self._probed = case.params["probed"] and not case.params["ablation_of"]
        self._first: bool = case.params["first"]
        self.for_reader: list[tuple[Question, str]] = []

    def run(self) -> Evidence:
        questions = self._questions
        self._facts["questions"] = [{"id": question.id, "kind": question.kind} for question in questions]
        self._facts["ingested_tokens"] = sum(self._counter(event.text) for event in self._events.values())
        # A conversation with nothing to score is stored only for the reader: ingestion may be dear.
        if questions or self._settings.reader:
            self._ingest()
        # The headline first: its calls are timed, and a system may cache a query that it has seen.
        for budget in sorted(self._budgets, key=lambda budget: budget != self._headline):
            self._facts["contexts"][str(budget)] = [self._score(question, budget) for question in questions]
        self._facts["contexts_sha256"] = self._contexts_hash.hexdigest()
        self._gather_for_reader()
        # Last, so that the decoy cannot shift the ranking statistics behind any figure.
        if questions:
            self._probe_isolation()
        if self._probed and self._memory.takes("forget", arguments=2):
            self._probe_forgetting()
        return Evidence(self._facts, self._measures | {"asked": list(self._kept.values())})

    def _ingest(self) -> None:
        self._memory.add(self._namespace, self._conversation.events)
        self._note_spending("ingestion")
        self._measures["ingest_ns"] = self._memory.elapsed_ns + self._maintain()
        if self._memory.can("maintain"):
            self._note_spending("maintenance")

    def _note_spending(self, phase: str) -> None:
        if (spent := self._memory.model_tokens) is not None:
            totals = self._measures.setdefault("model_tokens", {})
            totals[phase] = totals.get(phase, 0) + spent

    def _maintain(self) -> int:
        if not self._memory.can("maintain"):
            return 0
        self._memory.call("maintain")
        return self._memory.elapsed_ns

    def _context(self, namespace: str, question: Question, budget: int) -> Context:
        if self._memory.name == ORACLE and self._memory.can("reveal"):
            self._memory.call("reveal", question.evidence)
        count = self._counter.count
        context = self._memory.context(
            namespace, question.query or question.text, budget, now=question.now, count_tokens=count
        )
        return Context(context.text.encode(errors="replace").decode(), context.items)

    def _checked(self, namespace: str, question: Question, budget: int) -> tuple[Context, int]:
        """A context and its size, noted for the gates. Text past the budget is cut, and earns nothing."""
        context = self._context(namespace, question, budget)
        tokens = self._counter(context.text)
        self._facts["asked"] += 1
        self._facts["cites"] |= bool(context.items)
        if namespace == self._namespace and holds_decoy(context):
            self._facts["leaks"].append(f"{question.id} was given text from another namespace")
        if tokens > budget:
            self._facts["over_budget"].append(f"{question.id} took {tokens:,} tokens of {budget:,}")
            context = Context(within_budget(context.text, budget, self._counter), context.items)
        return context, tokens

    def _score(self, question: Question, budget: int) -> dict[str, Any]:
        context, tokens = self._checked(self._namespace, question, budget)
        self._contexts_hash.update(context.text.encode() + b"\0")
        cited = [item.source_id for item in context.items or ()]
        row: dict[str, Any] = {"tokens": tokens}
        if not question.evidence:
            if task_of(self._conversation.format, question).quoted:
                row["answer"] = answer_stands_in(question, context.text)
        elif self._rewrites:
            row["gold"] = [(int(source_id in cited), 1) for source_id in question.evidence]
        else:
            row["gold"] = list(self._sources.counts(context.text, question.evidence).values())
        if question.evidence and question.stale:
            shown = (
                cited
                if self._rewrites
                else self._scorer.standing([*question.evidence, *question.stale], context.text)
            )
            row["stale"] = self._scorer.stale_among(question, shown)
        if budget == self._headline:
            self._measures["latency_ns"].append(self._memory.elapsed_ns)
            self._sample_windows(context.text)
            self._note_spending("retrieval")
            row |= (
                self._carried(question, context)
                if self._rewrites
                else self._attributed(question, context, row)
            )
        if self._keeps_contexts:
            self._keep(question, context, row, budget)
        if budget == max(self._budgets):
            # A system's next chunk may be large, so past half it may be the budget that ended the ranking.
            cut = tokens > budget // 2
            self._facts["ranks"].append(
                rankings(self._conversation.format, question, cited, self._events, cut=cut)
            )
        return row

    def _sample_windows(self, text: str) -> None:
        """How much of a context is source text at all, which tells a paraphrase from a miss."""
        last = len(text) - MIN_RUN
        for start in range(0, last + 1, max(MIN_RUN, last // _WINDOWS)):
            self._facts["windows"]["sampled"] += 1
            self._facts["windows"]["verbatim"] += self._sources.holds(text[start : start + MIN_RUN])

    def _carried(self, question: Question, context: Context) -> dict[str, Any]:
        """A citation costs nothing, so a system that rewrites must also show the answer."""
        row: dict[str, Any] = {"cited": len({item.source_id for item in context.items or ()})}
        gold = " ".join(self._events[source_id].text for source_id in question.evidence)
        if answer_stands_in(question, gold) and not _YES_OR_NO & set(map(normalise, question.answers)):
            row["stated"] = answer_stands_in(question, context.text)
        return row

    def _attributed(self, question: Question, context: Context, row: dict[str, Any]) -> dict[str, Any]:
        """The gold again, less the turns that stand under another speaker or date, or under none."""
        if not question.evidence:
            return {}
        attribution, events = self._attribution, [self._events[each] for each in question.evidence]
        places = [self._sources.place(context.text, event.source_id) for event in events]
        return {
            key: [
                (found if place and is_right(event, place) else 0, total)
                for event, place, (found, total) in zip(events, places, row["gold"], strict=True)
            ]
            for key, applies, is_right in (
                ("speaker", attribution.has_speakers, attribution.under_speaker),
                ("date", attribution.has_dates, attribution.under_date),
            )
            if applies
        }

    def _keep(self, question: Question, context: Context, row: dict[str, Any], budget: int) -> None:
        missed = not row.get("answer", True) or any(found < total for found, total in row.get("gold", ()))
        if budget != self._headline:
            # Larger contexts are bulky, and only one that fails is ever shown.
            if budget < self._headline or missed or row.get("stale"):
                self._kept[question.id]["contexts"][context_label(budget)] = context.text
            return
        gold = [self._events[source_id] for source_id in question.evidence]
        lines = [f"[{event.source_id}] {line_of(event)}" for event in gold]
        lost = [
            event for event, (found, total) in zip(gold, row.get("gold", ()), strict=True) if found < total
        ]
        sessions = (f"{self._conversation.id}/{event.session}" for event in lost or gold if event.session)
        traces = (f"{item.source_id}: {_as_json(item.trace)}" for item in context.items or () if item.trace)
        self._kept[question.id] = {
            "question": question.query or question.text,
            "gold": lines or [f"answer: {answer}" for answer in question.answers],
            "context": context.text,
            "trace": "\n".join(traces)[:_TRACE_CHARACTERS] if missed else "",
            "contexts": {},
            "sessions": list(dict.fromkeys(sessions)),
        }

    def _gather_for_reader(self) -> None:
        if reader := self._settings.reader:
            gradable = [each for each in self._conversation.questions if each.answers or each.unanswerable]
            count = reader.questions or self._settings.max_questions
            for question in sampled(gradable, count, Seeded("reader", *self._labels)):
                text = self._context(self._namespace, question, self._headline).text
                self.for_reader.append((question, within_budget(text, self._headline, self._counter)))

    def _probe_isolation(self) -> None:
        questions = sampled(self._conversation.questions, PROBES, Seeded("probes", *self._labels))
        decoy, elsewhere = Decoy(self._conversation, questions), f"{self._namespace}x"
        self._memory.add(elsewhere, decoy.events)
        self._maintain()
        for question in questions:
            self._checked(self._namespace, question, self._headline)
            if decoy.holds_conversation(self._checked(elsewhere, question, self._headline)[0]):
                self._facts["leaks"].append(f"{question.id} drew this conversation into another namespace")

    def _probe_forgetting(self) -> None:
        def ask(namespace: str, question: Question) -> Context:
            return self._context(namespace, question, max(self._budgets))

        probe = Forgetting(self._memory, self._namespace, self._conversation, self._scorer, ask)
        self._facts["forgetting"] = probe.run(Seeded("forgotten", *self._labels), rebuild=self._first)


def _as_json(trace: object) -> str:
    try:
        return json.dumps(trace, ensure_ascii=False, default=str)
    except (TypeError, ValueError):  # A trace is only shown, so one that is not JSON is no fault.
        return repr(trace)


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
