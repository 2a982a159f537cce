import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest

from core_ledger import Claim, Ledger
from core_runtime import InputError, Reply, ResponderError, Runtime, StateLockedError, ToolTotals, replay

BIG = "a long line of output\n" * 5000


def test_a_reboot_changes_nothing(tmp_path, advance):
    def lived(runtime):
        state = runtime.dialogue, runtime.referents, runtime.tool_totals, runtime.vault_entries
        return (*state, runtime.field.tobytes(), runtime.anchor.tobytes(), runtime.trace_hash)

    with Runtime.open(tmp_path / "unbroken") as runtime:
        runtime.tool_result("grep", BIG)
        expected = advance(runtime, 12), lived(runtime)
    with Runtime.open(tmp_path / "elsewhere" / "rebooted") as runtime:
        runtime.tool_result("grep", BIG)
    turns = []
    for _ in range(12):
        with Runtime.open(tmp_path / "elsewhere" / "rebooted") as runtime:
            turns += advance(runtime, 1)
    with Runtime.open(tmp_path / "elsewhere" / "rebooted") as runtime:
        assert (turns, lived(runtime)) == expected


def test_trace_hashes_ignore_hash_seed_zone_and_kernel(tmp_path):
    script = (
        "import sys; from core_runtime import Runtime; runtime = Runtime.open(sys.argv[1])\n"
        "for text in ['Ana and Bruno sing.', 'Bruno met Chloe.', 'Who sings?'] * 3:\n"
        "    print(runtime.turn(text, at='2026-05-01T23:30:00').trace_hash)"
    )
    settings = [{"PYTHONHASHSEED": "1", "TZ": "UTC"}, {"PYTHONHASHSEED": "2", "TZ": "Asia/Tokyo"}]
    settings[1]["CORE_VAULT_KERNEL"] = "numpy"
    first, second = (
        subprocess.check_output([sys.executable, "-c", script, tmp_path / str(place)], env=os.environ | env)
        for place, env in enumerate(settings)
    )
    assert first == second
    assert len(set(first.split())) == 9


def test_a_trace_hash_covers_the_past_the_time_and_the_reply(tmp_path):
    def last_hash(name, first="Hello.", at="2026-05-01T10:00:00Z", reply="Fine."):
        with Runtime.open(tmp_path / name, responder=lambda prompt: reply) as runtime:
            runtime.turn(first, at="2026-05-01")
            return runtime.turn("Again.", at=at).trace_hash

    usual = last_hash("a")
    assert last_hash("b", at=datetime(2026, 5, 1, 12, tzinfo=timezone(timedelta(hours=2)))) == usual
    assert usual not in {
        last_hash("c", first="Hello!"),
        last_hash("d", at="2026-05-02"),
        last_hash("e", reply="No."),
    }


def test_the_time_is_the_clock_by_default(runtime):
    before = datetime.now(UTC)
    assert before <= datetime.fromisoformat(runtime.turn("Hello.").at) <= datetime.now(UTC)


def test_both_sides_are_remembered(folder):
    with Runtime.open(folder, responder=lambda prompt: "Try the Douro valley.", namespace="ana") as runtime:
        runtime.turn("Which wine region is worth a trip?", speaker="Ana")
        assert "Douro" in runtime.recall("wine region").text
    with Ledger.open(folder / "ledger.db") as ledger:
        events = [(event.source_id, event.speaker) for event in ledger.events("ana")]
    assert events == [("turn/1", "Ana"), ("turn/1/reply", "assistant")]


def test_claims_survive_a_reboot(folder):
    with Runtime.open(folder) as runtime:
        for day, city in (("2026-01-01", "Lisbon"), ("2026-03-01", "Porto")):
            runtime.turn(f"Ana lives in {city}.", at=day, claims=[Claim("Ana", "lives_in", city)])
    with Runtime.open(folder) as runtime:
        reply = runtime.turn("Where does Ana live?", at="2026-05-01").reply
    assert reply.startswith('"Ana lives in Porto." [turn/2]')
    assert replay(folder).differences == {}


def test_the_responder_is_handed_dialogue_referents_and_tool_results(folder):
    prompts = []
    with Runtime.open(
        folder, responder=lambda prompt: prompts.append(prompt) or "Fine.", budget=50
    ) as runtime:
        runtime.turn("Bruno plays the oboe.")
        result = runtime.tool_result("grep", BIG)
    with Runtime.open(
        folder, responder=lambda prompt: prompts.append(prompt) or "Fine.", budget=50
    ) as runtime:
        runtime.turn("Is he any good?")
        runtime.turn("Thanks.")
        assert runtime.tool_totals == {"grep": ToolTotals(1, len(BIG), len(result.text), 1)}
    assert [prompt.tool_results for prompt in prompts] == [(), (result,), ()]
    assert [(exchange.text, exchange.reply) for exchange in prompts[1].dialogue] == [
        ("Bruno plays the oboe.", "Fine.")
    ]
    assert prompts[1].referents == ("Bruno",)
    assert "oboe" in prompts[1].capsule.text
    assert prompts[1].capsule.tokens <= 50
    assert result.path.read_text() == BIG


