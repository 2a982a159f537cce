"""What the ledger's diversity stage is worth when a history holds each conversation more than once.

./hatchw run full:python -m benchmarks.repeats FILE
"""

from pathlib import Path
from statistics import fmean

import click

from core_ledger import Ledger
from core_ledger.pipeline import Pipeline
from lane_conversations import Conversation, Scorer, load

_BUDGET = 1000


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(file: Path) -> None:
    pipelines = {"default": Pipeline.default(), "no diversity": Pipeline.default().without("diversity")}
    for copies in (1, 2):
        for name, pipeline in pipelines.items():
            recalls = [share for chat in load(file) for share in _recalls(chat, copies, pipeline)]
            click.echo(f"{copies} x  {name:14}{100 * fmean(recalls):5.1f}")


def _recalls(chat: Conversation, copies: int, pipeline: Pipeline) -> list[float]:
    scorer, last = Scorer(chat), chat.events[-1].occurred_at
    events = (
        {"text": e.text, "speaker": e.speaker, "session": f"{copy}/{e.session}", "occurred_at": e.occurred_at}
        for copy in range(copies)
        for e in chat.events
    )
    with Ledger.open(":memory:", pipeline=pipeline) as ledger:
        ledger.remember_many("n", events)
        return [
            scorer.recall(question, ledger.recall("n", question.text, _BUDGET, now=question.now or last).text)
            for question in chat.questions
            if question.evidence
        ]


if __name__ == "__main__":
    main()
