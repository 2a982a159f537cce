"""What each benchmark asks of a reader, and which score it reports. The instructions are our own wording."""

from dataclasses import dataclass, replace

from lane_conversations._model import Format, Question

JUDGED, SUMMARY_F1, MOVIE_RECALL = "judged_correct", "summary_f1", "recall@5"

_BRIEFLY = (
    "Answer the question from the notes alone, in as few words as you can. Where notes conflict, the one "
    'with the later date or the higher number holds. If the notes do not say, reply "No information '
    'available".'
)
_CHOOSE = "Use the notes to choose one of the question's options. Reply with that option alone, as written."
_LABEL = "The notes are examples, each with a label. Reply with the number alone that labels the question."
_RECOMMEND = (
    "The notes are earlier talks about films, and the question is a new one. Recommend 20 films for it, "
    "best first, as a numbered list of titles with nothing else."
)
_SUMMARISE = "The notes are from a book. Summarise its plot and characters as the question asks."
_ADVISE = "Reply to the question in a few sentences, suited to what the notes say about the one who asks."


@dataclass(frozen=True)
class Task:
    official: str | None = None
    """The score that the benchmark reports."""
    instruction: str = _BRIEFLY
    reply_tokens: int = 48
    quoted: bool = True
    """Whether a right answer can be expected to stand in the text that a system stores."""
    answer_line_only: bool = False
    """MemoryAgentBench scores the reply's answer line; unless this is set, the whole reply too."""


_BY_FORMAT = {"locomo": Task("f1"), "longmemeval": Task(JUDGED)}
_BY_SOURCE = {
    "factconsolidation": Task("substring_match", reply_tokens=10),
    "ruler_qa": Task("substring_match", reply_tokens=50),
    "eventqa": Task("substring_match", _CHOOSE, 40, quoted=False, answer_line_only=True),
    "longmemeval": Task(JUDGED, reply_tokens=50),
    "icl_": Task("exact_match", _LABEL, 20, answer_line_only=True),
    "recsys": Task(MOVIE_RECALL, _RECOMMEND, 300, quoted=False),
    "infbench_sum": Task(SUMMARY_F1, _SUMMARISE, 1200, quoted=False),
    "detective": Task("exact_match", _CHOOSE, 2000, quoted=False),
}
PREFERENCE = "single-session-preference"


def task_named(data_format: Format, name: str) -> Task:
    """`name` is a MemoryAgentBench source, or the data set that is named after one."""
    if data_format != "memoryagentbench":
        return _BY_FORMAT.get(data_format, Task())
    return next((task for start, task in _BY_SOURCE.items() if name.lower().startswith(start)), Task())


def task_of(data_format: Format, question: Question) -> Task:
    task = task_named(data_format, question.kind)
    if question.official_type == PREFERENCE and not question.unanswerable:
        # It is graded against a rubric, which no answer of a few words can meet.
        return replace(task, instruction=_ADVISE, reply_tokens=200, quoted=False)
    return task
