"""Another release beside this one: its scores, and the processor time of a recall in each."""

import json
import subprocess
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from benchmarks.scoreboard.ledgers import mappings
from benchmarks.scoreboard.sets import Answer, Score, answerable, asked_at, scores

from lane_conversations import Conversation, Question


class Remote:
    """The ledger that some interpreter has installed, with its shipped weights and no model."""

    def __init__(self, python: str) -> None:
        command = [python, "-P", str(Path(__file__).with_name("worker.py"))]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.seconds: list[float] = []

    def load(self, conversation: Conversation) -> None:
        print(json.dumps({"events": list(mappings(conversation))}), file=self._process.stdin, flush=True)

    def ask(self, conversation: Conversation, question: Question, budget: int) -> Answer:
        call = {"query": question.text, "budget": budget, "now": asked_at(conversation, question)}
        print(json.dumps(call), file=self._process.stdin, flush=True)
        assert self._process.stdout is not None
        text, support, seconds = json.loads(self._process.stdout.readline())
        self.seconds.append(seconds)
        return Answer(text, support == "supported")

    def close(self) -> None:
        self._process.communicate()


def scored(
    remote: Remote, name: str, conversations: Sequence[Conversation], budgets: Sequence[int]
) -> Iterator[Score]:
    for conversation in conversations:
        remote.load(conversation)
        yield from scores(name, conversation, partial(remote.ask, conversation), budgets)


def take_turns(remotes: Sequence[Remote], conversations: Sequence[Conversation]) -> None:
    """Each question once, at 1,000 tokens, a conversation at a time, so that all meet the same machine."""
    for conversation in conversations:
        for remote in remotes:
            remote.load(conversation)
            for question in answerable(conversation):
                remote.ask(conversation, question, 1000)
