"""The default embedder and reranker beside those of another release, on real passages, on one thread.

./hatchw run full:python -m benchmarks.models FILE... --beside PYTHON

PYTHON has the other release installed. The two take turns at each batch, timed by processor time.
"""

import json
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click
import numpy as np

from core_ledger.pipeline import embedded_text, passages
from lane_conversations import load

_BATCH, _RERANKED = 64, 30
_WORKER = """
import json, sys, time
from core_ledger.embedding import OnnxEmbedder, OnnxReranker
embedder, reranker = OnnxEmbedder(threads=1), OnnxReranker(threads=1)
embedder.embed_words(["Load the model."])
for line in sys.stdin:
    query, texts = json.loads(line)
    start = time.process_time()
    found = reranker.score(query, texts) if query else [each.vector for each in embedder.embed_words(texts)]
    print(json.dumps([time.process_time() - start, [each.tolist() for each in found]]), flush=True)
"""


def _ask(worker: "subprocess.Popen[str]", query: str | None, texts: Sequence[str]) -> Any:
    assert worker.stdin
    assert worker.stdout
    print(json.dumps([query, texts]), file=worker.stdin, flush=True)
    return json.loads(worker.stdout.readline())


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--beside", required=True, metavar="PYTHON")
@click.option(
    "--batches", default=4, help="Of passages, and of questions, from each file's first conversation."
)
def main(files: Sequence[Path], beside: str, batches: int) -> None:
    with ExitStack() as stack:
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        workers = [
            stack.enter_context(subprocess.Popen([python, "-c", _WORKER], **pipes))
            for python in (beside, sys.executable)
        ]
        for file in files:
            conversation = next(iter(load(file)))
            events = conversation.events
            texts = [embedded_text(e.speaker, e.text[a:b]) for e in events for a, b in passages(e.text)]
            texts = texts[: batches * _BATCH]
            parts = [texts[start : start + _BATCH] for start in range(0, len(texts), _BATCH)]
            embedded = [[_ask(worker, None, part) for worker in workers] for part in parts]
            other, this = sum(map(len, texts)) / np.sum([[t for t, _ in pair] for pair in embedded], axis=0)
            cosines = np.concatenate([np.multiply(a[1], b[1]).sum(axis=1) for a, b in embedded])
            click.echo(
                f"{file.name}: {this:,.0f} against {other:,.0f} characters a second, {this / other:.2f}x; "
                f"mean cosine {cosines.mean():.3f}"
            )
            asked = [question.text for question in conversation.questions[:batches]]
            scored = [[_ask(worker, query, texts[:_RERANKED]) for worker in workers] for query in asked]
            other, this = 1000 * np.mean([[t for t, _ in pair] for pair in scored], axis=0) / _RERANKED
            shared = [len(set(np.argsort(a[1])[-5:]) & set(np.argsort(b[1])[-5:])) for a, b in scored]
            click.echo(
                f"  reranker: {this:.1f} against {other:.1f} ms a passage, {other / this:.2f}x; "
                f"{np.mean(shared):.1f} of the best 5 in common"
            )


if __name__ == "__main__":
    main()
