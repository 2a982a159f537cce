"""Folders of tiny models with seeded weights, and what a ledger records of them."""

import hashlib
import json
import shutil
import sys

import apsw
import numpy as np
import pytest
from click.testing import CliRunner

from core_ledger import EmbedderError, Ledger
from core_ledger.cli import main
from core_ledger.embedding import CachedEmbedder, ModelError, OnnxEmbedder

pytestmark = pytest.mark.slow

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "query", "passage", ":", "tea", "rain", "dog", "##s"]
TEXT = "Dogs tea rain tea dog rain rain tea dogs"
PROMPTS = {"prompts": {"query": "query: ", "document": "passage: "}}
E5 = {"query_prefix": "query: ", "passage_prefix": "passage: ", "max_tokens": 512}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    return folder


def tokenizer():
    ends = {word: {"id": word, "ids": [WORDS.index(word)], "tokens": [word]} for word in ("[CLS]", "[SEP]")}
    opening, closing = ({"SpecialToken": {"id": word, "type_id": 0}} for word in ends)
    first, second = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {
        "version": "1.0",
        "added_tokens": [{"id": n, "content": WORDS[n], "special": True, **flags} for n in range(5)],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [opening, first, closing],
            "pair": [opening, first, closing, second, closing],
            "special_tokens": ends,
        },
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {word: number for number, word in enumerate(WORDS)},
        },
    }


def bert(folder, pooling, whole=PROMPTS, *, dense=False):
    """As sentence-transformers saves a model."""
    from safetensors.numpy import save_file

    random, layer = np.random.RandomState(0), "encoder.layer.0"
    rows = {"word": len(WORDS), "position": 32, "token_type": 2}
    shapes = {f"embeddings.{name}_embeddings.weight": (count, 8) for name, count in rows.items()}
    for name in ("embeddings", f"{layer}.attention.output", f"{layer}.output"):
        shapes |= {f"{name}.LayerNorm.weight": (8,), f"{name}.LayerNorm.bias": (8,)}
    attention = [f"attention.{name}" for name in ("self.query", "self.key", "self.value", "output.dense")]
    for name in (*attention, "intermediate.dense", "output.dense"):
        shapes |= {f"{layer}.{name}.weight": (8, 8), f"{layer}.{name}.bias": (8,)}
    modules = {"Transformer": "", "Pooling": "1_Pooling", **({"Dense": "2_Dense"} if dense else {})}
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = {"model_type": "bert", "hidden_act": "gelu", "layer_norm_eps": 1e-12, "vocab_size": len(WORDS)}
    activation = "torch.nn.modules.activation.Tanh"
    files = {
        "tokenizer.json": tokenizer(),
        "config.json": config | sizes | {"max_position_embeddings": 32},
        "modules.json": [
            {"idx": n, "name": str(n), "path": path, "type": f"sentence_transformers.models.{kind}"}
            for n, (kind, path) in enumerate(modules.items())
        ],
        "sentence_bert_config.json": {"max_seq_length": 12},
        "config_sentence_transformers.json": whole,
        "1_Pooling/config.json": {"word_embedding_dimension": 8, **pooling},
        "2_Dense/config.json": {"in_features": 8, "out_features": 4, "activation_function": activation},
    }
    write(folder, files)
    for path, tensors in ((".", shapes), ("2_Dense", {"linear.weight": (4, 8), "linear.bias": (4,)})):
        drawn = {name: random.normal(0, 0.5, shape).astype("f4") for name, shape in tensors.items()}
        save_file(drawn, folder / path / "model.safetensors")
    return folder


TABLE = np.random.RandomState(1).normal(size=(len(WORDS), 8)).astype("f4")


def exported(folder, *, pooled):
    """With `pooled`, the outputs that Optimum gives a whole model; here it takes the largest of each."""
    from onnx import TensorProto, helper, numpy_helper, save

    nodes = [
        helper.make_node("Gather", ["table", "input_ids"], ["token_embeddings"]),
        helper.make_node("ReduceMax", ["token_embeddings"], ["sentence_embedding"], axes=[1], keepdims=0),
    ]
    shapes = {"token_embeddings": ["batch", "length", 8], "sentence_embedding": ["batch", 8]}
    outputs = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in shapes.items()
    ]
    ids = helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["batch", "length"])
    table = numpy_helper.from_array(TABLE, "table")
    graph = helper.make_graph(nodes[: 1 + pooled], "tiny", [ids], outputs[: 1 + pooled], [table])
    write(folder, {"tokenizer.json": tokenizer()})
    save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8),
        folder / "model.onnx",
    )
    return folder


