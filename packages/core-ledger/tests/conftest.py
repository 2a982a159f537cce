import hashlib
import re
import zlib

import numpy as np
import pytest

from core_ledger import Ledger
from core_ledger.embedding import EmbeddedText


@pytest.fixture
def ledger():
    with Ledger.open(":memory:") as opened:
        yield opened


@pytest.fixture
def chat():
    """Makes events from lines such as "Ana: Hello", all in one session on one day."""

    def make(session, day, *lines):
        return [
            {
                "speaker": line.partition(": ")[0],
                "text": line.partition(": ")[2],
                "session": session,
                "source_id": f"{session}/{number}",
                "occurred_at": day,
                "recorded_at": day,
            }
            for number, line in enumerate(lines)
        ]

    return make


@pytest.fixture
def small_talk(chat):
    """Forty sessions between Ana and Ben, on subjects that no test asks about."""
    things = ["printer", "ladder", "kettle", "fence", "drain", "carpet", "doorbell", "gutter"]
    return [
        event
        for n in range(40)
        for event in chat(
            f"talk-{n}",
            f"2025-{n % 12 + 1:02}-{n % 27 + 1:02}",
            f"Ana: The {things[n % 8]} squeaked {n} times.",
            f"Ben: Mine too, and the {things[n % 7]} rattles like number {n}.",
            f"Ana: Oil might quieten the {things[n % 5]}, attempt {n}.",
        )
    ]


class BagOfWords:
    """An embedder that knows only that some words mean the same."""

    identity = "bag-of-words"

    def __init__(self):
        self.embedded = []

    def embed(self, texts):
        self.embedded += texts
        return np.array([self.embed_query(text) for text in texts])

    def embed_query(self, text):
        vector = np.zeros(64, np.float32)
        for word in re.findall(r"\w+", text.lower()):
            vector[zlib.crc32({"zeppelin": "airship"}.get(word, word).encode()) % 64] += 1
        return vector


@pytest.fixture
def bag_of_words():
    return BagOfWords


class WordByWord(BagOfWords):
    """Its word vectors alone know that a hound is a dog. Its passage vectors are those of `BagOfWords`."""

    gives_words = True

    def embed_words(self, texts):
        self.embedded += texts
        return [self.embed_query_words(text) for text in texts]

    def embed_query_words(self, text):
        words = tuple(re.findall(r"\w{3,}", text.lower()))
        hashes = [hashlib.sha256({"hound": "dog"}.get(word, word).encode()).digest()[:8] for word in words]
        return EmbeddedText(
            self.embed_query(text), np.frombuffer(b"".join(hashes), "u1").reshape(-1, 8), words
        )


@pytest.fixture
def word_by_word():
    return WordByWord
