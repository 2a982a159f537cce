import json
import os
import shutil

import pytest

from core_ledger import Claim
from core_ledger.importing.sync import file_import

NOTE = "Boiler service in May.\n\nThe wifi password is {}.\n\nBins go out on Monday.\n"


def test_an_edit_is_a_new_version_and_a_removal_is_not_recalled(load):
    load("home.md", NOTE.format("otter11"))
    summary = load("home.md", "Paint the fence.\n\nBoiler service in May.\n\nThe wifi password is heron42.\n")
    assert (summary.stored, summary.updated, summary.retired) == (1, 1, 1)
    (wifi,) = (event for event in load.events if "wifi" in event.text)
    assert [e.text[-8:] for e in load.ledger.history("default", wifi.source_id)] == ["otter11.", "heron42."]
    recalled = load.ledger.recall("default", "wifi password, and when do bins go out?").text
    assert ("heron42" in recalled, "otter11" in recalled, "Monday" in recalled) == (True, False, False)
    load("home.md", NOTE.format("otter11"))
    assert sorted(load.texts) == sorted(NOTE.format("otter11").strip().split("\n\n"))
    assert load("home.md", "").retired == 3


def test_an_edit_keeps_the_users_pin(load):
    load("home.md", "Code 1")
    (event,) = load.events
    load.ledger.replace("default", event.source_id, event.text, metadata=event.metadata, pinned=True)
    load("home.md", "Code 2")
    assert [(event.text, event.pinned) for event in load.events] == [("Code 2", True)]


def test_a_file_that_cannot_be_read_whole_retires_nothing(load):
    load("home.md", "One\n\nTwo\n")
    assert load("home.md", b"One\n\nTw\xff\n", encoding="utf-8").refused == 1
    assert load.texts == ["One", "Two"]


@pytest.mark.parametrize("given", [["notes"], ["notes/notes.md", "notes/ana/notes.md"]])
@pytest.mark.parametrize("own", ["", "\n\nAna's own."])
def test_files_of_one_name_keep_their_own_and_never_retire_each_others(load, given, own):
    load.write({"notes/notes.md": "Shared.", "notes/ana/notes.md": f"Shared.{own}"})
    load.path(*given)
    assert [e.session for e in load.events if e.text == "Shared."] == ["notes.md", "ana/notes.md"]
    for again in ("", "notes", "notes/ana", "notes/notes.md"):
        summary = load.path(again)
        assert (summary.stored, summary.updated, summary.retired) == (0, 0, 0)


def test_a_folder_may_be_copied_zipped_or_moved(load):
    load.write({"old/home.md": NOTE.format("otter11")})
    load.path("old")
    shutil.copytree(load.folder / "old", load.folder / "copy")
    shutil.make_archive(load.folder / "packed", "zip", load.folder / "old")
    assert (load.path("copy").stored, load.path("packed.zip").stored) == (0, 0)
    (load.folder / "old").rename(load.folder / "new")
    load("new/home.md", NOTE.format("heron42"))
    assert sorted(load.texts) == sorted(NOTE.format("heron42").strip().split("\n\n"))


def test_a_note_too_long_to_compare_is_still_stored_once(load, monkeypatch):
    monkeypatch.setattr(file_import, "MAX_NOTE_PARAGRAPHS", 2)
    assert [load("home.md", NOTE).stored for _ in range(2)] == [3, 0]


FILES = {
    "a.md": "The PIN is 4417.",
    "a.csv": "text,ward\nThe PIN is 4417.,B\n",
    "a.json": [{"id": 1, "text": "The PIN is 4417."}],
    "b.json": [{"source_id": "x", "text": "The PIN is 4417."}],
    "c.json": [{"role": "user", "content": "The PIN is 4417."}],
    "d.json": [{"ledger_export": 1, "namespace": "default", "source_id": "x", "text": "The PIN is 4417."}],
    "a.txt": "23/11/2025, 10:00 - Ruta: The PIN is 4417.\n",
}


@pytest.mark.parametrize(("name", "content"), FILES.items(), ids=FILES)
def test_what_was_forgotten_stays_so_until_the_user_asks(load, name, content):
    load(name, content)
    load.ledger.forget("default", source_id=load.events[0].source_id)
    assert (load(name, content).skipped_by_reason, load.texts) == ({"forgotten": 1}, [])
    assert load(name, content, restore_forgotten=True).stored == 1
    assert load(name, content).skipped_by_reason == {"already stored": 1}


def test_a_paragraph_stays_forgotten_though_it_had_been_edited(load):
    for password in ("otter11", "heron42"):
        load("home.md", NOTE.format(password))
    load.ledger.forget("default", source_id=load.events[-1].source_id)
    assert load.path("home.md").stored == 0
    assert not any("wifi" in text for text in load.texts)


