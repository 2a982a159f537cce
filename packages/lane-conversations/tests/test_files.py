import gzip
import json
import sys
import tracemalloc

import pytest

from lane_conversations import DataError, _records, load


def as_lines(records, end="\n"):
    return "".join(json.dumps(record, ensure_ascii=False) + end for record in records)


SAVED = {
    "array": lambda records: json.dumps(records).encode(),
    "lines": lambda records: as_lines(records).encode(),
    "gzip": lambda records: gzip.compress(json.dumps(records).encode()),
    "gzip-lines": lambda records: gzip.compress(as_lines(records).encode()),
    "notepad": lambda records: ("\r\n" + as_lines(records, "\r\n\r\n")).encode("utf-8-sig"),
    "powershell": lambda records: json.dumps(records, indent=2, ensure_ascii=False).encode("utf-16"),
    "jq": lambda records: "\n".join(json.dumps(record, indent=2) for record in records).encode(),
    "wrapped": lambda records: json.dumps({"version": "1.0", "data": records}).encode(),
}


@pytest.mark.parametrize("name", ["locomo.json", "longmemeval.json", "memoryagentbench.json"])
@pytest.mark.parametrize("way", SAVED)
def test_layout_and_compression_are_told_from_content(samples, write, name, way):
    records = json.loads((samples / name).read_bytes())
    assert list(load(write(SAVED[way](records), "no-extension"))) == list(load(samples / name))


@pytest.mark.slow
def test_parquet_gives_the_same_as_json(samples, tmp_path):
    import pyarrow.parquet

    path = samples / "memoryagentbench.json"
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(json.loads(path.read_bytes())), tmp_path / "rows")
    assert list(load(tmp_path / "rows")) == list(load(path))
    (tmp_path / "cut").write_bytes((tmp_path / "rows").read_bytes()[:-20])
    with pytest.raises(DataError, match="Parquet data is damaged or cut short"):
        list(load(tmp_path / "cut"))


def test_parquet_without_its_extra_names_the_install_command(write, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(DataError, match=r"lane-conversations\[parquet\]"):
        list(load(write(b"PAR1....")))


def test_a_large_array_is_streamed(samples, write):
    [record, _] = json.loads((samples / "longmemeval.json").read_bytes())
    record["haystack_sessions"][0][0]["content"] = "word " * 20_000
    path = write(json.dumps([record] * 100).encode())
    tracemalloc.start()
    count = sum(1 for _ in load(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 100
    assert peak < path.stat().st_size / 4


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no conversations"),
        (b"[]", "holds no conversations"),
        (b"[1]", "record 1 is a JSON int"),
        (b'[{"qa": [', "record 1 is not valid JSON, or is cut short"),
        (b'{"turns": [], "questions": []}\n{"turns": nope}', "line 2 is not valid JSON"),
        (b'{"a":' * 100_000 + b"1", "nested too deeply"),
        (b"[" * 1_000_000, "nested too deeply"),
        (gzip.compress(b"[" + b" " * 999 + b"]")[:-12], "gzip data is damaged or cut short"),
        (b"[" + b" " * 300_000 + '{"turns": "é"}'.encode("cp1252"), "not utf-8 text throughout"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"PK\x03\x04", "zip archive"),
        (b"<!DOCTYPE html>", "begins with '<!DOCTYPE html>'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_file_is_named_with_its_cause(write, content, message):
    with pytest.raises(DataError, match=f"data.jsonl: .*{message}"):
        list(load(write(content)))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(DataError, match="gone: cannot read it: No such file"):
        list(load(tmp_path / "gone"))


@pytest.mark.parametrize("way", ["array", "lines"])
def test_a_record_over_the_limit_is_refused(write, monkeypatch, way):
    monkeypatch.setattr(_records, "MAX_RECORD_CHARACTERS", 100_000)
    with pytest.raises(DataError, match="over 100,000 characters; split that conversation"):
        list(load(write(SAVED[way]([{"context": "x" * 300_000}]))))


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1250", "Przeprowadziłam się do Łodzi w zeszłym miesiącu, bo znalazłam tam pracę."),
        ("cp1252", "Ich bin letzten Monat nach Zürich gezogen, die Straße ist schön."),
        ("utf-16-le", "I moved to Zürich."),
        ("utf-8", "plain " * 50_000 + "and at last Łódź"),
        ("utf-8", "a +AGE-b ~{ab~}"),
    ],
    ids=lambda value: value[:9],
)
def test_text_is_read_as_it_was_written(write, encoding, text):
    record = {"turns": [{"text": text}], "questions": [{"question": "Where?", "evidence": 1}]}
    assert next(load(write(as_lines([record]).encode(encoding)))).events[0].text == text


@pytest.mark.parametrize("text", ["내일 서울에 갑니다", "I went to the café with my mother on a rainy day."])
def test_a_stray_byte_is_refused_and_garbles_nothing(write, text):
    record = {"turns": [{"text": text}], "questions": [{"question": "Where?", "evidence": 1}]}
    with pytest.raises(DataError, match="not utf-8 text throughout"):
        list(load(write(as_lines([record]).encode().replace(b"Where", b"Wh\xe9re"))))
