import io
import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from core_ledger import Claim, InvalidInputError, Ledger
from core_ledger.cli import main
from core_ledger.importing import import_files

SAMPLE = Path(__file__).parents[1] / "samples" / "export-1.jsonl"


def fill(ledger):
    def say(source_id, month, text, *claims):
        times = {"occurred_at": f"2026-0{month}-01T09:30:00.000001Z", "recorded_at": f"2026-0{month + 1}-01"}
        ledger.remember("ana", text, speaker="Ana", session="s", source_id=source_id, claims=claims, **times)

    say("a", 1, "I live in Lisbon.", Claim("Ana", "lives_in", "Lisbon", confidence=0.5, quote="Lisbon"))
    say("b", 2, "I moved to Porto.", Claim("Ana", "lives_in", "Porto", "2026-01-20", "2030-01-01"))
    say(
        "c",
        3,
        "Call me Nita; I have 2 cats.",
        Claim("Ana", "alias", "Nita"),
        Claim("Ana", "cats", 2, many=True),
    )
    say("d", 4, "I never had cats.", Claim("Ana", "cats", 2, retract=True))
    ledger.reinforce("ana", ["a", "c"], weight=2.5)
    ledger.remember(
        "bo", " Café\r\n\0\u2028", source_id="a", recorded_at="2026-01-01T00:00Z", metadata={"n": [1, None]}
    )


def everything(ledger):
    return [
        (
            list(ledger.events(name)),
            ledger.claims(name, history=True, as_of="2026-12-01"),
            ledger.entities(name, as_of="2026-12-01"),
            ledger.associations(name),
            ledger.recall(name, "Where does Nita live?", now="2026-12-01", known_at="2026-04-15"),
        )
        for name in ledger.namespaces()
    ]


@pytest.fixture
def original():
    with Ledger.open(":memory:") as ledger:
        fill(ledger)
        yield ledger


def test_export_then_import_loses_nothing(original, load, tmp_path):
    assert original.export(tmp_path / "out.jsonl") == 5
    for counts in [(5, 1, 0), (0, 0, 0)]:
        summary = import_files(load.ledger, tmp_path / "out.jsonl")
        assert (summary.stored, summary.associations, summary.refused) == counts
        assert everything(load.ledger) == everything(original)


def test_the_stored_sample_of_format_1_still_imports(original, load):
    assert import_files(load.ledger, SAMPLE).refused == 0
    assert everything(load.ledger) == everything(original)


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(
    namespace=st.text(min_size=1),
    event=st.fixed_dictionaries(
        {"text": st.text(), "source_id": st.text(min_size=1)},
        optional={
            "speaker": st.text(),
            "session": st.text(),
            "occurred_at": st.datetimes(),
            "metadata": st.dictionaries(st.text(), st.text() | st.integers() | st.floats(-1e300, 1e300)),
        },
    ),
)
def test_any_event_comes_back_with_the_same_digest(tmp_path_factory, namespace, event):
    path = tmp_path_factory.mktemp("export") / "out"
    with Ledger.open(":memory:") as first, Ledger.open(":memory:") as second:
        first.remember_many(namespace, [event])
        first.export(path)
        import_files(second, path)
        assert list(second.events(namespace)) == list(first.events(namespace))


def test_one_namespace_can_move_but_two_are_never_merged(original, load):
    one, both = io.StringIO(), io.StringIO()
    original.export(one, "bo")
    original.export(both)
    assert load("one.jsonl", one.getvalue(), "moved").stored == 1
    assert "would merge" in load("both.jsonl", both.getvalue(), "merged").refusals[0].reason
    assert all(event.speaker == "Ana" for event in load.ledger.events("merged"))


def test_a_newer_format_is_refused_once(load):
    summary = load("a.jsonl", (json.dumps({"ledger_export": 4, "namespace": "n", "text": "a"}) + "\n") * 3)
    assert (summary.stored, summary.refused) == (0, 1)
    assert "upgrade" in summary.refusals[0].reason


