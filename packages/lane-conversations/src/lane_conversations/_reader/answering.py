"""Puts contexts to the reader, and its answers to the judge. The prompts are the same for every system."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from lane_conversations._model import Format, Question
from lane_conversations._reader.chat import Chat, PromptRefusedError
from lane_conversations._reader.grading import Grading, reference_for
from lane_conversations._reader.movies import Movies
from lane_conversations._reader.review import Item, Labelled
from lane_conversations._reader.scores import answer_scores
from lane_conversations._settings import Settings
from lane_conversations._tasks import MOVIE_RECALL, SUMMARY_F1, task_of

_PROMPT = """\
Notes from memory:
<notes>
{context}
</notes>

{instruction}

{today}Question: {question}
Answer:"""


def answer_all(
    settings: Settings, data_format: Format, contexts: Sequence[tuple[Question, str]], movies: Movies | None
) -> list[dict[str, Any]]:
    """A row for each question and repeat. One that the endpoint refused, or cut off, has only an `error`."""
    if not settings.reader:
        return []
    with ExitStack() as stack:
        reader = stack.enter_context(Chat(settings.reader, "reader"))
        judge = stack.enter_context(Chat(settings.judge, "judge")) if settings.judge else None
        examiner = _Examiner(reader, judge, data_format, movies)
        return [
            {"repeat": repeat, **examiner.answer(question, context)}
            for question, context in contexts
            if movies or task_of(data_format, question).official != MOVIE_RECALL  # Else nothing can score it.
            for repeat in range(settings.reader.repeats)
        ]


def grade_labelled(settings: Settings, labelled: Sequence[Labelled]) -> list[dict[str, bool | None]]:
    """The judge's verdict beside a person's, on answers that need not come from this run."""
    if not settings.judge or not labelled:
        return []
    with Chat(settings.judge, "judge") as judge:
        return [{"person": each.correct, "judge": Grading(judge).verdict(each.item)} for each in labelled]


@dataclass(frozen=True)
class _Examiner:
    reader: Chat
    judge: Chat | None
    format: Format
    movies: Movies | None

    def answer(self, question: Question, context: str) -> dict[str, Any]:
        task = task_of(self.format, question)
        today = f"Today is {question.now[:10]}.\n" if question.now else ""
        prompt = _PROMPT.format(
            context=context, instruction=task.instruction, today=today, question=question.text
        )
        try:
            reply = self.reader.ask(prompt, max_tokens=task.reply_tokens)
        except PromptRefusedError as error:
            return {"error": str(error)}
        row: dict[str, Any] = {
            "kind": question.kind,
            "official_type": question.official_type,
            "unanswerable": question.unanswerable,
            "departures": self.reader.departures,
            "tokens": {"prompt": reply.prompt_tokens, "completion": reply.completion_tokens, "judge": None},
        }
        if self.movies and task.official == MOVIE_RECALL:
            return {**row, "scores": self.movies.scores(question.answers, reply.text)}
        row["scores"] = answer_scores(self.format, question, reply.text)
        if self.judge:
            grading = Grading(self.judge)
            if task.official != SUMMARY_F1:
                row["item"] = Item(question.text, reference_for(question), reply.text)
                row["verdict"] = grading.verdict(row["item"])
            elif question.key_points:
                row["summary"] = grading.summary_scores(question, reply.text)
            row["tokens"]["judge"] = grading.tokens
            row["departures"] += self.judge.departures
        return row