def test_a_tools_own_error_is_raised_as_it_is(runtime):
    def stream():
        yield BIG
        raise ConnectionResetError("the tool died")

    with pytest.raises(ConnectionResetError):
        runtime.tool_result("curl", stream())
    assert (runtime.trace_hash, runtime.tool_totals) == (None, {})


def test_reading_and_searching_are_counted(runtime):
    path = runtime.tool_result("grep", BIG + "the key is 4711").path
    assert "4711" in runtime.search_result(path, "the key").text
    assert runtime.read_result(path, 2, 4).text.endswith("\nlong")
    assert {tool: totals.calls for tool, totals in runtime.tool_totals.items()} == dict.fromkeys(
        ["grep", "search_result", "read_result"], 1
    )


@pytest.mark.parametrize(
    ("outcome", "raised"),
    [
        (ValueError("no model"), ResponderError),
        (KeyboardInterrupt(), KeyboardInterrupt),
        (None, ResponderError),
        (" \n", ResponderError),
        ("\ud83d", ResponderError),
        (Reply("Fine.", quotes="turn/1"), ResponderError),
    ],
    ids=range(6),
)
def test_a_responder_that_fails_leaves_no_half_turn(folder, contents, outcome, raised):
    def responder(prompt):
        if prompt.text == "Hello.":
            return "Hi."
        prompt.tools.result("grep", BIG)
        runtime.tool_result("cat", BIG + "more")
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    with Runtime.open(folder, responder=responder) as runtime:
        runtime.turn("Hello.")
        before = contents(folder), runtime.field
        with pytest.raises(raised):
            runtime.turn("Fail now.")
        assert contents(folder) == before[0]
        assert np.array_equal(runtime.field, before[1])
        assert (runtime.turn("Hello.").number, runtime.tool_totals) == (2, {})


def test_a_responder_cannot_start_a_turn_or_keep_its_tools(folder):
    prompts = []

    def responder(prompt):
        prompts.append(prompt)
        return runtime.turn("Nested.").reply

    with Runtime.open(folder, responder=responder) as runtime:
        with pytest.raises(InputError, match="cannot be called by a responder"):
            runtime.turn("Hello.")
        with pytest.raises(InputError, match="is over"):
            prompts[0].tools.result("late", BIG)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"text": " "}, "empty"),
        ({"text": b"bytes"}, "must be text"),
        ({"text": "x" * 1_000_001}, "limit"),
        ({"text": "\udce9"}, "surrogate"),
        ({"at": "yesterday"}, "ISO 8601"),
        ({"at": 1700000000}, "ISO 8601"),
        ({"claims": ["lives in Porto"]}, "Claim"),
        ({"claims": [Claim("Ana", "lives_in", "Porto", valid_from="soon")]}, "claim"),
        ({"claims": [Claim("Ana", "lives_in", "Porto", quote="not in the text")]}, "quote"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(runtime, arguments, message):
    with pytest.raises(InputError, match=message):
        runtime.turn(**{"text": "Hello."} | arguments)
    assert (runtime.turn_count, runtime.trace_hash) == (0, None)


@pytest.mark.parametrize(
    "text", ["a\0b", "one\ntwo\u2028three", '{"kind":"turn"}', "🙂", "?", "w " * 100_000], ids=len
)
def test_any_text_is_kept_as_it_was(folder, text):
    with Runtime.open(folder) as runtime:
        runtime.turn(text)
    with Runtime.open(folder) as runtime:
        assert [exchange.text for exchange in runtime.dialogue] == [text]


def test_a_second_runtime_is_refused_until_the_first_closes(folder):
    with Runtime.open(folder) as first:
        with pytest.raises(StateLockedError):
            Runtime.open(folder)
        command = [sys.executable, "-c", f"import core_runtime; core_runtime.Runtime.open({str(folder)!r})"]
        assert "StateLockedError" in subprocess.run(command, capture_output=True, text=True).stderr
        first.turn("Hello.")
    first.close()
    with pytest.raises(InputError, match="closed"):
        first.turn("Hello.")
    with Runtime.open(folder) as second:
        assert second.turn_count == 1


def test_a_folder_keeps_its_namespace(folder):
    Runtime.open(folder, namespace="ana").close()
    with pytest.raises(InputError, match="'ana', not 'bruno'"):
        Runtime.open(folder, namespace="bruno")
    Runtime.open(folder).close()


def test_threads_take_turns(folder):
    with Runtime.open(folder) as runtime, ThreadPoolExecutor(4) as pool:
        turns = list(pool.map(runtime.turn, [f"Note {number}." for number in range(12)]))
    assert sorted(turn.number for turn in turns) == list(range(1, 13))
    assert replay(folder).rederived == 12
