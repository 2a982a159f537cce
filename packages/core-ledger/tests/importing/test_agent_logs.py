"""All inputs here are model-written."""

import json

import pytest

from core_ledger.importing.sources.files import zstd

SESSION = "0b7c1a52-1111-4222-8333-444455556666"
LOG = f".claude/projects/-srv-ferry/{SESSION}.jsonl"


def line(number, kind, content, **fields):
    head = {"type": kind, "uuid": f"u{number}", "sessionId": SESSION, "cwd": "/srv/ferry"}
    return head | {"timestamp": f"2026-01-05T08:00:{number:02}Z", "message": {"content": content}} | fields


def text(words, kind="text"):
    return {"type": kind, "text": words}


def typed(display, **fields):
    return {
        "display": display,
        "timestamp": 1767600000000,
        "project": "/srv/ferry",
        "sessionId": SESSION,
    } | fields


LINES = [
    {"type": "file-history-snapshot", "messageId": "m", "snapshot": {}},
    line(1, "user", "Expanded skill", isMeta=True),
    line(2, "user", "<command-message>init</command-message>\n<command-name>/init</command-name>"),
    line(3, "user", [text("<ide_opened_file>a.py</ide_opened_file>"), text("<table> sorts wrongly")]),
    line(4, "assistant", [{"type": "thinking", "thinking": "Hm"}, text("Sorted.")]),
    line(5, "user", [{"type": "tool_result", "content": [text("ok")]}]),
    line(6, "user", [text("[Request interrupted by user]")]),
    line(7, "user", "<bash-stdout>a</bash-stdout><bash-stderr></bash-stderr>"),
    line(8, "assistant", "API Error: 529", isApiErrorMessage=True),
    line(9, "user", "Look for callers", isSidechain=True),
    line(10, "user", "Summary so far", isCompactSummary=True),
    line(11, "attachment", None, attachment={"type": "queued_command", "prompt": "Keep the header"}),
    line(12, "user", "What is a <system-reminder> tag?\n<system-reminder>Be brief</system-reminder>"),
]
SAID = [
    ("user", "<table> sorts wrongly"),
    ("assistant", "Sorted."),
    ("user", "Keep the header"),
    ("user", "What is a <system-reminder> tag?"),
]


def test_claude_codes_whole_folder_gives_what_was_said_once(load):
    pasted = typed(
        "Why [Pasted text #1 +2 lines]", pastedContents={"1": {"contentHash": "ab12"}}, sessionId="old"
    )
    load.write(
        {
            LOG: LINES,
            LOG.replace("0b7c", "ffff"): [each | {"sessionId": "forked"} for each in LINES],
            ".claude/history.jsonl": [
                pasted,
                typed("/model opus"),
                typed(SAID[0][1]),
                typed("/srv/x.py fails"),
            ],
            ".claude/paste-cache/ab12.txt": "exit 3",
            ".claude/settings.json": {"env": {"KEY": "secret"}},
            ".claude/plans/plan.md": "A plan",
        }
    )
    assert load.path(".claude").refused == 0
    assert load.said == [*SAID, ("user", "Why exit 3"), ("user", "/srv/x.py fails")]
    assert {event.metadata["project"] for event in load.events} == {"/srv/ferry"}
    load.write({LOG: [*LINES, line(13, "user", "Keep the header")]})
    summary = load.path(".claude")
    assert (summary.stored, summary.updated) == (1, 0)


@pytest.mark.parametrize("first", [LOG, ".claude/history.jsonl"])
def test_a_prompt_is_stored_and_forgotten_once_whichever_file_came_first(load, first):
    load.write({LOG: [line(1, "user", "My PIN is 4417")], ".claude/history.jsonl": [typed("My PIN is 4417")]})
    assert load.path(first, ".claude").stored == 1
    load.ledger.forget("default", session=SESSION)
    assert load.path(".claude").skipped_by_reason == {"forgotten": 2}


def test_a_line_of_the_wrong_shape_costs_only_itself(load):
    summary = load.lines("a.jsonl", [line(1, "user", "a", message=7), [], line(2, "user", "b")])
    assert (load.texts, [each.place for each in summary.refusals]) == (["b"], ["line 1", "line 2"])


def rollout(*payloads):
    kinds = {"message": "response_item", "reasoning": "response_item", None: "session_meta"}
    return [
        {
            "timestamp": "2026-01-05T08:00:00.5Z",
            "type": kinds.get(each.get("type"), "event_msg"),
            "payload": each,
        }
        for each in ({"id": "s1", "cwd": "/srv/ferry"}, *payloads)
    ]


def item(role, *words):
    return {"type": "message", "role": role, "content": [text(each, "input_text") for each in words]}