@pytest.mark.parametrize(("name", "content"), FILES.items(), ids=FILES)
def test_a_correction_by_hand_is_not_undone(load, name, content):
    load(name, content)
    load.ledger.replace("default", load.events[0].source_id, "The PIN has changed.")
    load(name, content)
    assert load.texts == ["The PIN has changed."]


@pytest.mark.parametrize("head", ["", "id,"])
def test_rows_that_differ_only_in_another_column_are_both_kept(load, head):
    def table(*patients):
        return f"{head}date,note,patient\n" + "".join(
            f"{head and '1,'}2026-01-05,Stable,{p}\n" for p in patients
        )

    assert [load(f"{p}.csv", table(*p)).stored for p in ("A", "B", "BA", "CAB", "C")] == [1, 1, 0, 1, 0]
    assert [event.metadata["patient"] for event in load.events] == ["A", "B", "C"]


def test_a_dry_run_counts_and_changes_nothing(load):
    load("home.md", NOTE.format("otter11"))
    before = load.events
    summary = load("home.md", "## 2026-01-05\nNew.\n\nThe wifi password is heron42.", dry_run=True)
    assert (summary.stored, summary.updated, summary.retired, summary.first_day) == (1, 1, 2, "2026-01-05")
    assert load.events == before


@pytest.mark.parametrize("ending", ["expire", "retire"])
@pytest.mark.parametrize(("name", "content"), FILES.items(), ids=FILES)
def test_an_expiry_or_a_retirement_is_not_undone(load, name, content, ending):
    load(name, content)
    (event,) = load.events
    if ending == "retire":
        load.ledger.retire("default", event.source_id)
    else:
        load.ledger.replace("default", event.source_id, event.text, expires_at="2001-01-01")
    mark = load.ledger.mark("default")
    assert (load(name, content).refused, load.texts, load.ledger.mark("default")) == (0, [], mark)


@pytest.mark.parametrize("name", [name for name in FILES if name != "d.json"])
def test_a_masked_secret_does_not_come_back(load, name):
    content = FILES[name] if isinstance(FILES[name], str) else json.dumps(FILES[name])
    content = content.replace("The PIN is 4417.", "Use password=Tr0ub4dor77x today.")
    load(name, content)
    assert load.ledger.mask_secrets()
    summary = load(name, content)
    assert (summary.refused, summary.stored, summary.updated) == (0, 0, 0)
    assert "Tr0ub4dor" not in load.texts[0]


def test_a_renamed_note_is_the_same_note_under_any_heading(load):
    load("home.md", "# Home\n" + NOTE.format("otter11") + "\nOil the gate.\n\nFeed the hens.")
    load.ledger.forget("default", source_id=load.events[0].source_id)
    (load.folder / "home.md").unlink()
    load("old/house.md", "# House\n" + NOTE.format("otter11") + "\nOil the gate.")
    assert [event.session for event in load.events] == ["house.md"] * 3
    assert not any("Boiler" in text or "hens" in text for text in load.texts)


def test_another_file_with_the_same_template_retires_nothing(load):
    load("alpha/todo.md", "Things to do.\n\nRenew the lease.\n\nCall the vet.\n\nBook a ferry.\n\nMend it.")
    shutil.rmtree(load.folder / "alpha")
    assert load("beta/todo.md", "Things to do.\n\nOrder gravel.").retired == 0
    assert load.texts[4:] == ["Mend it.", "Things to do.", "Order gravel."]


def test_an_unlike_paragraph_inherits_no_expiry(load):
    load("a.md", "Kept.\n\nThe gate code is 1111.")
    event = load.events[1]
    load.ledger.replace("default", event.source_id, event.text, expires_at="2999-01-01")
    summary = load("a.md", "Kept.\n\nMum is allergic to penicillin.")
    assert (summary.stored, summary.retired, load.events[-1].expires_at) == (1, 1, None)


def test_another_files_rows_may_have_the_ids_of_forgotten_ones(load):
    load("a.csv", "id,text\n1,One\n2,Two\n")
    load.ledger.forget("default", everything=True)
    assert load("b.csv", "id,text\n1,Uno\n2,Dos\n").stored == 2
    assert (load.path("a.csv", "b.csv").stored, load.texts) == (0, ["Uno", "Dos"])


def test_uploads_of_one_name_are_one_note_only_if_they_are_alike(load):
    for number, text in enumerate((NOTE.format("otter11"), NOTE.format("heron42"), "Something else.")):
        summary = load(f"{number}/home.md", text, relative_to=load.folder / str(number))
        assert (summary.stored, summary.updated, summary.retired) == [(3, 0, 0), (0, 1, 0), (1, 0, 0)][number]
    assert {event.metadata["file"] for event in load.events} == {"home.md"}


CHORES = [
    "Boiler in May.",
    "Wifi is otter.",
    "Bins on Monday.",
    "Oil the gate.",
    "Feed the hens.",
    "Buy tulips.",
]


def event_with(load, words):
    return next(event for event in load.events if words in event.text)


