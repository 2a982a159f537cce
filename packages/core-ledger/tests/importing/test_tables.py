import pytest

PLAIN = 'time,speaker,text\n2024-03-14 09:30,Ana,"Porto, at last"\n2024-03-15 10:00,Zoë,"Two\nlines"\n'


@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace(",", ";").replace("Porto;", "Porto,"),
        PLAIN.replace(",", "\t").replace("Porto\t", "Porto,"),
        "sep=,\n" + PLAIN,
        "Comment\n\n" + PLAIN,
        "Exported,2024-04-01\n,,\n" + PLAIN + ",,\n  \n",
        PLAIN.replace("time,speaker,text", " Created At , SENDER ,Message,"),
        PLAIN.replace(",Ana,", ", Ana , "),
        PLAIN.replace("time,", "Date,Time,").replace("14 09", "14,09").replace("15 10", "15,10"),
        PLAIN.replace("2024-03-15", "time,speaker,text\n2024-03-15"),
        f"```csv\n{PLAIN}```\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(load, name, content):
    assert load(name, content).refused == 0
    assert [(e.speaker, e.text) for e in load.events] == [("Ana", "Porto, at last"), ("Zoë", "Two\nlines")]
    assert load.times == ["2024-03-14T09:30:00", "2024-03-15T10:00:00"]


@pytest.mark.parametrize(
    ("row", "reason"),
    [("Bo,one, two", "3 cells for 2 columns"), ('Bo,"never closed', "stray quote"), ("Bo", "1 of 2 cells")],
)
def test_a_bad_row_is_named_and_swallows_no_other(load, row, reason):
    summary = load("a.csv", f'speaker,text\nAna,"a\nb"\n{row}\nAna,c\nAna,"d, e"\n')
    assert load.texts == ["a\nb", "c", "d, e"]
    (refusal,) = summary.refusals
    assert refusal.place == "line 4"
    assert reason in refusal.reason


def test_one_column_keeps_its_commas(load):
    load("a.csv", 'text\none, two\n"three, four"\n')
    assert load.texts == ["one, two", "three, four"]


def test_tab_separated_text_may_start_with_a_quotation(load):
    load("a.tsv", 'speaker\ttext\nAna\t"No" is what he said\n')
    assert load.texts == ['"No" is what he said']


def test_a_cell_may_be_long(load):
    load("a.csv", "speaker,text\nAna," + "word " * 40_000)
    assert len(load.texts[0]) == 199_999


def test_unknown_columns_are_refused_until_named(load):
    content = "Quem,Fala\nAna,Olá\n"
    assert "--field text=COLUMN" in load("a.csv", content).refusals[0].reason
    assert "speaker" in load("a.csv", content, fields={"text": "Fala", "speaker": "Nome"}).refusals[0].reason
    load("a.csv", content, fields={"text": "Fala", "speaker": "quem"})
    assert [(event.speaker, event.text) for event in load.events] == [("Ana", "Olá")]


def test_a_repeated_column_name_loses_nothing(load):
    load("a.csv", "id,text,text\n7.0,first,second\n")
    (event,) = load.events
    assert (event.source_id, event.text, event.metadata) == ("7", "first", {"text (column 3)": "second"})


def test_a_value_is_not_taken_for_a_column_name(load):
    assert load("a.csv", "kind,payload\nmessage,hello\nmessage,bye\n").refused == 1
    load("b.csv", "origin,kind,text\nuser,message,hello\n")
    assert load.texts == ["hello"]


@pytest.mark.parametrize(
    "cells",
    ["45365;0.395833333", "45365;0,395833333", "45365;09:30", "14.03.2024;0.395833333", "14 März 2024;9.30"],
)
def test_a_spreadsheets_date_and_time_are_joined(load, cells):
    load("a.csv", f"Date;Time;Message\n{cells};Hello\n")
    assert load.times == ["2024-03-14T09:30:00"]


@pytest.mark.parametrize("day", ["45365", "2024-03-14", "14.03.2024"])
def test_a_date_with_no_time_is_that_day_in_any_zone(load, day):
    for zone, stored in (("Asia/Tokyo", 1), ("America/Lima", 0)):
        assert load("a.csv", f"Date,Message\n{day},Hello\n", timezone=zone).stored == stored
    assert [(event.precision, str(event.day)) for event in load.events] == [("day", "2024-03-14")]
