import asyncio
import json
import re
import shutil
import sqlite3
import subprocess
import sys
from unittest.mock import Mock

import pytest

from core_runtime import TOOL_CUT_POINTS, ResponderError, Runtime, StorageError, Tool, replay
from core_runtime._journal import Journal


def said(request):
    return "\n".join(message["content"] or "" for message in request.body["messages"])


def page(number):
    return f"{number:03d} " * 6000 + f"the key of {number} is k{number}k " + f"{number:03d} " * 5994


PAGE = Tool("page", "Read a page.", page)


def test_a_retry_is_told_what_ran_before_the_server_failed(chat, server, calls, folder):
    send = Tool("send_invoice", "Send it.", lambda to: "receipt 77")
    server.answers += [calls(("send_invoice", '{"to": "Ana"}')), 500, "It was sent.", "Yes."]
    with chat(tools=[send], retries=0) as runtime, pytest.raises(ResponderError):
        runtime.turn("Send the invoice.")
    with chat(tools=[send]) as runtime:
        assert runtime.turn("Send the invoice.").number == 1
        assert runtime.interrupted_calls == ()
        runtime.turn("Sure?")
    ran = '"send_invoice", called with {"to": "Ana"}, ran. Its result:\nreceipt 77'
    assert [(ran in said(each), "interrupted" in said(each)) for each in server.requests[2:]] == [
        (True, True),
        (True, False),
    ]
    report = replay(folder)
    assert (report.tool_calls, report.unfinished_calls, report.differences) == (1, (), {})


def test_after_a_kill_inside_a_tool_the_next_turn_is_told_that_it_may_have_run(chat, server, folder):
    script = (
        "import os, sys; from core_runtime import Runtime\n"
        "def respond(prompt):\n"
        "    prompt.tools.call('look_up', lambda: 'found')\n"
        "    prompt.tools.call('pay', lambda euros: os._exit(9), euros=5)\n"
        "Runtime.open(sys.argv[1], responder=respond).turn('Pay.')"
    )
    assert subprocess.run([sys.executable, "-c", script, folder]).returncode == 9
    server.answers.append("Let me check.")
    with chat() as runtime:
        runtime.turn("Pay.")
    assert '"look_up", called with {}, ran' in said(server.requests[0])
    assert '"pay", called with {"euros": 5}, may have run' in said(server.requests[0])
    assert replay(folder).unfinished_calls == ((1, "pay"),)


def test_at_each_cut_point_a_call_is_unknown_only_if_it_cannot_have_run(folder, tmp_path):
    ran, crashes = [], {}

    def crash(name):
        crashes[name] = shutil.copytree(folder, tmp_path / name), len(ran)

    def responder(prompt):
        return prompt.tools.call("pay", lambda: ran.append(1) or "paid " * 20_000).text

    with Runtime.open(folder, responder=responder, on_cut_point=crash) as runtime:
        runtime.turn("Pay.")
    assert tuple(crashes)[: len(TOOL_CUT_POINTS)] == TOOL_CUT_POINTS
    outcomes = []
    for crashed, runs in crashes.values():
        with Runtime.open(crashed) as runtime:
            told = ["ran" if call.result else "may have" for call in runtime.interrupted_calls]
            outcomes.append((runs, *told, len(list(crashed.glob("tool-results/*")))))
    assert outcomes == [
        *[(0, 0)] * 3,
        (0, "may have", 0),
        *[(1, "may have", 0)] * 4,
        *[(1, "ran", 1)] * 6,
        (1, 1),
    ]


def test_a_call_that_cannot_be_journalled_does_not_run_and_fails_its_turn(folder, monkeypatch):
    ran = []

    def responder(prompt):
        with monkeypatch.context() as patch:
            patch.setattr(Journal, "append", Mock(side_effect=OSError("No space left on device")))
            with pytest.raises(StorageError):
                prompt.tools.call("pay", lambda: ran.append(1))
        return "Paid."

    with Runtime.open(folder, responder=responder) as runtime:
        with pytest.raises(StorageError, match="earlier in this turn"):
            runtime.turn("Pay.")
        assert (ran, runtime.turn_count) == ([], 0)


