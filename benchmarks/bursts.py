"""Sends each sentence of each turn as a message of its own, and writes the result in the lane's own format.

./hatchw run full:python -m benchmarks.bursts DATA OUT.jsonl
"""

import json
from pathlib import Path
from typing import TextIO

import click

from core_ledger._text.passages import sentences
from lane_conversations import Conversation, load


def as_bursts(conversation: Conversation) -> dict[str, object]:
    """Every message of a gold turn is gold."""
    messages = {
        event.source_id: [
            {
                "id": f"{event.source_id}.{number}",
                "text": event.text[start:end],
                "speaker": event.speaker,
                "session": event.session,
                "time": event.occurred_at,
            }
            for number, (start, end) in enumerate(sentences(event.text))
        ]
        for event in conversation.events
    }
    questions = [
        {
            "question": question.text,
            "type": question.kind,
            "now": question.now,
            "evidence": [message["id"] for turn in question.evidence for message in messages[turn]],
        }
        for question in conversation.questions
        if question.evidence
    ]
    turns = [message for burst in messages.values() for message in burst]
    return {"id": conversation.id, "dataset": "bursts", "turns": turns, "questions": questions}


@click.command()
@click.argument("data", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("out", type=click.File("w", encoding="utf-8"))
def main(data: Path, out: TextIO) -> None:
    for conversation in load(data):
        out.write(json.dumps(as_bursts(conversation)) + "\n")


if __name__ == "__main__":
    main()
