import pytest

from core_ledger import InvalidInputError
from core_ledger.importing import Document, ImportOptions
from core_ledger.importing.sources.files import find_sources

WESTERN = "Le café d’Émilie est fermé, à côté de la place"


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
@pytest.mark.parametrize(
    ("name", "template"), [("a.txt", "%s\n"), ("a.csv", 'id,text\n1,"%s"\n'), ("a.json", '[{"text": "%s"}]')]
)
def test_common_encodings_are_recognised(load, encoding, name, template):
    summary = load(name, (template % WESTERN).encode(encoding))
    assert load.texts == [WESTERN]
    assert any("read as cp1252" in note for note in summary.notes) == (encoding == "cp1252")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Привет, как дела", "cp1251"),
        ("明日は東京へ行きます", "shift_jis"),
        ("明天去北京开会", "gbk"),
        ("Był w Łodzi", "cp1250"),
    ],
)
def test_other_code_pages_are_read_as_written_and_named(load, text, encoding):
    summary = load("a.txt", text.encode(encoding))
    assert load.texts == [text]
    assert "--encoding" in summary.notes[0]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1250"])
@pytest.mark.parametrize("plain", ["a plain row\n" * 9000, "bardzo " * 20_000], ids=["rows", "one cell"])
def test_the_first_accent_may_come_late(load, encoding, plain):
    content = f"text\n{plain}Spotkanie w Łodzi się odbyło\n".encode(encoding)
    (load.folder / "a.csv").write_bytes(content)
    (source,) = find_sources(load.folder / "a.csv", list)
    assert Document(source, ImportOptions()).encoding == encoding


def test_a_stray_byte_costs_only_its_record(load):
    content = '{"text": "café"}\n'.encode() + b'{"text": "caf\xe9"}\n{"text": "tea"}\n'
    summary = load("a.jsonl", content, encoding="utf-8")
    assert load.texts == ["café", "tea"]
    assert [refusal.place for refusal in summary.refusals] == ["line 2"]


@pytest.mark.parametrize(
    "content",
    [b"%PDF-1.7 words", b"\x89PNG\r\n\x1a\n" + bytes(range(256)), bytes(4096), b"{\\rtf1 words}"],
    ids=["pdf", "png", "zeros", "rtf"],
)
def test_what_is_not_text_is_refused(load, content):
    summary = load("a.txt", content)
    assert (summary.stored, summary.refused) == (0, 1)


@pytest.mark.parametrize(
    "options", [{"encoding": "nope"}, {"encoding": "hex"}, {"timezone": "Mars"}, {"fields": {"colour": "c"}}]
)
def test_an_option_that_cannot_work_is_an_error(load, options):
    with pytest.raises(InvalidInputError, match="unknown"):
        load("a.txt", "words", **options)


@pytest.mark.parametrize("stray", [b"\xe9", b"\x92", b"\xff"])
@pytest.mark.parametrize(
    "text", [WESTERN, "내일 서울에 갑니다", "Привет", "I went to the café with my mother. " * 9 + "Yes"]
)
def test_a_stray_byte_garbles_nothing_and_is_named(load, text, stray):
    load("a.md", f"{text}\n\nIt is here.")
    summary = load("a.md", f"{text}\n\nIt ".encode() + stray + b" is here.")
    assert load.texts == [text, "It is here."]
    assert [(each.place, "--encoding" in each.reason) for each in summary.refusals] == [("line 3", True)]
