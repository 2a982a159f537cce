"""State folders as releases wrote them. Never write one again: add a sample for each new format."""

import json
import shutil
from pathlib import Path

import pytest

from core_runtime import Runtime, replay

HEAD = "779132d2a0dd487d279d2cbb935c772c1bb7615ad709ff40c5db04cc04e72fc3"


@pytest.fixture(params=["closed", "killed"])
def sample(request, folder):
    shutil.copytree(Path(__file__).parent / "samples" / "state-format-1", folder)
    if request.param == "killed":
        (folder / "ledger.seal").unlink()
    return folder


def test_its_chain_verifies(sample):
    report = replay(sample)
    assert (report.turns, report.tool_results, report.trace_hash) == (5, 2, HEAD)
    assert (report.redacted_turns, report.redacted_replies) == ((2,), (3,))
    assert not any("field" in differing for differing in report.differences.values())


def test_its_life_goes_on_whole(sample):
    with Runtime.open(sample, responder=lambda prompt: prompt.tool_results[0].text) as runtime:
        assert [exchange.turn for exchange in runtime.dialogue] == [1, 3, 4, 5]
        assert runtime.dialogue[-1].reply == "Try the Douro valley."
        assert runtime.tool_totals["grep"].spills == 1
        turn = runtime.turn("Where does Ana live?", at="2026-05-03")
        assert (turn.number, turn.reply, turn.capsule.items[0].source_id) == (6, "notes.txt", "turn/1")
        assert "4711" in runtime.search_result(runtime.dialogue[2].stored_results[0], "key").text
        assert runtime.forget(1).later_replies == (4,)
    assert replay(sample).redacted_turns == (1, 2)


def test_it_goes_on_in_format_2_with_its_chain_unchanged(sample):
    journal = (sample / "journal-2.jsonl").read_bytes()
    with Runtime.open(
        sample, responder=lambda prompt: prompt.tools.call("clock", lambda: "noon").text
    ) as runtime:
        runtime.turn("What time is it?")
    assert json.loads((sample / "current").read_text())["format"] == 2
    assert (sample / "journal-2.jsonl").read_bytes().startswith(journal)
    assert (replay(sample).turns, replay(sample).tool_calls) == (6, 1)


def test_format_2_keeps_its_calls(folder):
    shutil.copytree(Path(__file__).parent / "samples" / "state-format-2", folder)
    report = replay(folder)
    assert report.trace_hash == "d08f50ad70885910bbd42f5445ad01d6436f3a05119f1da4281f2965aa574e3d"
    assert (report.turns, report.tool_calls, report.unfinished_calls) == (2, 4, ((3, "pay"),))
    with Runtime.open(folder) as runtime:
        calls = [*runtime.dialogue[-1].tool_calls, *runtime.interrupted_calls]
        assert [(call.tool, call.arguments, call.result and call.result.text) for call in calls] == [
            ("send_invoice", '{"to": "Ana"}', "receipt 77"),
            ("balance", "{}", "12 euros"),
            ("pay", '{"euros": 5}', None),
        ]
        assert "Ana" in runtime.recall("invoice").text
