"""The lane: one case for each system and conversation."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version
from typing import Any, ClassVar

from core_lanes import Bench, Case, CaseResult, Evidence, Findings, Lane, Plan, System, UsageError
from core_lanes.tokens import token_counter
from lane_conversations import _datasets, _oracle
from lane_conversations._judging import judge
from lane_conversations._measure import Payload, measure
from lane_conversations._model import Conversation
from lane_conversations._reader.movies import Movies, read_movies
from lane_conversations._reader.review import Labelled, read_labels
from lane_conversations._reader.scores import stemmer
from lane_conversations._settings import ORACLE, Settings
from lane_conversations._tasks import MOVIE_RECALL, task_named

# Up to this size on disk the cases are listed at once, which gives the progress bar its total.
_LISTED_BYTES = 16 * 2**20
# So many conversations of each data set also test forgetting, and whether a system repeats itself.
_PROBED = 3


class ConversationsLane(Lane[Settings]):
    name = "conversations"
    summary = "Evidence recall on real conversations under a token budget"
    version = version("core-lanes-conversations")
    method = 3
    kind = "memory"
    takes_data = True
    profiles: ClassVar[Mapping[str, Mapping[str, Any]]] = {"full": {"ablations": True}}
    settings_model = Settings

    def inputs(self, plan: Plan[Settings]) -> list[str]:
        settings = plan.settings
        if any(system.name == ORACLE for system in plan.systems):
            raise UsageError(f"{ORACLE!r} is the name of this lane's own control; give your system another")
        token_counter(settings.tokenizer)
        _labelled(settings)
        _movies(settings)
        files = _datasets.data_files(plan.data)
        formats = _datasets.check(files, settings.max_conversations)
        if settings.reader and "locomo" in formats:
            stemmer()  # Its absence must show before the reader is paid for any answer.
        return [file.sha256 for file in files]

    def cases(self, plan: Plan[Settings]) -> Iterable[Case]:
        small = sum(path.stat().st_size for path in plan.data) <= _LISTED_BYTES
        return list(_cases(plan)) if small else _cases(plan)

    def run_case(self, case: Case, bench: Bench[Settings]) -> Evidence:
        return measure(case, bench)

    def judge(self, plan: Plan[Settings], results: Sequence[CaseResult]) -> Findings:
        return judge(plan, results)


def _cases(plan: Plan[Settings]) -> Iterator[Case]:
    settings, labelled, movies = plan.settings, _labelled(plan.settings), _movies(plan.settings)
    entrants: list[tuple[System, str | None]] = [(system, None) for system in plan.systems]
    if settings.ablations:
        entrants += _ablations(plan.systems)
    files = _datasets.data_files(plan.data)
    seen = Counter[str]()
    for path, conversation in _datasets.conversations(files, settings.max_conversations):
        scored = bool(_datasets.scored_questions(conversation))
        seen[conversation.dataset] += scored
        headline = settings.headline_for(conversation.format)
        about = {
            "file": path.name,
            "format": conversation.format,
            "dataset": conversation.dataset,
            "conversation": conversation.id,
            "events": len(conversation.events),
            "questions": len(conversation.questions),
            "repairs": dict(conversation.repairs),
            "headline": headline,
            "probed": scored and seen[conversation.dataset] <= _PROBED,
            "first": seen[conversation.dataset] == 1,
        }
        its_movies = _movies_for(conversation, movies)
        has_oracle = settings.oracle and conversation.format != "memoryagentbench"
        for system, parent in [*entrants, (_oracle.SYSTEM, None)] if has_oracle else entrants:
            budgets = [headline] if parent else list(settings.budgets_for(conversation.format))
            yield Case(
                f"{system.name}/{conversation.dataset}/{conversation.id}",
                system,
                {**about, "budgets": budgets, "ablation_of": parent},
                Payload(conversation, labelled, its_movies),
                timed=settings.timed,
            )
            labelled = ()


def _ablations(systems: Sequence[System]) -> Iterator[tuple[System, str]]:
    named = {system.name for system in systems}
    for system in systems:
        for name in system.variants:
            if name.startswith(("no-", "with-")) and f"{system.name}/{name}" not in named:
                yield system.variant(name), system.name


def _movies(settings: Settings) -> Movies | None:
    return read_movies(settings.reader.movies) if settings.reader and settings.reader.movies else None


def _movies_for(conversation: Conversation, movies: Movies | None) -> Movies | None:
    if not movies or task_named(conversation.format, conversation.dataset).official != MOVIE_RECALL:
        return None
    for question in conversation.questions:
        movies.gold(question.answers)  # The wrong file must show before the reader is paid.
    return movies


def _labelled(settings: Settings) -> tuple[Labelled, ...]:
    return read_labels(settings.judge.labels) if settings.judge and settings.judge.labels else ()
