import pytest

from core_ledger.importing.readers import _markdown

PICTURE = "data:image/png;base64," + "iVBORw0KGgo+/A" * 10
TABLE = "| Tree | Height |\n|---|--:|\n" + "".join(f"| oak {n} | {n} m |\n" for n in range(80))


@pytest.mark.parametrize(
    "matter",
    [
        "aliases: [Vespa, 'Scooter, red']",
        "aliases:\n  - Vespa\n# a comment",
        "alias: Moped, Vespa",
        "title: Vespa",
    ],
)
def test_every_paragraph_is_found_by_an_alias(load, matter):
    load.write({"202601011200.md": f"---\n{matter}\n---\n\nTyres need 1.8 bar.\n", "Diary.md": "Rain."})
    load.path("")
    assert "1.8 bar" in load.ledger.recall("default", "vespa").text
    assert not any("heading" in event.metadata for event in load.events)


def test_front_matter_that_is_not_yaml_costs_nothing(load):
    assert load("a.md", "---\naliases: [one\n---\n\nWords.").refused == 0
    assert load.texts[-1] == "Words."


def test_a_row_is_recalled_with_the_names_of_its_columns(load):
    load("a.md", TABLE + "| larch \\| fir | 31 m |\n| yew | |\n| elm | 2 m | sick |\n")
    assert "Tree: larch | fir; Height: 31 m" in load.ledger.recall("default", "larch", budget=200).text
    assert load.texts[0].endswith("Tree: yew\n| elm | 2 m | sick |")


def test_a_table_with_no_rows_and_one_in_code_keep_their_words(load):
    load("a.md", "| a | b |\n|-|-|\n\n```\n| a | b |\n|-|-|\n| 1 | 2 |\n```")
    assert load.texts == ["a | b", "```\n| a | b |\n|-|-|\n| 1 | 2 |\n```"]


def test_a_forgotten_table_stays_so_when_it_gains_a_row(load):
    load("a.md", f"Trees.\n\n{TABLE}")
    load.ledger.forget("default", source_id=load.events[1].source_id)
    load("a.md", f"Trees.\n\n{TABLE}| ash | 9 m |")
    assert load.texts == ["Trees.", "Tree: ash; Height: 9 m"]


@pytest.mark.parametrize("picture", [PICTURE, PICTURE + "AAAA" * 20_000], ids=["small", "large"])
def test_a_picture_is_no_text(load, picture):
    note = 'Plan: ![shed](@) roof first.\n\n![](@)\n\n[i1]: <@>\n\n<img src="@">End'.replace("@", picture)
    load("a.md", note)
    assert load.texts == ["Plan: ![shed] roof first.", "End"]
    assert load("a.md", note).skipped_by_reason == {"already stored": 2}
    load("a.md", note.replace("roof", "floor"))
    assert sorted(load.texts) == ["End", "Plan: ![shed] floor first."]


def test_an_underlined_heading_dates_what_follows_and_dashes_make_none(load):
    load("a.md", "2026-01-05\n===\n\nSowed.\n---\n\nWatered.")
    assert [(str(event.day), event.metadata["heading"]) for event in load.events] == [("2026-01-05",) * 2] * 3


def test_a_long_file_is_read_as_a_short_one(monkeypatch):
    lines = ("# Day\n\nOne.\n\n```\na\n\n# b\n```\n\n| a | b |\n|-|-|\n| 1 | 2 |\n\n" * 30).splitlines()
    whole = list(_markdown.paragraphs(lines))
    monkeypatch.setattr(_markdown, "_PARSED_AT_ONCE", 40)
    assert list(_markdown.paragraphs(lines)) == whole


PAGE = """<!DOCTYPE html><html><head><title>Pear &amp; quince</title><style>p {{color: red}}</style></head>
<body><nav><a href=/>Home</a></nav><h1>Jam</h1><p>Boil for <b>{}</b>
minutes.<br>Stir.<script>track()</script><div hidden><div>Cookies</div>Accept</div><![odd]>
<ul><li><p>Sugar</li><li>Lemon</ul><pre>a  b

c</pre><table><tr><th>Fruit<th>Grams<tr><td>pear<td><p>500</p></table>
<table><tr><td><p>Laid</p><p>out</p></td></tr></table><img src="{}">"""


def test_a_page_is_a_note(load):
    load("saved.html", PAGE.format(40, PICTURE))
    assert load.texts == [
        "# Jam\n\nBoil for 40 minutes.\nStir.",
        "- Sugar\n- Lemon",
        "````\na  b\n\nc\n````",
        "Fruit: pear; Grams: 500",
        "Laid",
        "out",
    ]
    assert "Boil" in load.ledger.recall("default", "quince").text
    summary = load("saved.html", PAGE.format(45, PICTURE))
    assert (summary.stored, summary.updated) == (0, 1)


def test_a_chat_exported_as_html_is_refused(load):
    summary = load("messages.html", '<html><div class="message default clearfix">Hi</div>')
    assert "as JSON" in summary.refusals[0].reason


def test_aligning_a_table_undoes_no_correction(load):
    load("a.md", "|a|b|\n|-|-|\n|1|2|")
    load.ledger.replace("default", load.events[0].source_id, "Put right.")
    for _ in range(2):
        load("a.md", "| a | b |\n|---|---|\n| 1 | 2 |")
    assert load.texts == ["Put right."]
