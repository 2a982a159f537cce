import pytest


def node(parent, role, *parts, kind="text", **fields):
    message = {"author": {"role": role}, "content": {"content_type": kind, "parts": list(parts)}}
    return {"parent": parent, "message": message | fields}


def chatgpt(**changes):
    mapping = {
        "last": node("picture", "assistant", "It is the Douro."),
        "root": {"parent": None, "message": None},
        "system": node("root", "system", ""),
        "hidden": node("system", "user", "Be brief", metadata={"is_visually_hidden_from_conversation": True}),
        "ask": node("hidden", "user", "Where is Porto?", create_time=1710408660.5),
        "regenerated": node("ask", "assistant", "In Spain."),
        "thought": node("ask", "assistant", "Hmm", kind="thoughts"),
        "recap": node("thought", "assistant", "Thought for 2 s", kind="reasoning_recap"),
        "call": node("recap", "assistant", "search(porto)", recipient="web"),
        "result": node("call", "tool", "10 results"),
        "answer": node("result", "assistant", "In Portugal.", create_time=None, metadata=None),
        "picture": node(
            "answer",
            "user",
            {"content_type": "image_asset_pointer", "asset_pointer": "file-1"},
            "Which river?",
            {"content_type": "audio_transcription", "text": "The wide one."},
            kind="multimodal_text",
        ),
    }
    fields = {"id": "c1", "title": "Trip", "create_time": 1710408600, "current_node": "last"}
    return fields | {"mapping": mapping} | changes


SEEN = ["Where is Porto?", "In Portugal.", "Which river?\n\nThe wide one.", "It is the Douro."]


def test_chatgpt_gives_the_branch_that_the_user_saw(load):
    summary = load("conversations.json", [chatgpt()])
    assert load.texts == SEEN
    assert summary.skipped_by_reason == {
        "hidden": 2,
        "reasoning": 2,
        "tool calls and results": 2,
        "on abandoned branches": 1,
    }
    first = load.events[0]
    assert (first.source_id, first.speaker, first.session) == ("c1/ask", "user", "c1")
    assert first.metadata == {"title": "Trip"}
    assert set(load.times) == {"2024-03-14T09:31:00.500000"}


def test_chatgpt_with_no_current_node_takes_the_newest_leaf(load):
    conversation = chatgpt(current_node=None)
    conversation["mapping"]["last"]["message"]["create_time"] = 1710409000
    load("conversations.json", [conversation])
    assert load.texts == SEEN


def test_conversations_with_no_ids_stay_apart(load):
    other = chatgpt(id=None)
    other["mapping"]["ask"] = node("root", "user", "Where is Braga?")
    assert load("conversations.json", [chatgpt(id=None), other]).stored == 8
    assert len({event.session for event in load.events}) == 2
    assert load("conversations.json", [other, chatgpt(id=None)]).stored == 0


def test_a_later_export_adds_only_what_is_new(load):
    load("conversations.json", [chatgpt()])
    later = chatgpt(title="Renamed", current_node="more")
    later["mapping"]["more"] = node("last", "user", "Thanks")
    later["mapping"]["answer"]["message"]["content"]["parts"] = ["In Portugal, in the north."]
    for changes in (1, 0):
        summary = load("conversations.json", [later])
        assert (summary.stored, summary.updated, summary.refused) == (changes, changes, 0)
    assert load("conversations.json", [chatgpt()]).updated == 0
    assert sorted(load.texts) == sorted([SEEN[0], *SEEN[2:], "In Portugal, in the north.", "Thanks"])


@pytest.mark.parametrize(
    ("broken", "reason"),
    [
        ({"current_node": "gone"}, "not in the mapping"),
        ({"mapping": []}, "not an object"),
        ({"mapping": {"last": node("last", "user", "a")}}, "its own ancestor"),
        ({"mapping": {"last": {"parent": "gone"}}}, "is missing"),
        ({"mapping": {"last": {"message": 7}}}, "not an object"),
    ],
)
def test_a_broken_conversation_costs_only_itself(load, broken, reason):
    summary = load("conversations.json", [chatgpt(id="c0", **broken), chatgpt()])
    assert load.texts == SEEN
    (refusal,) = summary.refusals
    assert refusal.place.startswith("item 1")
    assert reason in refusal.reason


