import pytest


def chat(*texts):
    return [{"role": ("user", "assistant")[number % 2], "content": text} for number, text in enumerate(texts)]


SHAPES = {
    "bare": lambda number, text: {"text": text},
    "speaker": lambda number, text: {"speaker": "Ana", "text": text},
    "role": lambda number, text: {"role": "user", "content": text},
    "session": lambda number, text: {"session": "s", "speaker": "Ana", "text": text},
    "same time": lambda number, text: {"role": "user", "content": text, "time": "2024-03-14"},
    "numbered": lambda number, text: {"id": number, "text": text},
}


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_a_repeat_is_kept_and_a_longer_export_adds_only_its_tail(load, shape):
    texts = ["ok", "then", "ok", "ok", "bye"]
    records = [shape(number, text) for number, text in enumerate(texts)]
    stored = [load.lines(f"export ({size}).jsonl", records[:size]).stored for size in (1, 3, 3, 5, 2)]
    assert stored == [1, 2, 0, 2, 0]
    assert load.texts == texts


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize("position", [0, 1, 3])
def test_correcting_a_refused_record_adds_only_that_one(load, shape, position):
    records = [shape(number, f"text {number}") for number in range(4)]
    assert load.lines("a.jsonl", [*records[:position], 42, *records[position + 1 :]]).refused == 1
    assert load.lines("a.jsonl", records).stored == 1


def test_chats_that_open_alike_stay_apart_in_any_order(load):
    chats = [chat("Hi", "Hello!", f"Question {n}", f"Answer {n}", "Thanks") for n in range(3)]
    assert [load(f"{n}.json", chats[n]).stored for n in (0, 1)] == [5, 5]
    assert load.lines("all.jsonl", [{"messages": messages} for messages in reversed(chats)]).stored == 5
    assert [load("again.json", messages).stored for messages in chats] == [0, 0, 0]
    assert len({event.session for event in load.events}) == 3


def test_dated_exports_may_overlap_and_come_newest_first(load):
    records = [{"role": "user", "content": "ok", "time": f"2024-03-{day}"} for day in range(10, 16)]
    assert load.lines("a.jsonl", records[:4]).stored == 4
    assert load.lines("b.jsonl", records[:1:-1]).stored == 2


def test_two_files_may_use_the_same_numbering(load):
    for _ in range(2):
        load("a.csv", "id,text\n1,apples\n")
        assert load("b.csv", "id,text\n1,pears\n1,plums\n").refused == 0
    assert load.texts == ["apples", "pears", "plums"]


def test_a_source_id_is_never_given_other_content(load):
    load.lines("a.jsonl", [{"source_id": "x", "text": "first"}])
    summary = load.lines(
        "b.jsonl", [{"text": "before"}, {"source_id": "x", "text": "second"}, {"text": "after"}]
    )
    assert load.texts == ["first", "before", "after"]
    assert summary.refusals[0].place == "line 2"


def test_saving_a_file_on_another_system_adds_nothing(load):
    load("a.csv", "speaker,time,text\nZoë,2024-03-14 09:30,café au lait\n")
    assert (
        load("b.tsv", "text\tspeaker\ttime\ncafe\u0301\xa0au lait\tZoe\u0308\t14.03.2024 09:30\n").stored == 0
    )


def test_each_namespace_gets_its_own_copy(load):
    assert [load("a.json", chat("Hi", "Hello"), namespace).stored for namespace in "aba"] == [2, 2, 0]


def test_repeats_far_apart_are_counted(load):
    assert [load("a.csv", "text\na\nb\na\nc\na\nb\n").stored for _ in range(2)] == [6, 0]
