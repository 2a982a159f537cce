import json
import shutil

import pytest

from core_ledger import Claim
from core_runtime import Forgotten, InputError, ResponderError, Runtime, replay

SECRET = "The safe opens with zanzibar."
FILLER = "nothing to see\n" * 5000


def scripted(replies):
    return lambda prompt: replies.get(prompt.text, "I see.")


def test_it_removes_the_turn_and_its_echoes_from_every_file(folder, files_holding):
    with Runtime.open(folder) as runtime:
        runtime.turn("My dog is called Rex.")
        stored = runtime.tool_result("cat", FILLER + "quetzal")
        runtime.tool_result("ls", "narwhal.txt")
        secret = runtime.turn(SECRET, speaker="Xiomara", claims=[Claim("safe", "code", "zanzibar")])
        field = runtime.field
        assert "zanzibar" in runtime.turn("What opens the safe?").reply
        last = runtime.turn("What is my dog called?")
        assert runtime.forget(secret) == Forgotten(2, later_replies=(3,), tool_results=2)
        for word in ("zanzibar", "quetzal", "narwhal", "Xiomara"):
            assert files_holding(folder, word) == []
        assert not stored.path.exists()
        assert [(e.turn, e.reply) for e in runtime.dialogue] == [(1, "Noted."), (3, None), (4, last.reply)]
        assert 2 not in runtime.recall_by_field(field)
        assert runtime.turn("What opens the safe?").reply == "I don't know."
    assert (
        files_holding(folder, secret.trace_hash)
        == files_holding(folder, last.trace_hash)
        == ["journal-2.jsonl"]
    )
    report = replay(folder)
    assert (report.turns, report.redacted_turns, report.redacted_replies) == (5, (2,), (3,))
    assert (report.rederived, report.differences) == (2, {})


def test_it_follows_a_models_rewording_from_reply_to_reply(folder, files_holding):
    replies = {
        "And the safe?": "Try ZANZIBAR!",
        "Come again?": "zanzibar, I said",
        "And the dog?": "He is Rex.",
    }
    with Runtime.open(folder, responder=scripted(replies), budget=20) as runtime:
        runtime.turn("My dog is called Rex.")
        runtime.turn(SECRET)
        for number in range(10):
            runtime.turn(f"Small talk {number}.")
        numbers = [runtime.turn(text).number for text in replies]
        assert runtime.forget(2).later_replies == tuple(numbers[:2])
        assert runtime.dialogue[-1].reply == "He is Rex."
    assert files_holding(folder, "zanzibar") == []


def test_a_stock_reply_is_not_taken_for_a_quotation(folder):
    with Runtime.open(
        folder, responder=lambda prompt: "Understood, Ana, I will keep that in mind."
    ) as runtime:
        for text in ("Hello.", SECRET, "Nice weather."):
            runtime.turn(text, speaker="Ana")
        assert runtime.forget(2).later_replies == ()


def test_a_quotation_made_of_common_words_is_found(folder):
    with Runtime.open(folder, responder=scripted({"News?": "Ana loves Bruno, you said."})) as runtime:
        for text in ("Ana loves tea, and Bruno coffee.", "Ana loves Bruno.", "News?"):
            runtime.turn(text)
        assert runtime.forget(2).later_replies == (3,)


def test_later_tool_results_that_repeat_it_go_too(folder, files_holding):
    def responder(prompt):
        if prompt.text == "Look it up.":
            prompt.tools.result("web", "no results", arguments='{"query": "zanzibar"}')
            prompt.tools.result("clock", "noon")
        return "I see."

    with Runtime.open(folder, responder=responder) as runtime:
        runtime.turn(SECRET)
        runtime.turn("Look it up.")
        runtime.tool_result("history", FILLER + SECRET.upper() + FILLER)
        other = runtime.tool_result("cat", FILLER)
        runtime.turn("Thanks.")
        assert runtime.forget(1).tool_results == 2
    assert files_holding(folder, "zanzibar") == []
    assert other.path.exists()
    assert files_holding(folder, "noon")


def test_what_was_read_from_its_stored_result_goes_too(folder, files_holding):
    with Runtime.open(folder, responder=scripted({"Well?": "It says quetzal."})) as runtime:
        path = runtime.tool_result("cat", FILLER + "key: quetzal\n" + FILLER).path
        runtime.turn("Here is the file.")
        runtime.search_result(path, "key")
        runtime.turn("Well?")
        assert runtime.forget(1) == Forgotten(1, (2,), 2)
    assert files_holding(folder, "quetzal") == []


def test_results_that_follow_the_last_turn_go_with_it(runtime, folder, files_holding):
    runtime.turn("Show me the file.")
    runtime.tool_result("cat", FILLER + "quetzal")
    runtime.forget(1)
    assert files_holding(folder, "quetzal") == []


@pytest.mark.parametrize(("forgotten", "kept"), [(1, 2), (2, 1)])
def test_what_another_turn_also_holds_is_kept(runtime, forgotten, kept):
    for _ in range(2):
        shared = runtime.tool_result("cat", FILLER)
        runtime.turn(SECRET)
    runtime.forget(forgotten)
    assert shared.path.read_text() == FILLER
    assert runtime.turn("What opens the safe?").reply.endswith(f"[turn/{kept}]")
    runtime.forget(kept)
    assert not shared.path.exists()


