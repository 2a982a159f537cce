import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import Popen

import numpy as np
import pytest

from core_ledger.embedding import CachedEmbedder, Embedder, ModelError, default_cache_folder


class Lengths:
    def __init__(self, identity="lengths"):
        self.identity, self.seen = identity, []

    def embed(self, texts):
        self.seen += texts
        return np.array([[len(text), 1] for text in texts], dtype=np.float32).reshape(-1, 2)

    def embed_query(self, text):
        return self.embed([text])[0]


def test_each_text_is_embedded_once_and_order_is_kept(tmp_path):
    model = Lengths()
    CachedEmbedder(model, tmp_path).embed(["ccc", "a", "ccc"])
    again = CachedEmbedder(model, tmp_path)
    assert again.embed(["ccc", "\ud800\0", "a", ""])[:, 0].tolist() == [3, 2, 1, 0]
    assert model.seen == ["a", "ccc", "", "\ud800\0"]
    assert (again.hits, again.misses) == (2, 2)
    assert again.embed([]).shape == (0, 2)
    assert isinstance(again, Embedder)


def test_models_share_no_vectors_and_queries_are_not_cached(tmp_path):
    CachedEmbedder(Lengths(), tmp_path).embed(["a"])
    other = Lengths("other")
    cached = CachedEmbedder(other, tmp_path)
    cached.embed(["a"])
    cached.embed_query("a")
    assert other.seen == ["a", "a"]


def test_the_text_itself_is_not_stored(tmp_path):
    CachedEmbedder(Lengths(), tmp_path).embed(["a private sentence"])
    assert not any(b"private" in path.read_bytes() for path in tmp_path.iterdir())


def test_processes_can_fill_one_new_cache_at_once(tmp_path):
    code = """
import sys, types
from core_ledger.embedding import CachedEmbedder
model = types.SimpleNamespace(identity="lengths", embed=lambda texts: [[len(text), 1] for text in texts])
CachedEmbedder(model, sys.argv[1]).embed(["x" * size for size in range(900)])
"""
    workers = [Popen([sys.executable, "-c", code, tmp_path]) for _ in range(3)]
    assert [worker.wait() for worker in workers] == [0, 0, 0]
    model = Lengths()
    vectors = CachedEmbedder(model, tmp_path).embed(["x" * size for size in range(900)])
    assert (vectors[:, 0].tolist(), model.seen) == (list(range(900)), [])


def test_threads_can_share_one_embedder(tmp_path):
    cached = CachedEmbedder(Lengths(), tmp_path)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda size: cached.embed(["x" * size])[0, 0], range(30))) == list(range(30))


def test_bad_vectors_are_refused_and_not_kept(tmp_path):
    broken = Lengths()
    broken.embed = lambda texts: [[np.nan, 1]]
    with pytest.raises(ModelError, match="finite"):
        CachedEmbedder(broken, tmp_path).embed(["a"])
    assert CachedEmbedder(Lengths(), tmp_path).embed(["a"]).tolist() == [[1, 1]]


def test_a_damaged_cache_names_the_remedy(tmp_path):
    (tmp_path / "embeddings-1.db").write_bytes(b"not a database" * 100)
    with pytest.raises(ModelError, match="Delete it"):
        CachedEmbedder(Lengths(), tmp_path).embed(["a"])


def test_the_environment_chooses_the_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("CORE_LANES_CACHE", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert default_cache_folder() == tmp_path / "core-lanes"
    monkeypatch.setenv("CORE_LANES_CACHE", str(tmp_path / "mine"))
    CachedEmbedder(Lengths()).embed(["a"])
    assert (tmp_path / "mine" / "embeddings-1.db").exists()


def test_the_stored_sample_opens(tmp_path):
    shutil.copy(Path(__file__).parent / "samples" / "embeddings-1.db", tmp_path)
    model = Lengths()
    assert CachedEmbedder(model, tmp_path).embed(["Porto"]).tolist() == [[5, 1]]
    assert model.seen == []


@pytest.mark.skipif(os.name == "nt", reason="Windows has no file modes")
def test_the_cache_is_private_to_its_owner(tmp_path, bag_of_words):
    cached = CachedEmbedder(bag_of_words(), tmp_path / "cache")
    with cached._connect():
        cached.embed(["Porto"])
        modes = [path.stat().st_mode & 0o777 for path in sorted(tmp_path.rglob("*"))]
    assert modes == [0o700, 0o600, 0o600, 0o600]