def test_codexs_whole_folder_gives_what_was_said_once(load):
    again = [item("user", "again"), {"type": "user_message", "message": "again"}]
    lines = rollout(
        item("developer", "Sandbox rules"),
        item("user", "# AGENTS.md instructions for /srv", "<turn_aborted>Stopped</turn_aborted>"),
        item("user", "<task>Fix fares</task>"),
        {"type": "user_message", "message": "<task>Fix fares</task>"},
        {"type": "reasoning", "summary": [text("Hm")]},
        {"type": "agent_message", "message": "Fixed."},
        item("assistant", "Fixed."),
        {"type": "task_complete", "last_agent_message": "Fixed."},
        *again,
        *again,
        item("user", "# Context from my IDE setup:\n## Open tabs\n## My request for Codex:\nShip it"),
    )
    history = [{"session_id": "s1", "ts": 1767600000, "text": words} for words in ("again", "/new", "lost")]
    load.write({"codex/sessions/2026/01/05/rollout-1.jsonl": lines, "codex/history.jsonl": history})
    load.write({"codex/auth.json": {"text": "secret"}})
    for stored in (6, 0):
        assert load.path("codex").stored == stored
    assert load.texts == ["<task>Fix fares</task>", "Fixed.", "again", "again", "Ship it", "lost"]
    assert (load.events[0].session, load.events[0].metadata) == ("s1", {"project": "/srv/ferry"})


def turn(words, milliseconds=None):
    stamp = f"{milliseconds or 0:012x}"
    start = (
        [{"type": "task_started", "turn_id": f"{stamp[:8]}-{stamp[8:]}-7000-8000-0"}] if milliseconds else []
    )
    return [
        *start,
        item("user", words),
        {"type": "user_message", "message": words},
        item("assistant", f"Re {words}"),
    ]


def test_rolled_back_turns_are_left_out(load):
    picture = {"type": "message", "role": "user", "content": [{"type": "input_image", "image_url": "data:"}]}
    undo = {"type": "thread_rolled_back", "num_turns": 2}
    load.lines(
        "r.jsonl", rollout(*turn("a"), *turn("b"), *turn("c"), picture, undo, *turn("d"), undo, *turn("e"))
    )
    assert load.texts == ["a", "Re a", "e", "Re e"]


def test_a_fork_adds_only_the_turns_that_ran_after_it(load):
    lines = rollout({"id": "parent"}, *turn("old", 1000), *turn("new", 5001))
    lines[0]["payload"] = {"id": f"00000000-{5000:04x}-7000-8000-0", "forked_from_id": "parent"}
    assert load.lines("r.jsonl", lines).skipped_by_reason["replayed by a fork"] == 2
    assert load.texts == ["new", "Re new"]


def test_a_pause_ends_the_replay_of_a_fork_without_turn_ids(load):
    later = [each | {"timestamp": "2026-01-05T08:00:09Z"} for each in rollout(*turn("new"))[1:]]
    lines = rollout({"id": "parent"}, *turn("old"))
    lines[0]["payload"]["forked_from_id"] = "parent"
    load.lines("r.jsonl", lines + later)
    assert load.texts == ["new", "Re new"]


def test_a_compressed_rollout_is_read_without_the_apps_headers(load):
    lines = rollout(
        item("user", "# Files mentioned by the user:\n\n## a.py: /srv/a.py\n\n## My request:\nShip it"),
        item("user", "<in-app-browser-context>url</in-app-browser-context>\n## My request:\nClick it"),
        item("user", "Explain\n## My request:\nin that template"),
    )
    path = load.folder / "codex/sessions/2026/01/05/rollout-1.jsonl.zst"
    path.parent.mkdir(parents=True)
    path.write_bytes(zstd.compress("\n".join(map(json.dumps, lines)).encode()))
    assert load.path("codex").formats == {"codex": 1}
    assert load.texts == ["Ship it", "Click it", "Explain\n## My request:\nin that template"]


def test_an_early_rollout_has_no_envelopes(load):
    load.lines("rollout-0.jsonl", [{"id": "s0", "timestamp": "2025-06-01T10:00:00Z"}, item("user", "Hello")])
    assert (load.said, load.times) == ([("user", "Hello")], ["2025-06-01T10:00:00"])


def test_the_memory_servers_graph_is_followed_as_it_changes(load):
    def graph(*observations):
        entity = {"type": "entity", "name": "Ilse", "entityType": "person", "observations": observations}
        return [entity, {"type": "relation", "from": "Ilse", "to": "Port", "relationType": "works_at"}]

    assert load.lines("memory.jsonl", graph("Rows", "Smokes")).undated == 3
    assert load.lines("memory.jsonl", graph("Rows")).retired == 1
    assert load.texts == ["Ilse (person): Rows", "Ilse works at Port"]