def test_async_tools_are_awaited_together_and_keep_their_loop(chat, server, calls):
    both = asyncio.Barrier(2)

    async def meet(name):
        await asyncio.wait_for(both.wait(), 30)
        return {"met": name}

    async def lines():
        yield "one "
        yield "two"

    async def fail():
        raise KeyError("gone")

    round_ = calls(("meet", '{"name": "a"}'), ("lines", ""), ("fail", ""), ("meet", '{"name": "b"}'))
    server.answers += [round_, "Done."] * 2
    with chat(tools=[Tool(each.__name__, "", each) for each in (meet, lines, fail)]) as runtime:
        for _ in range(2):
            runtime.turn("Go.")
            assert [(m["tool_call_id"], m["content"]) for m in server.requests[-1].body["messages"][-4:]] == [
                ("c1", '{"met": "a"}'),
                ("c2", "one two"),
                ("c3", "KeyError: 'gone'"),
                ("c4", '{"met": "b"}'),
            ]


def test_a_plain_tool_runs_on_the_callers_thread(chat, server, calls):
    database = sqlite3.connect(":memory:")
    server.answers += [calls(("ask", "")), "Done."]
    with chat(tools=[Tool("ask", "", lambda: database.execute("SELECT 7").fetchone())]) as runtime:
        runtime.turn("Go.")
    database.close()
    assert server.requests[-1].body["messages"][-1]["content"] == "[7]"


def test_broken_text_in_a_call_does_not_fail_later_turns(chat, server, calls):
    server.answers += [calls(("echo", '{"text": "\ud83d"}')), "Done.", "Done."]
    with chat(tools=[Tool("echo", "", lambda text: text)]) as runtime:
        assert [runtime.turn("Go.").reply for _ in range(2)] == ["Done.", "Done."]


def test_a_result_stays_in_view_whole_then_as_a_preview_then_goes(chat, server, calls):
    server.answers += [calls(("page", '{"number": 1}')), *["Fine."] * 10]
    for _ in range(10):
        with chat(tools=[PAGE]) as runtime:
            runtime.turn("Go on.")
    later = [said(request) for request in server.requests[2:]]
    assert [page(1) in each for each in later] == [True] + [False] * 8
    assert ["[Output of page" in each for each in later] == [False] + [True] * 7 + [False]


def test_older_results_give_way_to_previews_that_can_be_searched(chat, server, calls, folder, files_holding):
    def search(handler):
        path = re.search(r"tool-results/\w+\.txt", said(handler))[0]
        return calls(("search_result", json.dumps({"path": path, "query": "the key"})))

    server.answers += [calls(*(("page", f'{{"number": {n}}}') for n in range(14))), search, "Done."]
    server.answers += [search, "Again."]
    with chat(tools=[PAGE]) as runtime:
        runtime.turn("Read them.")
        assert not list(folder.glob("tool-results/*"))
        runtime.turn("Once more.")
        runtime.forget(1)
    assert max(len(json.dumps(request.body)) for request in server.requests) <= 100_000
    assert [page(n) in said(server.requests[1]) for n in range(14)] == [False] * 13 + [True]
    assert all("k0k" in server.requests[n].body["messages"][-1]["content"] for n in (2, 4))
    assert files_holding(folder, "k0k") == []


@pytest.mark.parametrize("bound", [8000, 20_000, 60_000])
def test_no_request_passes_its_bound(chat, server, calls, bound):
    with chat(tools=[PAGE], max_request_characters=bound) as runtime:
        for turn in range(4):
            server.answers += [calls(*(("page", f'{{"number": {n}}}') for n in range(5))), "Fine. " * 300]
            runtime.tool_result("handed", '"\n' * 20_000)
            runtime.turn(f"Turn {turn}.")
    assert max(len(json.dumps(request.body)) for request in server.requests) <= bound


def test_an_input_that_cannot_fit_is_refused_and_not_cut(chat, server):
    with chat() as runtime, pytest.raises(ResponderError, match="raise max_request_characters"):
        runtime.turn("word " * 30_000)
    assert not server.requests


def test_a_request_shrinks_to_a_small_window(chat, server, calls):
    def small(handler):
        too_long = len(json.dumps(handler.body)) > 8000
        return (400, {"message": "request exceeds the available context size"}) if too_long else "Read."

    server.answers += [calls(("page", '{"number": 1}')), *[small] * 9]
    with chat(tools=[PAGE]) as runtime:
        assert (runtime.turn("Read it.").reply, len(server.requests)) == ("Read.", 3)
        with pytest.raises(ResponderError, match=r"available context size.*Shorten the input"):
            runtime.turn("word " * 2000)


def test_results_too_many_to_name_are_counted(chat, server):
    server.answers.append("Fine.")
    with chat(max_request_characters=2000) as runtime:
        for number in range(30):
            runtime.tool_result("ls", f"file {number}")
        runtime.turn("Go on.")
    assert re.search(r"(?s)\[\d+ tool calls are left out.*file 29", said(server.requests[0]))
