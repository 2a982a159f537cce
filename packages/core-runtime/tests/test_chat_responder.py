import json
import re
import subprocess
import sys
from contextlib import suppress

import pytest

from core_runtime import ChatResponder, InputError, ResponderError, Runtime, Tool, Usage, replay

LOG = "all quiet\n" * 9000 + "the key is 4711\n" + "all quiet\n" * 9000
TOOLS = [Tool("logs", "Read the logs.", lambda: LOG), Tool("divide", "Divide.", lambda by: str(1 / by))]


def call(name, arguments):
    return {"content": None, "tool_calls": [{"id": "c1", "function": {"name": name, "arguments": arguments}}]}


def stall(handler):
    handler.server.over.wait()


def drip(handler):
    handler.send_response(200)
    handler.end_headers()
    with suppress(OSError):
        while not handler.server.over.wait(0.02):
            handler.wfile.write(b" ")


def cut_short(handler):
    handler.wfile.write(b'HTTP/1.0 200 OK\r\nContent-Length: 99\r\n\r\n{"choi')


def test_the_model_gets_the_capsule_and_the_dialogue(chat, server, folder):
    server.answers += ["Nice.", {"content": [{"type": "text", "text": "In Porto."}]}]
    with chat(api_key="k-123\n", options={"temperature": 0}) as runtime:
        runtime.turn("Ana moved to Porto.")
        turn = runtime.turn("Where did Ana move?")
    request = server.requests[-1]
    system, *dialogue = request.body.pop("messages")
    assert (turn.reply, request.path) == ("In Porto.", "/v1/chat/completions")
    assert request.headers["Authorization"] == "Bearer k-123"
    assert request.body == {"model": "tiny", "temperature": 0, "stream": False}
    assert "Porto" in turn.capsule.text
    assert turn.capsule.text in system["content"]
    assert [message["content"] for message in dialogue] == [
        "Ana moved to Porto.",
        "Nice.",
        "Where did Ana move?",
    ]
    assert (replay(folder).differences, len(server.requests)) == ({}, 2)


def test_a_tools_output_is_bounded_and_the_model_can_search_it(chat, server, folder):
    def search(handler):
        path = re.search(r"tool-results/\w+\.txt", handler.body["messages"][-1]["content"])[0]
        return call("search_result", {"path": path, "query": "the key", "offset": None})

    server.answers += [call("logs", ""), search, "It is 4711."]
    with chat(tools=TOOLS) as runtime:
        assert runtime.turn("What is the key?").reply == "It is 4711."
        assert runtime.tool_totals["logs"].original_characters == len(LOG)
    preview, found = (m for m in server.requests[-1].body["messages"] if m["role"] == "tool")
    assert len(preview["content"]) <= 2000
    assert (found["tool_call_id"], "4711" in found["content"]) == ("c1", True)
    assert replay(folder).tool_results == 2


@pytest.mark.parametrize(
    ("name", "arguments", "told"),
    [
        ("divide", '{"by": 0}', "ZeroDivisionError"),
        ("divide", "{not json", "JSONDecodeError"),
        ("divide", "[1]", "TypeError"),
        ("multiply", "{}", "no such tool"),
        ("read_result", json.dumps({"path": "ledger.db"}), "not a stored result"),
    ],
)
def test_a_bad_tool_call_is_answered_with_its_error(chat, server, name, arguments, told):
    server.answers += [call(name, arguments), "Sorry."]
    with chat(tools=TOOLS) as runtime:
        assert runtime.turn("Go.").reply == "Sorry."
    assert told in server.requests[-1].body["messages"][-1]["content"]


@pytest.mark.parametrize("trouble", [408, 429, 503, cut_short, lambda handler: None])
def test_passing_trouble_is_retried(chat, server, trouble):
    server.answers += [trouble, trouble, "At last."]
    with chat() as runtime:
        assert runtime.turn("Hello.").reply == "At last."