def unit(vector):
    return pytest.approx(vector / np.linalg.norm(vector), abs=1e-6)


CASES = {
    "mean": ({"pooling_mode": "mean"},),
    "flags": ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False},),
    "max": ({"pooling_mode": "max"},),
    "last": ({"pooling_mode": "lasttoken"},),
    "weighted": ({"pooling_mode": "weightedmean", "include_prompt": False},),
    "two": ({"pooling_mode": ["cls", "mean_sqrt_len_tokens"]},),
    "cut": ({"pooling_mode": "mean"}, {"truncate_dim": 3}),
    "dense": ({"pooling_mode": "mean"},),
}
# The first components that sentence-transformers 6.3.0 gives for TEXT, by encode_query and encode_document.
EXPECTED = {
    "mean": [0.0044, 0.0418, -0.5988, 0.0074, 0.0047, -0.596],
    "flags": [0.016, -0.3268, -0.4982, 0.0178, -0.3346, -0.5011],
    "max": [0.0208, 0.4192, -0.2859, 0.0247, 0.4233, -0.2932],
    "last": [-0.0359, 0.5519, -0.3764, -0.0315, 0.5503, -0.3812],
    "weighted": [-0.0008, 0.2662, -0.5877, 0.0046, 0.2484, -0.5911],
    "two": [0.0062, -0.1272, -0.194, 0.0068, -0.1274, -0.1908],
    "cut": [0.0468, -0.197, -0.9793, 0.0468, -0.197, -0.9793],
    "dense": [0.6506, 0.11, 0.095, 0.652, 0.1442, 0.0987],
}


@pytest.mark.parametrize("case", CASES)
def test_a_folder_gives_the_vectors_of_sentence_transformers(tmp_path, case):
    embedder = OnnxEmbedder(bert(tmp_path, *CASES[case], dense=case == "dense"))
    found = [*embedder.embed_query(TEXT)[:3], *embedder.embed([TEXT])[0, :3]]
    assert found == pytest.approx(EXPECTED[case], abs=1e-4)
    assert embedder.gives_words == (case not in ("two", "cut", "dense"))


def test_an_export_that_pools_is_left_to_do_so_and_still_gives_words(tmp_path):
    embedded = OnnxEmbedder(exported(tmp_path, pooled=True)).embed_query_words("tea dogs")
    assert embedded.vector == unit(TABLE[[2, 8, 10, 11, 3]].max(axis=0))
    assert embedded.words == ("tea", "dogs")
    assert OnnxEmbedder(tmp_path, pooling="cls").embed_query("tea") == unit(TABLE[2])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("modules.json", {"a": 1}, "does not list modules"),
        ("modules.json", [{"type": "models.LSTM", "path": "2"}], "cannot run the LSTM module"),
        ("1_Pooling/config.json", {"pooling_mode": "attention"}, "pooling must be one of"),
        ("1_Pooling/config.json", [1], "cannot read the settings"),
        ("config_sentence_transformers.json", {"prompts": {"query": 7}}, "cannot read the settings"),
        ("sentence_bert_config.json", {"max_seq_length": "long"}, "cannot read the settings"),
    ],
)
def test_settings_that_cannot_be_followed_are_refused(tmp_path, name, content, message):
    with pytest.raises(ModelError, match=message):
        OnnxEmbedder(write(exported(tmp_path, pooled=False), {name: content}))


def fill(path, embedder):
    with Ledger.open(path, embedder) as ledger:
        ledger.remember("default", "rain")
    return path


def embedder_of(path, *given):
    with Ledger.open(path, *given) as ledger:
        return ledger._dense and ledger._dense.embedder


def test_every_way_in_uses_the_recorded_folder_and_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = OnnxEmbedder(exported(tmp_path / "e5", pooled=False).name, **E5)
    path = fill(tmp_path / "m.db", CachedEmbedder(made, "cache"))
    monkeypatch.chdir(tmp_path / "cache")
    assert np.array_equal(embedder_of(path).embed_query("tea"), made.embed_query("tea"))
    for options, embedded in (([], 2), (["--embedder", "../e5"], 3), (["--embedder", "none"], 3)):
        assert CliRunner().invoke(main, ["remember", str(path), "tea", *options]).exit_code == 0
        with Ledger.open(path) as ledger:
            assert ledger.stats().embedded_events == embedded
    assert CliRunner().invoke(main, ["embed", str(path)]).stdout == "embedded 1 event\n"


