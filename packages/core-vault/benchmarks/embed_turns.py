"""Embeds the turns and the questions of conversation files, as the ledger would, into an .npz file.

    ./hatchw run full:python packages/core-vault/benchmarks/embed_turns.py OUT.npz FILE...

against_faiss.py takes the file as --real, and the vector lanes as `vectors`. It holds a seeded sample of
the distinct passages, in their order, and of the questions. Vectors go through the embedding cache.
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from core_ledger._text.passages import embedded_text, passages
from core_ledger.embedding import CachedEmbedder, OnnxEmbedder
from lane_conversations import load


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--queries", type=int, default=256)
    parser.add_argument("--shortest", action="store_true", help="take the shortest passages, to save time")
    parser.add_argument("--model", help="a model's folder; by default, the ledger's model")
    parser.add_argument("--query-prefix")
    parser.add_argument("--passage-prefix")
    given = parser.parse_args()

    said: dict[str, None] = {}
    asked: dict[str, None] = {}
    for conversation in (each for path in given.files for each in load(path)):
        for event in conversation.events:
            said |= {embedded_text(event.speaker, event.text[a:b]): None for a, b in passages(event.text)}
        asked |= {question.text: None for question in conversation.questions}
    texts, questions = list(said), list(asked)
    lengths = [len(text) for text in texts]
    order = np.argsort(lengths, kind="stable") if given.shortest else shuffled(len(texts))

    model = OnnxEmbedder(
        given.model, query_prefix=given.query_prefix, passage_prefix=given.passage_prefix, threads=1
    )
    vectors = CachedEmbedder(model).embed([texts[i] for i in np.sort(order[: given.rows])])
    queries = [model.embed_query(questions[i]) for i in shuffled(len(questions))[: given.queries]]
    np.savez(given.out, vectors=vectors, queries=np.array(queries))
    print(f"{len(vectors):,} of {len(texts):,} passages, and {len(queries)} of {len(questions):,} questions")


def shuffled(count: int) -> NDArray[np.int64]:
    return np.random.default_rng(0).permutation(count)


if __name__ == "__main__":
    main()
