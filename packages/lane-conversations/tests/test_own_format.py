import shutil

import pytest

from core_lanes.protocols.memory import Event
from lane_conversations import DataError, Question, load


def record(turn=(), question=(), **rest):
    return {
        "turns": [{"text": "I moved to Porto.", **dict(turn)}],
        "questions": [{"question": "Where?", "evidence": [1], **dict(question)}],
        **rest,
    }


def test_the_stored_sample_of_version_1_opens(samples, tmp_path):
    ana, chat = load(shutil.copy(samples / "conversations-v1.jsonl", tmp_path))
    assert ana.events[1] == Event(
        "t2", "My sister plays cello in Zürich.", "Rui", "s1", "2026-04-18T09:30:00+00:00"
    )
    last_turn = "2026-05-02T18:01:00+01:00"
    assert ana.questions[0] == Question(
        "move", "Who moved where?", "single-hop", ("t1",), ("Porto",), last_turn
    )
    assert ana.questions[1].answers == ("Pepper", "the tabby")
    assert ana.questions[2].now == "2026-06-01T00:00:00+00:00"
    assert ana.questions[3].unanswerable
    assert chat.events[1] == Event("2", "Noted, and safe travels.", "assistant")
    assert chat.questions == (Question("q1", "What opens my lock?", "single-hop", ("1",), ("4711",)),)


@pytest.mark.parametrize(
    "written",
    [
        "2026-04-18T09:30:00Z",
        "2026-04-18 09:30",
        " 2026/04/18 (Sat) 09:30 ",
        "9:30 am on 18 April, 2026",
        "Sat, 18 Apr 2026 09:30:00 GMT",
        "18.04.2026 09:30",
        "4/18/2026 9:30 AM",
        1776504600,
        1776504600000,
    ],
)
def test_times_as_people_write_them(write, written):
    [conversation] = load(write([record({"time": written})]))
    assert conversation.events[0].occurred_at == "2026-04-18T09:30:00+00:00"


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (record({"time": "01/02/2024"}), r"turns\[0\].time: '01/02/2024'.*either way round"),
        (record({"time": "April 2026"}), "lacks a year, month or day"),
        (record({"time": "18 April 2026 09:30 CST"}), "needs its offset"),
        (record({"time": "soon"}), "write it like 2026-04-18"),
        (record({"text": {"a": 1}}), r"turns\[0\].text: Input should be a valid string"),
        (record(question={"evidence": ["t9"]}), "gives 't9' as evidence, but no turn"),
        (record(question={"evidence": []}), "cannot be scored"),
        (record(question={"question": " "}), "question 'q1' is empty"),
        (record(turns=[{"id": "a", "text": "x"}, {"id": "a", "text": "y"}]), "two turns have the id 'a'"),
        (record(version=2), "version 2 of the format, and this release reads 1"),
        ({"turns": []}, "questions: Field required"),
        ({"title": "notes"}, r"keys are \['title'\]"),
    ],
)
def test_a_bad_record_is_named_with_its_cause(write, bad, message):
    with pytest.raises(DataError, match=f"data.jsonl: line 2.*{message}"):
        list(load(write([record(), bad])))


def test_half_an_emoji_is_replaced_and_an_empty_turn_is_counted(write):
    [conversation] = load(write([record(turns=[{"text": "cut \ud83d"}, {"text": " "}, {"text": None}])]))
    assert [event.text for event in conversation.events] == ["cut \ufffd"]
    assert conversation.repairs == {"empty_turns": 2}


def test_a_data_frame_s_gaps_and_floats_are_understood(write):
    [conversation] = load(write([record({"id": 1.0, "speaker": float("nan"), "time": float("nan")})]))
    assert conversation.events == (Event("1", "I moved to Porto."),)


def test_content_in_parts_is_read_as_its_text(write):
    parts = [{"type": "text", "text": "Look."}, {"type": "image_url"}, {"type": "text", "text": "Porto!"}]
    [conversation] = load(write([record(turns=[{"role": "user", "content": parts}])]))
    assert conversation.events[0].text == "Look.\nPorto!"


def test_stale_names_the_turns_that_the_gold_replaced(write):
    turns = [{"text": "I moved to Porto."}, {"text": "I live in Braga now."}]
    [conversation] = load(write([record(question={"evidence": [2], "stale": 1}, turns=turns)]))
    assert conversation.questions[0].stale == ("1",)
    with pytest.raises(DataError, match="gives '7' as stale, but no turn"):
        list(load(write([record(question={"stale": [7]})])))