def test_a_moved_or_changed_folder_is_named_and_can_be_given_again(tmp_path, caplog):
    path = fill(
        tmp_path / "m.db", OnnxEmbedder(exported(tmp_path / "old", pooled=False), query_prefix="dog ")
    )
    shutil.move(tmp_path / "old", tmp_path / "new")
    assert embedder_of(path) is None
    assert f"{tmp_path / 'old'} is not a model's folder" in caplog.text
    exported(tmp_path / "old", pooled=True)
    assert embedder_of(path) is None
    assert "is now another model" in caplog.text
    fill(path, OnnxEmbedder(tmp_path / "new"))
    assert embedder_of(path).embed_query("tea") == unit(TABLE[[2, 10, 8, 3]].sum(axis=0))
    with pytest.raises(EmbedderError, match="replace=True"):
        Ledger.open(path, OnnxEmbedder(tmp_path / "new", query_prefix="rain "))


def as_in_format_5(path, identity):
    db = apsw.Connection(str(path))
    db.execute("DELETE FROM settings WHERE name = 'embedder settings'")
    db.execute("UPDATE settings SET value = ? WHERE name = 'embedder'", (identity,))
    db.close()
    return path


@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize("then", [{}, E5])
def test_a_ledger_from_before_folders_were_read_keeps_its_vectors(tmp_path, caplog, pooled, then):
    folder = exported(tmp_path / "model", pooled=pooled)
    write(
        folder,
        {"1_Pooling/config.json": {"pooling_mode": "cls"}, "config_sentence_transformers.json": PROMPTS},
    )
    files = [
        hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in ("model.onnx", "tokenizer.json")
    ]
    recipe = json.dumps([files, "mean", *(then.values() or ("", "", 256))])
    identity = f"onnx@{hashlib.sha256(recipe.encode()).hexdigest()[:16]}"
    path = as_in_format_5(fill(tmp_path / "m.db", OnnxEmbedder(folder)), identity)
    assert embedder_of(path) is None
    assert "--embedder FOLDER" in caplog.text
    if then:  # Such a file did not record its settings, so they must be given again.
        with pytest.raises(EmbedderError, match="Use that model"):
            Ledger.open(path, OnnxEmbedder(folder))
    fill(path, OnnxEmbedder(folder, **then))
    tokens = [2, 5, 7, 8, 3] if then else [2, 8, 3]
    assert embedder_of(path).embed_query("tea") == unit(TABLE[tokens].sum(axis=0))
    with Ledger.open(path) as ledger:
        ledger.embed(OnnxEmbedder(folder), replace=True)
    assert embedder_of(path).identity == OnnxEmbedder(folder).identity != identity


def test_a_ledger_made_with_the_float_model_keeps_it(tmp_path):
    identity = OnnxEmbedder("default-float").identity
    path = as_in_format_5(fill(tmp_path / "m.db", "default-float"), identity)
    for given in ("stored", "default", OnnxEmbedder(threads=1), CachedEmbedder(OnnxEmbedder(), tmp_path)):
        assert embedder_of(path, given).identity == identity
    with Ledger.open(path) as ledger:
        assert (ledger.embed("default"), ledger.stats().embedder) == (0, identity)
        ledger.embed("default", replace=True)
        assert ledger.stats().embedder == OnnxEmbedder().identity


def test_a_ledger_made_with_a_copy_of_the_int8_weights_keeps_its_name_for_them(tmp_path):
    identity = OnnxEmbedder().identity.replace("Xenova/all-MiniLM-L6-v2", "onnx")
    path = as_in_format_5(fill(tmp_path / "m.db", "default"), identity)
    fill(path, "default")
    assert embedder_of(path).identity == identity


def test_without_the_extra_a_ledger_works_by_words_and_says_what_to_install(tmp_path, monkeypatch, caplog):
    path = fill(tmp_path / "m.db", OnnxEmbedder(exported(tmp_path, pooled=False)))
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with Ledger.open(path) as ledger:
        assert ledger.export(tmp_path / "out.jsonl") == ledger.stats().events == ledger.verify() == 1
        assert not caplog.records
        ledger.remember("default", "tea")
        assert "tea" in ledger.recall("default", "tea").text
        assert ["core-ledger[dense]" in record.message for record in caplog.records] == [True]
        with pytest.raises(ModelError, match=r"pip install .*\[dense\]"):
            ledger.embed()
