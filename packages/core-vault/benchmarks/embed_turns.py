"""Embeds the turns and the questions of conversation files, as the ledger would, into an .npz file.

    ./hatchw run full:python packages/core-vault/benchmarks/embed_turns.py OUT.npz FILE...

against_faiss.py takes the file as --real, and the vector lanes as `vectors`. It holds a seeded sample of
the distinct passages, in their order, and of the questions. It is saved as it grows.
"""

import argparse
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from core_ledger.embedding import CachedEmbedder, OnnxEmbedder
from core_ledger.pipeline import embedded_text, passages
from lane_conversations import load

Embed = Callable[[Sequence[str]], NDArray[np.float32]]

SAVED_EVERY = 4096


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--queries", type=int, default=256)
    parser.add_argument("--cut", type=int, help="take so many characters of each turn, and not its passages")
    parser.add_argument("--shortest", action="store_true", help="take the shortest passages, to save time")
    parser.add_argument("--minutes", type=float, default=math.inf, help="stop after so much processor time")
    parser.add_argument("--model", help="a model's folder, or mpnet; by default, the ledger's model")
    parser.add_argument("--query-prefix")
    parser.add_argument("--passage-prefix")
    given = parser.parse_args()

    texts, questions = read(given.files, given.cut)
    lengths = [len(text) for text in texts]
    order = (np.argsort(lengths, kind="stable") if given.shortest else shuffled(len(texts)))[: given.rows]
    embed, embed_queries = embedders(given)
    queries = embed_queries([questions[i] for i in shuffled(len(questions))[: given.queries]])
    vectors = np.empty((len(texts), queries.shape[1]), np.float32)
    for start in range(0, len(order), SAVED_EVERY):
        chosen, done = order[start : start + SAVED_EVERY], np.sort(order[: start + SAVED_EVERY])
        vectors[chosen] = embed([texts[i] for i in chosen])
        draft = given.out.with_suffix(".draft.npz")
        np.savez(draft, vectors=vectors[done], queries=queries)
        draft.replace(given.out)
        print(f"{len(done):,} of {len(texts):,} passages in {time.process_time():.0f} s", flush=True)
        if time.process_time() > 60 * given.minutes:
            break


def read(files: Sequence[Path], cut: int | None) -> tuple[list[str], list[str]]:
    """The distinct passages and questions."""
    said: dict[str, None] = {}
    asked: dict[str, None] = {}
    for conversation in (each for path in files for each in load(path)):
        for event in conversation.events:
            spans = [(0, cut)] if cut else passages(event.text)
            said |= {embedded_text(event.speaker, event.text[a:b]): None for a, b in spans}
        asked |= {question.text: None for question in conversation.questions}
    return list(said), list(asked)


def embedders(given: argparse.Namespace) -> tuple[Embed, Embed]:
    """For passages, and for questions."""
    if given.model == "mpnet":
        from mpnet import Mpnet

        embed = Mpnet().embed
        return embed, embed
    model = OnnxEmbedder(
        given.model, query_prefix=given.query_prefix, passage_prefix=given.passage_prefix, threads=1
    )
    return CachedEmbedder(model).embed, lambda texts: np.array([model.embed_query(text) for text in texts])


def shuffled(count: int) -> NDArray[np.int64]:
    return np.random.default_rng(0).permutation(count)


if __name__ == "__main__":
    main()
