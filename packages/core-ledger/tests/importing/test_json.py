import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core_ledger import Ledger
from core_ledger.importing import import_files
from core_ledger.importing.readers import records
from core_ledger.importing.sources import document, json_stream

CHAT = [{"role": "user", "content": "Where is the café?"}, {"role": "assistant", "content": "In Porto."}]
LINES = "".join(json.dumps(message) + "\n" for message in CHAT)


@pytest.mark.parametrize("name", ["chat.json", "chat.jsonl", "chat.txt", "chat"])
@pytest.mark.parametrize(
    "content",
    [
        json.dumps(CHAT),
        json.dumps(CHAT, indent=2),
        json.dumps({"model": "m", "messages": CHAT}),
        json.dumps({"messages": CHAT}, indent=1),
        json.dumps([{"messages": CHAT}]),
        json.dumps({"conversations": [{"messages": CHAT}]}),
        LINES,
        "\n".join(json.dumps({"type": "turn", "message": message}) for message in CHAT),
        json.dumps({"conversations": [{"from": m["role"], "value": m["content"]} for m in CHAT]}),
        LINES.replace("\n", "\r\n"),
        LINES.replace("\n", "\r"),
        LINES.replace("\n", ",\n  \n"),
        "\n".join(json.dumps(message, indent=2) for message in CHAT),
        f"```json\n{json.dumps(CHAT, indent=2)}\n```\n",
        f"// saved by hand\n{LINES}",
    ],
)
def test_a_chat_reads_the_same_in_any_wrapping(load, name, content):
    summary = load(name, content)
    assert (summary.stored, summary.refused) == (2, 0)
    assert [(e.speaker, e.text) for e in load.events] == [(m["role"], m["content"]) for m in CHAT]


def test_the_ledgers_own_keys_are_all_kept(load):
    record = {
        "text": "  I moved to Porto.\r\n",
        "speaker": "Ana",
        "session": "s7",
        "source_id": "s7/12",
        "occurred_at": "2026-04-18T09:30:00Z",
        "recorded_at": "2026-04-19T00:00:00Z",
        "metadata": {"tags": ["home"]},
        "claims": [{"subject": "Ana", "predicate": "lives_in", "value": "Porto"}],
    }
    load.lines("a.jsonl", [record | {"namespace": "ana"}])
    assert load.ledger.expand("ana", "s7/12").to_mapping() == record


def test_text_blocks_are_joined_and_other_blocks_left_out(load):
    blocks = [{"type": "text", "text": "Look"}, {"type": "image_url", "image_url": {}}, "here"]
    summary = load("a.json", [{"role": "user", "content": blocks}, {"role": "assistant", "content": None}])
    assert load.texts == ["Look\n\nhere"]
    assert summary.skipped_by_reason == {"with no text": 1}


def test_unknown_keys_become_metadata_with_a_note(load):
    summary = load("a.jsonl", '{"text": "a", "topic": "travel", "score": NaN}')
    assert load.events[0].metadata == {"topic": "travel"}
    assert "'topic'" in summary.notes[0]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('{"text": "cut', "not valid JSON"),
        ('{"text": "a",', "not valid JSON"),
        ("42", "not a message"),
        ('{"words": "a"}', "--field text="),
        ('{"text": {"a": 1}}', "give a string"),
        ('{"text": "a", "time": "soon"}', "'soon'"),
        ('{"text": "a", "speaker": [1]}', "speaker"),
        ('{"text": "a", "claims": [{"subject": "s"}]}', "predicate"),
        ('{"text": "a", "n": ' + "9" * 5000 + "}", "number too long"),
        ('{"text": "a", "metadata": ' + '{"a":' * 200 + "1" + "}" * 201, "nested"),
        ("[" * 20 + "]" * 20, "nested"),
        ('{"a":' * 100_000, "nested"),
    ],
    ids=lambda value: value[:30],
)
@pytest.mark.parametrize("position", [0, 1, 2])
def test_a_bad_line_is_named_and_costs_only_itself(load, line, reason, position):
    lines = ['{"text": "one"}', '{"text": "two"}']
    lines.insert(position, line)
    summary = load("a.jsonl", "\n".join(lines))
    assert load.texts == ["one", "two"]
    (refusal,) = summary.refusals
    assert refusal.place.startswith(f"line {position + 1}")
    assert reason in refusal.reason


