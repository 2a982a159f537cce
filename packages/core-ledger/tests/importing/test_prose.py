import pytest

from core_ledger.importing import import_files
from core_ledger.importing.readers._markdown import MAX_PARAGRAPH_CHARS

NOTES = """\
# Trip

We took the train.
It was late.

---

```sh
# not a heading

echo done
```
## 2024-03-15
[Douro](river.md), by boat.
"""


def test_paragraphs_keep_their_headings_and_code_stays_whole(load):
    load("2024-03-14 diary.md", NOTES)
    assert load.texts == [
        "# Trip\n\nWe took the train.\nIt was late.",
        "```sh\n# not a heading\n\necho done\n```",
        "## 2024-03-15\n[Douro](river.md), by boat.",
    ]
    assert [event.metadata["heading"] for event in load.events] == ["Trip", "Trip", "2024-03-15"]
    assert [time[:10] for time in load.times] == ["2024-03-14", "2024-03-14", "2024-03-15"]
    assert {event.session for event in load.events} == {"2024-03-14 diary.md"}


def test_front_matter_dates_the_file(load):
    load("a.md", "---\ndate: 2024-03-14\n---\n\nWords.\n")
    assert load.times[-1] == "2024-03-14T00:00:00"


def test_an_edit_adds_only_the_new_paragraph(load):
    load("a.md", "One.\n\nTwo.\n")
    assert load("a.md", "Zero.\r\n\r\nOne. \r\n\r\nTwo.").stored == 1


def test_prose_that_looks_a_little_like_data_is_prose(load):
    texts = [
        "[10:00] Ana: hello",
        "Message, text and note are words.",
        "{braces} first",
        "Note\nbuy milk, eggs",
    ]
    for number, text in enumerate(texts):
        load(f"{number}.txt", text)
    assert load.texts == texts


def test_text_with_no_breaks_is_cut_between_words(load):
    words = [f"w{number}" for number in range(9000)]
    load("a.txt", " ".join(words))
    assert max(map(len, load.texts)) <= MAX_PARAGRAPH_CHARS
    assert " ".join(load.texts).split() == words


def test_an_empty_file_is_noted(load):
    summary = load("a.txt", "")
    assert (summary.stored, summary.refused) == (0, 0)
    assert summary.notes[0].endswith("holds no records")


@pytest.mark.parametrize(
    "day", ["March 3, 2024", "Sunday 3rd of March 2024", "3 mar. 2024", "Mar 3rd 2024", "2024_03_03"]
)
def test_a_date_may_be_written_as_in_a_diary(load, day):
    load("a.md", f"## {day}\n\nOne.\n")
    load("b.md", f"---\ndate: {day}\n---\nTwo.\n")
    load(f"{day}.md", "Three.\n")
    assert load.times == ["2024-03-03T00:00:00"] * 3


@pytest.mark.parametrize("title", ["March 2024", "Grammar 3, 2024", "31 February 2024", "03/04/2024"])
def test_a_heading_that_names_no_one_day_dates_nothing(load, title):
    load("2020-01-01.md", f"# {title}\nWords.\n")
    assert load.times == ["2020-01-01T00:00:00"]


def test_files_of_one_name_in_different_folders_each_keep_a_shared_paragraph(load):
    paths = ["alpha/docs/status.md", "beta/docs/status.md", "gamma/docs/status.md"]
    notes = load.folder / "notes"
    for path in paths:
        (notes / path).parent.mkdir(parents=True)
        (notes / path).write_text("Approved.\n")
    import_files(load.ledger, notes)
    for again in (notes, load.folder, notes / "gamma", notes / paths[1]):
        assert import_files(load.ledger, again).stored == 0
    assert [event.session for event in load.events] == paths


@pytest.mark.parametrize(
    "title",
    [
        "18.04.2026",
        "Sat 18/04/2026: market",
        "Samstag, 18. April 2026",
        "Réunion du 18 avril 2026",
        "18 de abril de 2026",
        "18 апреля 2026 г.",
        "2026年4月18日",
        "2026. április 18.",
        "20260418",
    ],
)
@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Lima"])
def test_a_heading_gives_that_day_in_any_language_and_zone(load, title, zone):
    load("a.md", f"## {title}\nBought figs.\n", timezone=zone)
    assert [(event.precision, str(event.day)) for event in load.events] == [("day", "2026-04-18")]


def test_one_heading_settles_the_order_for_the_others(load):
    assert "--date-order" in load("a.md", "# 03/04/2026\nOne\n").notes[0]
    load("a.md", "# 03/04/2026\nOne\n# 03/14/2026\nTwo\n")
    assert [str(event.day) for event in load.events] == ["2026-03-04", "2026-03-14"]


def test_text_with_no_time_is_counted_and_not_dated_today(load):
    assert str(load("a.md", "Bought figs.")).endswith("1 stored with no time")
    assert load.events[0].precision == "undated"


@pytest.mark.parametrize(
    "content",
    [
        "Ideas\n\nDate, time, message\n\nare what the form asks for.\nNothing else.",
        "Date, time, message\nThose three, in that order, are enough.",
        "The log needs:\nDate, time, message",
    ],
)
def test_a_line_that_reads_like_a_header_makes_no_table(load, content):
    assert load("a.txt", content).formats == {"text": 1}


def test_every_paragraph_is_found_by_its_notes_name_and_shown_under_it(load):
    load.write(
        {"Films/Glass Orchard.md": "Seen twice.\n\nThe score is by Ines Brae.", "2026-01-05.md": "Rain."}
    )
    load.path("")
    assert "Glass Orchard: The score is by Ines Brae." in load.ledger.recall("default", "Glass Orchard").text
    assert "[1] Rain." in load.ledger.recall("default", "rain").text
    assert "Seen twice." in load.texts
