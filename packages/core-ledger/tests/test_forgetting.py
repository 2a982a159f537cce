from itertools import permutations

import pytest

from core_ledger import Claim, InvalidInputError, Ledger, NotFoundError
from core_ledger.importing import import_files

SECRET = "I take sertraline 50mg every morning."


def reply(ledger, source_id, text, *shown, **more):
    return ledger.remember("n", text, source_id=source_id, speaker="assistant", derived_from=shown, **more)


def held(ledger):
    return [event.source_id for event in ledger.events("n")]


@pytest.mark.parametrize(
    ("said", "replied", "goes"),
    [
        (SECRET, "You take sertraline 50mg.", True),
        (SECRET, "Your dose is 50 mg.", True),
        (SECRET, "Avoid wine with SERTRALINE.", True),
        (SECRET, "Good morning! Take an umbrella.", False),
        ("I lost my job last week.", "Since you lost your job, spend less.", True),
        ("I lost my job last week.", "Good job! That beats last week.", False),
        ("I am not well.", "You wrote: I am not well.", True),
        ("My PIN is 4711.", "1. Type 4711", True),
        ("I live in Łódź.", '{"city": "\\u0141\\u00f3d\\u017a"}', True),
        ("我的密码是青鸟", "是青鸟。", True),
        ("我的密码是青鸟", "明天会下雨。", False),
        ("Ich nehme Sertralin und bin müde.", "Das Wetter ist gut und warm.", False),
        ("Я принимаю сертралин.", "С сертралином нельзя вино.", True),
    ],
)
def test_a_reply_goes_only_if_it_repeats_what_is_forgotten(ledger, said, replied, goes):
    ledger.remember("n", said, source_id="a")
    reply(ledger, "r", replied, "a")
    assert ledger.forget("n", source_id="a", dry_run=True) == (["a", "r"] if goes else ["a"])
    assert held(ledger) == ["a", "r"]
    assert (ledger.forget("n", source_id="a"), held(ledger)) == ((2, []) if goes else (1, ["r"]))
    assert ledger.forgotten("n", "r") == ({"r"} if goes else set())


def test_what_a_reply_owes_to_another_source_is_no_repeat(ledger):
    ledger.remember("n", "I had an affair in Lisbon.", source_id="a")
    ledger.remember("n", "Is it warm in Lisbon?", source_id="q")
    reply(ledger, "r", "Lisbon is warm.", "a", "q")
    assert (ledger.forget("n", source_id="a"), ledger.expand("n", "r").derived_from) == (1, ("q",))


@pytest.mark.parametrize("order", list(permutations(["a", "b", "r1"])))
def test_any_order_leaves_the_same(ledger, order):
    ledger.remember("n", "The safe opens with zanzibar.", source_id="a")
    ledger.remember("n", "Remember: zanzibar!", source_id="b")
    reply(ledger, "r1", "Try zanzibar. " + "Locks are fiddly, so turn the dial slowly. " * 3 + LONG, "a", "b")
    reply(ledger, "r2", "zanzibar, I said", "r1")
    reply(ledger, "r3", "As before, zanzibar.", "r2", "b")
    reply(ledger, "other", "It will rain, and the dial is wet.", "a", "b", "r1", "r3")
    for source_id in order:
        ledger.forget("n", source_id=source_id)
    assert (held(ledger), ledger.verify()) == (["other"], 1)


LONG = " ".join(f"item{letter}{other}" for letter in "bcdfg" for other in "bcdfghjkl")


def test_no_byte_stays_of_the_source_its_name_or_the_reply(tmp_path):
    with Ledger.open(tmp_path / "m.db") as ledger:
        ledger.remember("n", SECRET, source_id="notes/quetzal")
        reply(ledger, "r", "You take sertraline.", "notes/quetzal")
        reply(ledger, "other", "It will rain.", "notes/quetzal")
        ledger.forget("n", source_id="notes/quetzal")
        stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert (b"sertralin" in stored, b"quetzal" in stored, b"will rain" in stored) == (False, False, True)


def test_it_follows_every_version_of_both(ledger):
    ledger.remember("n", SECRET, source_id="a")
    for source_id in ("pinned", "mended"):
        reply(ledger, source_id, "You take sertraline.", "a")
    ledger.replace("n", "a", "I stopped my pills.")
    ledger.replace("n", "pinned", "You take sertraline.", pinned=True)
    ledger.replace("n", "mended", "Ask a doctor.", derived_from="a")
    assert (ledger.forget("n", source_id="a"), held(ledger)) == (3, ["mended"])
    assert [event.text for event in ledger.history("n", "mended")] == ["Ask a doctor."]