def test_a_cut_array_keeps_what_came_before_and_names_the_item(load):
    summary = load("a.json", '[\n{"text": "one"},\n{"text": "two"},\n{"text": "thr')
    assert load.texts == ["one", "two"]
    assert [refusal.place for refusal in summary.refusals] == ["item 3"]


def test_half_an_emoji_does_not_cost_the_message(load):
    summary = load("a.json", '[{"text": "cut \\ud83d"}, {"text": "whole \\ud83d\\ude00 \\u0000"}]')
    assert load.texts == ["cut \ufffd", "whole 😀 \0"]
    assert "U+FFFD" in summary.notes[0]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_either_half_of_an_emoji_is_mended_and_code_about_one_is_not(load, name):
    texts = ["\ude00 tail", "head \ud83d\u00e9", "\\ud83d in code", "\\\ud83d"]
    load.write({name: [{"text": text, "id": 2**70 + number} for number, text in enumerate(texts)]})
    load.path(name)
    assert load.texts == ["\ufffd tail", "head \ufffdé", "\\ud83d in code", "\\\ufffd"]


@pytest.mark.parametrize(
    ("rest", "reason"),
    [("[" * 200_000, "nested"), ('{"n": ' + "9" * 5000 + "}]", "number too long")],
    ids=["deep", "long"],
)
def test_an_array_beyond_the_limits_is_refused(load, rest, reason):
    assert reason in load("a.json", '[{"text": "a"},' + rest).refusals[0].reason


def test_brackets_in_text_are_no_nesting(load):
    assert load("a.json", [{"text": '\\"[' * 2000}]).stored == 1


def test_a_record_over_the_limit_is_refused(load, monkeypatch):
    monkeypatch.setattr(document, "_CHUNK", 64)
    monkeypatch.setattr(json_stream, "MAX_RECORD_CHARS", 1000)
    summary = load("a.json", [{"text": "fits"}, {"text": "x" * 5000}])
    assert load.texts == ["fits"]
    assert "over 1,000 characters" in summary.refusals[0].reason


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    texts=st.lists(st.text(min_size=1).filter(str.strip), min_size=1, max_size=8),
    window=st.integers(1, 80),
    indent=st.sampled_from([None, 1]),
    wrapped=st.booleans(),
)
def test_the_size_of_the_window_changes_nothing(tmp_path_factory, texts, window, indent, wrapped):
    messages = [{"text": text, "n": -1.25e-7, "flag": False} for text in texts]
    path = tmp_path_factory.mktemp("window") / "a.json"
    path.write_text(
        json.dumps({"tags": [1], "messages": messages, "id": "c"} if wrapped else messages, indent=indent)
    )
    with pytest.MonkeyPatch.context() as patch, Ledger.open(":memory:") as ledger:
        patch.setattr(document, "_CHUNK", window)
        patch.setattr(records, "_READ_WHOLE_BYTES", 0)
        import_files(ledger, path)
        stored = [(event.text, event.session, event.metadata["n"]) for event in ledger.events("default")]
    assert stored == [(text, "c" if wrapped else None, -1.25e-7) for text in texts]


def test_words_in_blocks_of_any_type_are_kept_but_reasoning_is_not(load):
    formatted = [
        "Please ",
        {"type": "bold", "text": "do not"},
        " pay ",
        {"type": "link", "text": "a.example"},
    ]
    spoken = [{"type": "reasoning", "text": "Hm."}, {"type": "voice_note", "text": "Call me."}]
    load("a.json", [{"from": "Bo", "text": formatted}, {"from": "Al", "text": spoken}])
    assert load.texts == ["Please do not pay a.example", "Call me."]
