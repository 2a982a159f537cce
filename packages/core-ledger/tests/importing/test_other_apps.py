import io
import json
import zipfile

import pytest


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content if isinstance(content, str | bytes) else json.dumps(content))
    return data.getvalue()


def texts(load, namespace):
    return [event.text for event in load.ledger.events(namespace)]


def memory(id_, user, text, **more):
    return {"id": id_, "memory": text, "user_id": user, "created_at": "2026-03-02T01:00:00-08:00"} | more


@pytest.mark.parametrize("wrap", [list, lambda found: {"count": 3, "results": found}])
def test_mem0_gives_each_user_a_namespace_and_follows_updates(load, wrap):
    bens = [
        memory("b", "ben", "Has a cat", metadata={"n": 0.5}),
        memory("c", "ben", "Ill", expiration_date="2020-01-01"),
    ]
    assert load("m.json", wrap([memory("a", "ana", "Lives in Faro"), *bens])).formats == {"mem0": 1}
    summary = load("later.json", wrap([memory("a", "ana", "Lives in Braga"), *bens]))
    assert (summary.stored, summary.updated) == (0, 1)
    assert (texts(load, "ana"), texts(load, "ben")) == (["Lives in Braga"], ["Has a cat"])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "owner,text\nana,Tea\n,Gin\n"),
        ("a.json", {"results": [{"owner": "ana", "text": "Tea"}, {"text": "Gin"}]}),
    ],
)
def test_a_field_names_the_namespace_and_a_record_without_it_is_refused(load, name, content):
    assert load(name, content, fields={"namespace": "owner"}).refused == 1
    assert (load.ledger.namespaces(), texts(load, "ana")) == (["ana"], ["Tea"])


def test_grok_gives_the_visible_branch(load):
    def turn(number, parent, sender, text):
        time = {"$date": {"$numberLong": str(1772442000000 + 1000 * number)}}
        fields = {"_id": f"r{number}", "parent_response_id": parent, "sender": sender, "create_time": time}
        return {"response": fields | {"message": text}}

    turns = [
        turn(2, "r0", "ASSISTANT", 'Oslo.<grok:render card_id="1"><argument>3</argument></grok:render>'),
        turn(1, "r0", "grok-4", "Bergen."),
        turn(0, None, "human", "Capital?"),
    ]
    export = {"conversations": [{"conversation": {"id": "c"}, "responses": turns}], "projects": []}
    summary = load("g.zip", zipped({"x/prod-grok-backend.json": export, "x/prod-mc-billing.json": {"a": 1}}))
    assert (summary.refused, load.said) == (0, [("user", "Capital?"), ("assistant", "Oslo.")])
    assert load.times == ["2026-03-02T09:00:00", "2026-03-02T09:00:02"]


def test_ai_studios_chats_have_no_suffix_and_go_on(load):
    def chat(*said):
        chunks = [{"role": ("user", "model")[n % 2], "text": text} for n, text in enumerate(said)]
        return {"chunkedPrompt": {"chunks": [*chunks, {"role": "model", "text": "Hm.", "isThought": True}]}}

    for said in (("Moss?", "Damp."), ("Moss?", "Damp.", "Thanks.")):
        load.write({"Google AI Studio/Moss": chat(*said), "Google AI Studio/p.png": "x"})
        assert load.path("").refused == 0
    assert load.said == [("user", "Moss?"), ("assistant", "Damp."), ("user", "Thanks.")]
    assert len({event.session for event in load.events}) == 1


def test_a_keep_note_is_found_by_its_title_and_retired_from_the_bin(load):
    note = {"title": "Picnic", "createdTimestampUsec": 1772442000000000, "isTrashed": False}
    note["listContent"] = [{"text": "flask", "isChecked": True}, {"text": "rug"}]
    load.write({"Notizen/1.json": note, "Notizen/1.html": "<p>flask", "Notizen/Labels.txt": "Trips"})
    load.path("")
    assert (load.texts, load.times) == (["- [x] flask\n- [ ] rug"], ["2026-03-02T09:00:00"])
    assert "flask" in load.ledger.recall("default", "picnic").text
    assert load("Notizen/1.json", note | {"isTrashed": True}).retired == 1


def test_a_roam_block_keeps_its_identity_on_another_page(load):
    def graph(title, text):
        inner = [{"string": text, "uid": "b", "create-time": 1772442000000}, {"string": "((a))", "uid": "c"}]
        return [
            {"title": "Empty"},
            {"title": title, "children": [{"string": "Hives", "uid": "a", "children": inner}]},
        ]

    load("g.json", graph("Bees", "{{[[TODO]]}} Feed"))
    assert load.texts == ["Bees: Hives", "Bees: [ ] Feed"]
    load.ledger.forget("default", source_id="roam/a")
    load("h.json", graph("Apiary", "{{[[DONE]]}} Feed"))
    assert load.texts == ["Apiary: [x] Feed"]


CLAUDE = [{"uuid": "c", "chat_messages": [{"uuid": "m", "sender": "human", "text": "Hello."}]}]
PARTS = {
    "conversations-000.zip": zipped({"conversations.json": CLAUDE}),
    "light_metadata-000.zip": zipped({"users.json": [{"email_address": "a@example.org"}]}),
    "memories-000.zip": zipped({"memories/u.json": {"conversations_memory": "Guessed."}}),
    "projects-000.zip": zipped({"projects/p.json": {"name": "P", "docs": [{"content": "Upload."}]}}),
}
PARTS["manifest-1.json"] = json.dumps({"data_files": [{"filename": name} for name in PARTS]}).encode()