def change(load, words, **fields):
    event = event_with(load, words)
    kept = {
        "text": event.text,
        "occurred_at": "undated",
        "session": event.session,
        "metadata": event.metadata,
    }
    load.ledger.replace("default", event.source_id, **kept | fields)


def lay_out(load, layout):
    shutil.rmtree(load.folder / "vault", ignore_errors=True)
    load.write(
        {f"vault/{name}.md": "\n\n".join(CHORES[int(n)] for n in held) for name, held in layout.items()}
    )
    return load.path("vault")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"b": "012345"}, {"b": "012", "a": "345"}),
        ({"b": "012345"}, {"b": "01", "c": "2345"}),
        ({"b": "012345"}, {"a": "012", "c": "345"}),
        ({"a": "012", "b": "345"}, {"a": "012345"}),
        ({"a": "012", "b": "345"}, {"c": "012345"}),
        ({"a": "0124", "b": "35"}, {"a": "0123", "b": "45"}),
    ],
)
def test_notes_may_be_split_merged_and_exchange_paragraphs(load, before, after):
    lay_out(load, before)
    load.ledger.forget("default", source_id=event_with(load, "Wifi").source_id)
    load.ledger.retire("default", event_with(load, "Oil").source_id)
    change(load, "Feed", text="The hens are sold.")
    change(load, "tulips", pinned=True)
    load.ledger.add_claims("default", event_with(load, "tulips").source_id, [Claim("Al", "buys", "tulips")])
    ids = {event.text: event.source_id for event in load.events}
    assert lay_out(load, after).refusals == []
    assert sorted((event.text, event.source_id) for event in load.events) == sorted(ids.items())
    tulips, home = event_with(load, "tulips"), next(name for name in after if "5" in after[name])
    assert (tulips.pinned, tulips.session) == (True, f"{home}.md")
    assert [fact.value for fact in load.ledger.profile("default")] == ["tulips"]
    mark = load.ledger.mark("default")
    lay_out(load, after)
    assert load.ledger.mark("default") == mark


def test_a_paragraph_that_moves_brings_no_forgotten_sentence_back(load):
    load("v/a.md", "The PIN is 4417.\n\nKept.")
    load.ledger.forget("default", source_id=load.events[0].source_id)
    load("v/a.md", "Call the bank. The PIN is 4417.\n\nKept.")
    load.write({"v/a.md": "Kept.", "v/b.md": "Call the bank. The PIN is 4417."})
    load.path("v")
    load("v/b.md", "# Money\nCall the bank. The PIN is 4417.")
    assert load.texts == ["Kept.", "# Money\nCall the bank."]


@pytest.mark.parametrize("order", [["0.zip", "1.zip"], ["1.zip", "0.zip"], ["0.zip", "1.zip", "0.zip"]])
@pytest.mark.parametrize("is_one_run", [True, False])
def test_the_newer_of_two_archives_has_the_note(load, order, is_one_run):
    for number, password in enumerate(("otter11", "heron42")):
        listed = {"createdTimestampUsec": 1772442000000000, "textContent": f"Buy {number} eggs"}
        load.write({"vault/home.md": NOTE.format(password), "vault/Keep/Shop.json": listed})
        load.write({"vault/same.md": "Unchanged."})
        os.utime(shutil.make_archive(load.folder / str(number), "zip", load.folder / "vault"), (0, number))
    for names in [order] if is_one_run else zip(order):
        load.path(*names)
    assert sorted(load.texts) == sorted(
        ["Buy 1 eggs", "Unchanged.", *NOTE.format("heron42").strip().split("\n\n")]
    )


@pytest.mark.parametrize("states", [["{} today."], ["{} tomorrow."], ["", "{} today."]])
def test_a_masked_secret_stays_out_of_an_edit_and_of_a_paragraph_that_returns(load, states):
    for number, state in enumerate(["{} today.", *states]):
        load("a.md", "Kept.\n\n" + state.format("Use password=Tr0ub4dor77x"))
        assert number or load.ledger.mask_secrets()
    assert load.texts[1] == states[-1].format("Use password=[secret]")


@pytest.mark.parametrize("is_added", [True, False])
def test_a_new_heading_ends_only_the_claims_that_rest_on_the_old(load, is_added):
    load("a.md", "# Ana\nBo keeps bees. Allergic to nuts.")
    claims = [Claim("Bo", "keeps", "bees", quote="keeps bees"), Claim("Ana", "allergy", "nuts")]
    if is_added:
        load.ledger.add_claims("default", load.events[0].source_id, claims)
    else:
        change(load, "bees", claims=claims)
    for heading, values in (("# About Ana", {"bees", "nuts"}), ("## Cy", {"bees"})):
        load("a.md", f"{heading}\nBo keeps bees. Allergic to nuts.")
        found = {claim.value: claim.span for claim in load.ledger.claims("default")}
        assert (set(found), load.texts[0][slice(*found["bees"])]) == (values, "keeps bees")
    assert load.ledger.verify()