def test_export_overwrites_only_on_request(original, tmp_path):
    path = tmp_path / "out.jsonl"
    path.write_text("precious")
    with pytest.raises(InvalidInputError, match="exists"):
        original.export(path)
    assert path.read_text() == "precious"
    assert original.export(path, overwrite=True) == 5
    assert list(tmp_path.iterdir()) == [path]


def test_added_claims_and_what_a_reply_was_shown_come_back(original, load, tmp_path):
    original.remember("ana", "I take sertraline.", source_id="said")
    original.remember("ana", "You take sertraline.", source_id="reply", derived_from=["said"])
    original.add_claims("ana", "said", [Claim("Ana", "takes", "sertraline", quote="sertraline")])
    original.export(tmp_path / "out.jsonl")
    assert [load.path("out.jsonl").claims for _ in range(2)] == [1, 0]
    assert load.ledger.profile("ana") == original.profile("ana")
    assert load.ledger.forget("ana", source_id="said") == 2
    assert load.path("out.jsonl").refusals == []
    assert "sertraline" not in str(everything(load.ledger))


def test_a_large_export_restores_into_a_new_file(tmp_path):
    with Ledger.open(":memory:") as ledger:
        for name in ("ana", "bo"):
            ledger.remember_many(name, [{"text": f"Note {number} " * 10} for number in range(1500)])
        ledger.export(tmp_path / "out.jsonl")
    result = CliRunner().invoke(main, ["import", str(tmp_path / "new.db"), str(tmp_path / "out.jsonl")])
    assert (result.exit_code, result.stdout) == (0, "stored 3000, skipped 0, refused 0\n")


def test_a_restored_export_names_the_embedder_that_it_had(load, bag_of_words, tmp_path):
    with Ledger.open(":memory:", bag_of_words()) as ledger:
        ledger.remember("ana", "I keep bees.")
        ledger.export(tmp_path / "out.jsonl")
    summary = load.path("out.jsonl")
    assert (summary.stored, summary.refusals, summary.embedder) == (1, [], bag_of_words().identity)
    assert load.ledger.stats().embedder == bag_of_words().identity


def test_another_ledgers_export_changes_no_event_that_has_its_ids(load):
    with Ledger.open(":memory:") as other:
        ids = [other.remember("default", text) for text in ("Bo lives in Rome.", "First.", "Free.")]
        other.add_claims("default", ids[0], [Claim("Bo", "lives in", "Rome")])
        other.replace("default", ids[1], "Second.")
        other.reinforce("default", ids[:2])
        other.export(load.folder / "other.jsonl")
    assert [load.ledger.remember("default", text) for text in ("Tea.", "Cake.")] == ids[:2]
    summary = load.path("other.jsonl")
    assert (summary.refused, load.texts) == (3, ["Tea.", "Cake.", "Free."])
    assert all("--namespace" in refusal.reason for refusal in summary.refusals)
    assert load.ledger.claims("default") == load.ledger.associations("default") == []


def test_an_earlier_export_is_no_fault_after_masking_or_forgetting_a_version(load):
    load.ledger.remember("default", "Use password=Tr0ub4dor77x today.")
    for year in (2020, 2024):
        load.ledger.replace("default", "home", f"Home of {year}.", occurred_at=f"{year}-01-01")
    load.ledger.export(load.folder / "old.jsonl")
    load.ledger.forget("default", before="2021-01-01")
    load.ledger.mask_secrets()
    assert str(load.path("old.jsonl")) == "stored 0, skipped 3 (2 already stored, 1 forgotten), refused 0"


def test_a_newer_export_brings_the_newer_record_of_a_note(load):
    with Ledger.open(":memory:") as copy:
        for month in ("May", "June"):
            load("a.md", f"The boiler is serviced in {month}.")
            load.ledger.export(load.folder / f"{month}.jsonl")
            import_files(copy, load.folder / f"{month}.jsonl")
        assert import_files(copy, load.folder / "a.md").skipped_by_reason == {"already stored": 1}