def test_forgetting_twice_changes_nothing(runtime, advance):
    advance(runtime, 3)
    runtime.forget(2)
    runtime.forget(3)
    head = runtime.trace_hash
    assert runtime.forget(2) == Forgotten(2, (), 0)
    assert runtime.trace_hash == head


@pytest.mark.parametrize("turn", [0, -1, 2, True, "1", None])
def test_only_a_turn_that_exists_can_be_forgotten(runtime, turn):
    runtime.turn(SECRET)
    with pytest.raises(InputError, match="turn"):
        runtime.forget(turn)
    assert runtime.dialogue[0].text == SECRET


def test_a_crash_forgets_all_or_nothing(folder, tmp_path, files_holding):
    with Runtime.open(folder) as runtime:
        runtime.turn(SECRET)
        runtime.turn("What opens the safe?")
    crashes = []

    def crash(name):
        crashes.append(shutil.copytree(folder, tmp_path / f"{len(crashes)}-{name}"))

    with Runtime.open(folder, on_cut_point=crash) as runtime:
        runtime.forget(1)
    outcomes = []
    for crashed in crashes:
        with Runtime.open(crashed) as runtime:
            remembered = "zanzibar" in runtime.recall("safe").text
            assert remembered == bool(files_holding(crashed, "zanzibar"))
        assert replay(crashed).redacted_turns == (() if remembered else (1,))
        outcomes.append(remembered)
    assert outcomes == [True] * 3 + [False] * 5


def test_results_that_followed_it_and_hold_its_words_go_too(runtime, folder, files_holding):
    runtime.turn(SECRET)
    runtime.tool_result("web", "zanzibar: an island")
    runtime.tool_result("grep", "." * ((1 << 20) - 4) + "Zanzibar\n" + FILLER)
    other = runtime.tool_result("cat", FILLER)
    runtime.turn("Thanks.")
    assert runtime.forget(1).tool_results == 2
    assert files_holding(folder, "zanzibar") == []
    assert other.path.exists()


@pytest.mark.parametrize(
    ("said", "output", "secret"),
    [
        (SECRET, "notes: safe=zanzibar", "zanzibar"),
        (SECRET, FILLER + "code:\tZANZIBAR\n" + FILLER, "zanzibar"),
        (SECRET, json.dumps({"notes": "code\nzanzibar"}), "zanzibar"),
        (SECRET, "code: zanzibar".encode("utf-16"), "z\0a\0n\0z"),
        ("I live in Łódź.", json.dumps(["Łódź"]), "u0141"),
        ("I live in Łódź.", "/map?q=%C5%81%C3%B3d%C5%BA", "%C5%81"),
        ("My PIN is 471.", "1. my pin is 471", "pin is 471"),
        ("我的密码是青鸟", "备忘：密码是青鸟", "青鸟"),
        ("Make up a password.", "password: k7x2m9q", "k7x2m9q"),
    ],
    ids=range(9),
)
def test_a_tool_that_returns_it_long_after_is_found(folder, files_holding, said, output, secret):
    with Runtime.open(folder, responder=scripted({"Make up a password.": "Use k7x2m9q."})) as runtime:
        runtime.turn(said)
        for number in range(10):
            runtime.turn(f"Small talk {number}.")
        runtime.tool_result("notes", output)
        other = runtime.tool_result("cat", FILLER)
        runtime.turn("Thanks.")
        assert files_holding(folder, secret)
        assert runtime.forget(1).tool_results == 1
        assert files_holding(folder, secret) == []
    assert other.path.exists()


def test_it_follows_calls_to_their_results_and_still_tells_that_they_ran(folder, files_holding):
    def responder(prompt):
        if prompt.text == "Send it.":
            prompt.tools.call("mail", lambda body: "sent as quetzal", body="It is zanzibar")
            prompt.tools.call("clock", lambda: "noon")
            raise OSError("the server failed")
        return "I see."

    with Runtime.open(folder, responder=responder) as runtime:
        runtime.turn(SECRET)
        runtime.turn("Hello.")
        with pytest.raises(ResponderError):
            runtime.turn("Send it.")
        runtime.forget(1)
        assert [(call.tool, call.arguments, call.result.text) for call in runtime.interrupted_calls] == [
            ("mail", "[forgotten]", "[forgotten]"),
            ("clock", "{}", "noon"),
        ]
    assert files_holding(folder, "zanzibar") == files_holding(folder, "quetzal") == []
    assert replay(folder).tool_calls == 2


@pytest.mark.parametrize("order", [(1, 3), (3, 1)])
@pytest.mark.parametrize("apart", [0, 10])
def test_a_secret_said_twice_leaves_nothing_in_either_order(folder, files_holding, order, apart):
    with Runtime.open(folder, responder=scripted({"Well?": "Try zanzibar."}), budget=0) as runtime:
        runtime.turn(SECRET)
        runtime.tool_result("notes", "code: zanzibar")
        runtime.turn("Well?")
        for number in range(apart):
            runtime.turn(f"Small talk {number}.")
        turns = {1: 1, 3: runtime.turn("Remember zanzibar.").number}
        runtime.turn("Well?")
        for turn in order:
            runtime.forget(turns[turn])
    assert files_holding(folder, "zanzibar") == []
