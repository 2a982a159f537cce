import asyncio
import errno
import hashlib
import inspect
import io
import itertools
import os
import re
import tracemalloc
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core_runtime import Bounder, InputError, StateDamagedError, StorageError, ToolTotals

LOG = "".join(f"line {number}: all quiet\n" for number in range(20_000))


@pytest.fixture
def bounder(tmp_path):
    return Bounder(tmp_path)


def read_all(bounder, path):
    pieces, offset = [], 0
    while True:
        answer = bounder.read(path, offset)
        assert len(answer) <= 2000
        header, _, text = answer.partition("\n")
        pieces.append(text)
        if not (onward := re.search(r"offset=(\d+)", header)):
            return "".join(pieces)
        offset = int(onward[1])


@pytest.mark.parametrize("output", ["", "short", "é" * 50_000])
def test_output_up_to_the_threshold_passes_through(bounder, tmp_path, output):
    result = bounder.bound("grep", output)
    assert (result.text, result.path, result.characters) == (output, None, len(output))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("output", [LOG, "x" * 50_001, "a" + "🙂" * 60_000 + "z", "a\r\n" * 20_000], ids=len)
def test_larger_output_is_stored_and_previewed(bounder, tmp_path, output):
    result = bounder.bound("grep", output)
    name = f"tool-results/{hashlib.sha256(output.encode()).hexdigest()}.txt"
    assert result.path == tmp_path / name
    assert result.path.read_bytes() == output.encode()
    assert len(result.text) <= 2000
    assert name in result.text
    assert f"{len(output):,} characters" in result.text
    assert output[:800] in result.text
    assert result.text.endswith(output[-800:])


def test_every_form_of_one_output_gives_one_result(bounder):
    text = "né " * 30_000
    data = text.encode()
    cut_mid_character = (data[at : at + 7] for at in range(0, len(data), 7))
    forms = [data, bytearray(data), memoryview(data), io.BytesIO(data), io.StringIO(text), cut_mid_character]
    assert {bounder.bound("cat", form) for form in forms} == {bounder.bound("cat", text)}


@pytest.mark.parametrize(
    "data", [b"\x89PNG\r\n\0\0", b"caf\xe9", b"cut \xe6\x9d", bytes(range(256)) * 500], ids=len
)
def test_binary_output_is_stored_and_shown_escaped(bounder, data):
    result = bounder.bound("download", data)
    assert result.path.read_bytes() == data
    for text in (result.text, bounder.read(result.path)):
        assert len(text) <= 2000
        assert re.fullmatch(r"[ -~\n\t]+", text)
        assert "\\x" in text


def test_text_with_a_lone_surrogate_is_kept_whole(bounder):
    result = bounder.bound("ls", "name-\udce9")
    assert result.path.read_bytes().decode(errors="surrogatepass") == "name-\udce9"
    assert "name-" in result.text.encode().decode()


@pytest.mark.parametrize("tool", ["../x", "/abs/x", "a\\b", "x]\n[forged", "n" * 1000], ids=len)
def test_a_tool_name_is_only_a_label(tmp_path, tool):
    bounder = Bounder(tmp_path / "inner")
    result = bounder.bound(tool, LOG)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [result.path]
    assert len(result.text) <= 2000
    assert result.text.split("\n")[1] == "line 0: all quiet"
    assert list(bounder.totals) == [tool]


def test_totals_are_kept_per_tool(bounder):
    preview = bounder.bound("grep", LOG).text
    bounder.bound("grep", "12345")
    bounder.bound("ls", "abc")
    assert bounder.totals == {
        "grep": ToolTotals(2, len(LOG) + 5, len(preview) + 5, 1),
        "ls": ToolTotals(1, 3, 3, 0),
    }


@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1), st.integers(1, 400))
def test_following_ranges_gives_back_the_text(tmp_path_factory, text, repeats):
    bounder = Bounder(tmp_path_factory.mktemp("ranges"), threshold=0)
    assert read_all(bounder, bounder.bound("t", text * repeats).path) == text * repeats


def test_a_range_is_widened_to_whole_characters(bounder):
    path = bounder.bound("t", "東京" * 30_000).path
    assert bounder.read(path, 1, 3) == "[Bytes 3 to 6 of 180000. Go on with offset=6.]\n京"
    assert bounder.read(path, 0, 1).endswith("\n東")
    assert "180,000 bytes" in bounder.read(path, 10**30)


@pytest.mark.parametrize("place", [0, 2**20 - 5, 2**20, 2**21 + 100])
def test_search_finds_a_fact_anywhere_in_one_giant_line(bounder, place):
    path = bounder.bound("t", "." * place + "The ÉCOLE code (a+b)* is 4711" + "." * 60_000).path
    answer = bounder.search(path, "école CODE (a+b)*")
    assert answer.count("is 4711") == 1
    assert "4711" in bounder.read(path, int(re.match(r"offset (\d+)", answer)[1]))
    assert bounder.search(path, "a.b") == "[No match.]"