@pytest.mark.parametrize("trouble", [stall, drip])
def test_a_slow_server_is_timed_out(chat, server, trouble):
    server.answers += [trouble] * 2
    with chat(timeout=0.2, retries=1) as runtime, pytest.raises(ResponderError, match=r"timed out.*tried 2"):
        runtime.turn("Hello.")


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ([401], "answered 401"),
        ([302], "answered 302"),
        ([500] * 3, "tried 3"),
        ([b"<html>"], "not answer in JSON"),
        ([b'{"choices": []}'], "not a chat completion"),
        ([""], "empty reply"),
        ([b'{"error": {"message": "Provider down"}}'] * 3, "Provider down.*tried 3"),
        ([(400, {"message": "Your credit balance is too low"})], "credit balance is too low"),
        ([(429, {"message": "Over quota", "code": "insufficient_quota"})], "insufficient_quota"),
        ([{"content": "Your dose is 1", "finish_reason": "length"}], "cut off.*raise max_tokens"),
        ([{"content": "Your dose is 1", "finish_reason": "content_filter"}], "content_filter"),
        ([call("logs", "") | {"finish_reason": "length"}], "cut off"),
        (["<think>The dose is 1"], "middle of a thought"),
        (["<think>Nothing to say.</think>"], "empty reply"),
    ],
)
def test_a_failure_is_named_and_leaves_no_turn(chat, server, folder, answers, message):
    server.answers += answers
    with chat(api_key="k-123", tools=TOOLS) as runtime:
        with pytest.raises(ResponderError, match=message) as raised:
            runtime.turn("Hello.")
        assert (runtime.trace_hash, len(server.requests)) == (None, len(answers))
    assert "k-123" not in str(raised.value)
    assert not list(folder.glob("tool-results/*"))


@pytest.mark.parametrize(
    "url", ["", "127.0.0.1:8080/v1", "file:///v1", "http://", "http://127.0.0.1:port", None]
)
def test_an_unusable_address_is_refused_at_once(url):
    with pytest.raises(InputError, match="base_url"):
        ChatResponder(url, "tiny")


@pytest.mark.parametrize("value", [{"city": "Évora"}, ["a.txt", "b.txt"], 42, True, None])
def test_a_tools_plain_value_reaches_the_model_as_json(chat, server, value):
    server.answers += [call("get", ""), "Done."]
    with chat(tools=[Tool("get", "Get it.", lambda: value)]) as runtime:
        runtime.turn("Go.")
    assert json.loads(server.requests[-1].body["messages"][-1]["content"]) == value


def test_the_model_is_told_who_speaks(chat, server):
    server.answers += ["Nice.", "Fine."]
    with chat() as runtime:
        runtime.turn("I keep bees.", speaker="Ana")
        runtime.turn("What do I keep?", speaker="Bruno")
    said = [m["content"] for m in server.requests[-1].body["messages"] if m["role"] == "user"]
    assert said == ["Ana: I keep bees.", "Bruno: What do I keep?"]


def test_endless_calls_fail_the_turn(chat, server):
    server.answers += [call("divide", '{"by": 2}')] * 3
    with chat(tools=TOOLS, max_tool_rounds=2) as runtime:
        with pytest.raises(ResponderError, match="after 2 rounds"):
            runtime.turn("Hello.")
        assert (runtime.turn_count, len(runtime.interrupted_calls)) == (0, 2)


def test_a_call_that_lacks_a_required_argument_does_not_run(chat, server):
    wiped = []
    wipe = Tool("wipe", "Wipe.", lambda path="/": wiped.append(path), {"required": ["path"]})
    server.answers += [call("wipe", "") | {"finish_reason": "tool_calls"}, "Sorry."]
    with chat(tools=[wipe]) as runtime:
        runtime.turn("Go.")
    assert (wiped, "required arguments path" in server.requests[-1].body["messages"][-1]["content"]) == (
        [],
        True,
    )


