import json
import sys

import pytest

from core_lanes import UsageError, tokens
from core_lanes.tokens import estimate_tokens, token_counter


def test_the_estimate_is_characters_over_four_rounded_up():
    assert [estimate_tokens(text) for text in ("", "a", "abcd", "abcde", "éééé")] == [0, 1, 1, 2, 1]
    assert token_counter().unit == "tokens_estimated"


def test_an_unknown_tokenizer_lists_the_known_ones():
    with pytest.raises(UsageError, match="unknown tokenizer 'gpt9'; give one of chars/4, gpt2, smollm2"):
        token_counter("gpt9")


def test_a_missing_extra_names_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    (tmp_path / "tokenizer.json").write_text("{}")
    with pytest.raises(UsageError, match=r"core-lanes\[tokenizers\]"):
        token_counter(str(tmp_path / "tokenizer.json"))


@pytest.mark.slow
def test_a_pinned_tokenizer_counts_exactly():
    counter = token_counter("gpt2")
    assert (counter.unit, counter("Hello, world!"), counter("")) == ("tokens_exact", 4, 0)
    assert counter.fingerprint.startswith("8414cab9")


@pytest.mark.slow
def test_a_download_with_another_hash_is_refused(monkeypatch):
    monkeypatch.setitem(tokens._PINNED, "gpt2", tokens._PINNED["gpt2"]._replace(sha256="0" * 64))
    with pytest.raises(UsageError, match="is not the pinned tokenizer"):
        token_counter("gpt2")


@pytest.mark.slow
def test_a_file_that_asks_for_truncation_still_counts_everything(tmp_path):
    description = json.loads(tokens._download(tokens._PINNED["gpt2"]).read_bytes())
    description["truncation"] = {"max_length": 2, "strategy": "LongestFirst", "stride": 0}
    (tmp_path / "tokenizer.json").write_text(json.dumps(description))
    assert token_counter(str(tmp_path / "tokenizer.json"))("Hello, world!") == 4
    (tmp_path / "other.json").write_text("[]")
    with pytest.raises(UsageError, match="is not a Hugging Face tokenizer"):
        token_counter(str(tmp_path / "other.json"))