def test_search_pages_through_every_match(bounder):
    path = bounder.bound("t", LOG).path
    found, offset = [], 0
    while offset is not None:
        answer = bounder.search(path, "99: all", offset)
        assert len(answer) <= 2000
        found += re.findall(r"line (\d+)", answer)
        offset = int(onward[1]) if (onward := re.search(r"offset=(\d+)", answer)) else None
    assert found == [str(number) for number in range(99, 20_000, 100)]


def test_the_longest_query_still_gets_a_bounded_answer(tmp_path):
    bounder = Bounder(tmp_path, limit=1000)
    assert len(bounder.search(bounder.bound("t", b"\1" * 90_000 + b"\0").path, "\1" * 1000)) <= 1000


def test_only_stored_results_can_be_read(tmp_path):
    (tmp_path / "notes.txt").write_text("private")
    bounder = Bounder(tmp_path / "inner")
    bounder.bound("t", LOG)
    missing = f"tool-results/{'0' * 64}.txt"
    for path in ("../notes.txt", tmp_path / "notes.txt", "tool-results/../../notes.txt", "", None, missing):
        with pytest.raises(InputError, match="stored"):
            bounder.read(path)


def test_a_changed_result_is_reported_and_not_read(bounder):
    path = bounder.bound("t", LOG).path
    bounder.read(path)
    path.write_text(LOG.replace("quiet", "noisy!"))
    with pytest.raises(StateDamagedError, match="checksum"):
        bounder.search(path, "line")


@pytest.mark.parametrize("output", [None, 3, {"a": "b"}, [1, 2]])
def test_other_values_are_refused_with_the_remedy(bounder, output):
    with pytest.raises(InputError, match=r"json\.dumps"):
        bounder.bound("t", output)


def test_a_full_disk_leaves_nothing_behind(bounder, tmp_path, monkeypatch, contents):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "tool-results").mkdir()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(StorageError, match="No space left"):
            bounder.bound("t", LOG)
    assert (contents(tmp_path), bounder.totals) == ({}, {})
    assert bounder.bound("t", LOG).path.exists()


def test_a_stream_that_breaks_leaves_nothing_behind(bounder, tmp_path, contents):
    def stream():
        yield LOG
        raise ConnectionResetError("the tool died")

    with pytest.raises(ConnectionResetError):
        bounder.bound("t", stream())
    assert contents(tmp_path) == {}


@pytest.mark.parametrize("mebibytes", [32, pytest.param(1024, marks=pytest.mark.slow)])
def test_a_stream_is_bounded_and_searched_in_little_memory(bounder, mebibytes):
    half = [b"x" * 2**20] * (mebibytes // 2)
    tracemalloc.start()
    try:
        result = bounder.bound("dump", itertools.chain(half, [b"the key is 4711"], half))
        found = bounder.search(result.path, "the key")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result.characters == result.path.stat().st_size == mebibytes * 2**20 + 15
    assert "4711" in found
    assert peak < 10 * 2**20
    result.path.unlink()


def test_one_stray_byte_leaves_the_rest_readable(tmp_path):
    bounder = Bounder(tmp_path)
    result = bounder.bound("head", ("日本語のログ\n" * 9000 + "鍵は4711\0").encode() + b"\xe6")
    assert "日本語のログ\n" in result.text
    assert "鍵は4711\\x00\\xe6" in bounder.search(result.path, "鍵は")


def test_one_decorator_bounds_any_tool(tmp_path):
    bounder, big = Bounder(tmp_path), "all quiet\n" * 9000

    def plain(name: "str", times: int = 1) -> dict:
        """Says it."""
        return {"said": name * times}

    async def awaited():
        return big

    def generator():
        yield big

    async def async_generator():
        yield big

    bounded = bounder.bounded(plain)
    assert (bounded("é", times=2), bounded.__name__, bounded.__doc__) == (
        '{"said": "éé"}',
        "plain",
        "Says it.",
    )
    assert str(inspect.signature(bounded)) == "(name: str, times: int = 1) -> str"
    assert len(bounder.bounded(partial(plain, big))()) <= 2000
    assert len(bounder.bounded(generator)()) <= 2000
    for function in (awaited, async_generator):
        assert inspect.iscoroutinefunction(bounded := bounder.bounded(function))
        assert len(preview := asyncio.run(bounded())) <= 2000
    assert {tool: totals.spills for tool, totals in bounder.totals.items()} == dict.fromkeys(
        ["plain", "generator", "awaited", "async_generator"], 1
    )
    read, search = bounder.readers
    assert read(re.search(r"tool-results/\S+", preview)[0], 89_990).endswith("\nall quiet\n")
    assert "not a stored result" in search("ledger.db", "key")