@pytest.mark.parametrize(
    "given", [[""], list(PARTS), ["manifest-1.json"]], ids=["folder", "each", "manifest"]
)
def test_claudes_manifest_and_zips(load, given):
    for name, data in PARTS.items():
        (load.folder / name).write_bytes(data)
    assert (load.path(*given).refusals, load.texts) == ([], ["Hello."])


def test_a_manifest_without_its_zips_says_what_to_download(load):
    assert "conversations-000.zip" in load("manifest.json", PARTS["manifest-1.json"]).refusals[0].reason


def chatgpt(*times):
    nodes = {
        str(n): {
            "parent": str(n - 1) if n else None,
            "message": {
                "author": {"role": ("user", "assistant")[n % 2]},
                "create_time": time,
                "content": f"Turn {n}.",
            },
        }
        for n, time in enumerate(times)
    }
    return [{"id": "c", "mapping": nodes}]


def test_a_reply_stamped_before_its_prompt_stays_after_it(load):
    load("c.json", chatgpt(1771000000.5, 1770999999.4, 1771000020.5, 1771000020.4))
    recalled = load.ledger.recall("default", "turn").text
    assert [recalled.index(f"Turn {n}.") for n in range(4)] == sorted(
        recalled.index(f"Turn {n}.") for n in range(4)
    )


@pytest.mark.parametrize("folder", ["", "User Online Activity/"])
def test_the_privacy_portals_uploads_are_no_memories(load, folder):
    export = {
        f"{folder}Conversations__u-chatgpt-0001.zip": zipped({"conversations-000.json": chatgpt(1771000000)}),
        f"{folder}Files__u-files-0001.zip": zipped({"lease.txt": "The rent is due."}),
        "Financial/Invoices.csv": "amount\n20\n",
        "report.html": "<p>Your data",
    }
    assert (load("export.zip", zipped(export)).refusals, load.texts) == ([], ["Turn 0."])


def test_telegrams_formatted_messages(load):
    words = {"type": "concat", "text": [{"type": "plain", "text": "Pack "}, {"type": "bold", "text": "now"}]}
    items = [{"checked": True, "blocks": [{"type": "paragraph", "text": "tent"}]}, {"text": ["st", "ove"]}]
    blocks = [{"type": "heading", "text": words}, {"type": "photo", "photo": "a.jpg"}, {"items": items}]
    message = {"id": 1, "date_unixtime": "1771000000", "from": "Al", "rich_message": {"blocks": blocks}}
    load("result.json", {"id": 5, "type": "personal_chat", "messages": [message]})
    assert load.texts == ["Pack now\n[x] tent\nstove"]


def test_instagrams_notices_are_not_speech(load):
    share = {"share": {"link": "https://www.instagram.com/reel/x/"}}
    notices = ["Liked a message", "Reacted x to your message ", "Mia sent an attachment.", "Video chat ended"]
    speech = ["He sent an attachment.", "I liked a message you wrote", "Mia is my name."]
    messages = [{"content": text} for text in notices + speech] + [
        {"content": "Mia hat einen Anhang gesendet."} | share
    ]
    messages = [
        m | {"sender_name": "Mia Roth", "timestamp_ms": 1771000000000 - n} for n, m in enumerate(messages)
    ]
    summary = load("message_1.json", {"participants": [], "thread_path": "inbox/m", "messages": messages})
    assert (summary.skipped_by_reason, load.texts) == ({"notices": 5}, speech[::-1])


def revised(app, text, month, **more):
    if app == "mem0":
        updated = f"2026-0{month}-01T00:00:00-07:00" if month > 1 else None
        return [
            {"id": "m", "memory": text, "hash": "h", "created_at": "2026-01-01", "updated_at": updated} | more
        ]
    return [
        {"title": "Al", "children": [{"string": text, "uid": "b", "edit-time": (680 + month) * 26 * 10**8}]}
    ]


@pytest.mark.parametrize("app", ["mem0", "roam"])
@pytest.mark.parametrize(
    ("months", "city"), [("21", "Oslo"), ("121", "Oslo"), ("123", "Rome"), ("132", "Rome")]
)
def test_the_latest_state_of_a_memory_wins_in_any_order_of_exports(load, app, months, city):
    for month in map(int, months):
        load(f"{month}.json", revised(app, "Oslo" if month == 2 else "Rome", month))
    assert [text[-4:] for text in load.texts] == [city]


def test_a_newer_export_brings_its_expiry_and_undoes_no_correction(load):
    load("1.json", revised("mem0", "Rome", 1))
    load.ledger.replace("default", "m", "Milan", metadata=load.events[0].metadata)
    load("2.json", revised("mem0", "Rome", 2, expiration_date="2999-01-01"))
    load("3.json", revised("mem0", "Rome", 3, expiration_date="2999-01-01"))
    assert [(event.text, event.expires_at.year) for event in load.events] == [("Milan", 2999)]


@pytest.mark.parametrize(
    "page", ["<div><button>Menu</div><p>Kept.", "<nav><div>Menu</div></p></nav><div hidden=until-found>Kept."]
)
def test_a_hidden_part_of_a_page_ends_where_a_browser_ends_it(load, page):
    load("a.html", page)
    assert load.texts == ["Kept."]