def test_claude_prefers_blocks_and_leaves_out_reasoning(load):
    thinking = {"type": "thinking", "thinking": "Hmm"}
    messages = [
        {"uuid": "m1", "sender": "human", "text": "Old style", "content": []},
        {
            "uuid": "m2",
            "sender": "assistant",
            "text": "Hmm In Porto.",
            "content": [thinking, {"type": "text", "text": "In Porto."}],
            "created_at": "2024-03-14T10:31:00+01:00",
        },
        {"uuid": "m3", "sender": "assistant", "text": "Hmm", "content": [thinking]},
        {"uuid": "m4", "sender": "human", "attachments": [{"extracted_content": "Pasted notes"}]},
        "junk",
    ]
    export = [{"uuid": "c1", "name": "Trip", "created_at": "2024-03-14T09:30:00Z", "chat_messages": messages}]
    summary = load("conversations.json", export)
    assert [(event.source_id, event.speaker, event.text) for event in load.events] == [
        ("c1/m1", "user", "Old style"),
        ("c1/m2", "assistant", "In Porto."),
        ("c1/m4/attachment-1", "user", "Pasted notes"),
    ]
    assert load.times[:2] == ["2024-03-14T09:30:00", "2024-03-14T09:31:00"]
    assert (summary.skipped, [refusal.place for refusal in summary.refusals]) == (
        1,
        ["item 1, message 5"],
    )


def test_chatgpts_markers_give_way_to_the_words_that_they_show(load):
    marked = (
        'See \ue200entity\ue202["city","Porto","in Portugal"]\ue201 \ue200cite\ue202turn0search1\ue201. '
        "\ue203Go\ue204 by \ue200url\ue202train\ue202https://a.example\ue201【4†source】.\ue200cite\ue202tu"
    )
    load("a.json", [chatgpt(mapping={"last": node(None, "assistant", marked)})])
    assert load.texts == ["See Porto. Go by train."]


def turn(uuid, minute, parent=None, **fields):
    sender = "human" if uuid.startswith("q") else "assistant"
    times = {"created_at": f"2025-02-01T10:{minute:02}:00Z", "parent_message_uuid": parent}
    return {"uuid": uuid, "sender": sender, "text": uuid} | times | fields


ROOT = "00000000-0000-4000-8000-000000000000"
TREE = [turn("a2", 4, "q1"), turn("q1", 2, ROOT), turn("a1", 3, "q1"), turn("q0", 1, ROOT)]


@pytest.mark.parametrize(
    ("fields", "seen"),
    [
        ({"chat_messages": [turn("a2", 2), turn("a1", 1), turn("q2", 2), turn("q1", 1)]}, "q1 a1 q2 a2"),
        ({"chat_messages": [turn(uuid, 1, ROOT) for uuid in ("q1", "a1", "q2", "a2")]}, "q1 a1 q2 a2"),
        ({"chat_messages": TREE}, "q1 a2"),
        ({"chat_messages": TREE, "current_leaf_message_uuid": "a1"}, "q1 a1"),
        ({"chat_messages": [turn("q1", 1, ROOT), turn("q2", 2, "lost"), turn("a2", 3, "q2")]}, "q1 q2 a2"),
    ],
)
def test_claude_gives_the_visible_branch_in_order(load, fields, seen):
    load("a.json", [{"uuid": "c"} | fields])
    assert load.texts == seen.split()


def test_claudes_inline_markup_is_left_out_of_replies_only(load):
    reply = "One.\n\n<antThinking>Hm</antThinking>\n\n"
    reply += '<antArtifact title="a>b"><p/></antArtifact>\nTwo.<antArtifact>cut'
    load(
        "a.json", [{"chat_messages": [turn("q", 1, text="What is <antThinking>?"), turn("a", 1, text=reply)]}]
    )
    assert load.texts == ["What is <antThinking>?", "One.\n\nTwo."]


@pytest.mark.parametrize(
    "prefix", ["Prompted\u00a0", "Has dicho: ", "送信したメッセージ: ", "Kysyit seuraavaa "]
)
def test_gemini_in_any_language(load, prefix):
    def activity(minute, title, *html):
        fields = {"header": "Gemini", "title": title, "time": f"2025-02-01T10:0{minute}:00Z"}
        details = [{"url": "https://gemini.google.com/app/9f"}]
        return fields | {"safeHtmlItem": [{"html": each} for each in html], "details": details}

    records = [
        activity(4, f"{prefix}Unanswered"),
        activity(3, f"{prefix}Next: why?", "<p>a &lt; b</p>\n<ul>\n<li><p>one</p></li>\n<li>two</li></ul>"),
        activity(2, "Gave feedback: good"),
        activity(1, f"{prefix}Tides?", "<p>Twice <b>a</b> day</p>"),
    ]
    load("MeineAktivitäten.json", records)
    assert [" ".join(text.split()) for text in load.texts] == [
        "Tides?",
        "Twice a day",
        "Next: why?",
        "a < b - one - two",
        "Unanswered",
    ]
    assert {event.session for event in load.events} == {"gemini/9f"}