def test_links_stay_within_their_namespace_and_may_form_a_ring(ledger):
    ledger.remember("other", SECRET, source_id="a")
    reply(ledger, "a", "You take sertraline.", "b", "a", "unknown")
    reply(ledger, "b", "Yes, sertraline.", "a")
    assert (ledger.forget("other", source_id="a"), ledger.forget("n", source_id="a")) == (1, 2)


@pytest.mark.parametrize("way", ["export", "salvage", "backup"])
def test_links_survive_a_copy(tmp_path, way):
    with Ledger.open(tmp_path / "m.db") as ledger:
        ledger.remember("n", SECRET, source_id="a")
        reply(ledger, "r", "You take sertraline.", "a", "later")
        ledger.rebuild()
        before = list(ledger.events("n"))
        assert ledger.search("n", "you take")[0].event in before
        ledger.export(tmp_path / "m.jsonl")
        ledger.backup(tmp_path / "backup.db")
    assert Ledger.salvage(tmp_path / "m.db", tmp_path / "salvage.db").lost == ()
    with Ledger.open(tmp_path / f"{way}.db") as copy:
        for _ in range(2 * (way == "export")):
            import_files(copy, [tmp_path / "m.jsonl"])
        assert (list(copy.events("n")), before[1].derived_from) == (before, ("a", "later"))
        assert copy.forget("n", source_id="a") == 2


def test_a_rollback_takes_the_links(ledger):
    ledger.remember("n", SECRET, source_id="a")
    mark = ledger.mark("n")
    reply(ledger, "r", "You take sertraline.", "a")
    ledger.rollback("n", mark)
    ledger.remember("n", "My sister takes sertraline.", source_id="s")
    assert ledger.forget("n", source_id="a") == 1


@pytest.mark.parametrize("given", [3, [3], [""], {"a": 1}])
def test_derived_from_takes_source_ids(ledger, given):
    with pytest.raises(InvalidInputError, match="derived_from"):
        ledger.remember("n", "a", derived_from=given)


def test_a_dry_run_of_everything(ledger):
    assert ledger.forget("n", everything=True, dry_run=True) == []
    ledger.remember("n", "a", source_id="a")
    assert ledger.forget("n", everything=True, dry_run=True) == held(ledger) == ["a"]


def test_an_undated_event_is_before_no_time(ledger):
    ledger.remember("n", "a", source_id="undated", occurred_at="undated")
    ledger.remember("n", "b", source_id="dated", occurred_at="2020-01-01")
    assert [event.source_id for event in ledger.events("n", until="2999-01-01")] == ["dated"]
    assert (ledger.forget("n", before="2999-01-01"), held(ledger)) == (1, ["undated"])


@pytest.fixture
def expiring(ledger):
    fields = {"text": "The door code is 4711.", "claims": [Claim("door", "code", 4711)]}
    ledger.remember("n", source_id="a", recorded_at="2020-01-01", session="first", **fields)
    ledger.replace("n", "a", recorded_at="2020-02-01", expires_at="2020-03-01", **fields)
    return ledger


@pytest.mark.parametrize("then", ["nothing", "retired in time", "stored anew"])
@pytest.mark.parametrize("choice", [{}, {"session": "first"}])
def test_an_expiry_covers_every_version(expiring, then, choice):
    assert len(expiring.history("n", "a", now="2020-02-15")) == 2
    if then == "retired in time":
        expiring.replace_many("n", [{"source_id": "a", "retired": True, "recorded_at": "2020-02-20"}])
    elif then == "stored anew":
        expiring.remember("n", "A new door.", source_id="a")
    for when in ({"known_at": "2020-01-15"}, {"as_of": "2020-01-15"}):
        assert "4711" not in expiring.recall("n", "What is the door code?", **when).text
        assert expiring.claims("n", history=True, **when) == expiring.entities("n", **when) == []
    assert expiring.claims("n", history=True) == []
    with pytest.raises(NotFoundError):
        expiring.expand("n", "a", version=1)
    if then == "nothing":
        assert (expiring.stats().events, expiring.stats().hidden_events) == (0, 2)
    else:
        assert [event.version for event in expiring.history("n", "a")] == [3]
    assert expiring.forget("n", expired=True, **choice) == 1
    if not choice:
        assert expiring.verify() == (then == "stored anew")


def test_an_expiry_that_was_lifted_in_time_hides_only_its_own_version(expiring):
    expiring.replace("n", "a", "The door code is 4712.", recorded_at="2020-02-15")
    expiring.forget("n", expired=True)
    assert [event.version for event in expiring.history("n", "a")] == [1, 3]
