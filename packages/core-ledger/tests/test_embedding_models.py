import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from core_ledger.embedding import ModelError, OnnxEmbedder, OnnxReranker
from core_ledger.embedding._files import Pin, sha256
from core_ledger.embedding._named import EMBEDDERS, RERANKER
from core_ledger.embedding._word_pieces import WordPieces
from core_ledger.pipeline import closest_words

slow = pytest.mark.slow
_DEFAULT = EMBEDDERS["default"].pin


@pytest.fixture(scope="module")
def embedder():
    return OnnxEmbedder(threads=1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    shutil.copy(_DEFAULT.fetch("onnx/model_quantized.onnx"), folder / "model.onnx")
    shutil.copy(_DEFAULT.fetch("tokenizer.json"), folder)
    return folder


def test_importing_loads_no_model_library():
    code = (
        "import sys, core_ledger.embedding; print({'onnxruntime', 'tokenizers', 'onnx'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("model", "module", "extra"), [(OnnxEmbedder, "onnxruntime", "dense"), (OnnxReranker, "onnx", "rerank")]
)
def test_a_missing_extra_names_its_install_command(monkeypatch, model, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ModelError, match=rf"pip install .*core-ledger\[{extra}\]"):
        model()


@pytest.mark.parametrize("model", [OnnxEmbedder, OnnxReranker])
def test_a_folder_with_no_model_is_refused(tmp_path, model):
    with pytest.raises(ModelError, match=r"must hold model\.onnx"):
        model(tmp_path)


@pytest.fixture
def fake_hub(tmp_path, monkeypatch):
    def install(download):
        monkeypatch.setitem(sys.modules, "huggingface_hub", SimpleNamespace(hf_hub_download=download))
        monkeypatch.setitem(sys.modules, "huggingface_hub.constants", SimpleNamespace(HF_HUB_CACHE=tmp_path))

    return install


def test_a_cached_file_is_checked_without_the_hubs_client(tmp_path, fake_hub):
    fake_hub(None)
    cached = tmp_path / "models--some--model" / "snapshots" / "abc" / "file"
    cached.parent.mkdir(parents=True)
    cached.write_text("{}")
    pin = Pin("some/model", "abc", {"file": sha256(cached)})
    assert pin.fetch_all() == [cached]
    cached.write_text("[]")
    with pytest.raises(ModelError, match="pinned SHA-256"):
        pin.fetch_all()


def test_a_download_must_match_its_checksum(tmp_path, fake_hub):
    (tmp_path / "file").write_text("{}")
    fake_hub(lambda *arguments, revision: tmp_path / "file")
    with pytest.raises(ModelError, match="pinned SHA-256"):
        _DEFAULT.fetch("tokenizer.json")


def test_a_failed_download_points_to_a_folder(fake_hub):
    def offline(*arguments, revision):
        raise ConnectionError("no route")

    fake_hub(offline)
    with pytest.raises(ModelError, match=r"no route.*folder"):
        _DEFAULT.fetch("tokenizer.json")


@pytest.mark.parametrize(
    "tokens",
    [
        ["[CLS]", "the", "grey", "##hound", "(", "rex", ")", "ran", "[SEP]"],
        ["[CLS]", "▁the", "▁grey", "hound", "▁(", "rex", ")", "▁ran", "[SEP]", "▁a"],
        ["[CLS]", "the", "Ġgrey", "hound", "Ġ(", "rex", ")", "Ġran", "[SEP]", "Ġa"],
    ],
)
def test_tokens_are_joined_into_words_in_each_kind_of_vocabulary(tokens):
    tokenizer = SimpleNamespace(
        id_to_token=tokens.__getitem__,
        token_to_id={token: number for number, token in enumerate(tokens)}.get,
        decode=lambda ids: "".join(tokens[i].lstrip("#▁Ġ") for i in ids if not tokens[i].startswith("[")),
    )
    assert WordPieces(tokenizer).content_words(range(9)) == [
        ("greyhound", 2, 4),
        ("rex", 5, 6),
        ("ran", 7, 8),
    ]


@slow
def test_meaning_is_nearer_than_words(embedder):
    vectors = embedder.embed(["I adopted a greyhound.", "The hot dog stand is shut.", ""])
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert (vectors @ embedder.embed_query("Which pet did you get?")).argmax() == 0
    assert embedder.embed([]).shape == (0, 384)


@slow
def test_each_content_word_gets_a_vector_of_its_own(embedder):
    texts = [
        "Ana: I tried taekwondo, and [SEP] my puppy didn't!",
        "The invoice is overdue.",
        "",
        "\ud800 the",
    ]
    embedded = embedder.embed_words(texts)
    assert [each.words for each in embedded] == [
        ("ana", "tried", "taekwondo", "sep", "puppy"),
        ("invoice", "overdue"),
        (),
        (),
    ]
    assert np.array([each.vector for each in embedded]) == pytest.approx(embedder.embed(texts), abs=1e-5)
    asked = embedder.embed_query_words("Any dogs or karate?")
    likeness = closest_words(asked.signs, [each.signs.tobytes() for each in embedded], 384)
    assert asked.words == ("dogs", "karate")
    assert (likeness[:, 0] > 2 * likeness[:, 1]).all()


@slow
def test_the_default_identity_never_moves(embedder):
    # Ledgers store it, and refuse another.
    assert embedder.identity == "Xenova/all-MiniLM-L6-v2@e31dee866203137a"
    assert OnnxEmbedder("default-float").identity == "Xenova/all-MiniLM-L6-v2@18e8208301cbdeb3"


@slow
def test_a_vector_does_not_depend_on_its_batch(embedder):
    texts = ["Rain again, all week long. " * 9, "Yes.", "lone \ud800 surrogate", "東京 🙂"]
    assert np.array_equal(OnnxEmbedder(threads=2).embed(texts), [*map(embedder.embed_query, texts)])


@slow
def test_truncation_is_at_256_tokens_and_special_tokens_are_text(embedder):
    short, long = (embedder.embed(["tea " * n + "cat", "tea " * n + "dog"]) for n in (253, 254))
    assert not np.allclose(*short, atol=1e-5)
    assert np.allclose(*long, atol=1e-5)
    assert np.allclose(*embedder.embed(["a [SEP] b", "a [ sep ] b"]), atol=1e-5)


@slow
def test_identity_follows_content_and_settings_but_not_the_path(embedder, folder):
    assert OnnxEmbedder(folder).identity == embedder.identity
    prefixed = OnnxEmbedder(folder, query_prefix="query: ", passage_prefix="passage: ")
    assert prefixed.embed_query("tea") == pytest.approx(embedder.embed_query("query: tea"), abs=1e-5)
    assert prefixed.embed(["tea"])[0] == pytest.approx(embedder.embed_query("passage: tea"), abs=1e-5)
    first_token = OnnxEmbedder(folder, pooling="cls")
    assert first_token.embed_query("tea") @ embedder.embed_query("tea") < 0.99
    assert len({embedder.identity, prefixed.identity, first_token.identity}) == 3


@slow
def test_the_multilingual_model_matches_across_languages_and_splits_chinese():
    model = OnnxEmbedder("multilingual", threads=1)
    assert model.identity == "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2@22e9f2c20fa0e427"
    vectors = model.embed(["发票已经过期了。", "我养了一只狗。", "Es regnet seit Tagen."])
    asked = [model.embed_query(text) for text in ("An overdue invoice", "У кого есть собака?", "il pleut")]
    assert (vectors @ np.transpose(asked)).argmax(axis=0).tolist() == [0, 1, 2]
    assert model.embed_query_words("通过线上购物平台, Schwester").words == (
        "通过",
        "线上",
        "购物",
        "平台",
        "Schwester",
    )


@slow
def test_a_damaged_model_is_refused(folder, tmp_path):
    shutil.copy(folder / "tokenizer.json", tmp_path)
    (tmp_path / "model.onnx").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(ModelError, match="cannot load"):
        OnnxEmbedder(tmp_path)


@slow
def test_the_reranker_gives_the_scores_on_its_model_card():
    passages = [
        "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers.",
        "Berlin is well known for its museums.",
    ]
    reranker = OnnxReranker(threads=1)
    assert reranker.score("How many people live in Berlin?", passages) == pytest.approx(
        [8.607, -4.320], abs=0.3
    )
    unquantised = OnnxReranker(RERANKER.fetch_all()[0].parent)
    assert unquantised.score("How many people live in Berlin?", passages) == pytest.approx(
        [8.607, -4.320], abs=0.01
    )
    assert reranker.score("long " * 600, ["text " * 600, ""]).shape == (2,)
    assert reranker.score("none", []).shape == (0,)
