"""What consolidation adds to recall and to the brief, and what it costs.

    python -m benchmarks.consolidation --data DIR --answers DIR [--llm URL --model NAME] [--only ID]...

Each answer is kept in `--answers` under the hash of its prompt, so a run can be replayed with no model.
Without `--llm`, a prompt with no answer is written there as HASH.prompt, to be answered in HASH.answer.
"""

import argparse
import gzip
import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean

from core_ledger import Ledger, estimate_tokens
from core_ledger.llm import open_model
from lane_conversations import Conversation, Scorer, load

LOCOMO_CONVERSATIONS = 2
BUDGETS = (256, 1000)


class Unanswered(BaseException):
    """Not an `Exception`, which consolidation would take for a failed call and try again."""


class Recorded:
    name = "recorded"

    def __init__(self, folder: Path, model: Callable[[str], str] | None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._model = folder, model

    def __call__(self, prompt: str) -> str:
        answer = self._folder / f"{hashlib.sha256(prompt.encode()).hexdigest()[:16]}.answer"
        if not answer.exists():
            answer.with_suffix(".prompt").write_text(prompt, encoding="utf-8")
            if self._model is None:
                raise Unanswered(f"answer {answer.with_suffix('.prompt')} in {answer}")
            answer.write_text(self._model(prompt), encoding="utf-8")
        return answer.read_text(encoding="utf-8")


def measure(ledger: Ledger, talk: Conversation, labels: dict[str, list[str]]) -> Iterator[tuple[str, float]]:
    scorer, end = Scorer(talk), talk.events[-1].occurred_at
    for question in (question for question in talk.questions if question.evidence):
        for budget in BUDGETS:
            context = ledger.recall(talk.id, question.text, budget, now=question.now or end).text
            yield f"evidence recall at {budget}", 100 * scorer.recall(question, context)
        if (stale := scorer.stale_alone(question, context)) is not None:
            yield "outdated without its successor", 100 * stale
    if labels:
        items = ledger.brief(talk.id, 1000, now=talk.questions[0].now or end).items
        for turn in labels["profile"]:
            yield "profile turns in the brief", 100 * any(item.source_id == turn for item in items)
        unmarked = {item.source_id for item in items if not item.status}
        yield "outdated turns unmarked in a brief", len(unmarked.intersection(labels["outdated"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--answers", type=Path, required=True)
    parser.add_argument("--llm", help="the address of an OpenAI-compatible server, or cmd:COMMAND")
    parser.add_argument("--model")
    parser.add_argument("--timeout", type=float, default=300, help="seconds for a call")
    parser.add_argument("--only", action="append", help="the id of a life or of a LoCoMo conversation")
    parser.add_argument("--max-calls", type=int, help="leave the rest of each unread")
    parser.add_argument("--batch-tokens", type=int)
    parser.add_argument("--no-scores", action="store_true", help="only consolidate")
    options = parser.parse_args()

    lives = options.data / "lives.jsonl.gz"
    with gzip.open(lives, "rt", encoding="utf-8") as lines:
        labels = {life["id"]: life for life in map(json.loads, lines)}
    sets = {
        "lives": list(load(lives)),
        "locomo": list(load(options.data / "locomo-dev.json"))[:LOCOMO_CONVERSATIONS],
    }
    live = open_model(options.llm, options.model, timeout=options.timeout) if options.llm else None
    model = Recorded(options.answers, live)
    sizes = {key: value for key in ("batch_tokens", "max_calls") if (value := getattr(options, key))}
    for name, conversations in sets.items():
        figures: dict[str, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
        for talk in (talk for talk in conversations if not options.only or talk.id in options.only):
            keys = ("text", "source_id", "speaker", "session", "occurred_at")
            with Ledger.open(":memory:") as ledger:
                ledger.remember_many(talk.id, ({k: getattr(event, k) for k in keys} for event in talk.events))
                try:
                    report = ledger.consolidate(talk.id, model, **sizes)
                except Unanswered as waiting:
                    print(f"{talk.id}: {waiting}")
                    continue
                held = sum(estimate_tokens(event.text) for event in talk.events)
                print(
                    f"{talk.id}: done. {report.calls} calls, {len(report.errors)} failed; "
                    f"{report.tokens_sent:,} tokens sent of {held:,} held, "
                    f"{report.tokens_received:,} received; {report.claims} claims, {report.dropped} dropped; "
                    f"{report.pending} events pending"
                )
                for column in () if options.no_scores else (1, 0):
                    for figure, value in measure(ledger, talk, labels.get(talk.id, {})):
                        figures[figure][column].append(value)
                    ledger.drop_claims(talk.id, model.name)
        if figures:
            print(f"\n{name:36} {'n':>5} {'text alone':>11} {'consolidated':>13}")
        for figure, (before, after) in figures.items():
            print(f"{figure:36} {len(after):5} {fmean(before):11.1f} {fmean(after):13.1f}")


if __name__ == "__main__":
    main()
