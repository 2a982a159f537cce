import threading
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core_ledger.llm._thoughts import Speech
from core_runtime import InputError, ResponderError, Tool, Usage

STOP = {"finish_reason": "stop"}
ADD = Tool("add", "Add.", lambda a, b: a + b)


def test_text_is_passed_on_as_it_comes_on_the_callers_thread(chat, server):
    pieces, heard = [], threading.Event()

    def on_text(text):
        pieces.append((text, threading.get_ident()))
        heard.set()

    def once_heard():
        assert heard.wait(30)

    server.answers.append(["<th", "ink>Hm.</think", ">\n", "In ", once_heard, "Porto.", STOP])
    with chat() as runtime:
        turn = runtime.turn("Where?", on_text=on_text)
    assert pieces == [(text, threading.get_ident()) for text in ("In ", "Porto.")]
    assert (turn.reply, turn.usage, turn.usage.total_tokens) == ("In Porto.", Usage(70, 9, 4), 79)


def piece(**call):
    return {"tool_calls": [call]}


SIGNED = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
FIRST, SECOND = ({"name": "add", "arguments": f'{{"a": {a}, "b": 2}}'} for a in (1, 5))


@pytest.mark.parametrize(
    "deltas",
    [
        [
            piece(index=0, id="x", type="function", function={"name": "add", "arguments": ""}, **SIGNED),
            piece(index=1, id="y", type="function", function={"name": "add", "arguments": '{"a": 5,'}),
            piece(index=0, id=None, function={"name": None, "arguments": FIRST["arguments"]}),
            piece(index=1, function={"name": "add", "arguments": ' "b": 2}'}),
        ],
        [piece(id="x", function=FIRST), piece(**SIGNED), piece(id="y", function=SECOND)],
        [piece(index=0, id="x", function=FIRST, **SIGNED), piece(index=0, id="y", function=SECOND)],
    ],
    ids=["in pieces", "unnumbered", "all numbered 0"],
)
def test_streamed_calls_run_and_go_back_whole(chat, server, deltas):
    thoughts = [{"role": "assistant", "reasoning_content": text} for text in ("Add ", "them.")]
    server.answers += [[*thoughts, "Adding.", *deltas, STOP], ["3 and 7.", STOP]]
    pieces = []
    with chat(tools=[ADD]) as runtime:
        assert runtime.turn("Go.", on_text=pieces.append).reply == "3 and 7."
    message, *results = server.requests[-1].body["messages"][-3:]
    assert message == {
        "role": "assistant",
        "content": "Adding.",
        "reasoning_content": "Add them.",
        "tool_calls": [
            {"id": "x", "type": "function", "function": FIRST, **SIGNED},
            {"id": "y", "type": "function", "function": SECOND},
        ],
    }
    assert ([result["content"] for result in results], "".join(pieces)) == (["3", "7"], "Adding.\n\n3 and 7.")


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ([{"finish_reason": "length"}], "cut off"),
        ([], "ended before the reply did.*tried 1"),
        ([{"error": {"message": "Out of memory"}}], "Out of memory"),
    ],
)
def test_a_stream_that_breaks_off_commits_nothing_and_is_not_said_twice(chat, server, ending, message):
    server.answers.append(["Your dose is 1", *ending])
    pieces = []
    with chat() as runtime:
        with pytest.raises(ResponderError, match=message):
            runtime.turn("How much?", on_text=pieces.append)
        assert (runtime.turn_count, pieces) == (0, ["Your dose is 1"])


@pytest.mark.parametrize(
    "answers",
    [
        [[{"role": "assistant"}], ["Hi.", STOP]],
        [(422, {"message": "stream_options: Extra inputs are not permitted"}), ["Hi.", STOP]],
        [[{"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}]}, "Hi.", STOP]],
        ["Hi."],
    ],
    ids=["lost before any text", "no stream_options", "parts", "not streamed"],
)
def test_other_ways_to_answer_give_the_text_once(chat, server, answers):
    server.answers += answers
    pieces = []
    with chat() as runtime:
        assert [runtime.turn("Hello.", on_text=pieces.append).reply] == pieces == ["Hi."]


def test_a_responder_that_does_not_stream_is_passed_on_whole(runtime):
    pieces = []
    assert runtime.turn("Hello.", on_text=pieces.append).usage is None
    assert pieces == ["Noted."]
    with pytest.raises(ResponderError, match="ZeroDivisionError"):
        runtime.turn("Hello.", on_text=lambda text: 1 / 0)
    with pytest.raises(InputError, match="on_text"):
        runtime.turn("Hello.", on_text=True)
    assert runtime.turn_count == 1


@pytest.mark.parametrize(
    ("text", "spoken"),
    [
        ("<think>a ` b</think> One <think>c</think>two", "One two"),
        ("<thought>a</thought>One", "One"),
        ("Close it with `</think>`.", None),
        ("```xml\n<think>a</think>\n```", None),
        ("It writes a <think> tag, and a < b.", None),
    ],
)
@settings(derandomize=True, max_examples=25, deadline=None)
@given(cuts=st.lists(st.integers(0, 45)))
def test_thoughts_go_wherever_the_stream_is_cut(text, spoken, cuts):
    speech, edges = Speech(), sorted([0, *cuts, 99])
    shown = [speech.feed(text[start:end]) for start, end in pairwise(edges)]
    assert "".join(shown) + speech.feed("", last=True) == speech.text == (spoken or text)
