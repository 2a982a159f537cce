"""Makes the ledger's tables of words from the default model's own vocabulary. No data set is read.

./hatchw run full:python -m benchmarks.related_words
"""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

from core_ledger._text.related import DIMENSIONS, STEPS, TABLE, TERMS, VECTORS
from core_ledger._text.words import stem
from core_ledger.embedding import OnnxEmbedder

NEAREST = 48
_ROWS_AT_ONCE = 1000
_LONGEST = 300


def vocabulary() -> list[str]:
    """The model's whole words, the commonest first."""
    path = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"))
    ids: dict[str, int] = json.loads(path.read_bytes())["model"]["vocab"]
    return [
        word for word in sorted(ids, key=ids.__getitem__) if word.isascii() and word.isalpha() and word[1:]
    ]


def shortened(vectors: NDArray[np.floating[Any]], ranks: NDArray[np.intp]) -> NDArray[np.int8]:
    """Along their main axes, each as long as its word is rare: Zipf's law stands in for an idf."""
    short = vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, -DIMENSIONS:]
    rarity = np.log(ranks - ranks.min() + 20)
    short *= (_LONGEST * rarity / rarity.max() / np.linalg.norm(short, axis=1))[:, None]
    rounded: NDArray[np.int8] = short.round().clip(-127, 127).astype(np.int8)
    return rounded


def main() -> None:
    words = vocabulary()
    by_word = OnnxEmbedder("default-float").embed(words)
    forms: defaultdict[str, list[int]] = defaultdict(list)
    for rank, word in enumerate(words):
        if term := stem(word):
            forms[term].append(rank)
    # A stem means mostly what its commoner forms do.
    vectors = np.array(
        [np.average(by_word[r], axis=0, weights=1 / (np.array(r) + 500)) for r in forms.values()]
    )
    vectors -= vectors.mean(axis=0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    nearest, likeness = [], []
    for first in range(0, len(vectors), _ROWS_AT_ONCE):
        cosines = vectors[first : first + _ROWS_AT_ONCE] @ vectors.T
        nearest.append(np.argsort(-cosines, axis=1)[:, 1 : NEAREST + 1])
        likeness.append(np.take_along_axis(cosines, nearest[-1], axis=1))
    rows = np.empty(len(forms), [("nearest", "<u2", NEAREST), ("likeness", "u1", NEAREST)])
    rows["nearest"], rows["likeness"] = np.vstack(nearest), (STEPS * np.vstack(likeness)).round()
    np.save(TABLE, rows)
    np.save(VECTORS, shortened(vectors, np.array([ranks[0] for ranks in forms.values()])))
    TERMS.write_text("".join(f"{term}\n" for term in forms), "utf-8")


if __name__ == "__main__":
    main()
