import gzip
import io
import json
import zipfile

import pytest

from core_ledger import Ledger
from core_ledger.importing import import_files
from core_ledger.importing.sources import files as sources


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def conversations(text):
    return json.dumps([{"uuid": text, "chat_messages": [{"sender": "human", "text": text}]}])


EXPORT = {
    "export/conversations-001.json": conversations("second"),
    "export/conversations-000.json": conversations("first"),
    "export/user.json": '{"email": "ana@example.com"}',
    "export/chat.html": "<html>",
    "export/uploads/notes.txt": "an upload",
    "__MACOSX/export/._conversations-000.json": "\0\5",
}


@pytest.mark.parametrize(
    "content", [zipped(EXPORT), zipped({"inner.zip": zipped(EXPORT)})], ids=["zip", "nested"]
)
def test_only_the_conversations_of_an_export_are_read(load, content):
    summary = load("download", content)
    assert (load.texts, summary.refused) == (["first", "second"], 0)
    assert "passed over 3" in summary.notes[0]


def test_an_unpacked_export_reads_like_its_zip(load, tmp_path):
    zipfile.ZipFile(io.BytesIO(zipped(EXPORT))).extractall(tmp_path / "unpacked")
    assert import_files(load.ledger, tmp_path / "unpacked").stored == 2
    assert load("a.zip", zipped(EXPORT)).stored == 0


def test_gzip_is_read_under_its_inner_name(load):
    load("a.csv.gz", gzip.compress(b"text\none\ntwo\n"))
    assert load.texts == ["one", "two"]


def test_a_members_name_is_never_used_as_a_path(load, tmp_path):
    load("a.zip", zipped({"../outside.txt": "words"}))
    assert load.texts == ["words"]
    assert not (tmp_path.parent / "outside.txt").exists()


def nested(depth):
    return zipped({"a.zip": nested(depth - 1)} if depth > 1 else {"a.txt": "words"})


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (nested(4), "nested more than 3"),
        (zipped({"a.txt": " " * 3_000_000}), "times its size"),
        (gzip.compress(b" " * 3_000_000), "times its size"),
        (zipped(EXPORT)[:200], "damaged"),
        (zipped({"é.txt": "words"}).replace("é".encode(), b"\xff\xff"), "damaged"),
        (gzip.compress(b"words " * 100)[:-9], "damaged"),
        (zipped({"[Content_Types].xml": ""}), "office document"),
        (zipped({"a.png": ""}), "holds no JSON"),
    ],
    ids=["deep", "zip bomb", "gzip bomb", "cut zip", "bad name", "cut gzip", "xlsx", "pictures"],
)
def test_a_bad_archive_is_refused_with_its_cause(load, monkeypatch, content, reason):
    monkeypatch.setattr(sources, "EXPANSION_ALWAYS_ALLOWED", 100_000)
    summary = load("a.zip", content)
    assert summary.stored == 0
    assert reason in summary.refusals[0].reason


def test_a_missing_file_and_the_ledger_itself_do_not_stop_the_rest(tmp_path):
    (tmp_path / "a.txt").write_text("words")
    seen = []
    with Ledger.open(tmp_path / "m.db") as ledger:
        paths = [tmp_path / name for name in ("gone.txt", "m.db", "a.txt")]
        summary = import_files(ledger, paths, progress=lambda *report: seen.append(report))
    assert (summary.stored, summary.refused) == (1, 2)
    assert seen[-1] == (str(paths[2]), 5, 5)
