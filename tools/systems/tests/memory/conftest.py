import re
import zlib

import numpy as np
import pytest

from core_lanes.protocols.memory import Event
from core_lanes_systems.memory import register_systems


class HashingEmbedder:
    """A diagnostic, not a model: texts are near when they share words."""

    identity = "hashing-diagnostic"

    def embed(self, texts):
        return np.array([self.embed_query(text) for text in texts], dtype=np.float32).reshape(-1, 256)

    def embed_query(self, text):
        vector = np.full(256, 1e-3, dtype=np.float32)
        for word in re.findall(r"\w+", text.lower()):
            vector[zlib.crc32(word.encode()) % 256] += 1
        return vector / np.linalg.norm(vector)


@pytest.fixture(scope="session")
def systems():
    registered = []
    register_systems(registered.append)
    return {system.name: system for system in registered}


@pytest.fixture(scope="session")
def build(systems):
    """Builds `NAME` or `NAME/VARIANT`, with the diagnostic embedder in place of a model."""
    built = []

    def build(name, folder=None, **options):
        base, _, variant = name.partition("/")
        system = systems[base].variant(variant) if variant else systems[base]
        if missing := system.missing() if base == "mempalace" else ():
            pytest.skip(f"{missing[0]} is not installed; it is in the hatch environment `outside`")
        if "onnxruntime" in system.needs:
            options = {"embedder": HashingEmbedder()} | options
        built.append(system.with_options(options).build(folder=folder))
        return built[-1]

    yield build
    for memory in built:
        getattr(memory, "close", lambda: None)()


@pytest.fixture(scope="session")
def chat():
    turns = [
        (f"Chore {number} took longer than planned, and the kettle needs descaling again.", number % 2)
        for number in range(60)
    ]
    turns[20] = ("I adopted a greyhound called Biscuit.", 0)
    return [
        Event(f"t/{i}", text, ("Ana", "Rui")[who], f"s{i // 10}", f"2026-0{1 + i // 10}-05T10:{i:02}:00Z")
        for i, (text, who) in enumerate(turns)
    ]