def test_the_assistants_message_goes_back_as_it_came(chat, server, folder, files_holding):
    signed = {
        "id": "a",
        "type": "function",
        "function": {"name": "divide", "arguments": '{"by":  4}'},
        "extra_content": {"google": {"thought_signature": "c2ln"}},
    }
    message = {
        "role": "assistant",
        "content": "<think>quetzal</think>",
        "reasoning_content": "quetzal",
        "reasoning_details": [{"type": "reasoning.encrypted", "data": "abc"}],
        "tool_calls": [signed],
    }
    server.answers += [message, "A quarter."]
    with chat(tools=TOOLS) as runtime:
        assert runtime.turn("Go.").usage == Usage(140, 18, reasoning_tokens=8)
    assert server.requests[-1].body["messages"][-2] == message
    assert files_holding(folder, "quetzal") == []


@pytest.mark.parametrize(
    "content",
    [
        "<think>quetzal</think>\n\nIn Porto.",
        "quetzal\n</think>\nIn Porto.",
        [{"type": "thinking", "thinking": "quetzal"}, {"type": "text", "text": "In Porto."}],
    ],
)
def test_a_thought_is_neither_the_reply_nor_remembered(chat, server, folder, files_holding, content):
    server.answers.append({"content": content})
    with chat() as runtime:
        assert runtime.turn("Where?").reply == "In Porto."
    assert files_holding(folder, "quetzal") == []


def test_what_a_reasoning_model_refuses_is_mended_once(chat, server):
    def openai(handler):
        if "max_tokens" in handler.body:
            return 400, {"message": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'."}
        if "temperature" in handler.body:
            return 400, {"message": "Unsupported value: 'temperature' does not support 0 with this model."}
        return "Hi."

    server.answers += [openai] * 4
    with chat(options={"max_tokens": 900, "temperature": 0}, retries=0) as runtime:
        assert [runtime.turn("Hello.").reply for _ in range(2)] == ["Hi.", "Hi."]
    assert [request.body.get("max_completion_tokens") for request in server.requests] == [None, 900, 900, 900]


def test_a_server_that_wants_earlier_turns_thoughts_gets_blank_ones(chat, server):
    def deepseek(handler):
        if all(m.get("reasoning_content") for m in handler.body["messages"] if m["role"] == "assistant"):
            return {"content": "Hi.", "reasoning_content": "Greet."}
        return 400, {
            "message": "The `reasoning_content` in the thinking mode must be passed back to the API."
        }

    server.answers += [deepseek] * 3
    with chat(tools=TOOLS) as runtime:
        assert [runtime.turn("Hello.").reply for _ in range(2)] == ["Hi.", "Hi."]


@pytest.mark.parametrize("key", [None, "k-123"])
def test_nothing_from_the_environment_is_sent(server, folder, monkeypatch, key):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Key: ambient\nAuthorization: Bearer ambient")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/ambient")
    server.answers.append("Hi.")
    responder = ChatResponder(f"{server.url}/chat/completions?api-version=1", "tiny", api_key=key)
    with Runtime.open(folder, responder=responder) as runtime:
        runtime.turn("Hello.")
    (request,) = server.requests
    assert "ambient" not in str(request.headers)
    assert request.headers["Authorization"] == (key and f"Bearer {key}")
    assert request.path == "/v1/chat/completions?api-version=1"


def test_openai_is_imported_on_first_use():
    script = (
        "import sys, core_runtime.cli as c; c.ChatResponder('http://127.0.0.1', 'm'); print(*sys.modules)"
    )
    assert "openai" not in subprocess.check_output([sys.executable, "-c", script], text=True).split()


def test_a_forced_call_is_forced_only_once_a_turn(chat, server):
    server.answers += [call("divide", '{"by": 2}'), "A half."]
    with chat(tools=TOOLS, options={"tool_choice": "required"}) as runtime:
        runtime.turn("Go.")
    assert [request.body["tool_choice"] for request in server.requests] == ["required", "auto"]
